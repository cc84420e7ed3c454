"""`kasir close`."""

import json

import click
from sqlalchemy import func, select

from cashier.accounting import closing, labels
from cashier.accounts import dealer_deals
from cashier.core.money import Money, rupiah
from cashier.parsing.amounts import spell_amount
from models.accounting import HELD, NOT_COUNTED, OWED, CloseLine, DealerDeal
from models.base import db


@click.command("close")
def command() -> None:
    """Take an interim close now: what is owed to customers, against what is held.

    The last line is JSON. The exit code is 1 if a source could not be read.
    """
    close = closing.take()
    lines = closing.lines_of(close)
    for heading, parts in (("Owed", OWED), ("Held", HELD), ("Not counted", NOT_COUNTED)):
        if its_lines := [line for line in lines if line.part in parts]:
            click.echo("\n".join([heading, *map(_describe, its_lines)]))
    waiting = db.session.scalar(select(func.count()).where(dealer_deals.IS_UNEXPLAINED).select_from(DealerDeal))
    click.echo(f"Logins not explained: {close.unexplained_logins}. Dealers' deals to explain: {waiting}.")
    if close.surplus_idr is None:
        click.echo("The close is incomplete, so the surplus is not known.")
    else:
        click.echo(f"{'SHORTFALL' if close.surplus_idr < 0 else 'Surplus'}: {rupiah(abs(close.surplus_idr))}")
    lacks_a_server = any(line.error and line.server_id and not line.read_at for line in lines)
    summary = {
        "close": close.id,
        "complete": close.is_complete,
        "logins": close.logins,
        "owed": None if lacks_a_server else closing.by_currency(lines, OWED),
        "held": closing.by_currency(lines, HELD),
        "owed_idr": None if lacks_a_server else close.owed_idr,
        "held_idr": close.held_idr,
        "surplus_idr": close.surplus_idr,
        "unexplained_idr": {line.source: line.unexplained for line in lines if line.unexplained},
        "unexplained_logins": close.unexplained_logins,
        "unexplained_dealer_deals": waiting,
    }
    click.echo(json.dumps(summary, default=spell_amount))
    if not close.is_complete:
        raise click.exceptions.Exit(1)


def _describe(line: CloseLine) -> str:
    name = ", ".join(filter(None, (str(labels.PARTS[line.part]), labels.source_of(line))))
    amount = Money(line.amount, line.currency) if line.currency else f"{line.count} logins"
    if line.error:
        return f"  {name}: NOT READ ({line.error}). Last known: {amount if line.read_at else 'nothing'}"
    return f"  {name}: {amount}" + (f" ({rupiah(line.unexplained)} not explained)" if line.unexplained else "")
