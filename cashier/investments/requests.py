"""Investing, and cancelling."""

from dataclasses import asdict, dataclass
from decimal import Decimal

from flask_babel import gettext as _

from cashier.accounts import operations
from cashier.accounts.balances import require_available, require_available_when_last_read
from cashier.accounts.binding import lock_own, require_denomination
from cashier.controls import pauses
from cashier.controls.policy import require_exact
from cashier.controls.two_person import require_not_own
from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.core.times import now
from cashier.db import audit
from cashier.db.one_use_tokens import open_token
from cashier.db.transactions import NoSuchRow, lock, lock_where, transaction
from cashier.deposits.eligibility import require_may_move_money
from cashier.investments import maturity
from models.accounts import Account, AccountType
from models.audit import Event
from models.base import db
from models.investments import Cancellation, Investment, Plan
from models.investments import InvestmentState as State
from models.operations import Flow
from models.users import Feature, User

TOKEN_PURPOSE = "investment"


@dataclass(frozen=True)
class Ask:
    account_id: int
    plan_id: int
    terms_version: int  # the version that the customer read and accepted
    principal: Decimal
    duration_days: int


def check(customer: User, ask: Ask) -> None:
    """Refuse an investment that could not be made, without making it."""
    with transaction():
        account = lock_own(customer, ask.account_id)
        _checked(customer, account, ask)
        require_available_when_last_read(account, ask.principal)


def _checked(customer: User, account: Account, ask: Ask) -> Plan:
    plan = db.session.get(Plan, ask.plan_id)
    if plan is None:
        raise NoSuchRow("Plan")
    require_may_invest(customer, account, plan)
    _require_within_plan(plan, ask)
    require_available(account, ask.principal)
    return plan


def invest(customer: User, ask: Ask, token: str) -> Investment:
    with transaction():
        account = lock_own(customer, ask.account_id)
        reference, earlier = open_token(Investment, TOKEN_PURPOSE, customer, token, **asdict(ask))
        if earlier:
            return earlier
        plan = _checked(customer, account, ask)
        investment = Investment(
            reference=reference,
            customer_id=customer.id,
            account_id=account.id,
            plan_id=plan.id,
            terms_id=plan.terms.id,
            denomination=plan.denomination,
            principal=ask.principal,
            duration_days=ask.duration_days,
            state=State.REQUESTED,
        )
        db.session.add(investment)
        audit.entered(
            investment,
            customer,
            plan=plan.name,
            terms_version=ask.terms_version,
            principal=ask.principal,
            currency=plan.currency,
        )
        operations.request(Flow.INVESTMENT, reference, account, plan.denomination, -ask.principal)
    return investment


def require_may_invest(customer: User, account: Account, plan: Plan) -> None:
    require_may_move_money(customer, Feature.INVEST)
    if not plan.enabled:
        raise Refused(_("This plan is closed to new investments."), status=409)
    if account.type is not AccountType.LIVE:
        raise Refused(_("Only your LIVE account can invest."))
    require_denomination(account, plan.denomination)


def _require_within_plan(plan: Plan, ask: Ask) -> None:
    if ask.terms_version != plan.terms.version:
        raise Refused(_("The terms have changed. Read the new version, and accept it to continue."), "accepted", 409)
    if ask.duration_days not in plan.durations_days:
        raise Refused(_("Choose one of the plan's durations."), "duration")
    require_exact(ask.principal, plan.denomination)
    if not plan.minimum <= ask.principal <= plan.maximum:
        least, most = Money(plan.minimum, plan.currency), Money(plan.maximum, plan.currency)
        raise Refused(_("Enter an amount from %(least)s to %(most)s.", least=least, most=most), "amount")


def why_not_cancellable(investment: Investment, cancellation: Cancellation) -> str | None:
    """Return why the investment cannot be cancelled, or None if it can.

    A refund returns the whole principal, so cancelling must never be a way to avoid a result.
    """
    if investment.cancellation or investment.state not in (State.REQUESTED, State.ACTIVE):
        return str(_("This investment has ended, or is ending."))
    if investment.result is not None or investment.has_waiting_result:
        return str(_("A result has been recorded, so this investment can no longer be cancelled."))
    if investment.matures_at and investment.matures_at <= now():
        return str(_("This investment has matured, so it can no longer be cancelled."))
    if cancellation is Cancellation.BY_CUSTOMER and investment.cancel_until and investment.cancel_until <= now():
        return str(_("The time to cancel this investment has passed."))
    return None


def cancel(customer: User, reference: str) -> None:
    with transaction():
        investment = lock_where(Investment, Investment.reference == reference, Investment.customer_id == customer.id)
        _cancel(investment, Cancellation.BY_CUSTOMER, customer, None)


def cancel_by_staff(investment_id: int, reason: str, by: User) -> None:
    with transaction():
        investment = lock(Investment, investment_id)
        require_not_own(investment.customer_id, by)
        _cancel(investment, Cancellation.BY_STAFF, by, reason)


def _cancel(investment: Investment, cancellation: Cancellation, by: User, reason: str | None) -> None:
    if investment.cancellation:
        return
    if objection := why_not_cancellable(investment, cancellation):
        raise Refused(objection, status=409)
    pauses.require_not_restoring(by)
    investment.cancellation, investment.reason = cancellation, reason
    if investment.state is State.ACTIVE:
        maturity.refund(investment, by)
        return
    audit.record(
        Event.CANCEL_REQUESTED, by, customer_id=investment.customer_id, reference=investment.reference, reason=reason
    )
    debit = operations.lock_for(Flow.INVESTMENT, investment.reference)
    if operations.void(debit):
        maturity.on_debit_finished(debit)
