"""What the broker holds for its customers at a close, and how far the ledger explains each outside balance."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from sqlalchemy import Boolean, ColumnElement, String, case, cast, func, literal_column, or_, select, text

from cashier.accounting.market import in_rupiah
from cashier.core.money import IDR
from cashier.core.periods import start_of
from cashier.core.times import WATCH_PERIOD, now
from cashier.db.queries import within_its_ids
from cashier.db.transactions import is_in, run, transaction
from cashier.gateways.provider import PAYOUT_BALANCE_PREFIX, Gateway, Holdings, ProviderError
from cashier.reconciliation import charges, runs
from models.accounting import CloseLine, OpeningBalance, Part
from models.bank import BankAccount, LineState, StatementLine
from models.base import db
from models.ledger import DATED_AT, IS_MARGIN, Book, Entry
from models.proposals import Proposal, ProposalKind
from models.providers import BANK
from models.reviews import ReviewItem
from models.withdrawals import IN_FLIGHT, Withdrawal, WithdrawalState

ZERO = Decimal(0)
HAPPENED_AT = func.least(DATED_AT, Entry.late_from)  # also for an entry that came after its month was closed
FROM_REPORTS = (Book.TREASURY, Book.PROVIDER_FEES, Book.VAT, Book.PROVIDER_BILLS)
_ADD_ITEMS = text("""
INSERT INTO close_items (close_id, part, source, reference, account_id, currency, amount)
SELECT :close_id, :part, :source, reference, coalesce(
    (SELECT account_id FROM deposits WHERE reference = held.reference),
    (SELECT account_id FROM withdrawals WHERE reference = held.reference)), 'IDR', amount
FROM unnest(CAST(:references AS text[]), CAST(:amounts AS numeric[])) AS held (reference, amount)
""")


@dataclass(frozen=True)
class ProviderReading:
    at: datetime
    holdings: Holdings | None
    error: str | None = None


def read_provider(gateway: Gateway) -> ProviderReading:
    """Ask the provider, outside any transaction, and book the fees and top-ups that only this answer has."""
    with transaction():
        since = max(_opened_at(gateway.name) or runs.first_movement_at(), now() - WATCH_PERIOD)
    at = now()
    try:
        holdings = gateway.read_holdings(at, since)
    except ProviderError as error:
        return ProviderReading(at, None, str(error))
    if holdings.lines:
        with transaction():
            charges.book_lines(gateway.name, holdings.lines)
    return ProviderReading(at, holdings)


def _opened_at(source: str) -> datetime | None:
    return db.session.scalar(select(OpeningBalance.held_at).filter_by(source=source))


def change_in(book: Book) -> ColumnElement[Decimal]:
    """Return the SQL for what an entry adds to an asset book."""
    return case((Entry.debit == book, Entry.amount), (Entry.credit == book, -Entry.amount), else_=0)


def balance_in(book: Book, *where: ColumnElement[bool]) -> Decimal:
    in_it = (Entry.currency == IDR, (Entry.debit == book) | (Entry.credit == book))
    return db.session.scalar(select(func.sum(change_in(book))).where(*in_it, *where)) or ZERO


def opening_cause(source: str) -> str:
    return f"opening:{source}"


def payments_source(provider: str) -> str:
    """Return the opening balance's name for the payments that a provider keeps apart from its payout balance."""
    return f"{provider}-payments"


def is_of_payout_balance(provider: str) -> ColumnElement[bool]:
    """Return the condition for the payout balance's entries, at a provider that keeps it apart from its payments."""
    its_id = func.substr(Entry.cause, len(f"{provider}:") + 1)
    its_payout = select(Withdrawal.id).where(Withdrawal.provider == provider, Withdrawal.payout_id == its_id)
    written_off_payouts = (
        select(Proposal.reference)
        .join(ReviewItem, ReviewItem.id == Proposal.subject_id)
        .where(Proposal.kind == ProposalKind.REMEDY, cast(ReviewItem.evidence["payout_id"], String).is_not(None))
    )
    return or_(
        Entry.step.startswith("paid"),
        Entry.step.startswith("top_up"),
        Entry.cause == opening_cause(provider),
        Entry.cause.startswith(f"{provider}:{PAYOUT_BALANCE_PREFIX}"),
        its_payout.offset(literal_column("0")).exists(),  # without the offset, one page of entries reads every payout
        Entry.cause.in_(written_off_payouts),
    )


def lines(close_id: int, readings: Mapping[str, ProviderReading], rates: Mapping[str, Decimal]) -> list[CloseLine]:
    """Return the figures, and store their rows. The caller's transaction sees the ledger at one moment."""
    keys = (Entry.provider, Entry.currency)
    sums = select(*keys, func.sum(change_in(Book.PROVIDER))).where(Entry.provider.is_not(None)).group_by(*keys)
    books = {(str(provider), currency): amount for provider, currency, amount in db.session.execute(sums)}
    found: list[CloseLine] = []
    accounts = db.session.scalars(select(BankAccount).order_by(BankAccount.id)).all()
    for account in accounts:
        found.append(_of_bank_account(account, books.pop((account.provider, IDR), ZERO)))
    if start_days := [account.start_day for account in accounts if account.start_day]:
        # Transfers recorded by hand before then are in that account's opening balance.
        books[BANK, IDR] = balance_in(Book.PROVIDER, Entry.provider == BANK, start_of(min(start_days)) <= DATED_AT)
    for name, reading in readings.items():
        found += _of_provider(close_id, name, reading, books.pop((name, IDR), ZERO))
    for (name, currency), amount in sorted(books.items()):
        if amount:
            found.append(CloseLine(part=Part.BY_THE_BOOKS, source=name, currency=currency, amount=amount))
    if margin_idr := balance_in(Book.CLEARING_HOUSE):
        found.append(_line(Part.CLEARING_HOUSE, "", margin_idr))
    for line in found:
        line.amount_idr = in_rupiah(line.amount, line.currency, rates.get(line.currency))
    return found


def entries_behind(line: CloseLine, of_its_source: Sequence[CloseLine]) -> tuple[Book, list[ColumnElement[bool]]]:
    """Return the book of a held figure, and the conditions for its entries."""
    if line.part is Part.CLEARING_HOUSE:
        return Book.CLEARING_HOUSE, [literal_column(IS_MARGIN, Boolean)]
    where = [*within_its_ids(Entry.provider, line.source), Entry.currency == line.currency]
    if any(each.part is Part.UNSETTLED and each.read_at is None for each in of_its_source):
        of_payouts = is_of_payout_balance(line.source)
        where.append(~of_payouts if line.part is Part.UNSETTLED else of_payouts)
    return Book.PROVIDER, where


def _line(part: Part, source: str, amount_idr: Decimal, **more: object) -> CloseLine:
    return CloseLine(part=part, source=source, currency=IDR, amount=amount_idr, **more)


def _with_rows(
    close_id: int, part: Part, source: str, rows: Sequence[tuple[str, Decimal]], **more: object
) -> CloseLine:
    """Store rows of a reference and its rupiah, and return their figure."""
    references, amounts = [reference for reference, _ in rows], [amount for _, amount in rows]
    run(_ADD_ITEMS, close_id=close_id, part=str(part), source=source, references=references, amounts=amounts)
    return _line(part, source, sum(amounts, ZERO), count=len(rows), **more)


def _of_bank_account(account: BankAccount, in_ledger: Decimal) -> CloseLine:
    if account.balance is None or account.balance_at is None:
        return _line(Part.BY_THE_BOOKS, account.provider, in_ledger)
    moved_since = balance_in(Book.PROVIDER, Entry.provider == account.provider, _is_after(account.balance_at))
    amount = account.balance + moved_since
    # The bank's book takes every statement line, also a debit that nobody has accounted for.
    waiting = select(func.sum(StatementLine.amount)).filter_by(bank_account_id=account.id, state=LineState.UNEXPLAINED)
    in_ledger -= db.session.scalar(waiting) or 0
    explained = {"moved_since": moved_since, "in_ledger": in_ledger, "unexplained": amount - in_ledger}
    return _line(Part.BANK, account.provider, amount, read_at=account.balance_at, **explained)


def _of_provider(close_id: int, name: str, reading: ProviderReading, in_ledger: Decimal) -> Iterator[CloseLine]:
    holdings = reading.holdings
    if holdings is None:
        yield _rolled_forward(name, in_ledger, reading.error)
        return
    if holdings.balance_idr is None:
        yield _line(Part.BY_THE_BOOKS, name, in_ledger - _added_by_reports(name))
        return
    in_the_reading = [Entry.provider == name]
    outside_idr = ZERO  # in the ledger's balance, and not in the provider's
    if holdings.unsettled is None:
        in_the_reading.append(is_of_payout_balance(name))
        of_payouts = balance_in(Book.PROVIDER, *in_the_reading)
        yield _line(Part.UNSETTLED, name, in_ledger - of_payouts - _added_by_reports(name))
        in_ledger = of_payouts
    else:
        payments = [(payment.reference, payment.net_idr) for payment in holdings.unsettled]
        yield (unsettled := _with_rows(close_id, Part.UNSETTLED, name, payments, read_at=reading.at))
        outside_idr += unsettled.amount
    if payouts := _payouts_sent(name, reading.at):
        yield (sent := _with_rows(close_id, Part.PAYOUTS_SENT, name, payouts))
        outside_idr += sent.amount
    moved_since = balance_in(Book.PROVIDER, *in_the_reading, _is_after(reading.at))
    amount, unbooked_fees = holdings.balance_idr + moved_since, _unbooked_fees(name, holdings.charges_idr)
    unexplained = amount + outside_idr + unbooked_fees - in_ledger
    explained = {"moved_since": moved_since, "in_ledger": in_ledger, "unbooked_fees": unbooked_fees}
    yield _line(Part.PROVIDER_BALANCE, name, amount, read_at=reading.at, unexplained=unexplained, **explained)


def _is_after(moment: datetime) -> ColumnElement[bool]:
    return (moment < DATED_AT) & (moment < HAPPENED_AT)  # the first has an index


def _added_by_reports(name: str) -> Decimal:
    """Return the net amount that settlement reports have added to payments whose balance cannot be read.

    Fees and withdrawals only reduce it, so a net gain rests on a file alone, and is not counted as held.
    """
    opened_at = _opened_at(payments_source(name))
    from_reports = Entry.debit.in_(FROM_REPORTS) | Entry.credit.in_(FROM_REPORTS)
    of_payments = [Entry.provider == name, ~is_of_payout_balance(name)]
    if opened_at:
        of_payments.append(opened_at <= HAPPENED_AT)
    return max(balance_in(Book.PROVIDER, from_reports, *of_payments), ZERO)


def _rolled_forward(name: str, in_ledger: Decimal, error: str | None) -> CloseLine:
    """Estimate the balance of a provider that did not answer: its last balance, plus the ledger's changes since."""
    readings = select(CloseLine).filter_by(part=Part.PROVIDER_BALANCE, source=name)
    last = db.session.scalar(readings.order_by(CloseLine.id.desc()).limit(1))
    beyond_ledger = (last.unexplained or 0) if last else 0
    return _line(Part.BY_THE_BOOKS, name, in_ledger + beyond_ledger, read_at=last and last.read_at, error=error)


def _payouts_sent(name: str, read_at: datetime) -> list[tuple[str, Decimal]]:
    """Return the payouts that had left the provider's balance when it was read, but were not in the ledger yet."""
    was_unbooked = Withdrawal.state.in_(IN_FLIGHT) | (
        (Withdrawal.state == WithdrawalState.PAID) & (Withdrawal.finished_at > read_at)
    )
    was_taken = (Withdrawal.provider == name, Withdrawal.payout_id.is_not(None), Withdrawal.sent_at < read_at)
    payouts = select(Withdrawal.reference, func.coalesce(Withdrawal.amount_idr, Withdrawal.amount))
    rows = db.session.execute(payouts.where(was_unbooked, *was_taken).order_by(Withdrawal.id))
    return [(reference, Decimal(amount_idr)) for reference, amount_idr in rows]


def _unbooked_fees(name: str, charges_idr: Mapping[str, Decimal]) -> Decimal:
    """Sum the fees that the provider has taken and the ledger lacks. The next settlement report brings them."""
    by_cause = {f"{name}:{subject_id}": amount for subject_id, amount in charges_idr.items()}
    is_a_charge = Entry.debit.in_((Book.PROVIDER_FEES, Book.VAT))
    booked = set(db.session.scalars(select(Entry.cause).where(is_in(Entry.cause, by_cause), is_a_charge)))
    return sum((amount for cause, amount in by_cause.items() if cause not in booked), ZERO)
