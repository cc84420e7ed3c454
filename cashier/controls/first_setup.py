"""The time before Kasir holds any money, when one administrator may change settings and staff alone."""

from sqlalchemy import exists, or_, select

from cashier.controls.permissions import Permission, can
from models.accounts import Account, AccountType
from models.base import db
from models.clients import ClientImport, ImportState
from models.ledger import Book, Entry
from models.users import User


def is_over() -> bool:
    """Return True once there is a ledger entry other than an opening balance, a client import, or a funded login."""
    is_funded = (Account.type == AccountType.LIVE, Account.customer_id.is_not(None), Account.mt5_balance != 0)
    has_begun = or_(
        exists().where(Entry.debit != Book.BANK_OPENING, Entry.credit != Book.BANK_OPENING),
        exists().where(ClientImport.state.in_((ImportState.LOADING, ImportState.DONE))),
        exists().where(*is_funded),
    )
    return bool(db.session.scalar(select(has_begun)))


def may_act_alone(by: User) -> bool:
    """Return True if the user may change settings or staff, or start the first client import, with no second person.

    Anything that moves or creates money always takes two people.
    """
    return can(by, Permission.ADMINISTER) and not is_over()
