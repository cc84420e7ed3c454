"""Checking each movement against the ledger, MT5's deals and the providers' payouts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from bench.drill.judge.evidence import Evidence
from bench.drill.judge.expectations import Expectation, Move, SentPayout, is_a_real_try, withdrawal_of
from bench.drill.judge.findings import Finding, Harm
from bench.drill.record import Record


@dataclass
class Trace:
    """Everything that has one reference."""

    ledger: list[Move] = field(default_factory=list)
    deals: list[Move] = field(default_factory=list)
    payouts: list[SentPayout] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)


def check(record: Record, evidence: Evidence, expected: Sequence[Expectation]) -> list[Finding]:
    traces = _traces(record, evidence)
    on_mt5 = {customer.account_id for customer in record.customers if customer.login}
    found = []
    for expectation in expected:
        its_own = [traces.pop(reference, Trace()) for reference in expectation.references]
        if len(its_own) > 1:
            found.append(Finding(Harm.DUPLICATED, expectation.subject, f"it became {_listed(expectation.references)}"))
        elif finding := _compare(expectation, its_own[0] if its_own else Trace(), on_mt5):
            found.append(finding)
    found += [Finding(Harm.DUPLICATED, reference, f"nobody asked for {trace}") for reference, trace in traces.items()]

    made = {(payment.provider, payment.id) for payment in evidence.payments}
    invented = [row for row in evidence.recorded_payments if (row.provider, row.payment_id) not in made]
    return found + [Finding(Harm.DUPLICATED, row.payment_id, f"{row.provider} had no such payment") for row in invented]


def _traces(record: Record, evidence: Evidence) -> dict[str, Trace]:
    traces = defaultdict(Trace, {request.reference: Trace() for request in evidence.requests})
    for entry in evidence.entries:
        if entry.account_id:
            gain = entry.amount if entry.credit == "customer" else -entry.amount
            traces[entry.cause].ledger.append((entry.account_id, gain))
    owners = {customer.login: customer for customer in record.customers}
    for deal in evidence.deals:
        reference, owner = deal.comment.partition(":")[2].partition("-")[0], owners[deal.login]
        traces[reference].deals.append((owner.account_id, deal.amount / owner.multiplier))
    for payout in evidence.payouts:
        if is_a_real_try(payout):
            traces[withdrawal_of(payout)].payouts.append((payout.account_number.lstrip("0"), payout.amount_idr))
        if payout.status == "pending":
            traces[withdrawal_of(payout)].unfinished.append("payout pending")
    for row in evidence.unfinished:
        traces[row.reference].unfinished.append(row.what)
    return traces


def _compare(expected: Expectation, trace: Trace, on_mt5: set[int]) -> Finding | None:
    moves = [] if expected.may_be_void and not trace.ledger and not trace.deals else expected.moves
    witnesses: dict[str, tuple[Sequence[object], Sequence[object]]] = {
        "the ledger": (sorted(trace.ledger), sorted(moves)),
        "MT5": (sorted(trace.deals), sorted(move for move in moves if move[0] in on_mt5)),
        "the provider": (trace.payouts, list(expected.payouts)),
    }
    problems = [
        f"{witness} has {_listed(has)} and should have {_listed(wanted)}"
        for witness, (has, wanted) in witnesses.items()
        if has != wanted
    ]
    problems += [f"{name}: {said}, not {true}" for name, (said, true) in expected.facts.items() if said != true]
    if not problems and not trace.unfinished:
        return None
    has_too_many = any(len(has) > len(wanted) for has, wanted in witnesses.values())
    harm = Harm.DUPLICATED if has_too_many else Harm.STUCK if trace.unfinished else Harm.LOST
    return Finding(harm, expected.subject, "; ".join(problems + trace.unfinished))


def _listed(things: Iterable[object]) -> str:
    words = (f"{thing[1]:+} for {thing[0]}" if isinstance(thing, tuple) else str(thing) for thing in things)
    return f"[{', '.join(words)}]"


def check_staff_work(record: Record, evidence: Evidence) -> list[Finding]:
    """Return a finding for every pause and every review item, even one that has closed itself.

    Items for the driver's deliberate mistakes are expected, and left out.
    """
    deliberate = {(paid.payment_id, f"{paid.mistake}_payment") for paid in record.payments if paid.mistake}
    items = [item for item in evidence.review_items if (item.payment_id, item.kind) not in deliberate]
    found = [Finding(Harm.NEEDED_STAFF, f"{item.kind} of {item.reference}", str(item.evidence)) for item in items]
    return found + [Finding(Harm.NEEDED_STAFF, f"pause of {pause.scope}", pause.reason) for pause in evidence.pauses]
