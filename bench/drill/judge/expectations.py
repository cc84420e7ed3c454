"""What one movement should have done."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from bench.drill.judge.findings import Check, Finding, Harm

Move = tuple[int, Decimal]  # an account, and what it gains
NOTHING = Decimal(0)


class Payee(NamedTuple):
    bank: str
    number: str
    holder: str


@dataclass(frozen=True)
class Told:
    """An event that the broker's endpoint must get, or may get."""

    type: str
    reference: str
    facts: Mapping[str, object]  # an amount is a pair of a Decimal and a currency
    is_required: bool = True


@dataclass
class Expectation:
    subject: str
    references: Sequence[str]  # that Kasir files it under
    currency: str = "USD"
    moves: list[Move] = field(default_factory=list)
    may_be_void: bool = False  # it was called off, perhaps before anything had moved
    payout_idr: int | None = None
    payee: Payee | None = None
    fee: Decimal = NOTHING
    events: list[Told] = field(default_factory=list)
    confirmations: list[str] = field(default_factory=list)  # the subjects that two people must have agreed on
    payment_row: int | None = None
    review_kind: str | None = None  # of the item that its payment must have had
    invested: Decimal = NOTHING
    suspense_idr: int = 0
    spot_received: Decimal = NOTHING  # at the broker's address; negative when it is sent from there
    findings: list[Finding] = field(default_factory=list)

    def find(self, harm: Harm, check: Check, explanation: str) -> None:
        self.findings.append(Finding(harm, check, self.subject, explanation))

    def compare(self, what: str, said: object, true: object, harm: Harm = Harm.LOST) -> None:
        if said != true:
            self.find(harm, Check.STATE, f"{what} is {said}, not {true}")
