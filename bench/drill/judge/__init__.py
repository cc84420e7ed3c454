"""The judge. It imports nothing from the product: it has its own SQL and its own arithmetic."""

from bench.drill.judge import expectations, movements, totals
from bench.drill.judge.evidence import Evidence
from bench.drill.judge.findings import Finding, Harm
from bench.drill.record import Record


def findings(record: Record, evidence: Evidence) -> list[Finding]:
    """One for each movement that went wrong. The totals would only repeat those, so they speak when there are none."""
    expected = expectations.of(record, evidence)
    found = movements.check(record, evidence, expected) or totals.check(record, evidence, expected)
    found += [Finding(Harm.STUCK, "a person", what) for what in record.given_up]
    return found + movements.check_staff_work(record, evidence)
