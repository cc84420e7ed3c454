"""The time before Kasir holds any money, when one administrator may change settings and staff alone."""

from sqlalchemy import exists, or_, select

from cashier.controls.permissions import Permission, can
from models.accounts import Account, AccountType
from models.base import db
from models.clients import ClientImport, ImportState
from models.ledger import Book, Entry
from models.users import User


def is_over() -> bool:
    """Whether there has been a payment or other entry, a client import, or a customer's login with money on it."""
    is_funded = (Account.type == AccountType.LIVE, Account.customer_id.is_not(None), Account.mt5_balance != 0)
    has_begun = or_(
        exists().where(Entry.debit != Book.BANK_OPENING, Entry.credit != Book.BANK_OPENING),
        exists().where(ClientImport.state.in_((ImportState.LOADING, ImportState.DONE))),
        exists().where(*is_funded),
    )
    return bool(db.session.scalar(select(has_begun)))


def may_act_alone(by: User) -> bool:
    """For settings, staff and the first client import. Whatever moves or creates money always takes two."""
    return can(by, Permission.ADMINISTER) and not is_over()
