"""Staff creating and changing accounts by hand."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import cast

from flask_babel import gettext as _
from sqlalchemy import func, select

from cashier.account_admin import cap_changes, closing, fixed_rates, login_confirmation
from cashier.account_admin.drafts import Changes, Draft, changes_of
from cashier.account_admin.edit_rules import require_allowed
from cashier.accounts import keeper, own_caps, ownership, reviews, used_logins
from cashier.accounts.ownership import Doubt
from cashier.accounts.provisioning import inherit_caps
from cashier.accounts.server_names import known_server
from cashier.controls import two_person
from cashier.core.errors import Refused
from cashier.core.references import digest
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.queries import refusing_duplicates
from cashier.db.transactions import is_in, lock_all, lock_customers, transaction
from models.accounts import TRADING_TYPES, Account, AccountType, Keeper, LoginSource, Problem
from models.audit import Event
from models.base import db
from models.proposals import Proposal
from models.reviews import ReviewKind
from models.servers import Server
from models.users import User

EDITABLE = ("customer_id", "type", "server_id", "login", "mt_version", "leverage", "active", "fixed_rate")


def _values(account: Account) -> dict[str, object]:
    values = {name: getattr(account, name) for name in EDITABLE} | own_caps.of(account)
    return values | {"demo_balance": account.balance if account.type is AccountType.DEMO else None}


def version_of(account: Account) -> str:
    """Return a digest of every value that the form can overwrite, to detect a colleague's change."""
    return digest(*_values(account).values(), length=16)


@contextmanager
def _saving() -> Iterator[None]:
    with refusing_duplicates(_("This login or owner was taken a moment ago. Check the list.")), transaction():
        yield
        enqueue("waiting_accounts")
        enqueue("pool_stock")


def create(draft: Draft, by: User) -> tuple[Account, list[Proposal]]:
    """Add an account, and return it with the proposals for whatever takes a second person."""
    with _saving():
        owner = _owner(draft)
        lock_customers([owner.id if owner else None])
        account = Account(type=draft.type, balance=Decimal(0), keeper=Keeper.KASIR, changing_keeper=False)
        proposals = _save(account, draft, owner, by)
    return account, proposals


def edit(account_id: int, version: str, draft: Draft, by: User) -> list[Proposal]:
    """Save what one person may change, and return the proposals for the rest."""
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


def _save(account: Account, draft: Draft, owner: User | None, by: User) -> list[Proposal]:
    before, old_password = _values(account), account.password
    two_person.require_not_own(owner.id if owner else None, by)
    server = known_server(draft.server_name) if draft.server_name and draft.login else None
    changes = changes_of(account, draft, owner, server)
    require_allowed(account, draft, owner, server, changes)

    if changes.has_new_owner and account.customer:  # the rate and caps were confirmed for the former owner
        account.fixed_rate = None
        own_caps.store(account, dict.fromkeys(own_caps.NAMES))
    is_live = draft.type is AccountType.LIVE
    rate = draft.fixed_rate if is_live else None
    rate_takes_two = is_live and rate != account.fixed_rate and fixed_rates.takes_two(account, rate)
    # Apply the caps before the login changes, because the form gave them in the account's present denomination.
    raised_caps = cap_changes.apply_allowed(account, draft.caps if is_live else dict.fromkeys(own_caps.NAMES))
    if rate != account.fixed_rate and not rate_takes_two:
        fixed_rates.set_alone(account, rate, by)
    doubts = _set_login(account, draft, owner, server, changes, by)
    if changes.has_new_owner and not any(cap is not None for cap in draft.caps.values()):
        inherit_caps(account)
    has_new_password = account.password != old_password
    _close_resolved_items(account, changes, before, by, has_new_password=has_new_password)
    _record(account, before, draft.reason, by, is_new=changes.is_new, has_new_password=has_new_password)

    proposals = [login_confirmation.propose_locked(account, draft.reason, by)] if doubts else []
    if rate_takes_two:
        proposals.append(fixed_rates.propose(account, rate, draft.reason, by))
    if raised_caps:
        proposals.append(cap_changes.propose(account, raised_caps, draft.reason, by))
    return proposals


def _set_login(
    account: Account, draft: Draft, owner: User | None, server: Server | None, changes: Changes, by: User
) -> list[Doubt]:
    """Store the owner, login and status. Return the reasons, if any, why a second person must confirm the login."""
    was_waiting = account.customer is not None and account.login is None
    source = _source(account, owner, changes) if changes.needs_check else account.login_source
    is_typed = changes.needs_check and source is LoginSource.ONE_PERSON
    doubts = _doubts(draft, owner, server) if is_typed and owner and server else []

    # Run no query from here to the flush. It would flush early, and the database records an owner for any login that is
    # not marked as unconfirmed.
    if account.type is not draft.type:
        account.type, account.balance = draft.type, Decimal(0)
    if draft.type is AccountType.DEMO and draft.demo_balance is not None:
        account.balance = draft.demo_balance
    if draft.password or account.login != draft.login:  # a corrected server name keeps the password
        account.password = draft.password
    account.customer, account.server, account.login, account.leverage = owner, server, draft.login, draft.leverage
    account.mt_version = draft.mt_version if draft.login else None
    if changes.needs_check:
        account.keeper, account.group, account.to_create = Keeper.KASIR, None, False
        account.login_source, account.mt5_name = source, None
        account.problem = Problem.UNCONFIRMED if doubts else account.problem
    account.active = draft.active and draft.login is not None and (changes.needs_check or _has_usable_login(account))
    if changes.has_new_owner or changes.has_new_login:
        account.to_announce = bool(owner and draft.login) and (was_waiting or draft.active or account.to_announce)
        account.set_up_by_id = by.id if owner and draft.login else account.set_up_by_id
    db.session.add(account)
    db.session.flush()

    if changes.needs_check:
        keeper.restart_check(account, Problem.UNCONFIRMED if doubts else None)
    if doubts:
        ownership.send_to_review(account, doubts)
    elif not (account.awaits_keeper or account.changing_keeper or account.problem):
        keeper.announce(account)
    return doubts


def _source(account: Account, owner: User | None, changes: Changes) -> LoginSource:
    """Return where the login came from.

    A customer's login counts as the pool's only if MT5 has confirmed it as stock. Staff have typed any other.
    """
    is_checked_stock = account.customer is None and account.checked_at is not None and account.problem is None
    if owner is None or (is_checked_stock and not changes.has_new_login and not changes.changes_hands):
        return LoginSource.POOL
    return LoginSource.ONE_PERSON


def _doubts(draft: Draft, owner: User, server: Server) -> list[Doubt]:
    """Return the reasons known now to doubt a typed login. A connected server's check may find more later."""
    can_ask = server.api_url is not None and draft.mt_version == 5
    found = {
        Doubt.USED_BEFORE: not used_logins.is_free_for(server, str(draft.login), owner.id),
        Doubt.CANNOT_ASK: draft.type is AccountType.LIVE and not can_ask,
    }
    return [doubt for doubt, is_found in found.items() if is_found]


def _close_resolved_items(
    account: Account, changes: Changes, before: dict[str, object], by: User, *, has_new_password: bool
) -> None:
    if account.fixed_rate != before["fixed_rate"]:
        reviews.close(account, ReviewKind.WRONG_FIXED_RATE, resolution="rate_corrected", by=by)
    if changes.needs_check:
        reviews.close(account, ReviewKind.GROUP_CHANGED, resolution="gone")
    if changes.needs_check and account.problem is not Problem.UNCONFIRMED:
        reviews.close(account, ReviewKind.LOGIN_UNCONFIRMED, resolution="gone")
    if changes.has_new_login:
        reviews.close(account, ReviewKind.LOGIN_REUSED, resolution="login_removed", by=by)
    elif has_new_password and account.customer and account.keeper is Keeper.KASIR:
        reviews.close(account, ReviewKind.LOGIN_REUSED, resolution="password_changed", by=by)


def _record(
    account: Account, before: dict[str, object], reason: str, by: User, *, is_new: bool, has_new_password: bool
) -> None:
    """Write the change to the owner's audit trail, and to the former owner's if there was one."""
    changes = {name: [before[name], value] for name, value in _values(account).items() if value != before[name]}
    if not changes and not has_new_password:
        return
    former_owner_id = cast(int | None, before["customer_id"])
    for customer_id in {former_owner_id, account.customer_id} - {None} or {None}:
        audit.record(
            Event.ACCOUNT_CREATED if is_new else Event.ACCOUNT_EDITED,
            by,
            customer_id=customer_id,
            account_id=account.id,
            changes=changes,
            password_changed=has_new_password,
            reason=reason,
        )


def _has_usable_login(account: Account) -> bool:
    return account.login is not None and account.problem is not Problem.UNCONFIRMED


def set_active(account_ids: Collection[int], active: bool, by: User) -> tuple[int, int]:
    """Activate or deactivate accounts. Return how many now have that status, and how many were skipped.

    An account is skipped if it has no login, if its login waits for a second person, or if it is the caller's own.
    """
    with transaction():
        listed = (is_in(Account.id, account_ids), Account.type.in_(TRADING_TYPES), Account.deleted_at.is_(None))
        accounts = lock_all(Account, *listed)
        able = [each for each in accounts if _has_usable_login(each) and each.customer_id != by.id]
        for account in able:
            if account.active != active or (account.to_announce and not active):
                account.active, changes = active, {"active": [not active, active]}
                account.to_announce &= active  # otherwise the end of the login check would activate it
                audit.record(
                    Event.ACCOUNT_EDITED, by, customer_id=account.customer_id, account_id=account.id, changes=changes
                )
    return len(able), len(set(account_ids)) - len(able)
