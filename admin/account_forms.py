"""The account editor's form and the list's filters."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeVar

from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from flask_babel import lazy_pgettext
from sqlalchemy import ColumnElement, select
from wtforms import HiddenField, PasswordField, SelectChoice, SelectField, StringField
from wtforms.validators import Length

from cashier.account_admin import editing, search
from cashier.accounts import balances, logins
from cashier.accounts.binding import denomination_of
from cashier.controls.policy import denomination, policy
from cashier.core.errors import Refused
from cashier.parsing.amounts import read_amount, read_rate
from cashier.parsing.identity import read_email
from cashier.parsing.leverage import read_leverage
from cashier.web.filters import for_typing
from cashier.web.forms import FilterForm, Form, refusals
from models.accounts import TRADING_TYPES, Account, AccountType
from models.base import db
from models.policy import FIAT_USD
from models.servers import Server

T = TypeVar("T")

TYPES = [SelectChoice(each.value, each.value) for each in TRADING_TYPES]
STATUSES = [
    SelectChoice("active", lazy_pgettext("account", "Active")),
    SelectChoice("inactive", lazy_pgettext("account", "Inactive")),
]
ANY = SelectChoice("", lazy_pgettext("filter", "All"))


def _spelled(amount: Decimal | None) -> str:
    return "" if amount is None else for_typing(amount)


class AccountForm(Form):
    version = HiddenField()
    balance_seen = HiddenField()
    owner = StringField(_l("Owner's email"), description=_l("Leave it blank to stock the pool."))
    type = SelectField(_l("Type"), choices=TYPES)
    status = SelectField(_l("Status"), choices=STATUSES, description=_l("An inactive account hides its terminal."))
    login = StringField(_l("Login (account id)"))
    password = PasswordField(_l("Password"))
    server = StringField(_l("Broker server"), description=_l("Exactly as the terminal shows it."))
    mt = SelectField(_l("Platform"), choices=[SelectChoice("5", "MetaTrader 5"), SelectChoice("4", "MetaTrader 4")])
    leverage = StringField(_l("Leverage"), description=_l("Shown to the customer. It changes nothing on the server."))
    balance = StringField(_l("Balance"))
    reason = StringField(_l("Reason"), [Length(max=500)], description=_l("Needed when a LIVE balance changes."))
    rate_mode = SelectField(
        _l("Rate mode"), choices=[SelectChoice("floating", _l("Floating")), SelectChoice("fixed", _l("Fixed"))]
    )
    fixed_rate = StringField(_l("Fixed rate"), description=_l("Used only in the fixed mode."))
    daily_cap = StringField(_l("24-hour cap"))
    monthly_cap = StringField(_l("30-day cap"))

    @classmethod
    def of(cls, account: Account | None, **options: Any) -> "AccountForm":
        rate = account.fixed_rate if account else policy().default_fixed_rate
        values = {"type": "LIVE", "status": "active", "mt": "5", "leverage": "1", "balance": "0", "balance_seen": "0"}
        if account:
            balance = balances.balance_of(account)
            values = {
                "version": editing.version_of(account),
                "owner": account.customer.email if account.customer else "",
                "type": account.type,
                "status": "active" if account.active else "inactive",
                "login": account.login or "",
                "server": account.server.name if account.server else "",
                "mt": str(account.mt_version or 5),
                "leverage": str(account.leverage),
                "daily_cap": _spelled(account.daily_cap),
                "monthly_cap": _spelled(account.monthly_cap),
                **dict.fromkeys(("balance", "balance_seen"), _spelled(balance.amount if balance else None)),
            }
        return cls(
            data=values | {"rate_mode": "fixed" if rate else "floating", "fixed_rate": _spelled(rate)}, **options
        )

    def _read(self, name: str, reader: Callable[[str], T]) -> T | None:
        """None for a blank field, and for a wrong one, which then shows its error."""
        with refusals(self, name):
            try:
                return reader(self[name].data) if self[name].data else None
            except Refused as refusal:
                raise Refused(refusal.message) from None  # the reader may know the field by another name
        return None

    def draft(self, account: Account | None) -> editing.Draft | None:
        """None when any field is wrong."""
        money = denomination(denomination_of(account) if account else FIAT_USD)

        def amount(text: str) -> Decimal:
            return read_amount(text, money.currency, money.places, allow_zero=True)

        def balance_change(text: str) -> Decimal:
            if text == self.balance_seen.data:
                return Decimal(0)
            if not self.balance_seen.data:
                raise Refused(_("MT5 is being asked for the balance. Try again in a few seconds."))
            seen = read_amount(self.balance_seen.data, "USD", 8, allow_zero=True, allow_negative=True)
            return amount(text) - seen

        is_fixed = self.rate_mode.data == "fixed"
        if is_fixed and not self.fixed_rate.data:
            self.fixed_rate.errors = [_("Enter the rupiah for one unit, such as 10000.")]
        draft = editing.Draft(
            owner_email=self._read("owner", read_email),
            type=AccountType(self.type.data),
            server_name=self._read("server", logins.read_server_name),
            login=self._read("login", logins.read_login),
            password=self._read("password", logins.read_password),
            mt_version=int(self.mt.data),
            leverage=self._read("leverage", read_leverage) or 1,
            active=self.status.data == "active",
            fixed_rate=self._read("fixed_rate", read_rate) if is_fixed else None,
            daily_cap=self._read("daily_cap", amount),
            monthly_cap=self._read("monthly_cap", amount),
            balance_change=self._read("balance", balance_change) or Decimal(0),
            reason=self.reason.data or "",
        )
        return None if self.errors else draft


def server_names() -> list[str]:
    return list(db.session.scalars(select(Server.name).order_by(Server.name)))


class AccountFilters(FilterForm):
    q = StringField(_l("Login or email"))
    type = SelectField(_l("Type"), choices=[ANY, *TYPES], default="")
    status = SelectField(_l("Status"), choices=[ANY, *STATUSES], default="")
    holder = SelectField(
        _l("Show"),
        choices=[
            ANY,
            SelectChoice("owned", _l("With an owner")),
            SelectChoice("pool", _l("In the pool")),
            SelectChoice("waiting", _l("Waiting for a login")),
            SelectChoice("unfit", _l("Failed the check")),
        ],
        default="",
    )
    server = SelectField(_l("Server"), default="")

    def __init__(self) -> None:
        super().__init__()
        servers = db.session.execute(select(Server.id, Server.name).order_by(Server.name))
        self.server.choices = [ANY, *(SelectChoice(str(server.id), server.name) for server in servers)]

    def conditions(self) -> list[ColumnElement[bool]]:
        """Call it on a valid form."""
        where = [search.HOLDERS[self.holder.data]] if self.holder.data else []
        if self.type.data:
            where.append(Account.type == self.type.data)
        if self.status.data:
            where.append(Account.active.is_(self.status.data == "active"))
        if self.server.data:
            where.append(Account.server_id == int(self.server.data))
        return where
