"""Realised gains and losses. One member of staff records them with evidence, and a second confirms."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.controls import alarms, two_person
from cashier.controls.policy import denomination
from cashier.core.errors import Refused
from cashier.core.money import Money, percent_of, round_down
from cashier.core.references import reference_for, require_same_request
from cashier.core.times import WIB, now
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.transactions import NoSuchRow, is_in, lock, lock_all, lock_customers, transaction
from cashier.investments.maturity import ALARM
from models.audit import Event
from models.base import db
from models.investments import Cancellation, Investment
from models.investments import InvestmentState as State
from models.proposals import Proposal, ProposalKind, ProposalState
from models.users import User

KIND = ProposalKind.INVESTMENT_RESULT
MOST_AT_ONCE = 500  # each customer takes one of PostgreSQL's limited locks
LARGEST_PERCENT = 1000


@dataclass(frozen=True)
class Cohort:
    """The investments of a plan that ran for the same time, and so share a result."""

    plan_id: int
    duration_days: int
    maturing_from: date
    maturing_until: date


def record(investment_id: int, result: Decimal, evidence: str, by: User) -> Proposal:
    """Propose a result for one investment. This also corrects a confirmed result that has not been paid yet."""
    with transaction():
        investment = lock(Investment, investment_id)
        if investment.state is not State.ACTIVE:
            raise Refused(_("A result can be recorded only for an active investment."), status=409)
        if result < -investment.principal:
            principal = Money(investment.principal, investment.currency)
            raise Refused(_("A loss cannot exceed the principal of %(principal)s.", principal=principal), "result")
        places = denomination(investment.denomination).places
        if result != round_down(result, places):
            raise Refused(_("Use at most %(places)s decimals.", places=places), "result")
        if investment.has_waiting_result and investment.proposal and investment.proposal.subject_id != investment.id:
            raise Refused(_("Another proposal about this is waiting. Confirm or decline it first."), status=409)
        return _propose([(investment, result)], investment.customer_id, evidence, by)


def record_for_cohort(cohort: Cohort, percent: Decimal, evidence: str, by: User, token: str) -> Proposal:
    """Propose one percentage for the cohort's investments that have no result yet, earliest first.

    The investments and amounts are fixed now, not when the proposal is confirmed.
    """
    if not -100 <= percent <= LARGEST_PERCENT:
        raise Refused(_("Enter a percentage from −100 to %(most)s.", most=LARGEST_PERCENT), "percent")
    request, asked = reference_for("results", by.id, token), reference_for(cohort, percent, evidence)
    with transaction():
        lock_customers([None])
        is_open = (Proposal.kind == KIND, Proposal.state == ProposalState.OPEN)
        if first := db.session.scalar(select(Proposal).where(*is_open, Proposal.terms["request"].astext == request)):
            require_same_request(first.terms["asked"], asked)
            return first
        ids = _without_result(cohort)
        locked = lock_all(Investment, is_in(Investment.id, ids), Investment.state == State.ACTIVE)
        still_without = set(_without_result(cohort))  # another result may have come before the locks did
        chosen = [investment for investment in locked if investment.id in still_without]
        if not chosen:
            raise Refused(
                _("No active investment of that duration matures on those days without a result."), "maturing_until"
            )
        places = denomination(chosen[0].denomination).places
        results = [(investment, percent_of(investment.principal, percent, places)) for investment in chosen]
        return _propose(results, None, evidence, by, percent=percent, request=request, asked=asked)


def _without_result(cohort: Cohort) -> Sequence[int]:
    query = select(Investment.id).where(
        Investment.plan_id == cohort.plan_id,
        Investment.duration_days == cohort.duration_days,
        Investment.state == State.ACTIVE,
        Investment.result.is_(None),
        Investment.matures_at >= datetime.combine(cohort.maturing_from, time.min, WIB),
        Investment.matures_at <= datetime.combine(cohort.maturing_until, time.max, WIB),
        ~Investment.proposal.has(Proposal.state == ProposalState.OPEN),
    )
    return db.session.scalars(query.order_by(Investment.matures_at, Investment.id).limit(MOST_AT_ONCE)).all()


def _propose(
    results: Sequence[tuple[Investment, Decimal]], customer_id: int | None, evidence: str, by: User, **terms: object
) -> Proposal:
    first = results[0][0]
    proposal = two_person.propose(
        KIND,
        first.id,
        customer_id,
        by,
        evidence,
        plan=first.plan.name,
        currency=first.currency,
        count=len(results),
        principal=sum(investment.principal for investment, _result in results),
        result=sum(result for _investment, result in results),
        **terms,
    )
    for investment, result in results:
        two_person.require_not_own(investment.customer_id, by)
        investment.proposal, investment.proposed_result = proposal, result
    return proposal


def describe(proposal: Proposal) -> two_person.Summary:
    result = Money(Decimal(proposal.terms["result"]), proposal.terms["currency"])
    return two_person.Summary(
        _("Investment result"), f"/admin/investments/results/{proposal.id}", proposal.terms, result
    )


def confirm(proposal_id: int, by: User) -> None:
    with transaction():
        proposal = two_person.accept(KIND, proposal_id, by)
        if proposal is None:
            return
        for investment in lock_all(Investment, Investment.proposal_id == proposal.id):
            two_person.require_not_own(investment.customer_id, by)
            investment.result, investment.evidence = investment.proposed_result, proposal.reason
            investment.due_at = now()
            audit.entered(
                investment, by, result=investment.result, currency=investment.currency, proposal=proposal.reference
            )
        enqueue("investments")


def decline(proposal_id: int, by: User) -> None:
    """Decline a result, and extend the grace period a little.

    Otherwise a typing mistake in a loss could end with a refund of the whole principal.
    """
    with transaction():
        if two_person.turn_down(KIND, proposal_id, by):
            for investment in lock_all(Investment, Investment.proposal_id == proposal_id):
                two_person.require_not_own(investment.customer_id, by)
                investment.declined_at = now()


def acknowledge_refund(investment_id: int, by: User) -> None:
    """Acknowledge the alarm about a refund for lack of a result. Nothing else clears that alarm."""
    with transaction():
        investment = lock(Investment, investment_id)
        if investment.cancellation is not Cancellation.NO_RESULT:
            raise NoSuchRow("Alarm")
        alarms.clear(ALARM, investment.reference)
        audit.record(
            Event.ALARM_ACKNOWLEDGED,
            by,
            customer_id=investment.customer_id,
            reference=investment.reference,
            kind=ALARM,
        )
