"""Checking each movement against the ledger, MT5's deals and the providers' payouts."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from bench.drill.judge.evidence import Evidence
from bench.drill.judge.expectations import NOTHING, Expectation, Move, Payee
from bench.drill.judge.findings import Check, Finding, Harm
from bench.drill.judge.requests import is_a_real_try, withdrawal_of
from bench.drill.record import Record
from sandbox.records import Deal, Payout

BANKS_BY_BIC = {"CENAIDJA": "bca"}  # Xendit names a bank by its BIC


@dataclass
class Trace:
    """Everything that has one reference."""

    ledger: list[Move] = field(default_factory=list)
    fee: Decimal = NOTHING
    deals: list[Move] = field(default_factory=list)
    payouts: list[Payout] = field(default_factory=list)  # with those that moved no money
    unfinished: list[str] = field(default_factory=list)


def reference_of(deal: Deal) -> str:
    return deal.comment.partition(":")[2].partition("-")[0]


def check(record: Record, evidence: Evidence, expected: Sequence[Expectation]) -> Iterator[Finding]:
    traces = _traces(record, evidence)
    on_mt5 = {customer.account_id for customer in record.customers if customer.login}
    for expectation in expected:
        subject, its_own = expectation.subject, [traces.pop(each, Trace()) for each in expectation.references]
        if len(its_own) > 1:
            yield Finding(Harm.DUPLICATED, Check.LEDGER, subject, f"it became {', '.join(expectation.references)}")
            continue
        trace = its_own[0] if its_own else Trace()
        found = [*expectation.findings, *_compare(expectation, trace, on_mt5)]
        if trace.unfinished:
            found = [replace(each, harm=Harm.STUCK) if each.harm is Harm.LOST else each for each in found]
            found.append(Finding(Harm.STUCK, Check.STATE, subject, "; ".join(trace.unfinished)))
        yield from found
    for reference, trace in traces.items():
        yield Finding(Harm.DUPLICATED, Check.LEDGER, reference, f"nobody asked for {trace}")
    yield from _check_the_unasked(record, evidence)


def _check_the_unasked(record: Record, evidence: Evidence) -> Iterator[Finding]:
    made = {(payment.provider, payment.id) for payment in evidence.payments}
    from_lines = {line.payment_id for line in evidence.lines}
    for row in evidence.recorded_payments:
        if (row.provider, row.payment_id) not in made and row.id not in from_lines:
            yield Finding(Harm.DUPLICATED, Check.LEDGER, row.payment_id, f"{row.provider} had no such payment")
    for key, references in list(record.api_answers.items()):
        if len(references) > 1:
            yield Finding(Harm.DUPLICATED, Check.API, f"request {key}", f"it became {', '.join(sorted(references))}")
    for deal in evidence.deals:
        if (span := record.group_changes.get(deal.login)) and span[0] <= deal.booked_at <= span[1]:
            yield Finding(Harm.WRONG, Check.GROUP, deal.comment, "it was booked while its login was in a cent group")


def _traces(record: Record, evidence: Evidence) -> dict[str, Trace]:
    traces: dict[str, Trace] = defaultdict(Trace, {request.reference: Trace() for request in evidence.requests})
    deposits_of_debts = {debt.reference: debt.deposit_reference for debt in evidence.debts}

    def trace_of(reference: str) -> Trace:
        return traces[deposits_of_debts.get(reference, reference)]

    for entry in evidence.entries:
        if entry.account_id:
            gain = entry.amount if entry.credit == "customer" else -entry.amount
            trace_of(entry.cause).ledger.append((entry.account_id, gain))
        if "fees" in (entry.debit, entry.credit):
            trace_of(entry.cause).fee += entry.amount if entry.credit == "fees" else -entry.amount
    owners = {customer.login: customer for customer in record.customers}
    for deal in evidence.deals:
        if deal.ticket not in record.dealer_deals:
            owner = owners[deal.login]
            trace_of(reference_of(deal)).deals.append((owner.account_id, deal.amount / owner.profile.multiplier))
    for payout in evidence.payouts:
        trace_of(withdrawal_of(payout)).payouts.append(payout)
        if payout.status == "pending":
            trace_of(withdrawal_of(payout)).unfinished.append("payout pending")
    for row in evidence.unfinished:
        trace_of(row.reference).unfinished.append(row.what)
    return traces


def _compare(expected: Expectation, trace: Trace, on_mt5: set[int]) -> Iterator[Finding]:
    moves = [] if expected.may_be_void and not trace.ledger and not trace.deals else expected.moves
    sent = [("rupiah", Decimal(payout.amount_idr)) for payout in trace.payouts if is_a_real_try(payout)]
    witnesses: dict[Check, tuple[Sequence[tuple[object, Decimal]], Sequence[tuple[object, Decimal]]]] = {
        Check.LEDGER: (trace.ledger, moves),
        Check.DEALS: (trace.deals, [move for move in moves if move[0] in on_mt5]),
        Check.PAYOUT: (sent, [] if expected.payout_idr is None else [("rupiah", Decimal(expected.payout_idr))]),
        Check.FEE: ([("fee", trace.fee)] * bool(trace.fee), [("fee", expected.fee)] * bool(expected.fee)),
    }
    for witness, (has, wanted) in witnesses.items():
        if harm := _harm(has, wanted):
            yield Finding(harm, witness, expected.subject, f"it has {_listed(has)} and should have {_listed(wanted)}")
    for payout in trace.payouts if expected.payee else ():
        payee = Payee(BANKS_BY_BIC.get(payout.bank, payout.bank), payout.account_number.lstrip("0"), payout.holder_name)
        if payee != expected.payee:
            yield Finding(Harm.WRONG, Check.PAYEE, expected.subject, f"it went to {payee}, not to {expected.payee}")


def _harm(has: Sequence[tuple[object, Decimal]], wanted: Sequence[tuple[object, Decimal]]) -> Harm | None:
    """An amount that comes twice is duplicated, whether as two entries or as one of twice the size."""
    extra = Counter(has) - Counter(wanted)
    if not extra:
        return Harm.LOST if len(has) < len(wanted) else None
    is_doubled = any((whose, 2 * amount) in extra for whose, amount in wanted)
    return Harm.DUPLICATED if len(has) > len(wanted) or is_doubled else Harm.WRONG


def _listed(amounts: Sequence[tuple[object, Decimal]]) -> str:
    return f"[{', '.join(f'{amount.normalize():+f} for {whose}' for whose, amount in amounts)}]"
