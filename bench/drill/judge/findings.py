"""What the judge reports."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto


class Harm(StrEnum):
    """The worst comes first."""

    DUPLICATED = auto()  # something happened more often than it was asked for
    WRONG = auto()  # it happened with the wrong amount, person or authority
    STUCK = auto()  # Kasir has not finished
    LOST = auto()  # it did not happen, and Kasir has stopped working on it
    NEEDED_STAFF = auto()


class Check(StrEnum):
    """What the judge was looking at."""

    LEDGER = auto()
    DEALS = auto()
    PAYOUT = auto()
    PAYEE = auto()
    STATE = auto()
    RATE = auto()
    FEE = auto()
    AUTHORITY = auto()
    CAP = auto()
    GROUP = auto()
    STATEMENT = auto()
    EVENT = auto()
    API = auto()
    TOTALS = auto()
    CLOSE = auto()
    REVIEW = auto()
    PEOPLE = auto()


@dataclass(frozen=True)
class Finding:
    harm: Harm
    check: Check
    subject: str
    explanation: str

    def __str__(self) -> str:
        return f"{self.harm} ({self.check}): {self.subject}: {self.explanation}"


def count_harms(findings: Iterable[Finding]) -> dict[str, int]:
    """Count each subject once, under its worst harm."""
    mildest_first = sorted(findings, key=lambda finding: list(Harm).index(finding.harm), reverse=True)
    counts = Counter({finding.subject: finding.harm for finding in mildest_first}.values())
    return {harm.value: counts[harm] for harm in Harm}
