"""What each payment should have done, at a provider or at one of the broker's banks."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import accumulate, pairwise
from typing import Any

from bench.drill import terms
from bench.drill.judge.evidence import Evidence
from bench.drill.judge.expectations import Expectation, Told
from bench.drill.judge.findings import Check, Harm
from bench.drill.judge.rates import Rates
from bench.drill.record import FILED_BANK, Paid, Record, Span

REVIEW_KINDS = {"short": "short_payment", "late": "late_payment", "second": "second_payment", "stranger": "third_party"}


def _dollars(amount_idr: int, rate: Decimal) -> Decimal:
    return terms.round_down(amount_idr / rate, "USD")


class Payments:
    def __init__(self, record: Record, evidence: Evidence, rates: Rates, lines: Mapping[int, Any]) -> None:
        self._record, self._rates, self._lines = record, rates, lines
        self._made = {payment.id: payment for payment in evidence.payments}
        self._sent_at = {line.id: line.at for line in evidence.bank_lines}
        self._by_id = {row.id: row for row in evidence.recorded_payments}
        self._by_provider = {(row.provider, row.payment_id): row for row in evidence.recorded_payments}
        self._refunded = {withdrawal.refunds for withdrawal in list(record.withdrawals.values())}
        self._debts = Counter(debt.deposit_reference for debt in evidence.debts)
        self._deposits = defaultdict(list)
        for deposit in evidence.deposits:
            self._deposits[deposit.payment_id].append(deposit)

    def expectations(self) -> list[Expectation]:
        return [self._of(paid) for paid in list(self._record.payments)]

    def _of(self, paid: Paid) -> Expectation:
        made = self._made.get(paid.payment_id)
        line = self._lines.get(int(paid.payment_id)) if paid.is_at_a_bank else None
        row = self._by_id.get(line.payment_id) if line else self._by_provider.get((paid.provider, paid.payment_id))
        deposits = self._deposits[row.id] if row else []
        subject = f"{paid.provider} payment {paid.payment_id} to {paid.reference}"
        expected = Expectation(subject, [deposit.reference for deposit in deposits])
        if row is None:
            expected.find(Harm.LOST, Check.STATE, "Kasir has not recorded it")
            return expected
        expected.payment_row, expected.review_kind = row.id, REVIEW_KINDS.get(paid.mistake or "")
        expected.compare("its amount", row.amount_idr, paid.amount_idr, Harm.WRONG)
        if line and paid.provider == FILED_BANK:
            expected.confirmations.append(f"file {line.statement_id}")
        expected.events += _events_of_review(paid)

        is_reversed, state = bool(made and made.reversed), "placed"
        if paid.remedy == "refund":
            state = "refunded"
            expected.compare("its refund", paid.payment_id in self._refunded, True)
        elif paid.mistake and not paid.remedy:
            state, expected.suspense_idr = "suspense", paid.amount_idr
        elif deposits:
            # A line with no time takes the rate of the moment when Kasir first read it.
            when = (made.paid_at, made.paid_at) if made else (self._sent_at[int(paid.payment_id)], row.created_at)
            self._expect_credit(expected, paid, deposits[0], when, made.refunds_idr if made else [], is_reversed)
        elif not is_reversed:
            expected.find(Harm.LOST, Check.STATE, "it has become no deposit")
        expected.compare("its state", row.state, "reversed" if is_reversed else state)
        return expected

    def _expect_credit(
        self, expected: Expectation, paid: Paid, deposit: Any, when: Span, refunds_idr: Sequence[int], is_reversed: bool
    ) -> None:
        allowed = self._allowed_rates(paid, when)
        # By its result, because a deposit that a restore has rebuilt has only the rate that its deal implies.
        fitting = {rate for rate in allowed if _dollars(paid.amount_idr, rate) == deposit.amount}
        if not fitting and deposit.amount is not None:
            choices = " or ".join(map(str, sorted(allowed)))
            expected.find(Harm.WRONG, Check.RATE, f"it bought {deposit.amount} at {deposit.rate}, not at {choices}")
        rate = deposit.rate if deposit.rate in fitting else min(fitting or allowed)
        kept = [_dollars(paid.amount_idr - refunded_idr, rate) for refunded_idr in accumulate(refunds_idr, initial=0)]
        taken_back = [before - after for before, after in pairwise(kept)]
        if len(taken_back) > 1 and len(taken_back) > self._debts[deposit.reference]:
            refunds_idr, taken_back = [sum(refunds_idr)], [sum(taken_back, Decimal(0))]  # Kasir heard of them together
        changes = [kept[0], *(-amount for amount in taken_back), *[-kept[-1]] * is_reversed]
        expected.moves, expected.may_be_void = [(paid.account_id, amount) for amount in changes], is_reversed
        if paid.remedy == "place":
            expected.confirmations.append(f"payment {deposit.payment_id}")

        facts = _whose(paid) | {"paid": (paid.amount_idr, "IDR"), "amount": (kept[0], "USD")}
        credited = Told("deposit.credited", deposit.reference, facts, is_required=not is_reversed)
        expected.events.append(credited)
        if is_reversed:
            expected.events.append(replace(credited, type="deposit.reversed", is_required=True))
        for part_idr, amount in zip(refunds_idr, taken_back, strict=True):
            part = _whose(paid) | {"refunded": (part_idr, "IDR"), "amount": (amount, "USD")}
            expected.events.append(Told("deposit.partly_refunded", deposit.reference, part))

    def _allowed_rates(self, paid: Paid, when: Span) -> set[Decimal]:
        if paid.fixed_rate:
            return {paid.fixed_rate}
        if paid.remedy == "place":
            return {terms.STATED_RATE}
        return self._rates.deposit(None if paid.mistake else paid.quoted, when)


def _whose(paid: Paid) -> dict[str, object]:
    return {"customer_id": paid.customer.id, "account_id": paid.account_id}


def _events_of_review(paid: Paid) -> Iterator[Told]:
    facts = _whose(paid) | {"paid": (paid.amount_idr, "IDR")}
    if paid.mistake == "second":
        yield Told("payment.held", paid.reference, facts)
    elif paid.mistake in ("short", "late"):
        yield Told("deposit.held", paid.reference, facts | {"amount": None})
        if paid.remedy == "refund":
            yield Told("deposit.closed", paid.reference, facts | {"amount": None})
