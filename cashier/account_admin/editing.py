"""Staff creating and changing accounts by hand."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import func, select

from cashier.account_admin import closing
from cashier.accounts import adjustments, keeper
from cashier.accounts.logins import ask_for_check
from cashier.accounts.provisioning import accounts_of, has_given_instructions
from cashier.accounts.server_names import server_named
from cashier.controls import two_person
from cashier.core.errors import Refused
from cashier.core.references import digest
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.queries import any_row, refusing_duplicates
from cashier.db.transactions import is_in, lock_all, lock_customers, transaction
from models.accounts import TRADING_TYPES, Account, AccountType, Keeper
from models.audit import Event
from models.base import db
from models.deposits import FixedVa
from models.proposals import Proposal
from models.servers import Server
from models.users import User

EDITABLE = (
    *("customer_id", "type", "server_id", "login", "mt_version"),
    *("leverage", "active", "fixed_rate", "daily_cap", "monthly_cap"),
)


@dataclass(frozen=True)
class Draft:
    owner_email: str | None  # None stocks the pool
    type: AccountType
    server_name: str | None
    login: str | None
    password: str | None = field(repr=False)  # None keeps the stored one
    mt_version: int
    leverage: int
    active: bool
    fixed_rate: Decimal | None
    daily_cap: Decimal | None
    monthly_cap: Decimal | None
    balance_change: Decimal  # against what the form showed, so that money which moved meanwhile is kept
    reason: str


def _values(account: Account) -> dict[str, object]:
    values = {name: getattr(account, name) for name in EDITABLE}
    return values | {"demo_balance": account.balance if account.type is AccountType.DEMO else None}


def version_of(account: Account) -> str:
    """It changes with anything that the form can overwrite."""
    return digest(*_values(account).values(), length=16)


@contextmanager
def _saving() -> Iterator[None]:
    with refusing_duplicates(_("This login or owner was taken a moment ago. Check the list.")), transaction():
        yield
        enqueue("waiting_accounts")
        enqueue("pool_stock")


def create(draft: Draft, by: User) -> tuple[Account, Proposal | None]:
    with _saving():
        owner = _owner(draft)
        lock_customers([owner.id if owner else None])
        account = Account(type=draft.type, balance=Decimal(0), keeper=Keeper.KASIR, changing_keeper=False)
        proposal = _save(account, draft, owner, by)
    return account, proposal


def edit(account_id: int, version: str, draft: Draft, by: User) -> Proposal | None:
    with _saving():
        owner = _owner(draft)
        lock_customers([db.session.get_one(Account, account_id).customer_id, owner.id if owner else None])
        account = closing.lock_trading(account_id, by)
        if version != version_of(account):
            message = _("This account changed after you opened it, so nothing was saved. Open it again.")
            raise Refused(message, status=409)
        return _save(account, draft, owner, by)


def _owner(draft: Draft) -> User | None:
    if draft.owner_email is None:
        return None
    owner = db.session.scalar(select(User).where(func.lower(User.email) == draft.owner_email))
    if owner is None:
        raise Refused(_("No customer has this email address. Leave it blank to stock the pool."), "owner")
    return owner


def _save(account: Account, draft: Draft, owner: User | None, by: User) -> Proposal | None:
    is_new, before = account.id is None, _values(account)
    two_person.require_not_own(owner.id if owner else None, by)
    server = server_named(draft.server_name) if draft.server_name and draft.login else None
    mt_version = draft.mt_version if draft.login else None
    has_new_owner = account.customer is not owner
    has_new_login = (account.server, account.login) != (server, draft.login)
    was_waiting = account.customer is not None and account.login is None
    changes_hands = not is_new and (account.type is not draft.type or (has_new_owner and account.customer is not None))

    _require_whole(draft, is_new or has_new_login)
    _require_unique(account, draft, owner, server)
    if owner and has_new_owner:
        _require_usable_by(owner, is_on_server=has_new_login or not account.to_create)
    if changes_hands:
        _require_free_to_change_hands(account, draft, has_new_owner)
    if has_new_login and account.login:
        _require_free_to_change_login(account)
    elif account.login and account.customer and account.mt_version != mt_version:
        _require_free_to_change_version(account)
    if account.denomination and account.fixed_rate != draft.fixed_rate:
        raise Refused(_("Money has moved at this account's rate mode, so that cannot be changed."), "rate_mode", 409)
    needs_check = is_new or changes_hands or has_new_login or account.mt_version != mt_version

    if account.type is not draft.type:
        account.type, account.balance = draft.type, Decimal(0)
    if draft.password or has_new_login:
        account.password = draft.password if draft.login else None
    account.customer, account.server, account.login, account.mt_version = owner, server, draft.login, mt_version
    account.leverage, account.active = draft.leverage, draft.active and draft.login is not None
    if draft.type is AccountType.LIVE:
        account.fixed_rate, account.daily_cap, account.monthly_cap = (
            draft.fixed_rate,
            draft.daily_cap,
            draft.monthly_cap,
        )
    else:
        account.fixed_rate = account.daily_cap = account.monthly_cap = None
        account.balance += draft.balance_change
    if needs_check:
        account.keeper, account.group, account.to_create = Keeper.KASIR, None, False
    db.session.add(account)
    db.session.flush()
    if needs_check:
        _start_check(account)
    if has_new_owner or has_new_login:
        account.to_announce = bool(owner and draft.login) and (was_waiting or draft.active or account.to_announce)
    if not (account.awaits_keeper or account.changing_keeper or account.problem):
        keeper.announce(account)
    _record(account, before, draft, by, is_new=is_new)
    if draft.type is AccountType.DEMO or not draft.balance_change:
        return None
    if owner and not draft.reason:
        raise Refused(_("Give a reason for changing a LIVE balance."), "reason")
    return adjustments.propose(account, draft.balance_change, draft.reason, by)


def _start_check(account: Account) -> None:
    keeper.clear_problem(account)
    account.checked_at = account.found_group = account.due_at = None
    account.mt5_balance = account.mt5_free_margin = account.mt5_read_at = None
    if account.is_unchecked:
        ask_for_check(account)
    else:
        keeper.release(account)


def _record(account: Account, before: dict[str, object], draft: Draft, by: User, *, is_new: bool) -> None:
    changes = {name: [before[name], value] for name, value in _values(account).items() if value != before[name]}
    if changes or draft.password:
        audit.record(
            Event.ACCOUNT_CREATED if is_new else Event.ACCOUNT_EDITED,
            by,
            customer_id=account.customer_id,
            account_id=account.id,
            changes=changes,
            password_changed=bool(draft.password),
            reason=draft.reason,
        )


def _require_whole(draft: Draft, has_new_login: bool) -> None:
    if not draft.login and (draft.server_name or draft.password or not draft.owner_email):
        raise Refused(_("Enter the login. Only an account with an owner and no server can be without one."), "login")
    if draft.login and not draft.server_name:
        raise Refused(_("Enter the server that this login is on."), "server")
    if has_new_login and not draft.owner_email and not draft.password:
        raise Refused(_("A login in the pool needs its password."), "password")


def _require_unique(account: Account, draft: Draft, owner: User | None, server: Server | None) -> None:
    if owner and accounts_of(owner).get(draft.type, account) is not account:
        message = _(
            "%(email)s already has a %(type)s account. Edit that one instead.", email=owner.email, type=draft.type
        )
        raise Refused(message, "owner", 409)
    others = (Account.login == draft.login, Account.deleted_at.is_(None), Account.id.is_distinct_from(account.id))
    if server and any_row(Account.server_id == server.id, *others):
        message = _("Login %(login)s on %(server)s is already in use.", login=draft.login, server=server.name)
        raise Refused(message, "login", 409)


def _require_usable_by(owner: User, *, is_on_server: bool) -> None:
    if owner.is_staff:  # no customer page opens for them
        raise Refused(_("This address belongs to a member of staff."), "owner")
    if not is_on_server:  # the refill finishes only logins that are in the pool
        raise Refused(_("Kasir is still creating this login on the server. Give it an owner afterwards."), "owner", 409)


def _require_free_to_change_hands(account: Account, draft: Draft, has_new_owner: bool) -> None:
    has_had_va = any_row(FixedVa.account_id == account.id)  # even a retired one may yet be paid
    if account.denomination or account.moved_at or has_had_va or has_given_instructions(account):
        message = _("This account has a money history, so its owner and type are fixed.")
        raise Refused(message, "owner" if has_new_owner else "type", 409)
    closing.require_empty(account)
    if account.type is not draft.type and draft.balance_change:
        raise Refused(_("Save the new type first, and then change the balance."), "balance")
    if has_new_owner and account.login and account.login == draft.login and not draft.password:
        message = _("The present owner knows this password. Change it on the server, and enter the new one here.")
        raise Refused(message, "password")


def _require_free_to_change_login(account: Account) -> None:
    if account.denomination and not account.problem:
        raise Refused(_("Money has moved on this account, so its server and login are fixed."), "login", 409)
    if account.keeper is Keeper.MT5:
        closing.require_empty(account)


def _require_free_to_change_version(account: Account) -> None:
    if account.group or account.awaits_keeper:
        raise Refused(_("This login is on a connected MT5 server, so its version is fixed."), "mt", 409)


def set_active(account_ids: Collection[int], active: bool, by: User) -> tuple[int, int]:
    """How many now have that status, and how many cannot: those without a login, and the caller's own."""
    with transaction():
        listed = (is_in(Account.id, account_ids), Account.type.in_(TRADING_TYPES), Account.deleted_at.is_(None))
        accounts = lock_all(Account, *listed)
        able = [each for each in accounts if (each.login or not active) and each.customer_id != by.id]
        for account in able:
            if account.active != active:
                account.active, changes = active, {"active": [not active, active]}
                audit.record(
                    Event.ACCOUNT_EDITED, by, customer_id=account.customer_id, account_id=account.id, changes=changes
                )
    return len(able), len(set(account_ids)) - len(able)
