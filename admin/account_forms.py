"""The account editor's form and the list's filters."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeVar

from flask import abort
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from flask_babel import lazy_pgettext
from sqlalchemy import ColumnElement, select
from wtforms import HiddenField, PasswordField, SelectChoice, SelectField, StringField
from wtforms.validators import Length

from cashier.account_admin import editing, search
from cashier.account_admin.drafts import Draft
from cashier.accounts import logins, own_caps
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


def trading_account(account_id: int) -> Account:
    account = db.session.get(Account, account_id)
    return account if account and account.type is not AccountType.WALLET else abort(404)


def _spelled(amount: Decimal | None) -> str:
    return "" if amount is None else for_typing(amount)


class AccountForm(Form):
    version = HiddenField()
    owner = StringField(_l("Owner's email"), description=_l("Leave it blank to stock the pool."))
    type = SelectField(_l("Type"), choices=TYPES)
    status = SelectField(
        _l("Status"),
        choices=STATUSES,
        description=_l("An inactive account hides its terminal, and takes no deposits or withdrawals."),
    )
    login = StringField(_l("Login (account id)"))
    password = PasswordField(_l("Password"))
    server = StringField(_l("Broker server"), description=_l("Exactly as the terminal shows it."))
    mt = SelectField(_l("Platform"), choices=[SelectChoice("5", "MetaTrader 5"), SelectChoice("4", "MetaTrader 4")])
    leverage = StringField(_l("Leverage"), description=_l("Shown to the customer. It changes nothing on the server."))
    balance = StringField(_l("Practice balance"), description=_l("For DEMO only."))
    reason = StringField(
        _l("Reason"), [Length(max=500)], description=_l("For the audit trail, and for the second person.")
    )
    rate_mode = SelectField(
        _l("Rate mode"), choices=[SelectChoice("floating", _l("Floating")), SelectChoice("fixed", _l("Fixed"))]
    )
    fixed_rate = StringField(_l("Fixed rate"), description=_l("Used only in the fixed mode."))
    daily_cap = StringField(_l("24-hour cap"))
    monthly_cap = StringField(_l("30-day cap"))

    @classmethod
    def of(cls, account: Account | None, **options: Any) -> "AccountForm":
        rate = account.fixed_rate if account else policy().default_fixed_rate
        values = {"type": "LIVE", "status": "active", "mt": "5", "leverage": "1"}
        if account:
            values = {
                "version": editing.version_of(account),
                "owner": account.customer.email if account.customer else "",
                "type": account.type,
                "status": "active" if account.active else "inactive",
                "login": account.login or "",
                "server": account.server.name if account.server else "",
                "mt": str(account.mt_version or 5),
                "leverage": str(account.leverage),
                "balance": _spelled(account.balance if account.type is AccountType.DEMO else None),
                **{name: _spelled(cap) for name, cap in own_caps.of(account).items()},
            }
        return cls(
            data=values | {"rate_mode": "fixed" if rate else "floating", "fixed_rate": _spelled(rate)}, **options
        )

    def _read(self, name: str, reader: Callable[[str], T]) -> T | None:
        """Parse a field. Return None if it is blank, or if it is wrong, in which case the field shows its error."""
        with refusals(self, name):
            try:
                return reader(self[name].data) if self[name].data else None
            except Refused as refusal:
                raise Refused(refusal.message) from None  # the reader may know the field by another name
        return None

    def draft(self, account: Account | None) -> Draft | None:
        """Return what staff typed as a draft, or None if any field is wrong."""
        money = denomination(denomination_of(account) if account else FIAT_USD)

        def amount(text: str) -> Decimal:
            return read_amount(text, money.currency, money.places, allow_zero=True)

        # A stored balance may have more decimals than can be typed.
        is_untouched = account is not None and self.balance.data == _spelled(account.balance)
        is_fixed = self.rate_mode.data == "fixed"
        if is_fixed and not self.fixed_rate.data:
            self.fixed_rate.errors = [_("Enter the rupiah for one unit, such as 10000.")]
        draft = Draft(
            owner_email=self._read("owner", read_email),
            type=AccountType(self.type.data),
            server_name=self._read("server", logins.read_server_name),
            login=self._read("login", logins.read_login),
            password=self._read("password", logins.read_password),
            mt_version=int(self.mt.data),
            leverage=self._read("leverage", read_leverage) or 1,
            active=self.status.data == "active",
            fixed_rate=self._read("fixed_rate", read_rate) if is_fixed else None,
            caps={name: self._read(name, amount) for name in own_caps.NAMES},
            demo_balance=None if is_untouched else self._read("balance", amount),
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
        """Return the SQL conditions for the chosen filters. The form must be valid."""
        where = [search.HOLDERS[self.holder.data]] if self.holder.data else []
        if self.type.data:
            where.append(Account.type == self.type.data)
        if self.status.data:
            where.append(Account.active.is_(self.status.data == "active"))
        if self.server.data:
            where.append(Account.server_id == int(self.server.data))
        return where
