"""A rate that staff set by hand. One person may set it only where no customer could gain from it."""

from datetime import timedelta
from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import update

from cashier.controls import first_setup, two_person
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db import audit
from cashier.db.transactions import transaction
from cashier.rates import lone_overrides
from cashier.rates.plausibility import require_plausible
from cashier.rates.quotes import Market
from cashier.rates.sources import RATES_PAGE, add_rate
from models.audit import Event
from models.base import db
from models.proposals import Proposal, ProposalKind
from models.rates import Rate, RateSource
from models.users import User

LONGEST_HOURS = 7 * 24
LONGEST_HOURS_ALONE = 24  # the market moves away from an unchanging rate
PROPOSAL_LIFE = timedelta(hours=24)


def override(currency: str, rate: Decimal, hours: int, reason: str, by: User) -> Proposal | None:
    """Put the rate in force, or return the proposal that a second person must confirm."""
    if not 0 < hours <= LONGEST_HOURS:
        raise Refused(_("An override lasts at most seven days."), "hours")
    with transaction():
        require_plausible(currency, rate, is_floating=True)
        allowed = lone_overrides.allowed_range(currency)
        is_harmless = allowed is not None and allowed[0] <= rate <= allowed[1] and hours <= LONGEST_HOURS_ALONE
        if is_harmless or first_setup.may_act_alone(by):
            _put_in_force(currency, rate, hours, reason, by).is_set_alone = is_harmless
            return None
        current = Market().rate(currency)
        return two_person.propose(
            ProposalKind.RATE_OVERRIDE,
            two_person.subject_id_for(currency),
            None,
            by,
            reason,
            currency=currency,
            old={"rate": current and current.rate},
            new={"rate": rate},
            hours=hours,
            row=_override_id(currency),
        )


def describe(proposal: Proposal) -> two_person.Summary:
    return two_person.Summary(_("Override the rate"), RATES_PAGE, proposal.terms)


def confirm(proposal_id: int, by: User) -> None:
    with transaction():
        proposal = two_person.accept(ProposalKind.RATE_OVERRIDE, proposal_id, by)
        if proposal is None:
            return
        currency, rate = proposal.terms["currency"], Decimal(proposal.terms["new"]["rate"])
        if now() - proposal.created_at > PROPOSAL_LIFE:
            raise two_person.Lapsed(_("This proposal has lapsed, because its rate is more than a day old."))
        if _override_id(currency) not in (None, proposal.terms["row"]):
            raise two_person.Lapsed
        require_plausible(currency, rate, is_floating=True)
        _put_in_force(currency, rate, proposal.terms["hours"], proposal.reason, by)


def end(currency: str, by: User) -> None:
    with transaction():
        _expire(currency)
        audit.record(Event.RATE_OVERRIDDEN, by, currency=currency, until=now())


def _override_id(currency: str) -> int | None:
    current = Market().rate(currency)
    return current.id if current and current.source is RateSource.OVERRIDE else None


def _put_in_force(currency: str, rate: Decimal, hours: int, reason: str, by: User) -> Rate:
    until = now() + timedelta(hours=hours)
    _expire(currency)
    audit.record(Event.RATE_OVERRIDDEN, by, currency=currency, rate=rate, until=until, reason=reason)
    return add_rate(currency, RateSource.OVERRIDE, rate, now(), until)


def _expire(currency: str) -> None:
    in_force = (Rate.currency == currency, Rate.source == RateSource.OVERRIDE, Rate.valid_until > now())
    db.session.execute(update(Rate).where(*in_force).values(valid_until=now()))
