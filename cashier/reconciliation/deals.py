"""Comparing an MT5 server's deals with Kasir's operations, one slice of time in each step."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import func, select

from cashier.accounts import dealer_deals
from cashier.controls import review_items
from cashier.core import references
from cashier.core.settings import settings
from cashier.core.times import now
from cashier.db.transactions import is_in, transaction
from cashier.gateways.mt5 import Deal, Mt5Error, NotSent, Pool
from cashier.operation_runner.deal_search import BALANCE_ACTION, MARGIN, is_its_deal
from cashier.providers.mt5_servers import pool_for
from cashier.reconciliation import restore_deals, runs
from models.accounts import Account
from models.base import db
from models.operations import UNFINISHED, Flow, Operation, OperationState
from models.reconciliation import Run
from models.reviews import ReviewItem, ReviewKind
from models.servers import Group
from models.withdrawals import UNSENT, Withdrawal

OUR_COMMENT = re.compile(f"({'|'.join(Flow)}):({references.PATTERN})?")
# MT5 lists trades together with balance deals, so a slice's length depends on how busy the server is.
FIRST_SLICE_SECONDS, SHORTEST_SLICE_SECONDS, LONGEST_SLICE_SECONDS = 3600, 30, 24 * 3600
FEW_DEALS, MANY_DEALS = 2_000, 8_000
_KINDS = (ReviewKind.DUPLICATE_DEAL, ReviewKind.MISSING_DEAL, ReviewKind.STRAY_DEAL)


def step(run: Run) -> bool:
    pool = pool_for(int(run.subject))
    start = datetime.fromisoformat(run.progress["reached"]) if "reached" in run.progress else run.since
    slice_seconds = run.progress.get("slice_seconds", FIRST_SLICE_SECONDS)
    end = min(start + timedelta(seconds=slice_seconds), run.until)
    with transaction():
        groups = db.session.scalars(select(Group.name).filter_by(server_id=int(run.subject))).all()
    try:
        period = _on_its_clock(pool, start, end + MARGIN if end == run.until else end)
        deals = pool.call(lambda connection: connection.group_deals(groups, *period)) if groups else []
    except Mt5Error as error:
        if not isinstance(error, NotSent):  # the answer may have been too long
            with transaction():
                runs.note(run, slice_seconds=max(slice_seconds // 4, SHORTEST_SLICE_SECONDS))
        raise
    ours = _compare(run, deals)
    _find_missing(run, pool, deals, start, end)
    if end == run.until:
        if run.is_restoring:
            _compare(run, _deals_of_those_withdrawing(run, pool))
        _close_gone(run, pool)
    factor = 2 if len(deals) < FEW_DEALS else 0.5 if len(deals) > MANY_DEALS else 1
    slice_seconds = min(max(int(slice_seconds * factor), SHORTEST_SLICE_SECONDS), LONGEST_SLICE_SECONDS)
    offset_seconds = pool.server_offset_seconds()
    with transaction():
        others = [deal for deal in deals if not OUR_COMMENT.match(deal.comment)]
        new = dealer_deals.record(int(run.subject), others, offset_seconds) + run.progress.get("dealer_deals", 0)
        runs.note(run, checked=ours, reached=end, slice_seconds=slice_seconds, dealer_deals=new)
    return end == run.until


def _on_its_clock(pool: Pool, start: datetime, end: datetime) -> tuple[int, int]:
    offset_seconds = pool.server_offset_seconds()
    return int(start.timestamp()) + offset_seconds, int(end.timestamp()) + offset_seconds


def _history_is_whole_until() -> datetime:
    return now() - timedelta(seconds=settings().mt5_quiet_seconds)


def _compare(run: Run, deals: Sequence[Deal]) -> int:
    """Compare the deals that have Kasir's prefix with its operations, and return how many such deals there are."""
    ours = {deal.ticket: deal for deal in deals if deal.action == BALANCE_ACTION and OUR_COMMENT.match(deal.comment)}
    is_done = (Operation.server_id == int(run.subject), Operation.state == OperationState.DONE)
    with transaction():
        accounted_for = set(db.session.scalars(select(Operation.ticket).where(*is_done, is_in(Operation.ticket, ours))))
    rest = [ours[ticket] for ticket in sorted(ours.keys() - accounted_for)]
    if run.is_restoring:
        restore_deals.restore_deposits(run, rest)
    for deal in rest:
        if run.is_restoring:
            restore_deals.take_over(run, deal)
        with transaction():
            _judge(run, deal)
    return len(ours)


def _judge(run: Run, deal: Deal) -> None:
    evidence = restore_deals.evidence_of(run, deal)
    operation = restore_deals.operation_of(deal)
    if operation is None:
        if _is_held_as_similar(run, deal):
            return
        on_this_server = select(Account.customer_id).filter_by(server_id=int(run.subject), login=deal.login)
        customer_id = db.session.scalar(on_this_server.order_by(Account.deleted_at.desc()).limit(1))
        match = OUR_COMMENT.match(deal.comment)
        about = {"customer_id": customer_id, "reference": match and match[2]}
        runs.open_item(run, ReviewKind.STRAY_DEAL, f"{run.subject}:{deal.ticket}", evidence, **about)
    elif operation.state is OperationState.DONE:
        if operation.ticket != deal.ticket:
            runs.open_operation_item(run, ReviewKind.DUPLICATE_DEAL, operation, evidence)
    # otherwise the runner's search will find it
    elif operation.state not in UNFINISHED or operation.login != deal.login:
        runs.open_operation_item(run, ReviewKind.STRAY_DEAL, operation, evidence)


def _is_held_as_similar(run: Run, deal: Deal) -> bool:
    holding = (
        select(ReviewItem.id)
        .join(ReviewItem.operation)
        .where(
            ReviewItem.resolved_at.is_(None),
            ReviewItem.evidence.contains({"tickets": [deal.ticket]}),
            Operation.server_id == int(run.subject),
        )
    )
    return db.session.scalar(holding.limit(1)) is not None


def _find_missing(run: Run, pool: Pool, deals: Sequence[Deal], start: datetime, end: datetime) -> None:
    """Open a review item for each done operation whose deal is no longer in MT5's history.

    Deals are matched by ticket, because a dealer's deal that staff attached has a comment of its own.
    """
    done = select(Operation.id, Operation.ticket, Operation.login, Operation.mt5_amount).where(
        Operation.server_id == int(run.subject),
        Operation.state == OperationState.DONE,
        Operation.ticket.is_not(None),
        Operation.finished_at >= start,
        Operation.finished_at < min(end, _history_is_whole_until()),
    )
    seen = {(deal.ticket, deal.login, deal.amount) for deal in deals if deal.action == BALANCE_ACTION}
    with transaction():
        unseen = [(row.id, row.ticket) for row in db.session.execute(done) if tuple(row[1:]) not in seen]
    for operation_id, ticket in unseen:
        deal = _deal(pool, ticket)  # it may be in another slice, or in a group that Kasir does not know
        with transaction():
            operation = db.session.get_one(Operation, operation_id)
            if not (deal and is_its_deal(operation, deal)):
                amount = operation.mt5_amount or operation.amount
                expected = Deal(ticket, str(operation.login), BALANCE_ACTION, amount, operation.comment, time=0)
                runs.open_operation_item(
                    run, ReviewKind.MISSING_DEAL, operation, restore_deals.evidence_of(run, expected)
                )
            runs.note(run)


def _deal(pool: Pool, ticket: int) -> Deal | None:
    return pool.call(lambda connection: connection.deal(ticket))


def _deals_of_those_withdrawing(run: Run, pool: Pool) -> list[Deal]:
    """Return the deals of the logins that have an unsent withdrawal.

    If a restore forgot its refund, the withdrawal would be paid as well. Only a search by login is known to be
    complete.
    """
    unsent = select(Account.login).join(Withdrawal, Withdrawal.account_id == Account.id)
    with transaction():
        logins = db.session.scalars(unsent.where(Withdrawal.state.in_(UNSENT), Account.server_id == int(run.subject)))
        wanted = [str(login) for login in logins]
    period = _on_its_clock(pool, run.since, run.until + MARGIN)
    return pool.call(lambda connection: connection.deals(wanted, *period))


def _adds_up(pool: Pool, login: str) -> bool:
    """Return True if the login's deals explain its balance.

    Deleting a deal leaves its money on the login until a dealer fixes the balance.
    """
    try:
        return pool.call(lambda connection: connection.balance_beyond_history(login)) == 0
    except Mt5Error:  # such as a history too long to fetch, which must not fail the whole run
        return False


def _close_gone(run: Run, pool: Pool) -> None:
    on_this_server = (Operation.server_id == int(run.subject)) | ReviewItem.cause.startswith(f"{run.subject}:")
    active = (
        select(
            ReviewItem.id,
            ReviewItem.kind,
            ReviewItem.evidence["ticket"].as_string(),
            func.coalesce(ReviewItem.evidence["login"].as_string(), Operation.login),
        )
        .outerjoin(Operation, Operation.id == ReviewItem.operation_id)
        .where(ReviewItem.resolved_at.is_(None), ReviewItem.kind.in_(_KINDS), on_this_server)
    )
    with transaction():
        tickets = [
            (item_id, kind, int(ticket), login) for item_id, kind, ticket, login in db.session.execute(active) if ticket
        ]
    for item_id, kind, ticket, login in tickets:
        deal = _deal(pool, ticket)
        went_with_its_money = deal is None and kind is not ReviewKind.MISSING_DEAL and _adds_up(pool, login)
        with transaction():
            item = db.session.get_one(ReviewItem, item_id)
            holder = select(Operation).filter_by(server_id=int(run.subject), ticket=ticket, state=OperationState.DONE)
            operation = db.session.scalar(holder)
            is_matched = bool(operation and deal and is_its_deal(operation, deal))
            is_deleted = went_with_its_money and item.created_at < _history_is_whole_until()
            if is_matched or is_deleted:
                review_items.close(ReviewItem.id == item_id, resolution=review_items.GONE)
            runs.note(run)
