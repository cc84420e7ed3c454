"""Reading a settlement file into the temporary table `lines`, where SQL compares it."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

from flask_babel import gettext as _
from sqlalchemy import text

from cashier.core.errors import Refused
from cashier.db.queries import driver_connection
from cashier.gateways.headers import HEAD_ROWS
from cashier.gateways.provider import SettlementKind as Kind
from cashier.gateways.provider import SettlementLine, UnreadableReport
from cashier.gateways.registry import report_readers
from cashier.parsing.sheets import Row, read_rows
from models.base import db

_CREATE = """
CREATE TEMPORARY TABLE lines (
    row_number int, kind text COLLATE "C", subject_id text, reference text,
    amount_idr numeric, at timestamptz, fee_idr numeric, vat_idr numeric, is_billed boolean, row_id text, own_id text
) ON COMMIT DROP
"""
_CHARGE_COLUMNS = {Kind.FEE: 6, Kind.VAT: 7}
_IS_BILLED_COLUMN = 8


def read(file: IO[bytes]) -> tuple[str, Iterator[SettlementLine]]:
    """Return the provider whose layout the file has, and the file's lines."""
    rows = read_rows(file, fit=lambda head: _provider_of(list(enumerate(head, start=1))) is not None)
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        raise Refused(_("The file is empty."))
    if (provider := _provider_of(head)) is None:
        raise Refused(
            _(
                "This is not a settlement report that Kasir knows, or it lacks some columns. Kasir reads Xendit's "
                "Transactions, Detailed Transactions and Balance reports, Midtrans' transaction export and the Iris "
                "statement. Each needs its ids, status, amount and time, "
                "and Xendit's transactions also their fee and VAT."
            )
        )
    return provider, report_readers()[provider](chain(head, rows))


def _provider_of(head: list[Row]) -> str | None:
    for provider, reader in report_readers().items():
        try:
            next(reader(head), None)
        except UnreadableReport as error:
            if error.row_number is None:
                continue
        return provider
    return None


def stage(lines: Iterable[SettlementLine]) -> None:
    """Copy the lines into the table `lines`.

    It runs in the caller's transaction, so a bad row rolls everything back.
    """
    db.session.execute(text("SET LOCAL work_mem = '64MB'"))
    db.session.execute(text(_CREATE))
    try:
        with driver_connection().cursor().copy("COPY lines FROM STDIN") as copy:
            for row in _with_their_charges(lines):
                copy.write_row(row)
    except UnreadableReport as error:
        message = _(
            "Row %(row)s cannot be read: “%(value)s” under %(column)s. Nothing was booked. "
            "Export the report again, and upload it without editing it.",
            row=error.row_number,
            value=error.value,
            column=error.column,
        )
        raise Refused(message) from None
    db.session.execute(text("ANALYZE lines (kind, subject_id)"))


def _with_their_charges(lines: Iterable[SettlementLine]) -> Iterator[list[Any]]:
    """Yield the rows to stage. A fee or VAT is merged into the line it came with, so a file's row is one row here."""
    row: list[Any] = []
    for line in lines:
        column = _CHARGE_COLUMNS.get(line.kind)
        if not (column and row and row[0] == line.row_number and row[column] is None):
            if row:
                yield row
            row = [
                line.row_number,
                str(line.kind),
                line.subject_id,
                line.reference,
                line.amount_idr,
                line.at,
                None,
                None,
                None,
                line.row_id,
                line.own_id,
            ]
        if column:
            row[column], row[_IS_BILLED_COLUMN] = line.amount_idr, line.is_billed
    if row:
        yield row
