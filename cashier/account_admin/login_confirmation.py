"""Two people confirming that a login which may be another person's belongs to this customer."""

from decimal import Decimal
from typing import Any

from flask_babel import gettext as _

from cashier.accounts import keeper, reviews
from cashier.accounts.logins import ask_for_check
from cashier.controls import two_person
from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.db import audit
from cashier.db.transactions import lock, transaction
from models.accounts import Account, LoginSource, Problem
from models.audit import Event
from models.proposals import Proposal, ProposalKind
from models.reviews import ReviewKind
from models.users import User

_SHOWN = ("login", "server", "doubts", "mt5_name", "mt5_balance", "currency")
_MUST_STAY = ("login", "server", "doubts", "mt5_name", "fixed_rate")  # not the balance, which trading changes
_DESCRIBED = ("login", "server", "mt5_name", "verified_name", "mt5_balance", "currency", "fixed_rate")


def _terms(account: Account) -> dict[str, Any] | None:
    item = reviews.find_open(account, ReviewKind.LOGIN_UNCONFIRMED)
    if item is None or account.customer is None:
        return None
    of_account = {"verified_name": account.customer.legal_name, "fixed_rate": account.fixed_rate}
    return {name: item.evidence.get(name) for name in _SHOWN} | of_account


def propose(account_id: int, reason: str, by: User) -> Proposal:
    with transaction():
        return propose_locked(lock(Account, account_id), reason, by)


def propose_locked(account: Account, reason: str, by: User) -> Proposal:
    if (terms := _terms(account)) is None:
        raise Refused(_("This account changed after you opened it. Check it again."), status=409)
    return two_person.propose(ProposalKind.LOGIN, account.id, account.customer_id, by, reason, **terms)


def describe(proposal: Proposal) -> two_person.Summary:
    terms = proposal.terms
    held = Money(Decimal(terms["mt5_balance"]), terms["currency"]) if terms["mt5_balance"] else None
    details = {name: terms[name] for name in _DESCRIBED}
    details |= {doubt: {"doubts": doubt} for doubt in terms["doubts"]}  # one line for each doubt
    link = f"/admin/forex/account/{proposal.subject_id}"
    return two_person.Summary(_("Give a customer a login"), link, details, held)


def confirm(proposal_id: int, by: User) -> None:
    with transaction():
        if not (proposal := two_person.accept(ProposalKind.LOGIN, proposal_id, by)):
            return
        account = lock(Account, proposal.subject_id)
        present = _terms(account)
        if present is None or account.customer_id != proposal.customer_id:
            raise two_person.Lapsed
        for name in _MUST_STAY:
            two_person.require_unchanged(proposal.terms[name], present[name])
        account.login_source, account.mt5_name = LoginSource.TWO_PEOPLE, present["mt5_name"]
        reviews.close(account, ReviewKind.LOGIN_UNCONFIRMED, resolution="confirmed", by=by, reason=proposal.reason)
        if account.problem is Problem.UNCONFIRMED:
            keeper.clear_problem(account)
        if account.is_unchecked:
            ask_for_check(account)
        else:
            keeper.announce(account)
        about = {"account_id": account.id, "login": account.login, "reason": proposal.reason}
        audit.record(Event.LOGIN_CONFIRMED, by, customer_id=account.customer_id, reference=proposal.reference, **about)
