"""Staff explaining dealers' deals, one by one or by a rule.

An explained deposit no longer makes a withdrawal take two approvers. So explaining a deposit, or adding a rule,
takes two people.
"""

from collections.abc import Collection
from decimal import Decimal

from flask_babel import gettext as _

from cashier.accounts import dealer_deals
from cashier.controls import two_person
from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.core.times import now
from cashier.db import audit
from cashier.db.transactions import lock, transaction
from models.accounting import DealerDeal, DealerRule
from models.audit import Event
from models.base import db
from models.proposals import Proposal, ProposalKind
from models.users import User

SHORTEST_WORDS = 3


def explain(deal_ids: Collection[int], reason: str, by: User) -> int:
    """Explain each withdrawal, and propose the explanation of each deposit. Return the number of proposals."""
    proposed = 0
    for deal_id in sorted(deal_ids):
        with transaction():
            deal = db.session.get(DealerDeal, deal_id)
            if deal is None or deal.explained_at:
                continue
            two_person.require_not_own(_customer_id(deal), by)
            if deal.amount < 0:
                _mark_explained(deal_id, reason, by)
            else:
                two_person.propose(ProposalKind.DEALER_DEAL, deal.id, _customer_id(deal), by, reason, **_facts(deal))
                proposed += 1
    return proposed


def describe(proposal: Proposal) -> two_person.Summary:
    worth = Money(Decimal(proposal.terms["amount"]), proposal.terms["currency"])
    return two_person.Summary(_("Explain a dealer's deposit"), dealer_deals.PAGE, proposal.terms, worth)


def confirm(proposal_id: int, by: User) -> None:
    with transaction():
        if proposal := two_person.accept(ProposalKind.DEALER_DEAL, proposal_id, by):
            _mark_explained(proposal.subject_id, proposal.reason, by)


def _customer_id(deal: DealerDeal) -> int | None:
    return deal.account.customer_id if deal.account else None


def _facts(deal: DealerDeal) -> dict[str, object]:
    names = ("login", "ticket", "amount", "currency", "comment") if deal.ticket else ("login", "amount", "currency")
    return {name: getattr(deal, name) for name in names}


def _mark_explained(deal_id: int, reason: str, by: User) -> None:
    dealer_deals.lock_list()
    deal = lock(DealerDeal, deal_id)
    if deal.explained_at is None:
        deal.explained_at, deal.explanation = now(), reason
        audit.record(Event.DEALER_DEAL_EXPLAINED, by, customer_id=_customer_id(deal), reason=reason, terms=_facts(deal))
        dealer_deals.update_alarm()


def propose_rule(words: str, is_deposit: bool, daily_limit: Money, reason: str, by: User) -> None:
    words = words.strip().upper()
    if len(words) < SHORTEST_WORDS:
        raise Refused(_("Enter at least %(number)s characters of the comment.", number=SHORTEST_WORDS), "words")
    if daily_limit.amount <= 0:
        raise Refused(_("The limit must be more than zero."), "daily_limit")
    amount, currency = daily_limit.amount if is_deposit else -daily_limit.amount, daily_limit.currency
    with transaction():
        subject_id = two_person.subject_id_for(f"{words} {is_deposit} {currency}")
        terms = {"comment": words, "amount": amount, "currency": currency}
        two_person.propose(ProposalKind.DEALER_RULE, subject_id, None, by, reason, **terms)


def describe_rule(proposal: Proposal) -> two_person.Summary:
    title = _("Explain dealers' deals with this comment, up to this amount for each login each day")
    return two_person.Summary(title, dealer_deals.PAGE, proposal.terms)


def confirm_rule(proposal_id: int, by: User) -> None:
    with transaction():
        if proposal := two_person.accept(ProposalKind.DEALER_RULE, proposal_id, by):
            terms, amount = proposal.terms, Decimal(proposal.terms["amount"])
            limit = {"is_deposit": amount > 0, "currency": terms["currency"], "daily_limit": abs(amount)}
            db.session.add(DealerRule(words=terms["comment"], explanation=proposal.reason, **limit))
            dealer_deals.apply_rules()
            dealer_deals.update_alarm()


def end_rule(rule_id: int, by: User) -> None:
    with transaction():
        rule = lock(DealerRule, rule_id)
        if rule.ended_at is None:
            rule.ended_at = now()
            audit.record(Event.DEALER_RULE_ENDED, by, comment=rule.words)
