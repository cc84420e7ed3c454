"""The rates that a conversion may have used.

Kasir reads the market a little after it moves. So each of its readings is checked against the drill's record, and a
conversion may use any reading that was in force while its request was under way.
"""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal

from bench.drill import terms
from bench.drill.judge.evidence import Evidence
from bench.drill.judge.findings import Check, Finding, Harm
from bench.drill.record import Record, Span

SLACK = timedelta(seconds=3)  # a reading takes a moment to commit, and MT5 and Midtrans tell the time in seconds


def _in_force(series: Sequence[tuple[datetime, Decimal]], span: Span) -> set[Decimal]:
    first, last = (bisect_right(series, moment, key=lambda change: change[0]) for moment in span)
    return {rate for _, rate in series[max(first - 1, 0) : last]}


class Rates:
    def __init__(self, record: Record, evidence: Evidence) -> None:
        self._market, self._rows = list(record.rates), evidence.rates
        self._readings = sorted([*((row.valid_from, row.rate) for row in evidence.rates), *record.lost_readings])

    def market(self, span: Span) -> set[Decimal]:
        return _in_force(self._readings, (span[0] - SLACK, span[1])) or {terms.FIRST_USD_IDR}

    def withdrawal(self, span: Span) -> set[Decimal]:
        return {_with_spread(rate, -terms.WITHDRAWAL_SPREAD_PERCENT) for rate in self.market(span)}

    def deposit(self, quoted: Span | None, paid: Span) -> set[Decimal]:
        """A quote holds, unless a withdrawal would pay more by the time of payment."""
        asked = {_with_spread(rate, terms.DEPOSIT_SPREAD_PERCENT) for rate in self.market(quoted or paid)}
        return {max(quote, floor) for quote in asked for floor in self.withdrawal(paid)} if quoted else asked

    def check(self) -> list[Finding]:
        return [
            Finding(Harm.WRONG, Check.RATE, f"the reading of {row.valid_from}", f"the market was never at {row.rate}")
            for row in self._rows
            if row.rate not in _in_force(self._market, (row.published_at - SLACK, row.published_at + SLACK))
        ]


def _with_spread(rate: Decimal, percent: Decimal) -> Decimal:
    return Decimal(int(rate * (100 + percent))).scaleb(-2)
