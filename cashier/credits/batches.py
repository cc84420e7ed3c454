"""Deciding a batch of credits. One member of staff proposes it and another confirms it, whoever sent it."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import select
from sqlalchemy.orm import selectinload

from cashier.accounts import operations
from cashier.accounts.binding import denomination_of
from cashier.controls import two_person
from cashier.core.errors import Refused
from cashier.core.money import Money, rupiah
from cashier.db import audit
from cashier.db.transactions import NoSuchRow, is_in, lock, lock_customers, transaction
from cashier.rates.quotes import Market
from models.accounts import Account
from models.audit import Event
from models.base import db
from models.credits import BatchState, Credit, CreditBatch
from models.operations import Flow, Operation, OperationState
from models.proposals import Proposal, ProposalKind
from models.users import User

KIND = ProposalKind.CREDIT_BATCH


def by_reference(reference: str) -> CreditBatch:
    batch = db.session.scalar(select(CreditBatch).filter_by(reference=reference))
    if batch is None:
        raise NoSuchRow("CreditBatch")
    return batch


def totals_of(batch: CreditBatch) -> list[Money]:
    return [Money(Decimal(amount), currency) for currency, amount in sorted(batch.totals.items())]


def worth_idr(batch: CreditBatch, market: Market) -> int | None:
    """Return the market's rupiah value of the whole batch, or None if a currency has no fresh rate."""
    worths = [market.worth_idr(total) for total in totals_of(batch)]
    return None if None in worths else sum(filter(None, worths))


def twin_of(batch: CreditBatch) -> CreditBatch | None:
    """Return the latest other batch, waiting or paid, that gives the same amounts to the same accounts."""
    same = (CreditBatch.digest == batch.digest, CreditBatch.id != batch.id, CreditBatch.state != BatchState.DECLINED)
    return db.session.scalar(select(CreditBatch).where(*same).order_by(CreditBatch.id.desc()).limit(1))


def outcomes(batch: CreditBatch, references: Iterable[str]) -> dict[str, OperationState]:
    """Return the state of each credit's balance operation, by reference. Only a confirmed batch has any."""
    if batch.state is not BatchState.CONFIRMED:
        return {}
    theirs = (Operation.flow == Flow.ADJUSTMENT, is_in(Operation.reference, references))
    rows = db.session.execute(select(Operation.reference, Operation.state).where(*theirs))
    return {row.reference: row.state for row in rows}


def _credits(batch: CreditBatch) -> Sequence[Credit]:
    with_accounts = selectinload(Credit.account).selectinload(Account.group)
    return db.session.scalars(select(Credit).filter_by(batch_id=batch.id).options(with_accounts)).all()


def _why_outdated(credits: Sequence[Credit]) -> str | None:
    for credit in credits:
        account = credit.account
        is_same = (account.customer_id, denomination_of(account)) == (credit.customer_id, credit.denomination)
        if account.deleted_at or not is_same:
            message = _(
                "The account of %(email)s has changed since this batch was sent. Decline it, and send it again.",
                email=credit.customer.email,
            )
            return str(message)
    return None


def _lock(batch_id: int) -> CreditBatch:
    lock_customers([None])  # the lock that its proposal is decided under
    return lock(CreditBatch, batch_id)


def propose(batch_id: int, reason: str, by: User) -> Proposal:
    with transaction():
        batch = _lock(batch_id)
        if batch.state is not BatchState.RECEIVED:
            raise Refused(_("This batch has been decided already."), status=409)
        if objection := _why_outdated(_credits(batch)):
            raise Refused(objection, status=409)
        if (worth := worth_idr(batch, Market())) is None:
            raise Refused(_("There is no current rate, so the batch's worth in rupiah cannot be shown."), status=409)
        terms = {"batch": batch.name, "credits": batch.size, "worth_idr": worth, "batch_reference": batch.reference}
        return two_person.propose(KIND, batch.id, None, by, reason, secret=None, **terms)


def describe(proposal: Proposal) -> two_person.Summary:
    terms, twin = proposal.terms, twin_of(db.session.get_one(CreditBatch, proposal.subject_id))
    details = {"batch": terms["batch"], "credits": terms["credits"], "same_credits_as": twin and twin.name}
    link = f"/admin/credits/{terms['batch_reference']}"
    return two_person.Summary(_("Pay a batch of credits"), link, details, rupiah(terms["worth_idr"]))


def confirm(proposal_id: int, by: User) -> None:
    """Request one adjustment for each credit, all in one transaction."""
    with transaction():
        proposal = two_person.accept(KIND, proposal_id, by)
        if proposal is None:
            return
        batch = _lock(proposal.subject_id)
        lock_customers(db.session.scalars(select(Credit.customer_id).filter_by(batch_id=batch.id)).all())
        credits = _credits(batch)
        if objection := _why_outdated(credits):
            raise two_person.Lapsed(objection)
        for credit in credits:
            change = (credit.account, credit.denomination, credit.amount)
            operations.request(Flow.ADJUSTMENT, credit.reference, *change, caused_at=batch.created_at)
            audit.record(
                Event.BATCH_CREDIT_CONFIRMED,
                by,
                customer_id=credit.customer_id,
                reference=credit.reference,
                batch=batch.name,
                amount=credit.amount,
                currency=credit.currency,
            )
        audit.move(batch, BatchState.CONFIRMED, by, batch=batch.name, credits=batch.size)


def decline(batch_id: int, by: User) -> None:
    """Decline the batch and its proposal, if it has one. Its name is then free for a corrected batch."""
    with transaction():
        batch = _lock(batch_id)
        if proposal := two_person.open_proposal(KIND, batch.id):
            two_person.turn_down(KIND, proposal.id, by)
        _decline(batch, by)


def decline_proposal(proposal_id: int, by: User) -> None:
    with transaction():
        if two_person.turn_down(KIND, proposal_id, by):
            _decline(_lock(db.session.get_one(Proposal, proposal_id).subject_id), by)


def _decline(batch: CreditBatch, by: User) -> None:
    if batch.state is BatchState.CONFIRMED:
        raise Refused(_("This batch has been decided already."), status=409)
    if batch.state is BatchState.RECEIVED:
        audit.move(batch, BatchState.DECLINED, by, batch=batch.name)
