"""Moving an investment's money: from the account, and back to it as one payout or one refund, never both."""

from datetime import timedelta

from cashier.accounts import operations
from cashier.controls import alarms, pauses
from cashier.core.money import Money
from cashier.core.times import in_seconds, now
from cashier.db import audit
from cashier.db.transactions import each_alone, lock, lock_where, take_due, transaction
from cashier.ledger import entries
from cashier.mail import outbox
from models.alarms import AlarmKind
from models.investments import Cancellation, Investment
from models.investments import InvestmentState as State
from models.ledger import Book
from models.operations import Flow, Operation, OperationState
from models.users import User

BATCH = 50
RECHECK_SECONDS = 60
ALARM = AlarmKind.INVESTMENT_WITHOUT_RESULT


def on_debit_finished(debit: Operation) -> None:
    investment = lock_where(Investment, Investment.reference == debit.reference)
    if debit.state is not OperationState.DONE:
        _finish(investment, State.CANCELLED if investment.cancellation else State.FAILED)
        return
    investment.started_at = now()
    investment.due_at = investment.matures_at = investment.started_at + timedelta(days=investment.duration_days)
    audit.move(investment, State.ACTIVE)
    principal = Money(investment.principal, investment.currency)
    entries.post(investment.reference, "invested", principal, Book.TRANSIT, Book.INVESTED)
    if investment.cancellation:  # asked for while the debit was in doubt
        refund(investment, None)
    else:
        _tell(investment, "investment_started")


def pay_out_due() -> bool:
    due = take_due(Investment, pauses.is_running(Investment.customer_id), limit=BATCH)
    each_alone(_pay_out, due)
    return len(due) == BATCH


def _pay_out(due: Investment) -> None:
    with transaction():
        investment = lock(Investment, due.id)  # against a cancellation, a result and a second worker
        matures_at, grace_ends_at = investment.matures_at, investment.grace_ends_at
        if investment.state is not State.ACTIVE or matures_at is None or grace_ends_at is None:
            investment.due_at = None
        elif now() < matures_at:
            investment.due_at = matures_at
        elif investment.has_waiting_result:
            # Paying or refunding now would throw away what a member of staff has recorded.
            investment.due_at = in_seconds(RECHECK_SECONDS)
            if now() >= grace_ends_at:
                _alert(investment, "waits for a second person")
        elif investment.result is not None:
            _pay(investment)
        elif now() < grace_ends_at:
            investment.due_at = grace_ends_at
        else:
            investment.cancellation = Cancellation.NO_RESULT
            refund(investment, None)
            # so that the refund raises a new alarm, even after one about the wait
            alarms.clear(ALARM, investment.reference)
            _alert(investment, "principal refunded")


def _alert(investment: Investment, outcome: str) -> None:
    link = f"/admin/investments/{investment.reference}"
    alarms.raise_alarm(ALARM, investment.reference, link, plan=investment.plan.name, outcome=outcome)


def _pay(investment: Investment) -> None:
    audit.move(investment, State.PAYING, result=investment.result, currency=investment.currency)
    result = Money(investment.payout - investment.principal, investment.currency)
    entries.post(investment.reference, "result", result, Book.INVESTMENT_RESULTS, Book.INVESTED)
    alarms.clear(ALARM, investment.reference)
    _send_back(investment)


def refund(investment: Investment, by: User | None) -> None:
    audit.move(investment, State.REFUNDING, by, cancellation=investment.cancellation, reason=investment.reason)
    _send_back(investment)


def _send_back(investment: Investment) -> None:
    investment.due_at = None
    if not investment.payout:  # a total loss
        _finish(investment, State.COMPLETED)
        return
    payout = Money(investment.payout, investment.currency)
    entries.post(investment.reference, "released", payout, Book.INVESTED, Book.TRANSIT)
    operations.request(
        Flow.INVESTMENT_RETURN,
        investment.reference,
        investment.account,
        investment.denomination,
        payout.amount,
        caused_at=investment.created_at,  # a refund that a restore has forgotten may be that old
    )


def on_return_finished(credit: Operation) -> None:
    investment = lock_where(Investment, Investment.reference == credit.reference)
    _finish(investment, State.COMPLETED if investment.state is State.PAYING else State.CANCELLED)


def _finish(investment: Investment, state: State) -> None:
    investment.finished_at = now()
    audit.move(investment, state)
    _tell(investment, "investment_ended")


def _tell(investment: Investment, template: str) -> None:
    columns = (
        "reference",
        "state",
        "principal",
        "result",
        "payout",
        "currency",
        "matures_at",
        "cancellation",
        "reason",
    )
    facts = {name: getattr(investment, name) for name in columns}
    outbox.queue(investment.customer_id, template, plan=investment.plan.name, version=investment.terms.version, **facts)
