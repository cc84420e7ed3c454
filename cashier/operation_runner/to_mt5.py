"""Carrying out operations on one MT5 server: search and read the groups, claim, send once, record."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial

from sqlalchemy import ARRAY, BigInteger, bindparam, func, update

from cashier.accounts import reviews
from cashier.controls import pauses
from cashier.core.settings import settings
from cashier.core.shutdown import stopping
from cashier.core.times import in_seconds
from cashier.db.transactions import run, take_due, together_or_alone, transaction, update_rows
from cashier.gateways.mt5 import Connection, Mt5Error, NotSent, Pool, Rejected
from cashier.operation_runner import lost_logins
from cashier.operation_runner.deal_search import search
from cashier.operation_runner.group_check import GroupCheck
from cashier.operation_runner.outcomes import Outcome, Result, record
from cashier.providers.mt5_servers import pool_for
from models.operations import Operation
from models.operations import OperationState as State

log = logging.getLogger(__name__)

BATCH = 192  # served by one search
CLAIM = 16  # claimed at a time; a crash leaves these waiting out the quiet period
LONGEST_BATCH_SECONDS = 10
MOST_FAILED_SEARCHES = 4  # each may cost a reconnect, and MT5 bans an address that makes many

_IS_ON_SERVER = Operation.server_id == bindparam("on_server")
_IS_RUNNING = pauses.is_running(Operation.customer_id) & reviews.IS_UNBLOCKED
_SEEN = (
    func.unnest(bindparam("ids", type_=ARRAY(BigInteger)), bindparam("attempts", type_=ARRAY(BigInteger)))
    .table_valued("id", "attempt")
    .render_derived()
)
_CLAIM = (
    update(Operation)
    .where(Operation.id == _SEEN.c.id, Operation.attempt == _SEEN.c.attempt)
    .where(Operation.state == State.QUEUED, _IS_RUNNING)
    .values(state=State.SENDING, attempt=Operation.attempt + 1)
    .values(deadline=bindparam("send_by"), due_at=bindparam("answer_by"))
    .returning(Operation.id)
)


def run_due(server_id: int) -> bool:
    """Carry out one batch of a server's due operations. Return True if more may be due.

    MT5's history is searched first, and only a queued operation with no deal there is sent.
    """
    pool = pool_for(server_id, for_money=True)
    batch = take_due(Operation, _IS_ON_SERVER, _IS_RUNNING, limit=BATCH, on_server=server_id)
    if not batch:
        return False
    groups = GroupCheck(pool, server_id)
    group_read = groups.start(batch)
    searched = _search_what_can_be(pool, batch)
    if not searched:
        _hand_back(batch, settings().retry_seconds)
        return False

    outcomes, to_send = [], []
    for operation in batch:
        if (outcome := searched.get(operation.id)) is None:
            continue  # its lease brings it back
        if outcome.result is not Result.NOT_FOUND or operation.state is State.UNKNOWN:
            outcomes.append(outcome)
        elif operation.state is State.SENDING:  # its worker died or froze
            outcomes.append(replace(outcome, result=Result.NO_ANSWER))
        else:
            to_send.append(operation)

    unchecked, to_send = to_send, groups.passing(to_send, group_read)
    _hand_back(list(set(unchecked) - set(to_send)), settings().retry_seconds)

    try:
        stop_at = time.monotonic() + LONGEST_BATCH_SECONDS
        while to_send and time.monotonic() < stop_at and not stopping.is_set():
            outcomes += _claim_and_send(pool, to_send[:CLAIM])
            del to_send[:CLAIM]
    finally:
        _record_and_check_again(groups, batch, outcomes)
    _hand_back(to_send, 0)
    return len(batch) == BATCH or bool(to_send)


def _record_and_check_again(groups: GroupCheck, batch: Sequence[Operation], outcomes: Sequence[Outcome]) -> None:
    """Record the outcomes, and read the groups of the booked deals again: a dealer may have moved a login meanwhile.

    Credits are recorded without waiting for that read. Debits wait, so that no payout follows a short debit.
    """
    booked_ids = {outcome.operation_id for outcome in outcomes if outcome.result is Result.BOOKED}
    booked = [operation for operation in batch if operation.id in booked_ids]
    debit_ids = {operation.id for operation in booked if operation.amount < 0}
    group_read = groups.start(booked) if booked else None
    try:
        together_or_alone(record, [outcome for outcome in outcomes if outcome.operation_id not in debit_ids])
        if group_read:
            groups.passing(booked, group_read, was_sent=True)
    finally:
        together_or_alone(record, [outcome for outcome in outcomes if outcome.operation_id in debit_ids])


def _search_what_can_be(pool: Pool, batch: Sequence[Operation]) -> dict[int, Outcome]:
    """Search for the whole batch. If that fails, search login by login, so that one bad history delays no other."""
    by_login = defaultdict(list)
    for operation in reversed(batch):  # newest first: one that keeps failing is among the oldest
        by_login[operation.login].append(operation)
    parts = [batch, *by_login.values()] if len(by_login) > 1 else [batch]
    stop_at, failures = time.monotonic() + LONGEST_BATCH_SECONDS, 0
    searched: dict[int, Outcome] = {}
    for part in parts:
        try:
            searched |= search(pool, part)
        except Mt5Error as error:
            log.warning("could not search server %s: %s", batch[0].server_id, error)
            lost_logins.suspect(part, error)
            failures += 1
            if isinstance(error, NotSent) or failures == MOST_FAILED_SEARCHES:
                break
        if not failures or stopping.is_set() or (searched and time.monotonic() > stop_at):
            break
    return searched


def _hand_back(batch: Sequence[Operation], seconds: float) -> None:
    if batch:
        with transaction():
            is_waiting = Operation.state.in_((State.QUEUED, State.UNKNOWN))
            update_rows(Operation, batch, is_waiting, due_at=in_seconds(seconds))


def _claim_and_send(pool: Pool, batch: Sequence[Operation]) -> list[Outcome]:
    # Taken before the stored deadline, so that it passes first.
    deadline = time.monotonic() + settings().mt5_timeout_seconds
    claimed_ids = claim(batch)
    sends = [pool.submit(partial(_send, o, deadline)) for o in batch if o.id in claimed_ids]
    claimed = [operation for operation in batch if operation.id in claimed_ids]
    return [_outcome(o, send.exception() or send.result()) for o, send in zip(claimed, sends, strict=True)]


def claim(batch: Sequence[Operation]) -> set[int]:
    """Commit the state `sending` before the call to MT5, and return the ids of the operations claimed.

    An operation is skipped if another worker has tried it since the search, or if it has been paused or voided.
    """
    timeout_seconds = settings().mt5_timeout_seconds
    seen = {"ids": [operation.id for operation in batch], "attempts": [operation.attempt for operation in batch]}
    times = {"send_by": in_seconds(timeout_seconds), "answer_by": in_seconds(2 * timeout_seconds)}
    with transaction():
        return set(run(_CLAIM, **seen, **times).scalars())


def _send(operation: Operation, deadline: float, connection: Connection) -> int:
    amount = operation.mt5_amount or Decimal(0)
    return connection.post_balance(str(operation.login), amount, operation.comment, deadline)


def _outcome(operation: Operation, answer: int | BaseException) -> Outcome:
    of_this_attempt = partial(Outcome, operation.id, operation.attempt + 1)
    if isinstance(answer, int):
        return of_this_attempt(Result.BOOKED, [answer])
    log.warning("MT5 gave no ticket: %s", answer, extra={"reference": operation.reference})
    if isinstance(answer, Rejected):
        return of_this_attempt(Result.REFUSED, retcode=answer.retcode)
    return of_this_attempt(Result.NOT_WRITTEN if isinstance(answer, NotSent) else Result.NO_ANSWER)
