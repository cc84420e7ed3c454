"""Stocking the pool from a file. An import stores every row or none, and is safe to repeat."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import IO, Any

from flask_babel import gettext as _
from sqlalchemy import func, select

from cashier.accounts import logins, used_logins
from cashier.accounts.server_names import Spellings, server_named
from cashier.core.errors import Refused
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.queries import insert_columns
from cashier.db.transactions import is_in, transaction
from cashier.parsing.leverage import read_leverage
from cashier.parsing.records import Column, Faults, FileColumn, Records
from cashier.parsing.sheets import Limits
from cashier.parsing.text import require_unrounded
from models.accounts import Account, AccountType
from models.audit import Event
from models.base import db
from models.servers import Server
from models.users import User

LIMITS = Limits(max_rows=101_000, max_csv_bytes=20_000_000)
MOST_LOGINS = 100_000
BATCH = 1000  # one statement for a whole file would hold its logins and passwords several times over

LOGIN = Column("Login", logins.read_login, ("accountId", "account", "account number", "login id", "akun", "nomor akun"))
SERVER = Column("Server", logins.read_server_name, ("broker", "broker server", "server name"), repeats=True)
PASSWORD = Column(
    "Password",
    lambda text: logins.read_password(require_unrounded(text)),
    (
        *("pass", "kata sandi", "sandi", "master", "master password", "password master", "main password"),
        *("trading password", "password trading", "trader password", "password utama"),
    ),
    is_never="inv|read.?only|view|lihat|phone|telepon|api|portal|cabinet|kabinet|e-?mail",
)
MT = Column("MT", logins.read_mt_version, ("mt version", "platform", "version", "versi"), False, 5, repeats=True)
TYPE = Column("Type", logins.read_type, ("account type", "jenis", "tipe", "jenis akun", "tipe akun"), repeats=True)
LEVERAGE = Column("Leverage", read_leverage, ("lev", "daya ungkit"), False, 1, repeats=True, may_be="leverage")


@dataclass(slots=True)
class Login:
    row: int
    login: str
    server: str
    password: str = field(repr=False)
    mt_version: int
    type: AccountType
    leverage: int
    is_known: bool = False  # Kasir already has the login, or a customer once had it, so it is skipped


@dataclass
class Preview:
    logins: list[Login] = field(default_factory=list)
    new_servers: list[str] = field(default_factory=list)
    faults: Faults = field(default_factory=Faults)
    file_columns: list[FileColumn] = field(default_factory=list)

    @property
    def new(self) -> list[Login]:
        return [login for login in self.logins if not login.is_known]

    @property
    def new_by_type(self) -> Counter[AccountType]:
        return Counter(login.type for login in self.new)


def preview(file: IO[bytes], default_type: AccountType | None = None) -> Preview:
    """Read and check a pool file without storing anything. `default_type` is for rows that name no type."""
    type_column = replace(TYPE, required=False, default=default_type) if default_type else TYPE
    columns = (LOGIN, SERVER, PASSWORD, MT, type_column, LEVERAGE)
    spellings = Spellings()
    db.session.rollback()  # end the transaction, because reading a large file takes seconds
    found = Preview(new_servers=spellings.new_servers)
    first: dict[str, dict[str, Login]] = defaultdict(dict)  # by server and login
    records = Records(file, columns, found.faults, LIMITS)
    found.file_columns = records.file_columns
    for number, record in records:
        login = Login(number, *record.values())
        login.server = spellings.of(login.server)
        earlier = first[login.server].setdefault(login.login, login)
        if earlier is login:
            found.logins.append(login)
        elif replace(login, row=earlier.row) != earlier:
            found.faults.add(number, LOGIN.name, _("Row %(row)s has this login with other details.", row=earlier.row))
        if len(found.logins) > MOST_LOGINS:
            raise Refused(_("The file has more than %(limit)s rows. Split it.", limit=MOST_LOGINS), status=413)
        spellings.require_few_new()
    if not found.logins and not found.faults.found:
        raise Refused(_("The file has a header but no logins."))
    for batch in _in_batches(found.logins):
        _mark_known(batch, found.faults)
    return found


def _in_batches(all_logins: list[Login]) -> Iterator[list[Login]]:
    return (all_logins[start : start + BATCH] for start in range(0, len(all_logins), BATCH))


def _mark_known(batch: list[Login], faults: Faults) -> None:
    by_key = {(login.server, login.login): login for login in batch}
    numbers = {login for _server, login in by_key}
    owners = used_logins.owners_of(numbers)
    for each in by_key.values():
        each.is_known = not used_logins.may_give(owners, each.server, each.login, None)
    stored = select(Server.name, Account.login, Account.type).join(Account.server)
    for server, number, account_type in db.session.execute(
        stored.where(is_in(Account.login, numbers), Account.deleted_at.is_(None))
    ):
        if login := by_key.get((server, str(number))):
            login.is_known = True
            if account_type is not login.type:
                faults.add(login.row, TYPE.name, _("Kasir already has this login as %(type)s.", type=account_type))


def load(found: Preview, by: User | None) -> int:
    """Add the previewed logins to the pool, and return how many were added."""
    found.faults.require_none()
    if not (new := found.new):
        return 0
    with transaction():
        server_ids = {name: server_named(name).id for name in sorted({login.server for login in new})}
        added = sum(_insert(batch, server_ids) for batch in _in_batches(new))
        audit.record(Event.POOL_IMPORTED, by, added=added, rows=len(found.logins), new_servers=found.new_servers)
        for job in ("waiting_accounts", "pool_stock"):
            enqueue(job)
    return added


def _insert(new: list[Login], server_ids: dict[str, int]) -> int:
    columns: dict[str, list[Any]] = {"server_id": [server_ids[login.server] for login in new]}
    for name in ("login", "password", "mt_version", "type", "leverage"):
        columns[name] = [getattr(login, name) for login in new]
    inserted = insert_columns(Account, columns).on_conflict_do_nothing().returning(Account.id).cte()
    return db.session.scalars(select(func.count()).select_from(inserted)).one()
