"""Deposits that were paid some minutes ago and still have no deal."""

from datetime import timedelta

from sqlalchemy import select

from cashier.accounts.operations import LEDGER
from cashier.controls import alarms
from cashier.core.times import now
from cashier.db.enqueue import enqueue
from cashier.db.transactions import transaction
from models.alarms import Alarm, AlarmKind
from models.base import db
from models.deposits import Deposit, DepositState
from models.operations import Flow, Operation, OperationState

OVERDUE_AFTER = timedelta(minutes=3)
MOST_DEPOSITS = 5000
NO_RATE = "rate"


def check() -> None:
    """Raise an alarm about overdue deposits.

    There is one for each cause, so an outage does not send a thousand mails.
    """
    its_credit = (Operation.reference == Deposit.reference) & (Operation.flow == Flow.DEPOSIT)
    overdue = (
        select(Deposit.reference, Operation.id, Operation.server_id)
        .outerjoin(Operation, its_credit)
        .where(Deposit.state == DepositState.PAID, Deposit.paid_at < now() - OVERDUE_AFTER)
        # A payment that was recorded late gets the same minutes. A refused credit already has a review item.
        .where(Operation.id.is_(None) | (Operation.created_at < now() - OVERDUE_AFTER))
        .where(Operation.state.is_distinct_from(OperationState.REFUSED))
        .order_by(Deposit.id)
        .limit(MOST_DEPOSITS)
    )
    with transaction():
        waiting: dict[str, list[str]] = {}
        for reference, operation_id, server_id in db.session.execute(overdue):
            waiting.setdefault(str(server_id or LEDGER) if operation_id else NO_RATE, []).append(reference)
        for cause, references in waiting.items():
            enqueue("conversions" if cause == NO_RATE else f"operations:{cause}")
            evidence = {"reference": references[0], "count": len(references)}
            alarms.raise_alarm(AlarmKind.CREDIT_OVERDUE, cause, f"/admin/movements/{references[0]}", **evidence)
        alarms.clear_all(AlarmKind.CREDIT_OVERDUE, Alarm.cause.not_in(waiting))
