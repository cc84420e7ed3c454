"""What staff have typed in the account editor, and what it would change."""

from dataclasses import dataclass, field
from decimal import Decimal

from cashier.account_admin import cap_changes
from models.accounts import Account, AccountType
from models.servers import Server
from models.users import User


@dataclass(frozen=True)
class Draft:
    owner_email: str | None  # None puts the login in the pool
    type: AccountType
    server_name: str | None
    login: str | None
    password: str | None = field(repr=False)  # None keeps the stored password
    mt_version: int
    leverage: int
    active: bool
    fixed_rate: Decimal | None
    caps: cap_changes.Caps
    demo_balance: Decimal | None  # None keeps the balance
    reason: str


@dataclass(frozen=True)
class Changes:
    """What a draft would change about whose login the account has."""

    is_new: bool
    has_new_owner: bool
    has_new_login: bool
    changes_hands: bool  # the account had another owner or type
    needs_check: bool


def changes_of(account: Account, draft: Draft, owner: User | None, server: Server | None) -> Changes:
    is_new, has_new_owner = account.id is None, account.customer is not owner
    has_new_login = (account.server, account.login) != (server, draft.login)
    has_new_type = account.type is not draft.type
    has_new_version = account.mt_version != (draft.mt_version if draft.login else None)
    has_new_stock_password = owner is None and draft.password is not None and not account.to_create
    return Changes(
        is_new=is_new,
        has_new_owner=has_new_owner,
        has_new_login=has_new_login,
        changes_hands=not is_new and (has_new_type or (has_new_owner and account.customer is not None)),
        needs_check=any((is_new, has_new_owner, has_new_type, has_new_login, has_new_version, has_new_stock_password)),
    )
