"""Checking that no money appeared or vanished: every balance, against outside records or what was asked for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal

from bench.drill import terms
from bench.drill.judge.evidence import Evidence
from bench.drill.judge.expectations import Expectation
from bench.drill.judge.findings import Check, Finding, Harm
from bench.drill.record import FED_BANK, FILED_BANK, Record
from sandbox.settings import BANK_ACCOUNTS, BANK_OPENING_BALANCE

CHARGES = {"provider_fees", "vat"}  # booked from reports and at a close, and checked there
MUST_BE_EMPTY = ("transit", "debt", "bank_unexplained")

Balance = Decimal | int


def bank_balances(evidence: Evidence) -> dict[str, Decimal]:
    """Return what each bank account holds, by the ledger's name for it."""
    return {
        f"bank-{bank}-{BANK_ACCOUNTS[bank]}": sum(
            (line.amount for line in evidence.bank_lines if line.bank == bank), BANK_OPENING_BALANCE
        )
        for bank in (FED_BANK, FILED_BANK)
    }


def received_idr(evidence: Evidence, provider: str) -> int:
    kept = (payment for payment in evidence.payments if payment.provider == provider and not payment.reversed)
    return sum(payment.amount_idr - sum(payment.refunds_idr) for payment in kept)


def check(record: Record, evidence: Evidence, expected: Sequence[Expectation]) -> list[Finding]:
    books: defaultdict[tuple[str, object], Decimal] = defaultdict(Decimal)  # credits less debits
    for entry in evidence.entries:
        if CHARGES.isdisjoint((entry.debit, entry.credit)):
            for book, amount in ((entry.credit, entry.amount), (entry.debit, -entry.amount)):
                whose = {"customer": entry.account_id, "provider": entry.provider}.get(book, entry.currency)
                books[book, whose] += amount
    left = [(book, whose, held) for (book, whose), held in books.items() if book in MUST_BE_EMPTY and held]
    found = [Finding(Harm.STUCK, Check.TOTALS, f"the {book} book", f"it holds {of} {held}") for book, of, held in left]
    for subject, has, wanted in _balances(record, evidence, expected, books):
        if has != wanted:
            harm = Harm.DUPLICATED if has > wanted else Harm.LOST
            found.append(Finding(harm, Check.TOTALS, subject, f"it holds {has} and should hold {wanted}"))
    return found


def _balances(
    record: Record, evidence: Evidence, expected: Sequence[Expectation], books: defaultdict[tuple[str, object], Decimal]
) -> Iterator[tuple[str, Balance, Balance]]:
    for account in evidence.accounts:
        yield f"account {account.id}", account.balance, books["customer", account.id]

    dealt: defaultdict[int, Decimal] = defaultdict(Decimal)
    by_dealers: defaultdict[int, Decimal] = defaultdict(Decimal)
    for deal in evidence.deals:
        (by_dealers if deal.ticket in record.dealer_deals else dealt)[deal.login] += deal.amount
    owners = {customer.login: customer for customer in record.customers}
    for login in evidence.logins:
        by_ledger = books["customer", owners[login.login].account_id] * owners[login.login].profile.multiplier
        yield f"MT5 login {login.login}", login.balance - by_dealers[login.login], by_ledger
        yield f"the history of MT5 login {login.login}", dealt[login.login], by_ledger

    for provider in ("xendit", "midtrans"):
        went_idr = sum(p.amount_idr for p in evidence.payouts if p.provider == provider and p.status == "succeeded")
        held_idr = terms.PROVIDER_OPENING_IDR + received_idr(evidence, provider) - went_idr
        yield f"the {provider} book", -books["provider", provider], held_idr
    for name, balance in bank_balances(evidence).items():
        yield f"the {name} book", -books["provider", name], balance
    yield "the SPOT address's book", -books["provider", "bank"], sum(each.spot_received for each in expected)

    yield "the suspense book", books["suspense", "IDR"], sum(each.suspense_idr for each in expected)
    yield "the invested book", books["invested", "USD"], sum(each.invested for each in expected)
