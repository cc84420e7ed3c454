"""Moving a line's money between books. Callers have locked the lines, and the payment's customer.

Once a line is booked, its whole amount is in the account's book. Explaining it only changes the other side.
"""

from decimal import Decimal
from itertools import chain, count

from cashier.bank import items
from cashier.bank.counterparts import Counterpart
from cashier.bank.places import Identity
from cashier.bank.recording import identity_text
from cashier.controls import review_items, two_person
from cashier.core.money import rupiah
from cashier.db import audit
from cashier.db.queries import any_row
from cashier.db.transactions import lock
from cashier.deposits import suspense
from cashier.gateways.provider import ProviderPayment
from cashier.ledger import entries
from models.bank import HOUSE_BOOKS, HouseClass, LineState, StatementLine
from models.bank_transfers import BankTransfer
from models.ledger import Book
from models.payments import Payment, PaymentState
from models.proposals import ProposalKind
from models.providers import BANK
from models.reviews import ReviewItem, ReviewKind
from models.users import User

Side = tuple[Book, str | None]  # a book, and the provider that it needs
_UNEXPLAINED: Side = (Book.BANK_UNEXPLAINED, None)
_SUSPENSE: Side = (Book.SUSPENSE, None)
# Every kind but LINE_VANISHED, which stays open until the line reappears or is reversed.
_ANSWERED_KINDS = (ReviewKind.UNEXPLAINED_DEBIT, ReviewKind.MAYBE_RECORDED_BY_HAND, ReviewKind.LINE_IN_DOUBT)


def _own_book(line: StatementLine) -> Side:
    return Book.PROVIDER, line.bank_account.provider


def _side_of(book: Book) -> Side:
    return book, BANK if book is Book.PROVIDER else None


def _other_side(line: StatementLine) -> Side:
    if line.state is LineState.PAYMENT:
        return _SUSPENSE
    return _side_of(line.book) if line.book else _own_book(line)


def _post(line: StatementLine, amount: Decimal, source: Side, target: Side) -> None:
    if source[0] is target[0] is Book.PROVIDER:  # an entry names one provider
        _post(line, amount, source, _UNEXPLAINED)
        source = _UNEXPLAINED
    if source != target and amount:
        line.postings += 1
        step, provider = f"line_{line.postings}", source[1] or target[1]
        entries.post(
            line.reference, step, rupiah(amount), source[0], target[0], provider=provider, on=line.at or line.day
        )


def _move(line: StatementLine, target: Side) -> None:
    _post(line, Decimal(line.payment.amount_idr) if line.payment else line.amount, _other_side(line), target)


def _post_sen(line: StatementLine, sign: int = 1) -> None:
    """Book a line's sen as bank interest.

    Customers' money is in whole rupiah, and a credit with sen is nearly always interest.
    """
    _post(line, sign * (line.amount % 1), _own_book(line), _side_of(Book.BANK_INTEREST))


def _enter(line: StatementLine, state: LineState, book: Book | None, by: User | None, reason: str | None) -> None:
    was_new = line.state is LineState.NEW
    line.book, line.due_at = book, None
    audit.move(line, state, by, amount_idr=line.amount, reason=reason)
    if not was_new:
        two_person.drop(ProposalKind.BANK_LINE, line.id)
        items.close(line, "explained", by, reason, _ANSWERED_KINDS)


def _explain(line: StatementLine, state: LineState, book: Book, by: User | None, reason: str | None) -> None:
    if line.state is LineState.PAYMENT:
        use = PaymentState.REFUNDED if state is LineState.RETURNED else PaymentState.EXPLAINED
        suspense.take_out(lock(Payment, line.payment_id or 0), use, by, reason)
    _move(line, _side_of(book))
    _enter(line, state, book, by, reason)


def leave_unexplained(line: StatementLine, kind: ReviewKind, by: User | None = None, reason: str | None = None) -> None:
    _explain(line, LineState.UNEXPLAINED, Book.BANK_UNEXPLAINED, by, reason)
    items.open_for(kind, line)


def classify(line: StatementLine, house_class: HouseClass, by: User | None = None, reason: str | None = None) -> None:
    _explain(line, LineState.HOUSE, HOUSE_BOOKS[house_class], by, reason)
    line.house_class = house_class


def link(line: StatementLine, counterpart: Counterpart, by: User | None = None, reason: str | None = None) -> None:
    _explain(line, LineState.MATCHED, counterpart.book, by, reason)
    line.counterpart, line.movement = counterpart.key, counterpart.reference
    awaiting_it = (ReviewItem.kind == ReviewKind.NOT_ON_STATEMENT, ReviewItem.cause == counterpart.key)
    review_items.close(*awaiting_it, resolution="explained", by=by, reason=reason)


def return_to_sender(line: StatementLine, by: User, reason: str) -> None:
    """Book the line as owed to its sender, until the debit of staff's transfer is matched to it."""
    _explain(line, LineState.RETURNED, Book.BANK_RETURNS, by, reason)


def receive(
    line: StatementLine,
    reference: str | None = None,
    customer_id: int | None = None,
    by: User | None = None,
    reason: str | None = None,
) -> Payment:
    """Put a credit in suspense as a payment. The caller credits it, or opens its review item."""
    if line.payment:
        _move(line, _SUSPENSE)
        suspense.release(lock(Payment, line.payment.id))
    else:
        _move(line, _own_book(line))
        provider, payment_id = line.bank_account.provider, identity_text(Identity(line.day, line.amount, line.place))
        if line.postings and any_row(Payment.provider == provider, Payment.payment_id == payment_id):
            payment_id += f"-{line.postings}"  # its first payment was reversed
        reported = ProviderPayment(
            payment_id, reference or line.reference, int(line.amount), line.at or line.created_at
        )
        line.payment = suspense.receive(provider, reported, customer_id, on=line.at or line.day)
        _post_sen(line)
    line.movement = reference
    _enter(line, LineState.PAYMENT, None, by, reason)
    return line.payment


def use_of(line: StatementLine) -> str:
    """Return the bank reference for the request that the line now pays. A reversed request keeps the earlier one."""
    references = chain([line.reference], (f"{line.reference}-{use}" for use in count(2)))
    return next(each for each in references if not any_row(BankTransfer.bank_reference == each))


def wait_for_staff(line: StatementLine, by: User, reason: str) -> None:
    """Undo what the line was taken for. A credit goes to suspense, and a debit is unexplained again."""
    line.house_class = line.counterpart = line.movement = None
    if line.amount < 1:
        leave_unexplained(line, ReviewKind.UNEXPLAINED_DEBIT, by, reason)
    else:
        kind = ReviewKind.UNREQUESTED_TRANSFER if line.party else ReviewKind.UNNAMED_SENDER
        review_items.open_for_payment(kind, receive(line, by=by, reason=reason))


def void(line: StatementLine, by: User, reason: str) -> None:
    """Take the line out of the account's book. A deposit made from it is taken back, as for any reversed payment."""
    if line.state is LineState.PAYMENT:
        suspense.reverse_by_provider(lock(Payment, line.payment_id or 0), by, reason)
        _post_sen(line, -1)
        line.payment, line.postings = None, line.postings + 1
    else:
        _move(line, _own_book(line))
    _enter(line, LineState.VOID, None, by, reason)
    items.close(line, "reversed", by, reason)
