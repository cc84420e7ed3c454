"""Staff's side: one records what really arrived, and a second confirms it."""

from datetime import date, datetime, timedelta
from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import func, select

from cashier.accounts import operations, reviews
from cashier.accounts.binding import takes
from cashier.controls import review_items, two_person
from cashier.controls.policy import require_exact
from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.core.times import WIB, now
from cashier.db import audit
from cashier.db.transactions import lock, lock_customers, lock_where, transaction
from cashier.deposits import suspense
from cashier.deposits.payments import SMALLEST_CREDIT_IDR
from cashier.events import recording as events
from cashier.gateways.provider import ProviderPayment
from cashier.ledger import entries
from cashier.mail import outbox
from cashier.rates.quotes import Quote
from cashier.withdrawals.manual_payouts import plain_reference
from models.audit import Event
from models.bank import BankAccount
from models.bank_transfers import BANK_TRANSFER_METHOD, OPEN, RECEIVED, BankTransfer
from models.bank_transfers import BankTransferState as State
from models.base import db
from models.deposits import Deposit, DepositState
from models.ledger import Book
from models.operations import Flow, Operation
from models.payments import Payment
from models.proposals import Proposal, ProposalKind
from models.providers import BANK
from models.reviews import ReviewKind
from models.users import User

KIND = ProposalKind.BANK_TRANSFER
EARLIEST_BEFORE_REQUEST = timedelta(days=30)  # some customers send first and ask afterwards


def record(
    transfer_id: int, amount: Decimal, received_at: datetime, bank_reference: str, note: str, by: User
) -> Proposal:
    """Record a received transfer from the bank's statement or the chain, never from the customer's proof."""
    plain = plain_reference(bank_reference)
    with transaction():
        transfer = lock(BankTransfer, transfer_id)
        _require_bookable(transfer, plain)
        require_exact(amount, transfer.sent_as)
        if not transfer.created_at - EARLIEST_BEFORE_REQUEST <= received_at <= now():
            message = _(
                "The time cannot be in the future, or more than %(days)s days before the request.",
                days=EARLIEST_BEFORE_REQUEST.days,
            )
            raise Refused(message, "received_at")
        if _is_on_a_statement(transfer, received_at):
            raise Refused(_choose_the_line(), "received_at")
        terms = {"amount": amount, "received_at": received_at, "bank_reference": plain, "transfer": transfer.reference}
        return two_person.propose(KIND, transfer.id, transfer.customer_id, by, note, **terms)


def _require_bookable(transfer: BankTransfer, bank_reference: str) -> None:
    if transfer.state in RECEIVED:
        raise Refused(_("The money of this transfer has been booked already."), status=409)
    if holder := db.session.scalar(select(BankTransfer.reference).filter_by(bank_reference=bank_reference)):
        message = _("That reference has been booked for transfer %(reference)s.", reference=holder)
        raise Refused(message, "bank_reference", status=409)


def describe(proposal: Proposal) -> two_person.Summary:
    transfer = db.session.get_one(BankTransfer, proposal.subject_id)
    received = Money(Decimal(proposal.terms["amount"]), transfer.currency)
    details = proposal.terms | {"currency": transfer.currency}
    return two_person.Summary(
        _("Book a bank transfer"), f"/admin/bank-transfers/{transfer.reference}", details, received
    )


def confirm(proposal_id: int, by: User) -> None:
    with transaction():
        lock_customers([None])  # two customers' transfers must not take one bank reference at once
        proposal = two_person.accept(KIND, proposal_id, by)
        if proposal is None:
            return
        transfer = lock(BankTransfer, proposal.subject_id)
        bank_reference = proposal.terms["bank_reference"]
        received_at = datetime.fromisoformat(proposal.terms["received_at"])
        amount = Decimal(proposal.terms["amount"])
        _require_bookable(transfer, bank_reference)
        if _is_on_a_statement(transfer, received_at):
            raise two_person.Lapsed(_choose_the_line())
        if transfer.is_rupiah:
            reported = ProviderPayment(bank_reference, transfer.reference, int(amount), received_at)
            _credit_rupiah(transfer, reported, by, proposal.reason)
        else:
            _mark_received(transfer, amount, bank_reference, received_at, by)
            _credit_spot(transfer)


def start_day_for(transfer: BankTransfer) -> date | None:
    """Return the day from which Kasir reads the statement that would show this transfer."""
    if not transfer.is_rupiah:
        return None
    if transfer.bank_account:
        return transfer.bank_account.start_day
    return db.session.scalar(select(func.min(BankAccount.start_day)))


def _is_on_a_statement(transfer: BankTransfer, received_at: datetime) -> bool:
    start_day = start_day_for(transfer)
    return start_day is not None and received_at.astimezone(WIB).date() >= start_day


def _choose_the_line() -> str:
    return str(_("Kasir reads the bank's statement for that day. Choose the transfer's line on the statement instead."))


def _mark_received(
    transfer: BankTransfer, amount: Decimal, bank_reference: str, received_at: datetime, by: User | None
) -> None:
    state = State.DEPOSITED if transfer.is_rupiah else State.CREDITING
    received = {"amount": amount, "received_at": received_at, "bank_reference": bank_reference}
    audit.move(transfer, state, by, announced=transfer.amount, currency=transfer.currency, **received)
    transfer.amount, transfer.reason = amount, None
    transfer.bank_reference, transfer.received_at = bank_reference, received_at
    two_person.drop(KIND, transfer.id)


def deposit_for(transfer: BankTransfer, payment: Payment, bank_reference: str, by: User | None) -> Deposit:
    """Mark the transfer as received, and return its deposit, in review, for the caller to credit or leave there.

    The deposit takes the transfer's reference, so that the customer, the ledger and MT5 all see one.
    """
    deposit = Deposit(
        reference=transfer.reference,
        customer_id=transfer.customer_id,
        account=transfer.account,
        denomination=transfer.denomination,
        fixed_rate=transfer.fixed_rate,
        method=BANK_TRANSFER_METHOD,
        provider=payment.provider,
        state=DepositState.REVIEW,
        amount_idr=payment.amount_idr,
        payment=payment,
        paid_at=payment.paid_at,
    )
    db.session.add(deposit)
    if transfer.rate and transfer.rate_source and payment.amount_idr == transfer.coded_amount_idr:
        Quote(transfer.rate, transfer.spread_percent or Decimal(0), transfer.rate_source).store_on(deposit)
        deposit.quote_expires_at = transfer.quote_expires_at
    _mark_received(transfer, Decimal(payment.amount_idr), bank_reference, payment.paid_at, by)
    return deposit


def _credit_rupiah(transfer: BankTransfer, reported: ProviderPayment, by: User, note: str) -> None:
    payment = suspense.receive(BANK, reported, transfer.customer_id)
    deposit = deposit_for(transfer, payment, reported.payment_id, by)
    if objection := objection_to(transfer):
        send_to_review(deposit, payment, objection, by)
    else:
        suspense.credit(payment, transfer.account_id, None, by, note, BANK_TRANSFER_METHOD)


def send_to_review(deposit: Deposit, payment: Payment, kind: ReviewKind, by: User | None, **evidence: object) -> None:
    if deposit.payment is payment:
        audit.entered(deposit, by, kind=kind)
    else:
        events.payment_held(payment, deposit)
    review_items.open_for_payment(
        kind, payment, account_id=deposit.account_id, denomination=deposit.denomination, **evidence
    )
    outbox.queue(deposit.customer_id, "payment_in_review", reference=deposit.reference, amount_idr=payment.amount_idr)


def has_other_binding(transfer: BankTransfer) -> bool:
    account = transfer.account
    return account.customer_id != transfer.customer_id or not takes(account, transfer.denomination, transfer.fixed_rate)


def objection_to(transfer: BankTransfer) -> ReviewKind | None:
    """Return why a received transfer cannot be credited to its account, or None if it can."""
    if has_other_binding(transfer):
        return ReviewKind.OTHER_BINDING
    if reviews.holds_back_payments(transfer.account):
        return ReviewKind.ACCOUNT_STOPPED
    return ReviewKind.TOO_SMALL if transfer.amount < SMALLEST_CREDIT_IDR else None


def _credit_spot(transfer: BankTransfer) -> None:
    money = Money(transfer.amount, transfer.currency)
    entries.post(transfer.reference, "received", money, Book.PROVIDER, Book.TRANSIT, provider=BANK)
    operations.request(
        Flow.SPOT_DEPOSIT,
        transfer.reference,
        transfer.account,
        transfer.denomination,
        transfer.amount,
        caused_at=transfer.created_at,
    )


def on_spot_credit_finished(credit: Operation) -> None:
    transfer = lock_where(BankTransfer, BankTransfer.reference == credit.reference)
    audit.move(transfer, State.CREDITED)
    outbox.queue(
        transfer.customer_id,
        "spot_credited",
        reference=transfer.reference,
        amount=transfer.amount,
        denomination=transfer.denomination,
    )


def reject(transfer_id: int, reason: str, by: User) -> None:
    """Reject a transfer because no such money arrived. If it arrives later, it can still be recorded."""
    with transaction():
        transfer = lock(BankTransfer, transfer_id)
        two_person.require_not_own(transfer.customer_id, by)
        if transfer.state is State.REJECTED:
            return
        if transfer.state not in OPEN or two_person.open_proposal(KIND, transfer.id):
            raise Refused(_("This transfer has been recorded or closed, so it cannot be rejected."), status=409)
        transfer.reason = reason
        audit.move(transfer, State.REJECTED, by, reason=reason)
        outbox.queue(transfer.customer_id, "bank_transfer_rejected", reference=transfer.reference, reason=reason)


def view_proof(transfer: BankTransfer, by: User) -> bytes | None:
    """Return the customer's proof, and audit the view, because a receipt shows a bank account."""
    with transaction():
        if proof := transfer.proof:
            audit.record(Event.DOCUMENT_VIEWED, by, customer_id=transfer.customer_id, reference=transfer.reference)
    return proof
