"""Requesting and voiding balance operations. cashier.operation_runner carries them out."""

from datetime import datetime
from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import ColumnElement

from cashier.accounts.binding import bind
from cashier.controls import review_items
from cashier.core.errors import Refused
from cashier.core.references import digest
from cashier.core.times import now
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.queries import any_row
from cashier.db.transactions import append, lock_where
from models.accounts import Account, Keeper
from models.audit import Event
from models.operations import UNFINISHED, Flow, Operation, OperationState
from models.policy import currency_of
from models.reviews import ReviewItem, ReviewKind
from models.users import User

DIGEST_LENGTH = 16
LEDGER = "ledger"  # the operations job's argument for accounts whose keeper is Kasir
NOT_ENOUGH_MONEY = 10019  # MT5's code, which the ledger gives too
_STUCK_KINDS = (ReviewKind.OPERATION_REFUSED, ReviewKind.OPERATION_AMBIGUOUS, ReviewKind.DEBT_UNCOLLECTED)


def comment_for(flow: Flow, reference: str, cause: str) -> str:
    """Return the MT5 deal comment of an operation. The same cause always gives the same comment."""
    return f"{flow}:{reference}-{digest(flow, cause, length=DIGEST_LENGTH)}"


def request(
    flow: Flow,
    reference: str,
    account: Account,
    denomination: str,
    amount: Decimal,
    *,
    cause: str | None = None,
    caused_at: datetime | None = None,
) -> None:
    """Queue a balance operation that moves a signed amount between the transit book and an account.

    The caller has locked the account's customer. A reference has each flow once. Pass `caused_at` when the cause is
    older than this call, as a refund's is: the search for the deal starts before that time.
    """
    bind(account, denomination)
    # During a change of keeper it is not known who will carry the operation out, so it is not made due.
    is_parked = account.changing_keeper and flow is not Flow.KEEPER
    append(
        Operation,
        flow=flow,
        reference=reference,
        comment=comment_for(flow, reference, cause or reference),
        caused_at=caused_at or now(),
        customer_id=account.customer_id,
        account_id=account.id,
        amount=amount,
        currency=currency_of(denomination),
        state=OperationState.QUEUED,
        **({} if is_parked else _aimed_at(account, flow, amount)),
    )


def _aimed_at(account: Account, flow: Flow, amount: Decimal) -> dict[str, object]:
    """Return the columns that send an operation to the account's keeper, and enqueue that keeper's job."""
    if account.group and (account.keeper is Keeper.MT5 or flow is Flow.KEEPER):
        _enqueue_runner(account.server_id)
        mt5_amount = account.group.in_mt5_units(amount)
        return {"due_at": now(), "server_id": account.server_id, "login": account.login, "mt5_amount": mt5_amount}
    _enqueue_runner(None)
    return {"due_at": now()}


def aim(parked: Operation, account: Account) -> None:
    """Hand an operation that waited for a change of keeper to the account's present keeper."""
    for name, value in _aimed_at(account, parked.flow, parked.amount).items():
        setattr(parked, name, value)


def make_due(operation: Operation) -> None:
    """Make the operation due now, and enqueue the job that carries it out."""
    operation.due_at = now()
    _enqueue_runner(operation.server_id)


def _enqueue_runner(server_id: int | None) -> None:
    enqueue(f"operations:{server_id or LEDGER}")


def lock_for(flow: Flow, reference: str) -> Operation:
    """Lock and return the operation of this flow and reference."""
    return lock_where(Operation, Operation.reference == reference, Operation.flow == flow)


def finish(operation: Operation, state: OperationState) -> None:
    """Move the operation to `done`, `refused` or `voided`, so that no job takes it again."""
    operation.move_to(state)
    operation.due_at, operation.finished_at = None, now()


def void(operation: Operation) -> bool:
    """Cancel an operation.

    Return True if it is certainly not booked; the caller then calls its flow's `on_finished`.

    If it may be booked, return False. The runner calls `on_finished` once it knows, with the operation `done` or
    `voided`.
    """
    operation.void_requested = True
    if operation.state not in (OperationState.QUEUED, OperationState.REFUSED):
        return False
    finish(operation, OperationState.VOIDED)
    close_items(operation.id, "voided")
    return True


def is_still_owed(operation: Operation) -> bool:
    """Return True for a credit or a debt collection, which staff can retry after a refusal.

    Any other refused debit ends its flow.
    """
    return operation.amount > 0 or operation.flow is Flow.DEBT


def retry(operation: Operation, by: User, reason: str) -> None:
    """Queue a refused operation again, and close its review items."""
    if operation.state is not OperationState.REFUSED or not is_still_owed(operation):
        raise Refused(_("Only a refused operation that is still owed can be tried again."), status=409)
    operation.move_to(OperationState.QUEUED)
    operation.finished_at = operation.retcode = None
    operation.attempt += 1  # a new refusal is then a new review item
    make_due(operation)
    close_items(operation.id, "retried", by, reason)
    audit.record(
        Event.OPERATION_RETRIED, by, customer_id=operation.customer_id, reference=operation.reference, reason=reason
    )


def close_items(operation_id: int, resolution: str, by: User | None = None, reason: str | None = None) -> None:
    """Close the review items that say that this operation is refused, ambiguous or uncollected."""
    about_it = (ReviewItem.operation_id == operation_id, ReviewItem.kind.in_(_STUCK_KINDS))
    review_items.close(*about_it, resolution=resolution, by=by, reason=reason)


def is_open() -> ColumnElement[bool]:
    """Return the SQL condition for operations that are unfinished, or refused and still owed."""
    still_owed = (Operation.amount > 0) | (Operation.flow == Flow.DEBT)
    return Operation.state.in_(UNFINISHED) | ((Operation.state == OperationState.REFUSED) & still_owed)


def has_open(account: Account) -> bool:
    """Return True if the account has an operation that is unfinished, or refused and still owed."""
    return any_row(Operation.account_id == account.id, is_open())
