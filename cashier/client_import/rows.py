"""Gathering a file's rows into clients. Rows that share an email address are one client."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import IO, Any

from flask_babel import gettext as _

from cashier.accounts.server_names import Spellings
from cashier.client_import.columns import FIXED, FLOATING, columns
from cashier.controls.policy import policy
from cashier.core.errors import Refused
from cashier.parsing.banks import Bank, read_account_number
from cashier.parsing.names import compare_names
from cashier.parsing.records import Faults, FileColumn, Records
from cashier.parsing.sheets import Limits
from cashier.parsing.text import rounded_message
from cashier.parsing.workbook_process import EXACT_DIGITS
from cashier.providers import routing
from cashier.rates.plausibility import require_plausible
from cashier.users.verification import Identity
from cashier.withdrawals.destinations.saving import MOST_STANDING
from models.accounts import AccountType
from models.base import db
from models.policy import FIAT_USD, currency_of

LIMITS = Limits(max_rows=50_100, max_csv_bytes=20_000_000)  # 50,000 clients below a title and a header
PERSONAL = ("Name", "Level", "NIK", "Birth date", "Phone")
VA_COLUMNS = ("VA provider", "VA bank", "VA number", "VA reference", "VA order id")
ZEROS_BY_CHANCE = 4  # more long numbers than this do not all end in 0 unless they were rounded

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
    beside: set[str] = field(default_factory=set, compare=False)  # the LIVE logins on its rows


@dataclass(slots=True, repr=False)
class Client:
    row: int
    email: str
    details: Record = field(default_factory=dict)
    # Tuples, here and in the plan: a whole file is held in memory, and lists would take a fifth more.
    logins: tuple[Login, ...] = ()
    banks: tuple[BankAccount, ...] = ()
    vas: tuple[Va, ...] = ()

    @property
    def identity(self) -> Identity:
        return Identity(self.details["Name"], *map(self.details.get, ("NIK", "Birth date", "Phone")))


@dataclass
class Sheet:
    clients: dict[str, Client] = field(default_factory=dict)
    new_servers: list[str] = field(default_factory=list)
    faults: Faults = field(default_factory=Faults)
    file_columns: list[FileColumn] = field(default_factory=list)


def read(file: IO[bytes]) -> Sheet:
    reader, wanted = _Reader(), columns()
    db.session.rollback()  # reading a large file takes seconds
    sheet = reader.sheet
    records = Records(file, wanted, sheet.faults, LIMITS)
    sheet.file_columns = records.file_columns
    for row, record in records:
        reader.add(row, record)
    if not sheet.faults.found:  # or a row that was skipped would seem to be missing
        reader.check_whole()
    if not sheet.clients and not sheet.faults.found:
        raise Refused(_("The file has a header but no clients."))
    return sheet


def _require_filled(record: Record, *names: str) -> None:
    for name in names:
        if record[name] is None:
            raise Refused(_("This cell is empty."), name)


class _Reader:
    def __init__(self) -> None:
        self.spellings = Spellings()
        self.sheet = Sheet(new_servers=self.spellings.new_servers)
        self.default_rate = policy().default_fixed_rate
        self.logins: dict[str, tuple[Client, Login]] = {}
        self.va_numbers: dict[tuple[str, str], tuple[Client, Va]] = {}
        self.va_references: dict[str, tuple[Client, Va]] = {}
        self.long_numbers: dict[str, dict[str, int]] = {"NIK": {}, "VA number": {}}

    def add(self, row: int, record: Record) -> None:
        client = self.sheet.clients.setdefault(record["Email"], Client(row, record["Email"]))
        for add_part in (self._add_details, self._add_login, self._add_bank, self._add_va):
            try:
                add_part(client, row, record)
            except Refused as refusal:
                self.sheet.faults.add(row, str(refusal.field), refusal.message)
        for name, rows in self.long_numbers.items():
            if len(record[name] or "") > EXACT_DIGITS:
                rows.setdefault(record[name], row)
        self.spellings.require_few_new()

    def _add_details(self, client: Client, row: int, record: Record) -> None:
        for name in PERSONAL:
            if (value := record[name]) and str(client.details.setdefault(name, value)).lower() != str(value).lower():
                raise Refused(_("An earlier row with this email address has another value here."), name)

    def _add_login(self, client: Client, row: int, record: Record) -> None:
        if not (record["Login"] or record["Server"] or record["Password"]):
            return
        _require_filled(record, "Login", "Server", "Type")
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
        owner, earlier = self.logins.setdefault(login.key, (client, login))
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
        try:
            number = read_account_number(record["Bank"], record["Bank account"])
        except Refused as refusal:
            raise Refused(refusal.message, "Bank account") from None
        account = BankAccount(row, record["Bank"], number, record["Bank holder"])
        if any(earlier.key == account.key for earlier in client.banks):
            return
        if len(client.banks) == MOST_STANDING:
            raise Refused(_("A client can have at most %(most)s bank accounts.", most=MOST_STANDING), "Bank account")
        client.banks += (account,)

    def _add_va(self, client: Client, row: int, record: Record) -> None:
        if not any(record[name] for name in VA_COLUMNS):
            return
        _require_filled(record, *VA_COLUMNS)
        provider, bank, number, reference, order_id = (record[name] for name in VA_COLUMNS)
        va = Va(row, provider, f"va-{bank.key}", number, reference, order_id, record["VA biller code"])
        if va.method not in routing.gateways()[provider].methods:
            raise Refused(_("This provider has no virtual accounts at this bank."), "VA bank")
        if (provider, bank.key) == ("midtrans", "mandiri"):  # it is paid as a bill
            _require_filled(record, "VA biller code")
        owner, first = self.va_numbers.setdefault((va.method, number), (client, va))
        if owner is not client or first != va:
            raise Refused(_("Row %(row)s has this virtual account with other details.", row=first.row), "VA number")
        owner, namesake = self.va_references.setdefault(reference, (client, va))
        if owner is not client or namesake.provider != provider:
            message = _("Row %(row)s has this virtual account with other details.", row=namesake.row)
            raise Refused(message, "VA reference")
        if first is va:
            client.vas += (va,)
        if record["Type"] is AccountType.LIVE and record["Login"] and record["Server"]:
            first.beside.add(f"{record['Login']}@{self.spellings.of(record['Server'])}")

    def check_whole(self) -> None:
        faults = self.sheet.faults
        for name, rows in self.long_numbers.items():
            if len(rows) > ZEROS_BY_CHANCE and all(number.endswith("0") for number in rows):
                for row in rows.values():
                    faults.add(row, name, rounded_message())
        for client in self.sheet.clients.values():
            if faults.is_full:
                return
            for name in ("Name", "Level"):
                if name not in client.details:
                    faults.add(client.row, name, _("Every client needs this column filled on one of their rows."))
            for account in client.banks:
                if (
                    account.holder
                    and compare_names(client.details.get("Name", ""), account.holder).outcome == "mismatch"
                ):
                    faults.add(account.row, "Bank holder", _("This bank account is not in the client's name."))
