"""`kasir clients`."""

from collections.abc import Iterable
from pathlib import Path
from typing import IO

import click
from flask_babel import force_locale
from sqlalchemy import select

from admin.commands.pool import print_columns, stop_at_faults
from cashier.client_import import importing, invitations, listing, planning, rows
from cashier.client_import.labels import REMARKS
from cashier.core.errors import Refused
from cashier.core.times import WIB
from cashier.deposits import cut_over
from models.base import db
from models.clients import ClientImport, ImportState, Remark


@click.group("clients")
def command() -> None:
    """Import the customers of the system that Kasir replaces."""


@command.command("import")
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Print what would be added, without NIKs or passwords, and add nothing.")
@click.option(
    "--cut-over",
    "typed_cut_over",
    default="",
    metavar="TIME",
    help="Earlier payments are never credited. In WIB, such as '31-12-2026 23:00'. The default is now.",
)
@click.option("--invite", is_flag=True, help="Email each customer in the file a link to set their password, once.")
def import_clients(file: IO[bytes], dry_run: bool, typed_cut_over: str, invite: bool) -> None:
    """Add the customers in FILE, a CSV file or workbook with the columns in docs/reference/files.md.

    One error stops the whole file. Whatever Kasir already has is left as it is.
    """
    with force_locale("en"):
        cut_over_at, sheet = cut_over.read(typed_cut_over), rows.read(file)
        if dry_run:
            plan, record = planning.make(sheet, cut_over_at), None
            db.session.rollback()
        else:
            plan, record = importing.load(sheet, Path(file.name).name, cut_over_at, invite=invite)
        print_columns(sheet.file_columns)
        stop_at_faults(plan.faults)
        if dry_run:
            click.echo("\n".join(listing.lines(plan)))
        _print_remarks(plan.remarks)
    for rate, logins in plan.unlisted_rates:
        click.echo(f"A fixed rate that is not one of the listed rates: {rate}. Logins: {logins}.")
    counts = plan.counts
    if counts["kept_by_kasir"]:
        click.echo(f"LIVE logins that Kasir keeps, whose balance starts at zero: {counts['kept_by_kasir']}.")
    click.echo(f"Cut-over: {cut_over_at.astimezone(WIB):%d %B %Y %H:%M:%S} WIB.")
    added = ", ".join(f"{name} {counts[name]}" for name in ("clients", "logins", "banks"))
    click.echo(
        f"{'Added' if record else 'Would add'}: {added}, fixed VAs {counts['vas']}. Moved in before: {counts['known']}."
    )
    if record:
        click.echo(f"Invitations queued: {counts['invited']}. The report: /admin/clients/import/{record.id}")


@command.command("invite")
def invite_all() -> None:
    """Invite every imported customer who has had no invitation and has no password."""
    click.echo(f"Invitations queued: {invitations.ask_for_all(None)}.")


@command.command("report")
@click.argument("number", type=click.IntRange(1, 2**62), required=False)
def print_report(number: int | None) -> None:
    """Print the extra logins and other remarks of import NUMBER, or of the latest."""
    done = select(ClientImport).filter_by(state=ImportState.DONE).order_by(ClientImport.id.desc())
    record = db.session.scalar((done.filter_by(id=number) if number else done).limit(1))
    if record is None:
        raise Refused("There is no such import.")
    remarks = db.session.scalars(select(Remark).filter_by(import_id=record.id).order_by(Remark.id)).all()
    click.echo(f"Import {record.id}, {record.file_name}. Remarks: {len(remarks)}.")
    with force_locale("en"):
        _print_remarks(remarks)


def _print_remarks(remarks: Iterable[planning.Noted | Remark]) -> None:
    wording = {kind: str(text) for kind, text in REMARKS.items()}
    for remark in remarks:
        click.echo(f"Row {remark.row_number}, {remark.email}: {wording[remark.kind]} {remark.subject}".strip())
