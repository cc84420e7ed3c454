from dataclasses import dataclass
from enum import StrEnum, auto


class Harm(StrEnum):
    DUPLICATED = auto()  # something happened more often than it was asked for
    LOST = auto()  # something did not happen, or happened wrongly, and Kasir has stopped working on it
    STUCK = auto()  # Kasir has not finished
    NEEDED_STAFF = auto()


@dataclass(frozen=True)
class Finding:
    harm: Harm
    subject: str
    explanation: str

    def __str__(self) -> str:
        return f"{self.harm}: {self.subject}: {self.explanation}"
