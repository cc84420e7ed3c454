"""Changing a LIVE balance by hand: a reason, a second person and a ledger entry."""

from decimal import Decimal

from flask_babel import gettext as _

from cashier.accounts import operations, reviews
from cashier.accounts.binding import denomination_of, require_real
from cashier.controls import two_person
from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.db.transactions import lock, transaction
from cashier.ledger import entries
from cashier.mail import outbox
from models.accounts import Account
from models.ledger import Book
from models.operations import Flow, Operation, OperationState
from models.policy import currency_of
from models.proposals import Proposal, ProposalKind
from models.reviews import ReviewKind
from models.users import User


def require_adjustable(account: Account) -> None:
    require_real(account)
    if account.customer_id is None or account.deleted_at:
        raise Refused(_("Only a customer's LIVE account has a balance to adjust."), status=409)


def request(account_id: int, change: Money, reason: str, by: User) -> Proposal:
    """Propose the amount that staff have typed and seen."""
    with transaction():
        account = lock(Account, account_id)
        if currency_of(denomination_of(account)) != change.currency:
            raise Refused(_("This account changed after you opened it. Check it again."), status=409)
        return propose(account, change.amount, reason, by)


def propose(account: Account, change: Decimal, reason: str, by: User) -> Proposal:
    """Propose to add a signed amount, inside the caller's transaction. Money that moves meanwhile is kept."""
    require_adjustable(account)
    terms = {"amount": change, "denomination": denomination_of(account)}
    return two_person.propose(
        ProposalKind.ADJUSTMENT, account.id, account.customer_id, by, reason, secret=None, **terms
    )


def describe(proposal: Proposal) -> two_person.Summary:
    change = Money(Decimal(proposal.terms["amount"]), currency_of(proposal.terms["denomination"]))
    title = _("Add money to an account") if change.amount > 0 else _("Take money from an account")
    return two_person.Summary(title, f"/admin/forex/account/{proposal.subject_id}", proposal.terms, change)


def confirm(proposal_id: int, by: User) -> None:
    with transaction():
        proposal = two_person.accept(ProposalKind.ADJUSTMENT, proposal_id, by)
        if proposal is None:
            return
        account = lock(Account, proposal.subject_id)
        if account.deleted_at or account.customer_id != proposal.customer_id:
            raise two_person.Lapsed
        denomination, change = proposal.terms["denomination"], Decimal(proposal.terms["amount"])
        operations.request(
            Flow.ADJUSTMENT, proposal.reference, account, denomination, change, caused_at=proposal.created_at
        )


def on_finished(operation: Operation) -> None:
    if operation.state is OperationState.DONE:
        change = Money(operation.amount, operation.currency)
        entries.post(operation.reference, "adjusted", change, Book.ADJUSTMENTS, Book.TRANSIT)
        facts = {"reference": operation.reference, "amount": operation.amount, "currency": operation.currency}
        outbox.queue(operation.customer_id, "balance_adjusted", operation_id=operation.id, **facts)
        account = lock(Account, operation.account_id)
        item = reviews.find_open(account, ReviewKind.WRONG_FIXED_RATE) if account.blocker else None
        if item and item.evidence.get("adjustment") == operation.reference:
            reviews.close(account, ReviewKind.WRONG_FIXED_RATE, resolution="rate_corrected")
