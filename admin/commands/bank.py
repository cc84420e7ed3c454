"""`kasir bank`."""

import json
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import click

from cashier.bank import accounts, labels, uploads


@click.group("bank")
def command() -> None:
    """Work with the segregated bank accounts."""


@command.command("add")
@click.argument("bank")
@click.argument("number")
@click.option("--holder", default="", help="The name on the account, which customers are shown.")
@click.option("--start-day", type=click.DateTime(["%Y-%m-%d"]), help="By default, the first statement's first day.")
@click.option("--opening-balance", help="In rupiah, at the start of that day. By default, the first statement's.")
def add(bank: str, number: str, holder: str, start_day: datetime | None, opening_balance: str | None) -> None:
    """Add a rupiah account, as in `kasir bank add bca 0123456789`."""
    opening = accounts.read_balance(opening_balance)
    accounts.add(accounts.Draft(bank, number, holder, start_day.date() if start_day else None, opening), None)
    account = accounts.all_accounts()[-1]
    offer = "Customers are now asked to pay into it" if account.takes_deposits else "It is not offered to customers yet"
    click.echo(f"Added {labels.account_name(account)}. {offer}: see /admin/bank/{account.id}.")


@command.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--account", "number", metavar="NUMBER", help="The account, for a file that does not name it.")
@click.option("--dry-run", is_flag=True, help="Read and check the file, but store nothing.")
def import_statement(file: Path, number: str | None, dry_run: bool) -> None:
    """Read a statement file. Its lines are booked once a member of staff has confirmed it at /admin/bank."""
    with file.open("rb") as opened:
        report = uploads.preview(opened, number) if dry_run else uploads.upload(opened, file.name, None, number)
    statement = report.contents.statement
    account = labels.account_name(report.account)
    click.echo(f"{report.contents.layout} statement of {account}, {statement.first_day} to {statement.last_day}.")
    for line in report.contents.pending:
        click.echo(f"Pending, and not counted until it has a date: IDR {line.amount:,.2f}")
    for first, last in report.missing_days:
        click.echo(f"Missing: {first}" + (f" to {last}" if last != first else ""))
    for day in report.differing_days:
        click.echo(f"Differs from the feed: {day}")
    if report.vanished:
        click.echo(f"Recorded lines of these days that the file lacks: {report.vanished}")
    if dry_run:
        click.echo("This was a dry run: nothing has changed.")
    elif report.is_waiting:
        click.echo(f"Nothing is booked until staff confirm it at /admin/bank/statements/{report.statement_id}.")
    else:
        click.echo("It has nothing to add.")
    totals = {"credits_idr": _exact(report.credits_idr), "debits_idr": _exact(report.debits_idr)}
    fields = {"lines": len(statement.lines), "new": report.new, **totals, "pending": len(report.contents.pending)}
    click.echo("{" + ", ".join(f"{json.dumps(name)}: {value}" for name, value in fields.items()) + "}")


def _exact(amount: Decimal) -> str:
    """Format an amount as a JSON number, without passing through a float."""
    return f"{amount:.2f}".removesuffix(".00")
