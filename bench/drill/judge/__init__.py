"""The judge. It imports nothing from the product: it has its own SQL and its own arithmetic."""

from bench.drill.judge import authority, close, events, movements, requests, staff_work, statements, totals
from bench.drill.judge.evidence import Evidence
from bench.drill.judge.findings import Finding
from bench.drill.judge.payments import Payments
from bench.drill.judge.rates import Rates
from bench.drill.record import Record


def findings(record: Record, evidence: Evidence, *, with_close: bool = False) -> list[Finding]:
    """Return everything that went wrong. The totals and the close would only repeat a movement's, so they come last."""
    rates, lines = Rates(record, evidence), statements.recorded_lines(evidence)
    expected = [
        *Payments(record, evidence, rates, lines).expectations(),
        *requests.expectations(record, evidence, rates),
    ]
    found = [
        *movements.check(record, evidence, expected),
        *authority.check(record, evidence, expected, rates),
        *rates.check(),
        *statements.check(evidence, lines),
        *events.check(record, evidence, expected),
    ]
    found = found or totals.check(record, evidence, expected)
    if with_close and not found:
        found = close.check(record, evidence, expected)
    return [*found, *staff_work.check(record, evidence, expected)]
