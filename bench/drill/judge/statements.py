"""That Kasir has each line of the banks' statements once, with its day, amount and sender."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from bench.drill.judge.evidence import Evidence
from bench.drill.judge.findings import Check, Finding, Harm
from sandbox.records import WIB


def recorded_lines(evidence: Evidence) -> dict[int, Any]:
    """Return Kasir's line for each of the banks' that it has, by the sandbox's id."""
    rows = defaultdict(list)
    for row in evidence.lines:
        rows[row.bank, row.day, row.amount].append(row)
    equal = ((line, rows[line.bank, line.at.astimezone(WIB).date(), line.amount]) for line in evidence.bank_lines)
    return {line.id: its_rows.pop(0) for line, its_rows in equal if its_rows}


def check(evidence: Evidence, recorded: Mapping[int, Any]) -> Iterator[Finding]:
    for line in evidence.bank_lines:
        subject, row = f"{line.bank} line {line.id}", recorded.get(line.id)
        if row is None:
            yield Finding(Harm.LOST, Check.STATEMENT, subject, f"Kasir has no line of Rp {line.amount} on its day")
        elif row.party != line.name.upper():
            yield Finding(Harm.WRONG, Check.STATEMENT, subject, f"its sender is {line.name}, not {row.party}")
    paired = set(map(id, recorded.values()))
    for row in evidence.lines:
        if id(row) not in paired:
            subject = f"{row.bank} line of Rp {row.amount} on {row.day}"
            yield Finding(Harm.DUPLICATED, Check.STATEMENT, subject, "Kasir has it more often than the bank")
