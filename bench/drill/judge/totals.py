"""Checking that no money appeared or vanished: every balance, against outside records or what was asked for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal

from bench.drill.judge.evidence import Evidence
from bench.drill.judge.expectations import Expectation
from bench.drill.judge.findings import Finding, Harm
from bench.drill.record import Record

CHARGES = {"provider_fees", "vat"}  # booked from the nightly report, which a drill meets only by chance
MUST_BE_EMPTY = ("transit", "debt")

Balance = Decimal | int


def check(record: Record, evidence: Evidence, expected: Sequence[Expectation]) -> list[Finding]:
    books: defaultdict[tuple[str, object], Decimal] = defaultdict(Decimal)  # credits less debits
    for entry in evidence.entries:
        if CHARGES.isdisjoint((entry.debit, entry.credit)):
            for book, amount in ((entry.credit, entry.amount), (entry.debit, -entry.amount)):
                whose = {"customer": entry.account_id, "provider": entry.provider}.get(book, entry.currency)
                books[book, whose] += amount
    left = [(book, whose, held) for (book, whose), held in books.items() if book in MUST_BE_EMPTY and held]
    found = [Finding(Harm.STUCK, f"the {book} book", f"it holds {whose} {held}") for book, whose, held in left]
    for subject, has, wanted in _balances(record, evidence, expected, books):
        if has != wanted:
            harm = Harm.DUPLICATED if has > wanted else Harm.LOST
            found.append(Finding(harm, subject, f"it holds {has} and should hold {wanted}"))
    return found


def _balances(
    record: Record, evidence: Evidence, expected: Sequence[Expectation], books: defaultdict[tuple[str, object], Decimal]
) -> Iterator[tuple[str, Balance, Balance]]:
    for account in evidence.accounts:
        yield f"account {account.id}", account.balance, books["customer", account.id]

    dealt: defaultdict[int, Decimal] = defaultdict(Decimal)
    for deal in evidence.deals:
        dealt[deal.login] += deal.amount
    owners = {customer.login: customer for customer in record.customers}
    for login in evidence.logins:
        by_ledger = books["customer", owners[login.login].account_id] * owners[login.login].multiplier
        yield f"MT5 login {login.login}", login.balance, by_ledger
        yield f"the history of MT5 login {login.login}", dealt[login.login], by_ledger

    for provider in ("xendit", "midtrans"):
        came_idr = sum(p.amount_idr for p in evidence.payments if p.provider == provider and not p.reversed)
        went_idr = sum(p.amount_idr for p in evidence.payouts if p.provider == provider and p.status == "succeeded")
        yield f"the {provider} book", -books["provider", provider], came_idr - went_idr

    yield "the suspense book", books["suspense", "IDR"], sum(each.suspense_idr for each in expected)
    yield "the fees book", books["fees", "USD"], sum(each.fee for each in expected)
    yield "the invested book", books["invested", "USD"], sum(each.invested for each in expected)
