"""A batch of credits as a sheet: one row for each customer."""

from typing import IO

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.accounts.logins import read_login
from cashier.controls.policy import denomination
from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.credits import receiving
from cashier.credits.receiving import MOST_CREDITS, Line
from cashier.db.transactions import transaction
from cashier.parsing.amounts import CURRENCY_NAMES, read_amount
from cashier.parsing.identity import read_crm_code, read_email
from cashier.parsing.records import Column, Faults, Records
from cashier.parsing.sheets import Limits
from cashier.parsing.text import tidy, without_formula
from models.base import db
from models.credits import CreditBatch
from models.policy import Denomination, currency_of
from models.users import User

MOST_BYTES = 1_000_000
LIMITS = Limits(max_rows=10 * MOST_CREDITS, max_csv_bytes=MOST_BYTES)  # titles and empty rows count
NAMES = {"Email": "email", "Login": "login", "CRM id": "external_id"}


def _columns(currencies: dict[str, str]) -> list[Column]:
    def read_currency(text: str) -> str:
        typed = tidy(text)
        if (currency := CURRENCY_NAMES.get(typed.lower().rstrip("."), typed.upper())) not in currencies:
            raise Refused(_("Use one of: %(choices)s.", choices=", ".join(currencies)))
        return currency

    return [
        Column("Email", read_email, ("email address", "alamat email", "surel"), required=False),
        Column("Login", read_login, ("mt5 login", "mt login", "akun", "nomor akun"), required=False),
        Column("CRM id", read_crm_code, ("external id", "id crm"), required=False),
        Column("Amount", without_formula, ("credit", "commission", "jumlah", "nominal", "komisi")),
        # It is never assumed: 500.000 meant as rupiah must not become dollars.
        Column("Currency", read_currency, ("mata uang", "ccy"), repeats=True),
    ]


def read(file: IO[bytes], faults: Faults) -> list[Line]:
    codes = {currency_of(code): code for code in db.session.scalars(select(Denomination.code).order_by("code"))}
    records, lines = Records(file, _columns(codes), faults, LIMITS), list[Line]()
    if not any(column.read_as in NAMES for column in records.file_columns):
        raise Refused(_("The file needs one of these columns: %(columns)s.", columns=", ".join(NAMES)))
    for row, record in records:
        if len(lines) == MOST_CREDITS:
            raise Refused(_("A batch has at most %(most)s credits. Split the file.", most=MOST_CREDITS), status=413)
        currency = record["Currency"]
        try:
            amount = read_amount(record["Amount"], currency, denomination(codes[currency]).places)
        except Refused as refusal:
            faults.add(row, "Amount", refusal.message)
        else:
            names = {kind: record[column] for column, kind in NAMES.items() if record[column]}
            lines.append(Line(row, names, Money(amount, currency)))
    if not lines and not faults.found:
        raise Refused(_("The file has a header but no credits."))
    return lines


def upload(name: str, file: IO[bytes], faults: Faults, by: User) -> CreditBatch | None:
    """Store the file's batch, or return None and leave its errors in `faults`."""
    lines, unfit = read(file, faults), Faults()
    with transaction():
        credits = receiving.check(lines, unfit)
        for fault in unfit.found:
            faults.add(fault.row, "Amount" if fault.column == receiving.AMOUNT else " / ".join(NAMES), fault.message)
        return None if faults.found else receiving.store(name, credits, by)
