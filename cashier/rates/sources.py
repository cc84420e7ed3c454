"""Keeping USD/IDR fresh: Bank Indonesia's JISDOR, a broker server's quote, and the staff override."""

import logging
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import select, update

from cashier.controls import alarms
from cashier.core.errors import Refused
from cashier.core.settings import settings
from cashier.core.times import WIB, now
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.transactions import transaction
from cashier.gateways import jisdor
from cashier.gateways.mt5 import Mt5Error
from cashier.providers.mt5_servers import pool_for
from cashier.rates.plausibility import USD, is_plausible, require_plausible
from cashier.rates.quotes import Market
from models.alarms import AlarmKind
from models.audit import Event
from models.base import db
from models.rates import Rate, RateSource
from models.servers import Server
from models.users import User

log = logging.getLogger(__name__)

LARGEST_JUMP = Decimal("0.1")
JISDOR_PUBLISHED = time(16, 15, tzinfo=WIB)
JISDOR_GRACE = timedelta(hours=24)
JISDOR_LONGEST_LIFE = timedelta(days=14)  # Idul Fitri closes the market for up to twelve
TICK_LIFE = timedelta(minutes=15)
LONGEST_OVERRIDE = timedelta(days=7)
RATES_PAGE = "/admin/settings/rates"


def jisdor_valid_until(day: date, confirmed_at: datetime) -> datetime:
    """A day past the next working day's publication, or past Bank Indonesia's last word that it is the newest.

    So a weekend needs no contact, and a holiday needs no calendar.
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
    """While the market is closed the last tick lapses, and JISDOR applies."""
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
    same = update(Rate).where(Rate.source == source, Rate.published_at == published_at, Rate.rate == rate)
    extend = same.where(Rate.currency == USD, Rate.valid_until > now()).values(valid_until=valid_until)
    if not db.session.scalars(extend.returning(Rate.id)).all():
        _add(USD, source, rate, published_at, valid_until)


def _add(currency: str, source: RateSource, rate: Decimal, published_at: datetime, valid_until: datetime) -> None:
    db.session.add(
        Rate(
            currency=currency,
            source=source,
            rate=rate,
            published_at=published_at,
            valid_from=now(),
            valid_until=valid_until,
        )
    )
    alarms.clear(AlarmKind.RATE_STALE, currency)
    enqueue("conversions")


def override(currency: str, rate: Decimal, lasts: timedelta, reason: str, by: User) -> None:
    require_plausible(currency, rate)
    if not timedelta(0) < lasts <= LONGEST_OVERRIDE:
        raise Refused(_("An override lasts at most seven days."), "hours")
    with transaction():
        _end_override(currency)
        _add(currency, RateSource.OVERRIDE, rate, now(), now() + lasts)
        audit.record(Event.RATE_OVERRIDDEN, by, currency=currency, rate=rate, until=now() + lasts, reason=reason)


def end_override(currency: str, by: User) -> None:
    with transaction():
        _end_override(currency)
        audit.record(Event.RATE_OVERRIDDEN, by, currency=currency, until=now())


def _end_override(currency: str) -> None:
    standing = (Rate.currency == currency, Rate.source == RateSource.OVERRIDE, Rate.valid_until > now())
    db.session.execute(update(Rate).where(*standing).values(valid_until=now()))
