"""Grouping a file's rows by customer. Rows that share an email address are one customer."""

import sys
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import IO, Any

from flask_babel import gettext as _

from cashier.accounts.server_names import Spellings
from cashier.client_import.columns import FIXED, FLOATING, UNKNOWN_BANK, columns
from cashier.controls.policy import policy
from cashier.core.errors import Refused
from cashier.parsing.banks import Bank, read_account_number
from cashier.parsing.identity import is_womans_nik
from cashier.parsing.names import Comparison, compare_names
from cashier.parsing.records import Faults, FileColumn, Records
from cashier.parsing.sheets import Limits
from cashier.parsing.text import rounded_message
from cashier.parsing.workbook_terms import EXACT_DIGITS
from cashier.providers import routing
from cashier.rates.plausibility import require_plausible
from cashier.users.verification import Identity
from cashier.withdrawals.destinations.saving import MOST_ACTIVE
from models.accounts import AccountType
from models.base import db
from models.clients import RemarkKind
from models.policy import FIAT_USD, currency_of

LIMITS = Limits(max_rows=50_100, max_csv_bytes=20_000_000)  # 50,000 customers below a title and a header
PERSONAL = {
    "Name": "name",
    "Level": "level",
    "NIK": "nik",
    "Birth date": "birth_date",
    "Phone": "phone",
    "CRM id": "crm_id",
    "Partner code": "partner_code",
}
VA_COLUMNS = ("VA provider", "VA bank", "VA number", "VA reference", "VA order id")
# A spreadsheet turns the last digit of a long number into 0. By chance, at most one number in ten ends so.
ZEROS_BY_CHANCE = 4
SUSPECT_SHARE, ROUNDED_SHARE = 0.2, 0.5

Record = dict[str, Any]


@dataclass(slots=True)
class Login:
    row: int = field(compare=False)
    login: str
    server: str
    type: AccountType
    password: str | None = field(repr=False)
    mt_version: int
    leverage: int
    denomination: str
    fixed_rate: Decimal | None

    @property
    def key(self) -> str:
        return f"{self.login}@{self.server}"


@dataclass(slots=True)
class BankAccount:
    row: int
    bank: Bank
    number: str
    holder: str | None
    doubt: Comparison | None = None  # set when the holder's name is only similar

    @property
    def key(self) -> tuple[str, str]:
        return self.bank.key, self.number

    @property
    def short_name(self) -> str:
        return f"{self.bank.label} ••{self.number[-4:]}"


@dataclass(slots=True)
class Va:
    row: int = field(compare=False)
    provider: str
    method: str
    number: str
    reference: str
    order_id: str
    biller_code: str | None
    beside: tuple[Login, ...] = field(default=(), compare=False)  # the LIVE logins on its rows


@dataclass(slots=True, repr=False)
class Client:
    row: int
    email: str
    name: str = ""
    level: str = ""
    nik: str | None = None
    birth_date: date | None = None
    phone: str | None = None
    crm_id: str | None = None
    partner_code: str | None = None
    # Tuples, here and in the plan: a whole file is held in memory, and lists would take a fifth more.
    logins: tuple[Login, ...] = ()
    banks: tuple[BankAccount, ...] = ()
    vas: tuple[Va, ...] = ()

    @property
    def crm_details(self) -> dict[str, str | None]:
        return {"external_id": self.crm_id, "partner_code": self.partner_code}

    @property
    def identity(self) -> Identity:
        return Identity(self.name, self.nik, self.birth_date, self.phone)


@dataclass
class Sheet:
    clients: dict[str, Client] = field(default_factory=dict)
    remarks: list[tuple[int, Client, RemarkKind, str]] = field(default_factory=list)  # each with its row and subject
    faults: Faults = field(default_factory=Faults)
    file_columns: list[FileColumn] = field(default_factory=list)


def read(file: IO[bytes]) -> Sheet:
    reader, wanted = _Reader(), columns()
    db.session.rollback()  # end the transaction, because reading a large file takes seconds
    sheet = reader.sheet
    records = Records(file, wanted, sheet.faults, LIMITS)
    sheet.file_columns = records.file_columns
    for row, record in records:
        reader.add(row, record)
    if not sheet.faults.found:  # otherwise a skipped row would seem to be missing
        reader.check_whole()
    if not sheet.clients and not sheet.faults.found:
        raise Refused(_("The file has a header but no customers."))
    return sheet


def _require_filled(record: Record, *names: str) -> None:
    for name in names:
        if record[name] is None:
            raise Refused(_("This cell is empty."), name)


class _Reader:
    def __init__(self) -> None:
        self.spellings = Spellings()
        self.sheet = Sheet()
        self.default_rate = policy().default_fixed_rate
        # The customer of each login, VA and reference. The keys are shared with the customers, so they add little
        # memory.
        self.login_owners: dict[str, dict[str, Client]] = defaultdict(dict)  # by server and login
        self.va_owners: dict[str, dict[str, Client]] = defaultdict(dict)  # by method and number
        self.reference_owners: dict[str, Client] = {}
        # A number that ends in 0 is stored with its row and its customer.
        self.long_numbers: dict[str, dict[str, tuple[int, Client] | None]] = {"NIK": {}, "VA number": {}}

    def add(self, row: int, record: Record) -> None:
        client = self.sheet.clients.setdefault(record["Email"], Client(row, record["Email"]))
        for add_part in (self._add_details, self._add_login, self._add_bank, self._add_va):
            try:
                add_part(client, row, record)
            except Refused as refusal:
                self.sheet.faults.add(row, str(refusal.field), refusal.message)
        for name, rows in self.long_numbers.items():
            if len(record[name] or "") > EXACT_DIGITS:
                rows.setdefault(record[name], (row, client) if record[name].endswith("0") else None)

    def _add_details(self, client: Client, row: int, record: Record) -> None:
        for column, attribute in PERSONAL.items():
            value, earlier = record[column], getattr(client, attribute)
            if value and not earlier:
                setattr(client, attribute, value)
            elif value and str(earlier).lower() != str(value).lower():
                raise Refused(_("An earlier row with this email address has another value here."), column)

    def _add_login(self, client: Client, row: int, record: Record) -> None:
        if not (record["Login"] or record["Server"] or record["Password"]):
            return
        _require_filled(record, "Login", "Server", "Type")
        if self.spellings.of(record["Server"]) in self.spellings.new_servers:
            raise Refused(
                _("Kasir has no server with this name. Check the spelling, or add the server first."), "Server"
            )
        denomination = record["Currency"] or FIAT_USD
        login = Login(
            row,
            record["Login"],
            self.spellings.of(record["Server"]),
            record["Type"],
            record["Password"],
            record["MT"],
            record["Leverage"],
            denomination=denomination,
            fixed_rate=self._fixed_rate(record, denomination) if record["Type"] is AccountType.LIVE else None,
        )
        owner = self.login_owners[login.server].setdefault(login.login, client)
        earlier = next((each for each in owner.logins if each.key == login.key), login)
        if earlier is login:
            client.logins += (login,)
        elif owner is not client or earlier != login:
            raise Refused(_("Row %(row)s has this login with other details.", row=earlier.row), "Login")

    def _fixed_rate(self, record: Record, denomination: str) -> Decimal | None:
        mode, rate = record["Rate mode"], record["Fixed rate"]
        if mode == FIXED:
            _require_filled(record, "Fixed rate")
        if rate is None:
            return self.default_rate if mode is None and denomination == FIAT_USD else None
        if mode == FLOATING:
            raise Refused(_("A floating account has no fixed rate. Empty one of the two cells."), "Fixed rate")
        try:
            require_plausible(currency_of(denomination), rate)
        except Refused as refusal:
            raise Refused(refusal.message, "Fixed rate") from None
        return Decimal(rate)

    def _add_bank(self, client: Client, row: int, record: Record) -> None:
        if not (record["Bank"] or record["Bank account"]):
            return
        _require_filled(record, "Bank", "Bank account")
        if record["Bank"] is UNKNOWN_BANK:
            self.sheet.remarks.append((row, client, RemarkKind.UNKNOWN_BANK, ""))
            return
        try:
            number = read_account_number(record["Bank"], record["Bank account"])
        except Refused as refusal:
            raise Refused(refusal.message, "Bank account") from None
        holder = record["Bank holder"]
        is_own_name = holder is not None and holder.casefold() == client.name.casefold()
        account = BankAccount(row, record["Bank"], number, client.name if is_own_name else holder)
        if earlier := next((each for each in client.banks if each.key == account.key), None):
            earlier.holder = earlier.holder or account.holder
            if account.holder and account.holder.casefold() != str(earlier.holder).casefold():
                raise Refused(_("An earlier row with this email address has another value here."), "Bank holder")
            return
        if len(client.banks) == MOST_ACTIVE:
            raise Refused(_("A customer can have at most %(most)s bank accounts.", most=MOST_ACTIVE), "Bank account")
        client.banks += (account,)

    def _add_va(self, client: Client, row: int, record: Record) -> None:
        if not any(record[name] for name in VA_COLUMNS):
            return
        _require_filled(record, *VA_COLUMNS)
        provider, bank, number, reference, order_id = (record[name] for name in VA_COLUMNS)
        va = Va(row, provider, sys.intern(f"va-{bank.key}"), number, reference, order_id, record["VA biller code"])
        if va.method not in routing.gateways()[provider].methods:
            raise Refused(_("This provider has no virtual accounts at this bank."), "VA bank")
        if (provider, bank.key) == ("midtrans", "mandiri"):  # it is paid as a bill
            _require_filled(record, "VA biller code")
        owner = self.va_owners[va.method].get(number, client)
        first = next((each for each in owner.vas if (each.method, each.number) == (va.method, number)), va)
        if owner is not client or first != va:
            raise Refused(_("Row %(row)s has this virtual account with other details.", row=first.row), "VA number")
        owner = self.reference_owners.setdefault(reference, client)
        namesake = next((each for each in owner.vas if each.reference == reference), va)
        if owner is not client or namesake.provider != provider:
            message = _("Row %(row)s has this virtual account with other details.", row=namesake.row)
            raise Refused(message, "VA reference")
        if first is va:
            client.vas += (va,)
            self.va_owners[va.method][number] = client
        if record["Type"] is AccountType.LIVE and record["Login"] and record["Server"]:
            key = f"{record['Login']}@{self.spellings.of(record['Server'])}"
            beside = tuple(login for login in client.logins if login.key == key or login in first.beside)
            first.beside = client.logins if beside == client.logins else beside

    def check_whole(self) -> None:
        faults = self.sheet.faults
        for name, rows in self.long_numbers.items():
            self._check_rounding(name, rows)
        for client in self.sheet.clients.values():
            if faults.is_full:
                return
            for name in ("Name", "Level"):
                if not getattr(client, PERSONAL[name]):
                    faults.add(client.row, name, _("Every customer needs this column filled on one of their rows."))
            for account in client.banks:
                self._check_holder(client, account)

    def _check_rounding(self, column: str, numbers: dict[str, tuple[int, Client] | None]) -> None:
        suspects = [place for place in numbers.values() if place]
        for row, client in suspects:
            if len(suspects) > max(ZEROS_BY_CHANCE, ROUNDED_SHARE * len(numbers)):
                self.sheet.faults.add(row, column, rounded_message())
            elif len(suspects) > SUSPECT_SHARE * len(numbers):
                self.sheet.remarks.append((row, client, RemarkKind.MAY_BE_ROUNDED, column))

    def _check_holder(self, client: Client, account: BankAccount) -> None:
        name, nik = client.name, client.nik
        if not (name and account.holder) or account.holder.casefold() == name.casefold():
            return
        comparison = compare_names(name, account.holder, is_woman=is_womans_nik(nik) if nik else None)
        if comparison.outcome == "mismatch":
            self.sheet.faults.add(account.row, "Bank holder", _("This bank account is not in the customer's name."))
        elif comparison.outcome == "review":
            account.doubt = comparison
