"""The geometry of the bar charts, which have two bars a day. Lengths are percentages, so that its text never scales."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from babel.numbers import format_compact_decimal
from flask_babel import get_locale

from cashier.monitoring.totals import recent_days
from models.monitoring import DailyTotal

GRID_STEPS = 4
SMALLEST_STEP_IDR = 250_000


@dataclass(frozen=True)
class Bars:
    day: date
    first_idr: int
    second_idr: int


@dataclass(frozen=True)
class Chart:
    days: list[Bars]
    top_idr: int

    def height(self, amount_idr: int) -> float:
        """Return a bar's height. Any amount above zero gets a visible bar."""
        return round(max(100 * amount_idr / self.top_idr, 0.6), 2) if amount_idr else 0

    def grid(self) -> list[tuple[float, str]]:
        """Return each grid line's distance from the top, and its label."""
        amounts = [self.top_idr * step // GRID_STEPS for step in range(GRID_STEPS + 1)]
        return [
            (100 - self.height(amount), format_compact_decimal(amount, locale=get_locale(), fraction_digits=1))
            for amount in amounts
        ]


def chart_of(totals: Sequence[DailyTotal]) -> Chart:
    counted = {total.day: (total.received_idr, total.paid_out_idr) for total in totals}
    return scaled([Bars(day, *counted.get(day, (0, 0))) for day in recent_days()])


def scaled(days: list[Bars]) -> Chart:
    highest_idr = max(max(bars.first_idr, bars.second_idr) for bars in days)
    round_steps = (int(digits * 10**power) for power in range(5, 19) for digits in (1, 1.5, 2, 2.5, 3, 4, 5, 7.5))
    step_idr = next(step for step in round_steps if step >= SMALLEST_STEP_IDR and step * GRID_STEPS >= highest_idr)
    return Chart(days, step_idr * GRID_STEPS)
