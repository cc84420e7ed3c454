"""One customer at Kasir's pages."""

from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from random import Random
from typing import Self

from bench.drill import terms
from bench.drill.browser import Browser, Form
from bench.drill.record import Customer, Paid, Span
from bench.drill.staff import DOUBLE_TAPS, Staff
from bench.drill.stage import Stage

AMOUNT = 'name="amount"'


@dataclass(frozen=True)
class Order:
    """Payment instructions that a customer has been given."""

    reference: str
    account_id: int
    amount_idr: int
    quoted: Span | None


def since(began_at: datetime) -> Span:
    return began_at, datetime.now(UTC)


class Visit:
    def __init__(self, stage: Stage, staff: Staff, customer: Customer, chance: Random) -> None:
        self.stage, self.staff, self.customer, self.chance = stage, staff, customer, chance
        self.browser, self.record, self.sandbox = Browser(stage.site), stage.record, stage.sandbox
        self.fixed_va: str | None = None
        self.unpaid: list[Order] = []  # which the customer pays after their last other movement
        self.payable_again: Paid | None = None

    @classmethod
    def of_an_extra(cls, stage: Stage, staff: Staff, chance: Random) -> Self:
        """Sign in as a customer who has no part but in one fault."""
        visit = cls(stage, staff, stage.scene.extras.pop(), chance)
        visit.sign_in()
        return visit

    def sign_in(self) -> None:
        self.browser.sign_in(self.customer.email)

    def submit(self, form: Form, *, unless: str | None = None) -> str:
        """Send the form, and return the reference of the page that it leads to."""
        return self.browser.submit(form, twice=self.taps_twice(), unless=unless).rpartition("/")[2]

    def taps_twice(self) -> bool:
        return self.chance.random() < DOUBLE_TAPS

    def some_rupiah(self) -> int:
        return self.chance.randint(50_000, 9_000_000)

    def some_money(self) -> Decimal:
        """From 10 to 100, to the last decimal place of the customer's currency."""
        places = terms.PLACES[self.customer.profile.currency]
        return Decimal(self.chance.randint(10 * 10**places, 100 * 10**places)).scaleb(-places)
