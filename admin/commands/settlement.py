"""`kasir settlement`."""

from decimal import Decimal
from pathlib import Path
from typing import Any

import click

from admin.commands.reconcile import show
from cashier.reconciliation import settlement, steps
from models.reconciliation import RunState


@click.group("settlement")
def command() -> None:
    """Work with the providers' settlement reports."""


@command.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--dry-run", is_flag=True, help="Read and compare it, but book nothing and ask the provider nothing.")
def import_report(file: Path, dry_run: bool) -> None:
    """Book the fees in a CSV or xlsx report, and compare its rows with Kasir's. Its layout names the provider."""
    with file.open("rb") as opened:
        if dry_run:
            _show_totals(*settlement.rehearse(opened))
            click.echo("This was a dry run: nothing has changed.")
            return
        run = settlement.import_file(opened, file.name)
    _show_totals(run.subject, run.progress)
    steps.complete(run)
    if show(run).state is RunState.FAILED:
        raise click.ClickException("The fees are booked, but the provider did not answer. Import the file again.")


def _show_totals(provider: str, totals: dict[str, Any]) -> None:
    click.echo(f"A report from {provider}.")
    for kind, total in totals["lines"].items():
        click.echo(f"  {kind}: {total['count']:,} for IDR {Decimal(total['amount_idr']):,.2f}")
    click.echo(f"New fees: IDR {Decimal(totals['fee_idr']):,.2f}. New VAT: IDR {Decimal(totals['vat_idr']):,.2f}.")
    if billed_idr := Decimal(totals["billed_idr"]):
        click.echo(f"Of those, IDR {billed_idr:,.2f} is billed monthly, and did not come off the provider's balance.")
    if doubled_idr := Decimal(totals["doubled_idr"]):
        click.echo(f"Fees and VAT that had been booked twice, now corrected: IDR {doubled_idr:,.2f}.")
    differences = ", ".join(f"{count:,} {question}" for question, count in totals["differences"].items())
    click.echo(f"To look into: {differences or 'nothing'}.")
