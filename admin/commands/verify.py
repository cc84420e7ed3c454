"""`kasir verify`."""

import click
from flask.cli import with_appcontext

from cashier.ledger import checks


@click.command("verify")
@with_appcontext
def command() -> None:
    """Check the books. Exits 1 on a break."""
    breaks = list(checks.breaks())
    for found in breaks:
        click.echo(f"BREAK {found.check}: {found.subject} has {found.found:f}, expected {found.expected:f}")
    if breaks:
        raise click.ClickException(f"The books have {len(breaks)} break(s).")
    click.echo(f"The books hold: {len(checks.CHECKS)} checks passed.")
