"""`kasir pool`."""

from typing import IO

import click
from flask_babel import force_locale

from cashier.account_admin import pool_import
from cashier.parsing.records import Faults, FileColumn
from models.accounts import TRADING_TYPES, AccountType


@click.group("pool")
def command() -> None:
    """Stock the pool of MetaTrader logins."""


@command.command("import")
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Print the rows as they were read, without passwords, and add nothing.")
@click.option(
    "--type",
    "default_type",
    type=click.Choice([each.value for each in TRADING_TYPES], case_sensitive=False),
    help="The type for rows whose Type is empty.",
)
def import_logins(file: IO[bytes], dry_run: bool, default_type: str | None) -> None:
    """Add the logins in FILE, a CSV file or a workbook with the columns Login, Server, Password, Type, MT and Leverage.

    One error stops the whole file. Logins that Kasir already has are left as they are.
    """
    with force_locale("en"):
        found = pool_import.preview(file, AccountType(default_type) if default_type else None)
        print_columns(found.file_columns)
        stop_at_faults(found.faults)
        if dry_run:
            click.echo("\n".join(["Login\tServer\tMT\tType\tLeverage\tState", *map(_line, found.logins)]))
        added = len(found.new) if dry_run else pool_import.load(found, None)
    for name in found.new_servers:
        click.echo(f"New server, without Web API credentials: {name}")
    click.echo(f"{'Would add' if dry_run else 'Added'} {added}. Already in Kasir: {len(found.logins) - added}.")


def print_columns(columns: list[FileColumn]) -> None:
    """Print which columns were read and ignored. They go to standard error, so that a dry run's table can be piped."""
    read = (name if name == heading else f"“{heading}” as {name}" for heading, name in columns if name)
    click.echo(f"Columns read: {', '.join(read)}.", err=True)
    if ignored := [f"“{heading}”" for heading, name in columns if not name]:
        click.echo(f"Columns ignored: {', '.join(ignored)}.", err=True)


def stop_at_faults(faults: Faults) -> None:
    for fault in faults.in_order():
        click.echo(f"Row {fault.row}, {fault.column}: {fault.message}", err=True)
    if faults.is_full:
        click.echo("There may be more errors below these.", err=True)
    faults.require_none()


def _line(row: pool_import.Login) -> str:
    state = "known" if row.is_known else "new"
    return f"{row.login}\t{row.server}\t{row.mt_version}\t{row.type}\t1:{row.leverage}\t{state}"
