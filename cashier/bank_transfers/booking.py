"""Staff's side: one records what really arrived, and a second confirms it."""

from datetime import datetime, timedelta
from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.accounts import operations
from cashier.accounts.binding import takes
from cashier.bank_transfers.requests import METHOD
from cashier.controls import review_items, two_person
from cashier.controls.policy import require_exact
from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.core.times import now
from cashier.db import audit
from cashier.db.transactions import lock, lock_customers, lock_where, transaction
from cashier.deposits import suspense
from cashier.deposits.payments import SMALLEST_CREDIT_IDR
from cashier.gateways.provider import ProviderPayment
from cashier.ledger import entries
from cashier.mail import outbox
from cashier.withdrawals.manual_payouts import plain_reference
from models.audit import Event
from models.bank_transfers import OPEN, RECEIVED, BankTransfer
from models.bank_transfers import BankTransferState as State
from models.base import db
from models.deposits import Deposit, DepositState
from models.ledger import Book
from models.operations import Flow, Operation
from models.proposals import Proposal, ProposalKind
from models.providers import BANK
from models.reviews import ReviewKind
from models.users import User

KIND = ProposalKind.BANK_TRANSFER
EARLIEST_BEFORE_REQUEST = timedelta(days=30)  # some customers send first and ask afterwards


def record(
    transfer_id: int, amount: Decimal, received_at: datetime, bank_reference: str, note: str, by: User
) -> Proposal:
    """From the bank's statement or the chain, never from the customer's proof."""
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
        _require_bookable(transfer, bank_reference)
        state = State.DEPOSITED if transfer.is_rupiah else State.CREDITING
        audit.move(transfer, state, by, announced=transfer.amount, currency=transfer.currency, **proposal.terms)
        transfer.amount, transfer.reason = Decimal(proposal.terms["amount"]), None
        transfer.bank_reference, transfer.received_at = bank_reference, received_at
        if transfer.is_rupiah:
            report = ProviderPayment(bank_reference, transfer.reference, int(transfer.amount), received_at)
            _deposit(transfer, report, by, proposal.reason)
        else:
            _credit_spot(transfer)


def _deposit(transfer: BankTransfer, report: ProviderPayment, by: User, note: str) -> None:
    """The deposit takes the transfer's reference, so that the customer, the ledger and MT5 all see one."""
    payment = suspense.receive(BANK, report, transfer.customer_id)
    deposit = Deposit(
        reference=transfer.reference,
        customer_id=transfer.customer_id,
        account_id=transfer.account_id,
        denomination=transfer.denomination,
        fixed_rate=transfer.fixed_rate,
        method=METHOD,
        provider=BANK,
        state=DepositState.REVIEW,
        amount_idr=payment.amount_idr,
        payment=payment,
        paid_at=payment.paid_at,
    )
    db.session.add(deposit)
    if objection := _objection(transfer):
        audit.entered(deposit, by, kind=objection)
        review_items.open_for_payment(
            objection, payment, account_id=deposit.account_id, denomination=deposit.denomination
        )
        outbox.queue(
            deposit.customer_id, "payment_in_review", reference=deposit.reference, amount_idr=payment.amount_idr
        )
    else:
        suspense.credit(payment, transfer.account_id, None, by, note, METHOD)


def _objection(transfer: BankTransfer) -> ReviewKind | None:
    account = transfer.account
    if account.customer_id != transfer.customer_id or not takes(account, transfer.denomination, transfer.fixed_rate):
        return ReviewKind.OTHER_BINDING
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
    """No such money arrived. If it turns up later, it can still be recorded."""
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
    """A receipt shows a bank account, so each look is on record."""
    with transaction():
        if proof := transfer.proof:
            audit.record(Event.DOCUMENT_VIEWED, by, customer_id=transfer.customer_id, reference=transfer.reference)
    return proof
