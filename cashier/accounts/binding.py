"""Which denomination an account takes. Its first movement binds it to a denomination and a rate mode."""

from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.accounts.logins import ask_for_check
from cashier.accounts.reviews import require_usable
from cashier.controls.policy import plain_name
from cashier.core.errors import Refused
from cashier.db import audit
from cashier.db.transactions import lock_where
from models.accounts import Account, AccountType, LoginSource
from models.audit import Event
from models.base import db
from models.policy import FIAT_USD, WalletType, currency_of
from models.servers import Group
from models.users import User


def live_account_of(customer: User) -> Account | None:
    is_live = (Account.type == AccountType.LIVE) & Account.deleted_at.is_(None)
    return db.session.scalar(select(Account).where(Account.customer_id == customer.id, is_live))


def lock_own(customer: User, account_id: int) -> Account:
    """Lock and return the customer's LIVE account or wallet. Every use case that a customer starts calls this."""
    own = (Account.id == account_id, Account.customer_id == customer.id, Account.deleted_at.is_(None))
    account = lock_where(Account, *own)
    require_real(account)
    require_usable(account)
    return account


def require_real(account: Account) -> None:
    if account.type is AccountType.DEMO:
        raise Refused(_("A DEMO account holds practice money. Real money cannot go into it or come out of it."))


def required_denomination(account: Account) -> str | None:
    """Return the denomination that the account's binding or group requires, or None if any is allowed."""
    return account.denomination or (account.group.denomination if account.group else None)


def denomination_of(account: Account) -> str:
    """Return the account's denomination, or the one that it would have after a rupiah deposit."""
    return required_denomination(account) or FIAT_USD


def join_group(account: Account, group: Group) -> None:
    """Put the account in its login's group. An unbound account loses a fixed rate that was for another currency."""
    if account.denomination is None and currency_of(group.denomination) != currency_of(denomination_of(account)):
        was_given_with_login = account.group is None and account.login_source is LoginSource.TWO_PEOPLE
        account.fixed_rate = account.fixed_rate if was_given_with_login else None
    account.group = group


def takes(account: Account, denomination: str, fixed_rate: Decimal | None) -> bool:
    """Return True if the account can still take money that was promised at this denomination and fixed rate."""
    is_open = account.deleted_at is None and account.customer_id is not None and account.type is not AccountType.DEMO
    return is_open and required_denomination(account) in (None, denomination) and account.fixed_rate == fixed_rate


def require_denomination(account: Account, denomination: str) -> None:
    required = required_denomination(account)
    if required is None or required == denomination:
        return
    held, asked = plain_name(required), plain_name(denomination)
    if account.group:
        message = _("This account trades in %(held)s, so it cannot move %(asked)s.", held=held, asked=asked)
    else:
        message = _(
            "This account holds %(held)s, so it cannot move %(asked)s. "
            "Withdraw the remaining balance first, then ask support to change it.",
            held=held,
            asked=asked,
        )
    raise Refused(message)


def rupiah_denomination(account: Account) -> str:
    """Return the denomination that rupiah are converted to on this account. Refuse if it is not a FIAT one."""
    denomination = denomination_of(account)
    if not denomination.startswith(WalletType.FIAT):
        require_denomination(account, FIAT_USD)
    return denomination


def bind(account: Account, denomination: str) -> None:
    """Bind the account to the denomination, unless it is bound already.

    Every balance operation starts here. If the login has not been checked yet, the operation waits for the check.
    """
    require_real(account)
    require_denomination(account, denomination)
    if account.awaits_keeper:
        account.changing_keeper = True
        ask_for_check(account)
    if account.denomination is None:
        account.denomination = denomination
        audit.record(
            Event.ACCOUNT_BOUND,
            customer_id=account.customer_id,
            account_id=account.id,
            denomination=denomination,
            fixed_rate=account.fixed_rate,
        )
