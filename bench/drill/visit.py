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
from cashier.core.references import new_token

AMOUNT = 'name="amount"'
THOROUGH = 0.2  # the share of deposits, withdrawals and investments that go through every page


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
        self._forms: dict[str, Form] = {}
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

    def fill_in(self, path: str, sign: str, *, unless: str | None = None, **fields: object) -> Form:
        """Return the form's last step, which holds `sign`.

        The pages before it move no money and cost most of the time. So most requests reuse an earlier form, with a
        new one-use token, and skip the review.
        """
        is_thorough = self.chance.random() < THOROUGH
        if is_thorough or path not in self._forms:
            self._forms[path] = self.browser.open_form(path, AMOUNT)
        form = self._forms[path].filled(**fields)
        return self.browser.go_on(form, sign, unless=unless) if is_thorough else form.filled(token=new_token())

    def taps_twice(self) -> bool:
        return self.chance.random() < DOUBLE_TAPS

    def some_rupiah(self) -> int:
        return self.chance.randint(50_000, 9_000_000)

    def some_money(self) -> Decimal:
        """From 10 to 100, to the last decimal place of the customer's currency."""
        places = terms.PLACES[self.customer.profile.currency]
        return Decimal(self.chance.randint(10 * 10**places, 100 * 10**places)).scaleb(-places)
