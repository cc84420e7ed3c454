"""The judge. It imports nothing from the product: it has its own SQL and its own arithmetic."""

from bench.drill.judge import expectations, movements, totals
from bench.drill.judge.evidence import Evidence
from bench.drill.judge.findings import Finding, Harm
from bench.drill.record import Record


def findings(record: Record, evidence: Evidence) -> list[Finding]:
    """Return a finding for each movement that went wrong.

    The totals are checked only if there are none, because they would repeat the same faults.
    """
    expected = expectations.of(record, evidence)
    found = movements.check(record, evidence, expected) or totals.check(record, evidence, expected)
    found += [Finding(Harm.STUCK, "a person", what) for what in record.given_up]
    return found + movements.check_staff_work(record, evidence)
