"""Storing an import plan, a table at a time, inside the caller's transaction."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import count
from typing import Any

from sqlalchemy import select, update

from cashier.accounts.provisioning import inherit_caps
from cashier.accounts.server_names import server_named
from cashier.client_import.planning import CLIENTS_AT_ONCE, Addition, Plan
from cashier.client_import.rows import Login
from cashier.controls import policy
from cashier.core.times import WATCH_PERIOD, now
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.queries import as_columns, insert_columns, insert_rows
from cashier.db.transactions import is_in, lock_customers
from cashier.providers import routing
from cashier.providers.mt5_servers import connected_server_ids
from cashier.users import verification
from cashier.users.credentials import end_sessions, new_session_key
from models.accounts import Account, AccountType, LoginSource
from models.audit import Event
from models.base import db
from models.clients import ClientImport, MovedClient
from models.deposits import FixedVa
from models.destinations import Destination, DestinationKind, DestinationState, NameCheck
from models.providers import OrderWatch
from models.users import Level, User
from models.verifications import Verification, VerificationState

FIRST_POLL_GAP = timedelta(seconds=0.2)  # so that new orders are polled in between

Values = dict[str, Any]
Ids = dict[str, int]  # by the file's email address


def lock_what_changes(plan: Plan) -> bool:
    """Lock the existing customers that the plan changes.

    Return True if there are any: the plan must then be made again.
    """
    theirs = [each for each in plan.additions if each.person and each.adds_anything]
    lock_customers(each.person.id for each in theirs if each.person and (each.is_first or each.waiting_ids))
    # Customers of earlier imports can be too many for an advisory lock each. Row locks take no shared memory.
    ids = [each.person.id for each in theirs if each.person]
    for model, column in ((User, User.id), (Account, Account.customer_id)):
        db.session.execute(
            select(model.id).where(is_in(column, ids)).order_by(model.id).with_for_update(key_share=True)
        )
    return bool(theirs)


def store(plan: Plan, record: ClientImport) -> Ids:
    additions = [each for each in plan.additions if each.adds_anything]
    ids = {each.client.email: each.customer_id for each in plan.additions if each.customer_id}
    begins_at = max(now(), plan.cut_over)
    first_polls = (begins_at + position * FIRST_POLL_GAP for position in count())
    for start in range(0, len(additions), CLIENTS_AT_ONCE):
        _store_some(additions[start : start + CLIENTS_AT_ONCE], ids, plan, first_polls, record)
    return ids


def _store_some(
    additions: Sequence[Addition],
    ids: Ids,
    plan: Plan,
    first_polls: Iterator[datetime],
    record: ClientImport,
) -> None:
    """Store a batch of additions, and add the new customers to `ids`."""
    levels, by = {level.name: level for level in policy.levels()}, record.by
    for each in additions:
        if each.person and each.is_first:
            _join_registered(each, db.session.get_one(User, each.person.id, populate_existing=True), levels, by)
        if each.person and each.crm_details:
            db.session.execute(update(User).filter_by(id=each.person.id).values(each.crm_details))
    ids |= _store_people([each for each in additions if not each.person], levels, by)
    _store_logins(additions, ids, record.alone_by_id)
    _store_banks(additions, ids, record.alone_by_id)
    _store_vas(additions, ids, plan, first_polls)
    _remember(additions, ids)
    for each in additions:
        added: Values = {
            "level": each.client.level if each.stores_identity else None,
            "logins": [login.key for login in each.logins],
            "banks": [account.short_name for account in each.banks],
            "fixed_vas": [va.reference for va in each.vas],
        }
        added = {name: value for name, value in added.items() if value}
        audit.record(Event.CLIENTS_IMPORTED, by, customer_id=ids[each.client.email], import_id=record.id, **added)


def _join_registered(addition: Addition, customer: User, levels: dict[str, Level], by: User | None) -> None:
    if not customer.confirmed_at:  # whoever set these never proved that the address is theirs
        customer.password = customer.tf_primary_method = customer.tf_totp_secret = None
        end_sessions(customer)
    if addition.stores_identity:
        level = customer.level or levels[addition.client.level]
        verification.store_approved(customer, addition.client.identity, level, by)


def _store_people(additions: Sequence[Addition], levels: dict[str, Level], by: User | None) -> Ids:
    """Insert new, verified customers and return their ids.

    It writes the same rows as `verification.store_approved`, without a query and a lock for each customer.
    """
    if not additions:
        return {}
    key = verification.nik_key()
    people, checks, at, by_id = [], [], now(), by and by.id
    for client in (each.client for each in additions):
        who = client.identity
        shared = {"legal_name": who.legal_name, "phone": who.phone, "level_id": levels[client.level].id}
        people.append({"email": client.email, "fs_uniquifier": new_session_key(), **shared, **client.crm_details})
        checks.append(
            {
                "state": VerificationState.APPROVED,
                "nik": who.nik,
                "nik_digest": who.nik and verification.nik_digest(key, who.nik),
                "birth_date": who.birth_date and who.birth_date.isoformat(),
                "submitted_at": at,
                "decided_at": at,
                "decided_by_id": by_id,
                **shared,
            }
        )
    inserted = db.session.execute(insert_columns(User, as_columns(people)).returning(User.email, User.id))
    ids = {user.email: user.id for user in inserted}
    insert_rows(
        Verification,
        [check | {"customer_id": ids[each.client.email]} for check, each in zip(checks, additions, strict=True)],
    )
    return ids


def _store_logins(additions: Sequence[Addition], ids: Ids, alone_by_id: int | None) -> None:
    names = {login.server for each in additions for login in each.logins}
    server_ids = {name: server_named(name).id for name in sorted(names)}
    connected = connected_server_ids()

    def values(login: Login) -> Values:
        copied = ("login", "password", "type", "mt_version", "leverage", "fixed_rate")
        given = {"active": True, "login_source": LoginSource.TWO_PEOPLE, "set_up_by_id": alone_by_id}
        # A LIVE login's balance is read by its check. A DEMO login is not checked, so it needs a balance read.
        is_readable = login.type is AccountType.DEMO and login.mt_version == 5 and server_ids[login.server] in connected
        added = {"server_id": server_ids[login.server], "due_at": now() if is_readable else None, **given}
        return added | {name: getattr(login, name) for name in copied}

    new: list[Values] = []
    for each in additions:
        for login in each.logins:
            if waiting_id := dict(each.waiting_ids).get(login.type):
                db.session.execute(update(Account).filter_by(id=waiting_id).values(values(login)))
            else:
                new.append({"customer_id": ids[each.client.email], **values(login)})
    insert_rows(Account, new)
    _inherit_caps([each.person.id for each in additions if each.person and _gets_a_new_live_account(each)])
    for server_id in server_ids.values():
        enqueue(f"logins:{server_id}")
        enqueue(f"balances:{server_id}")


def _gets_a_new_live_account(addition: Addition) -> bool:
    is_live = any(login.type is AccountType.LIVE for login in addition.logins)
    return is_live and AccountType.LIVE not in dict(addition.waiting_ids)


def _inherit_caps(customer_ids: list[int]) -> None:
    """Give each new LIVE account the caps of the one that its owner had before, if there was one."""
    if not customer_ids:
        return
    live = select(Account).where(is_in(Account.customer_id, customer_ids), Account.type == AccountType.LIVE)
    had_one = set(
        db.session.scalars(live.with_only_columns(Account.customer_id).where(Account.deleted_at.is_not(None)))
    )
    for account in db.session.scalars(live.where(is_in(Account.customer_id, had_one), Account.deleted_at.is_(None))):
        inherit_caps(account)


def _store_banks(additions: Sequence[Addition], ids: Ids, alone_by_id: int | None) -> None:
    banks = [
        {
            "customer_id": ids[each.client.email],
            "kind": DestinationKind.EWALLET if account.bank.is_wallet else DestinationKind.BANK,
            "bank": account.bank.key,
            "number": account.number,
            "holder_name": each.person.legal_name if each.person and not each.stores_identity else each.client.name,
            "bank_name": account.holder,
            "name_match": account.doubt and (NameCheck.MASKED if account.doubt.shows_no_name else NameCheck.REVIEW),
            "name_reason": account.doubt and account.doubt.reason,
            "state": DestinationState.PENDING if account.doubt else DestinationState.APPROVED,
            "approved_by_id": None if account.doubt else alone_by_id,
        }
        for each in additions
        for account in each.banks
    ]
    insert_rows(Destination, banks)


def _store_vas(additions: Sequence[Addition], ids: Ids, plan: Plan, first_polls: Iterator[datetime]) -> None:
    owners = [ids[each.client.email] for each in additions if each.vas]
    is_live = (is_in(Account.customer_id, owners), Account.type == AccountType.LIVE, Account.deleted_at.is_(None))
    live = {
        row.customer_id: row.id for row in db.session.execute(select(Account.customer_id, Account.id).where(*is_live))
    }
    vas = [
        {
            "customer_id": ids[each.client.email],
            "account_id": live[ids[each.client.email]],
            "denomination": each.binding[0],
            "fixed_rate": each.binding[1],
            "code": va.number,
            "counts_from": plan.cut_over,
            **{name: getattr(va, name) for name in ("reference", "method", "provider", "order_id", "biller_code")},
        }
        for each in additions
        if each.binding
        for va in each.vas
    ]
    insert_rows(FixedVa, vas)
    polled = [va for va in vas if not routing.gateways()[va["provider"]].lists_payments]
    # Poll each VA once now, and then as seldom as any VA that has long been idle.
    idle = {"reusable": True, "used_at": now() - WATCH_PERIOD}
    watches = [
        {"provider": va["provider"], "reference": va["reference"], "due_at": next(first_polls), **idle} for va in polled
    ]
    insert_rows(OrderWatch, watches)


def _remember(additions: Sequence[Addition], ids: Ids) -> None:
    moved = []
    for each in additions:
        given = {login.type: login.key for login in each.logins}
        moved.append(
            {
                "customer_id": ids[each.client.email],
                "email": each.person.moved_as if each.person and each.person.moved_as else each.client.email,
                "demo_login": given.get(AccountType.DEMO) or (each.person and each.person.demo_login),
                "live_login": given.get(AccountType.LIVE) or (each.person and each.person.live_login),
            }
        )
    if moved:
        statement = insert_columns(MovedClient, as_columns(moved))
        logins = {name: statement.excluded[name] for name in ("demo_login", "live_login")}
        db.session.execute(statement.on_conflict_do_update(index_elements=["customer_id"], set_=logins))
