"""Keeping USD/IDR fresh, from Bank Indonesia's JISDOR, and from a broker server's quote."""

import logging
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

from sqlalchemy import select

from cashier.controls import alarms
from cashier.core.settings import settings
from cashier.core.times import WIB, now
from cashier.db.enqueue import enqueue
from cashier.db.transactions import transaction
from cashier.gateways import jisdor
from cashier.gateways.mt5 import Mt5Error
from cashier.providers.mt5_servers import pool_for
from cashier.rates import lone_overrides
from cashier.rates.plausibility import USD, is_plausible
from cashier.rates.quotes import Market
from models.alarms import AlarmKind
from models.base import db
from models.rates import Rate, RateSource
from models.servers import Server

log = logging.getLogger(__name__)

LARGEST_JUMP = Decimal("0.1")
JISDOR_PUBLISHED = time(16, 15, tzinfo=WIB)
JISDOR_GRACE = timedelta(hours=24)
JISDOR_LONGEST_LIFE = timedelta(days=14)  # Idul Fitri closes the market for up to twelve days
TICK_LIFE = timedelta(minutes=15)
RATES_PAGE = "/admin/settings/rates"


def jisdor_valid_until(day: date, confirmed_at: datetime) -> datetime:
    """Return when a JISDOR rate expires: 24 hours after the next one is due (16:15 WIB on the next weekday).

    On holidays it stays valid while Bank Indonesia still lists it as the latest, for up to 14 days.
    """
    published_at = datetime.combine(day, JISDOR_PUBLISHED)
    next_due_at = published_at + timedelta(days={4: 3, 5: 2}.get(day.weekday(), 1))
    return min(max(next_due_at, confirmed_at) + JISDOR_GRACE, published_at + JISDOR_LONGEST_LIFE)


def refresh_jisdor() -> None:
    try:
        latest = jisdor.latest_rate(settings().jisdor_url, now().astimezone(WIB).date())
    except jisdor.RateSourceError as error:
        log.warning("JISDOR is unavailable: %s", error)
        latest = None
    with transaction():
        if latest:
            day, rate = latest
            _store(RateSource.JISDOR, rate, datetime.combine(day, JISDOR_PUBLISHED), jisdor_valid_until(day, now()))
        alarms.raise_while(Market().rate(USD) is None, AlarmKind.RATE_STALE, USD, RATES_PAGE)


def refresh_mt5_quote() -> None:
    """Store the broker server's latest quote. While the market is closed, the last tick expires and JISDOR applies."""
    server = db.session.scalar(select(Server).where(Server.rate_symbol.is_not(None)).order_by(Server.id))
    if server is None or not (symbol := server.rate_symbol):
        return
    try:
        pool = pool_for(server.id)
        tick = pool.call(lambda connection: connection.quote(symbol))
        offset_seconds = pool.server_offset_seconds()
    except Mt5Error as error:
        log.warning("no %s quote: %s", symbol, error)
        return
    if tick:
        ticked_at = datetime.fromtimestamp(tick.time - offset_seconds, UTC)
        with transaction():
            _store(RateSource.MT5, (tick.bid + tick.ask) / 2, ticked_at, min(ticked_at, now()) + TICK_LIFE)


def _store(source: RateSource, rate: Decimal, published_at: datetime, valid_until: datetime) -> None:
    if valid_until <= now():
        return
    current = Market().rate(USD)
    has_jumped = current is not None and abs(rate / current.rate - 1) > LARGEST_JUMP
    is_implausible = has_jumped or not is_plausible(USD, rate)
    alarms.raise_while(is_implausible, AlarmKind.RATE_IMPLAUSIBLE, source, RATES_PAGE, rate=rate)
    if is_implausible:
        return
    # Only the newest row can be extended: a rate that was corrected and then restored needs a row of its own.
    valid = select(Rate).where(Rate.currency == USD, Rate.source == source, Rate.valid_until > now())
    newest = db.session.scalar(valid.order_by(Rate.valid_from.desc()).limit(1))
    if newest and (newest.published_at, newest.rate) == (published_at, rate):
        newest.valid_until = valid_until
    else:
        add_rate(USD, source, rate, published_at, valid_until)
    lone_overrides.end_out_of_range(USD)


def add_rate(currency: str, source: RateSource, rate: Decimal, published_at: datetime, valid_until: datetime) -> Rate:
    row = Rate(
        currency=currency,
        source=source,
        rate=rate,
        published_at=published_at,
        valid_from=now(),
        valid_until=valid_until,
    )
    db.session.add(row)
    alarms.clear(AlarmKind.RATE_STALE, currency)
    enqueue("conversions")
    return row
