"""A customer's wallets: one for each enabled denomination, made when they are first needed."""

import re
from collections.abc import Sequence

from sqlalchemy import exists, select

from cashier.accounts.binding import live_account_of, require_real
from cashier.db.transactions import NoSuchRow, lock_customers, transaction
from models.accounts import Account, AccountType
from models.base import db
from models.policy import Denomination
from models.users import User


def wallets_of(customer: User) -> Sequence[Account]:
    """Return the customer's wallets, creating any that are missing. Call it outside a transaction.

    A wallet whose denomination was disabled is still listed while it has money.
    """
    if _missing(customer):
        with transaction():
            lock_customers([customer.id])  # two first visits at once
            for code in _missing(customer):
                db.session.add(
                    Account(customer_id=customer.id, type=AccountType.WALLET, denomination=code, active=True)
                )
    own = (
        select(Account)
        .join(Denomination, Denomination.code == Account.denomination)
        .where(Account.customer_id == customer.id, Account.deleted_at.is_(None))
    )
    shown = own.where(Account.type == AccountType.WALLET, Denomination.enabled | (Account.balance > 0))
    return db.session.scalars(shown.order_by(Account.denomination)).all()


def _missing(customer: User) -> Sequence[str]:
    if customer.closed_at:
        return []
    has_one = exists().where(
        Account.customer_id == customer.id,
        Account.type == AccountType.WALLET,
        Account.denomination == Denomination.code,
    )
    return db.session.scalars(select(Denomination.code).where(Denomination.enabled, ~has_one)).all()


def named_or_live(customer: User, typed_id: str | None) -> Account:
    """Return the customer's wallet or account that a link or form names, or the LIVE account if none is named."""
    if not typed_id:
        account = live_account_of(customer)
    else:
        account = db.session.get(Account, int(typed_id)) if re.fullmatch("[0-9]{1,18}", typed_id) else None
    if account is None or account.customer_id != customer.id or account.deleted_at:
        raise NoSuchRow("Account")
    require_real(account)
    return account
