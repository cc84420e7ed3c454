"""Placing a payment on a deposit, converting it, and finishing when the account has the money."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.accounts import operations
from cashier.accounts.binding import bind
from cashier.core.errors import Refused
from cashier.core.money import Money, rupiah
from cashier.core.periods import start_of
from cashier.core.references import reference_for
from cashier.core.times import next_try, now
from cashier.db import audit
from cashier.db.transactions import is_among, is_in, lock_all, take_due, together_or_alone, transaction
from cashier.deposits import debts
from cashier.gateways.bank.statement import FURTHEST_AHEAD
from cashier.ledger import entries
from cashier.mail import outbox
from cashier.rates.quotes import Market, Quote
from models.accounts import Account
from models.bank import StatementLine
from models.base import db
from models.deposits import Deposit, DepositState
from models.ledger import Book
from models.operations import Flow, Operation
from models.payments import Payment, PaymentState
from models.users import User

BATCH = 100
BURST = 8  # credits finished together
RECEIPT_SECONDS = 1  # the clock then sends several over one connection
BURST_RECEIPT_SECONDS = 60  # so that a burst's receipts delay neither its credits nor a sign-in mail
_WITH_REFERENCES = select(Deposit).where(is_among(Deposit.reference, "references"))


def new_deposit(payment: Payment, account: Account, denomination: str, method: str) -> Deposit:
    """Create a deposit for a payment that came without one, such as a payment into a fixed VA."""
    deposit = Deposit(
        reference=reference_for(payment.cause),
        customer_id=account.customer_id,
        account=account,
        denomination=denomination,
        fixed_rate=account.fixed_rate,
        method=method,
        provider=payment.provider,
        state=DepositState.WAITING,
        amount_idr=payment.remaining_idr,
    )
    db.session.add(deposit)
    return deposit


def place(
    payment: Payment, deposit: Deposit, market: Market, stated: Quote | None = None, by: User | None = None
) -> None:
    """Attach a payment in suspense to a deposit, convert it and request the credit.

    The caller has locked the deposit's customer. `stated` is a rate that staff chose.
    """
    bind(deposit.account, deposit.denomination)
    payment.move_to(PaymentState.PLACED)
    payment.customer_id = deposit.customer_id
    if stated or payment.remaining_idr != deposit.amount_idr:
        deposit.quote_expires_at = None  # the quote was for the amount ordered
    deposit.amount = None
    if payment.remaining_idr != deposit.amount_idr:
        deposit.ordered_idr = deposit.amount_idr
    deposit.payment, deposit.paid_at, deposit.amount_idr = payment, payment.paid_at, payment.remaining_idr
    audit.move(deposit, DepositState.PAID, by)
    _convert(deposit, payment, market, stated)


def _rate_for(deposit: Deposit, paid_at: datetime, market: Market) -> Quote | None:
    """Choose the rate of a paid deposit. Return None while the market's rate is stale.

    A payment inside the quote's life takes the quote, unless a withdrawal would by then pay more. It takes that
    withdrawal rate instead, so that nobody gains by depositing and withdrawing at once.
    """
    is_quoted = deposit.quote_expires_at is not None and paid_at <= deposit.quote_expires_at
    if not (is_quoted and deposit.rate and deposit.rate_source):
        return market.deposit_quote(deposit.denomination, deposit.fixed_rate, paid_at)
    withdrawal = market.withdrawal_quote(deposit.denomination, deposit.fixed_rate, paid_at)
    if withdrawal is None:
        return None
    if withdrawal.rate > deposit.rate:
        return replace(withdrawal, spread_percent=-withdrawal.spread_percent)  # a deposit's spread is above the market
    return Quote(deposit.rate, deposit.spread_percent or Decimal(0), deposit.rate_source)


def _convert(deposit: Deposit, payment: Payment, market: Market, stated: Quote | None = None) -> None:
    quote = stated or _rate_for(deposit, payment.paid_at, market)
    if quote is None:
        deposit.due_at = next_try(payment.paid_at, 10)
        return
    quote.store_on(deposit)
    deposit.amount = quote.from_rupiah(deposit.amount_idr, deposit.denomination)
    if not deposit.amount:
        raise Refused(
            _("At that rate the payment is worth less than the smallest amount that can be credited."), "rate"
        )
    deposit.due_at = None
    entries.post(deposit.reference, "sold", rupiah(deposit.amount_idr), Book.SUSPENSE, Book.EXCHANGE)
    entries.post(deposit.reference, "bought", Money(deposit.amount, deposit.currency), Book.EXCHANGE, Book.TRANSIT)
    operations.request(
        Flow.DEPOSIT,
        deposit.reference,
        deposit.account,
        deposit.denomination,
        deposit.amount,
        cause=payment.cause,
        caused_at=min(_earliest_credit_at(payment), now()),
    )


def _earliest_credit_at(payment: Payment) -> datetime:
    """Return the earliest time at which the payment could have been credited.

    A statement line with no time is paid when it is recorded, which after a restore is long after its first deal.
    """
    if not payment.is_from_statement:
        return payment.paid_at
    day = db.session.scalars(select(StatementLine.day).filter_by(payment=payment)).one()
    return start_of(day - FURTHEST_AHEAD)


def convert_waiting() -> bool:
    """Convert one batch of paid deposits that waited for a fresh rate. Return True if more may be due."""
    due = take_due(Deposit, limit=BATCH)
    if due:
        together_or_alone(_convert_all, due)
    return len(due) == BATCH


def _convert_all(due: Sequence[Deposit]) -> None:
    with transaction():
        unconverted = (Deposit.state == DepositState.PAID, Deposit.amount.is_(None))
        deposits = lock_all(Deposit, is_in(Deposit.id, [row.id for row in due]), *unconverted)
        paid_times: list[datetime] = [deposit.paid_at for deposit in deposits if deposit.paid_at]
        market = Market(paid_times)
        for deposit in deposits:
            _convert(deposit, db.session.get_one(Payment, deposit.payment_id), market)


def on_finished(finished: Sequence[Operation]) -> None:
    """Mark deposits as credited and queue their receipts. Collect any debt that waited for the credit."""
    delay_seconds = BURST_RECEIPT_SECONDS if len(finished) >= BURST else RECEIPT_SECONDS
    by_reference = {operation.reference: operation for operation in finished}
    for deposit in db.session.scalars(_WITH_REFERENCES, {"references": list(by_reference)}).all():
        operation = by_reference[deposit.reference]
        deposit.ticket = operation.ticket
        if deposit.state is DepositState.REVERSED or deposit.refunded_idr:
            debts.on_credit_finished(operation)
        if deposit.state is not DepositState.REVERSED:
            deposit.credited_at = now()
            audit.move(deposit, DepositState.CREDITED)
            outbox.queue(deposit.customer_id, "deposit_credited", delay_seconds, reference=deposit.reference)
