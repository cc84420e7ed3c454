"""The dollar's rate on MT5, which moves while customers are between a quote and its payment."""

from datetime import UTC, datetime
from decimal import Decimal
from random import Random

from bench.drill import terms
from bench.drill.browser import GaveUp
from bench.drill.stage import Stage
from cashier.db.enqueue import enqueue_now

MOVE_SECONDS = 15
WIDEST_PERCENT = 2  # on either side of the first rate, which is more than both spreads together


def keep_moving(stage: Stage, chance: Random) -> None:
    while not stage.site.closing.wait(MOVE_SECONDS) and not stage.record.is_complete:
        with stage.gate.entered(), stage.giving_up("the market"):
            widest = int(terms.FIRST_USD_IDR * WIDEST_PERCENT)
            move_to(stage, terms.FIRST_USD_IDR + Decimal(chance.randint(-widest, widest)).scaleb(-2))


def move_to(stage: Stage, rate: Decimal) -> None:
    """Move the rate, and wait until Kasir has read it. The clock would enqueue that job only once a minute."""
    stage.record.rates.append((datetime.now(UTC), rate))
    stage.sandbox.set_rate(rate)
    for _ in stage.site.tries():
        if stage.database.rows("SELECT rate FROM rates WHERE source = 'mt5' ORDER BY id DESC LIMIT 1") == [(rate,)]:
            return
        with stage.scene.app.app_context():
            enqueue_now("mt5_quote")
    raise GaveUp(f"Kasir never read the rate {rate}")
