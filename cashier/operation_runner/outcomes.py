"""Recording what became of operations: their state, their ledger entry and their flow's next step, in one commit."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

from cashier.accounts import balances, operations
from cashier.controls import review_items
from cashier.core.money import Money
from cashier.core.settings import settings
from cashier.core.times import next_try, now
from cashier.db.transactions import is_among, lock_all, transaction
from cashier.ledger import entries
from cashier.operation_runner.callbacks import ON_FINISHED
from models.ledger import Book
from models.operations import OFF_LEDGER, UNFINISHED, Flow, Operation
from models.operations import OperationState as State
from models.reviews import ReviewKind

LONGEST_WAIT_SECONDS = 15
AMBIGUOUS_WAIT_SECONDS = 300
_IS_LISTED = is_among(Operation.id, "ids")


class Result(Enum):
    BOOKED = auto()
    REFUSED = auto()
    NOT_WRITTEN = auto()
    NO_ANSWER = auto()
    NOT_FOUND = auto()  # by a complete search
    AMBIGUOUS = auto()  # a deal bears this cause's digest, and is not this operation's


@dataclass(frozen=True)
class Outcome:
    operation_id: int
    attempt: int
    result: Result
    tickets: Sequence[int] = ()
    retcode: int | None = None
    searched_at: datetime | None = None


def record(outcomes: Sequence[Outcome]) -> None:
    """Store what MT5 answered or a search found, and run the flows' next steps, in one transaction."""
    with transaction():
        locked = lock_all(Operation, _IS_LISTED, ids=[outcome.operation_id for outcome in outcomes])
        by_id = {operation.id: operation for operation in locked}
        call_flows([by_id[o.operation_id] for o in outcomes if _apply(by_id[o.operation_id], o)])


def call_flows(finished: Sequence[Operation]) -> None:
    """Call each finished operation's flow, and schedule a new read of the balances that changed."""
    by_flow = defaultdict(list)
    for operation in finished:
        by_flow[operation.flow].append(operation)
    for flow, its_operations in by_flow.items():
        ON_FINISHED[flow](its_operations)
    balances.read_again_after(finished)


def _apply(operation: Operation, outcome: Outcome) -> bool:
    """Apply one outcome to its locked operation. Return True if the operation's flow must now be called."""
    if outcome.result is Result.BOOKED:
        # A ticket is a fact, whichever attempt it came from.
        completed = [_take_ticket(operation, ticket) for ticket in sorted(outcome.tickets)]
        return any(completed)
    if operation.attempt != outcome.attempt:
        return False
    match outcome.result, operation.state:
        case Result.REFUSED, State.SENDING:
            return refuse(operation, outcome.retcode)
        case Result.NOT_WRITTEN, State.SENDING:
            return _queue_again(operation)
        case Result.NO_ANSWER, State.SENDING:
            operation.move_to(State.UNKNOWN)
            operations.make_due(operation)
        case Result.NOT_FOUND, State.UNKNOWN:
            return _note_empty_search(operation, outcome.searched_at or operation.created_at)
        case Result.AMBIGUOUS, state if state in UNFINISHED:
            _send_to_review(operation, outcome.tickets)
    return False


def complete(operation: Operation) -> None:
    """Mark the operation as done, and post its ledger entry."""
    operations.finish(operation, State.DONE)
    if operation.flow not in OFF_LEDGER:
        money = Money(operation.amount, operation.currency)
        entries.post(
            operation.reference, operation.flow, money, Book.TRANSIT, Book.CUSTOMER, account_id=operation.account_id
        )


def refuse(operation: Operation, retcode: int | None) -> bool:
    """Record that the keeper refused the operation. Return True if that ends it, so its flow must be called.

    An operation that is still owed gets a review item instead.
    """
    operation.retcode = retcode
    operations.finish(operation, State.VOIDED if operation.void_requested else State.REFUSED)
    if operation.void_requested or not operations.is_still_owed(operation):
        return True
    kind = ReviewKind.DEBT_UNCOLLECTED if operation.flow is Flow.DEBT else ReviewKind.OPERATION_REFUSED
    review_items.open_for_operation(kind, operation, operation.attempt, retcode=retcode)
    return False


def _take_ticket(operation: Operation, ticket: int) -> bool:
    if operation.ticket is not None:
        if ticket != operation.ticket:
            review_items.open_for_operation(ReviewKind.DUPLICATE_DEAL, operation, ticket, ticket=ticket)
        return False
    operation.ticket = ticket
    was_stuck = operation.state in (State.UNKNOWN, State.REFUSED)
    if operation.state is State.VOIDED or (
        operation.state is State.REFUSED and not operations.is_still_owed(operation)
    ):
        review_items.open_for_operation(ReviewKind.STRAY_DEAL, operation, ticket, ticket=ticket)
        return False
    complete(operation)
    if was_stuck:
        operations.close_items(operation.id, "found")
    return True


def _queue_again(operation: Operation) -> bool:
    operation.found_empty_at = None
    if operation.void_requested:
        operations.finish(operation, State.VOIDED)
        return True
    operation.move_to(State.QUEUED)
    operation.due_at = next_try(operation.created_at, settings().retry_seconds)
    return False


def _note_empty_search(operation: Operation, searched_at: datetime) -> bool:
    """Queue the operation again only after two empty searches, a quiet period apart.

    One empty search proves nothing: history lags, and a frozen worker may yet write.
    """
    deadline = operation.deadline or operation.created_at
    quiet = timedelta(seconds=settings().mt5_quiet_seconds)
    if operation.found_empty_at and searched_at >= operation.found_empty_at + quiet:
        operations.close_items(operation.id, "gone")
        return _queue_again(operation)
    if operation.found_empty_at is None and searched_at > deadline:
        operation.found_empty_at = now()
    operation.due_at = next_try(deadline, LONGEST_WAIT_SECONDS)
    return False


def _send_to_review(operation: Operation, tickets: Sequence[int]) -> None:
    if operation.state is not State.UNKNOWN:
        operation.move_to(State.UNKNOWN)
    operation.found_empty_at = None
    operation.due_at = next_try(operation.created_at, AMBIGUOUS_WAIT_SECONDS)
    review_items.open_for_operation(ReviewKind.OPERATION_AMBIGUOUS, operation, min(tickets), tickets=tickets)
