"""Taking a close, each night or when asked, and signing it off."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from flask_babel import gettext as _
from sqlalchemy import ColumnElement, delete, func, select, text

from cashier.accounting import held, logins, market, opening, owed
from cashier.accounts import dealer_deals
from cashier.controls import alarms, pauses
from cashier.core.errors import Refused
from cashier.core.periods import Period, start_of, today
from cashier.core.times import now
from cashier.db import audit
from cashier.db.locks import Lock, acquire
from cashier.db.queries import any_row
from cashier.db.transactions import as_json, is_in, lock, transaction
from cashier.gateways.mt5 import Mt5Error
from cashier.providers.routing import gateways
from models.accounting import HELD, OWED, ROLL_FORWARD, Close, CloseLine, LoginReading, Part
from models.accounts import Account, Keeper
from models.alarms import AlarmKind
from models.audit import Event
from models.base import db
from models.ledger import Entry
from models.policy import Pause
from models.servers import Server
from models.users import User

log = logging.getLogger(__name__)

PAGE = "/admin/client-money"
NIGHTLY_TRIES = 4
RETRY_AFTER = timedelta(hours=1)
ABANDONED_AFTER = timedelta(hours=6)
IS_FINISHED = Close.finished_at.is_not(None)


def is_of_day(day: date) -> ColumnElement[bool]:
    next_day = day + timedelta(days=1)
    is_nightly = ~Close.is_interim & Period(next_day, next_day).holds(Close.created_at)
    return is_nightly | (Close.is_interim & Period(day, day).holds(Close.created_at))


def of_day(day: date) -> Close | None:
    """Return the day's nightly close, or its latest interim one."""
    closes = select(Close).where(IS_FINISHED, is_of_day(day))
    return db.session.scalar(closes.order_by(Close.is_interim, Close.id.desc()).limit(1))


def latest() -> Close | None:
    return db.session.scalar(select(Close).where(IS_FINISHED).order_by(Close.id.desc()).limit(1))


def lines_of(close: Close) -> Sequence[CloseLine]:
    order = list(Part)
    lines = db.session.scalars(select(CloseLine).filter_by(close_id=close.id).order_by(CloseLine.id))
    return sorted(lines, key=lambda line: (line.source if line.part in HELD else "", order.index(line.part)))


def by_currency(lines: Iterable[CloseLine], parts: Collection[Part]) -> dict[str, Decimal]:
    totals: dict[str, Decimal] = defaultdict(Decimal)
    for line in lines:
        if line.part in parts and line.amount:
            totals[line.currency] += line.amount
    return dict(sorted(totals.items()))


def shortfalls_without_a_rate(lines: Iterable[CloseLine]) -> dict[str, Decimal]:
    """Return the shortfalls in currencies that have no rupiah rate.

    Such a currency is left out of the totals, so it must be covered by money in the same currency.
    """
    unvalued = [line for line in lines if line.amount_idr is None]
    in_hand = by_currency(unvalued, HELD)
    short = {currency: amount - in_hand.get(currency, 0) for currency, amount in by_currency(unvalued, OWED).items()}
    return {currency: amount for currency, amount in short.items() if amount > 0}


def take_nightly() -> None:
    """Close yesterday, unless that has been done. An incomplete close is kept, and another is tried an hour later."""
    with transaction():
        acquire(Lock.CLOSE)
        tries = db.session.scalars(select(Close).where(~Close.is_interim, Close.created_at >= start_of(today()))).all()
        is_over = len(tries) >= NIGHTLY_TRIES or any(c.is_complete or c.created_at > now() - RETRY_AFTER for c in tries)
        had_business = any_row(Account.created_at < start_of(today()))
        if is_over or not had_business or any_row(Pause.scope == pauses.RESTORE):
            return
        close_id = _start(is_interim=False)
    _complete(close_id)


def take(*, is_interim: bool = True) -> Close:
    with transaction():
        pauses.require_not_restoring()
        close_id = _start(is_interim=is_interim)
    return _complete(close_id)


def _start(*, is_interim: bool) -> int:
    abandoned = delete(Close).where(~IS_FINISHED, Close.created_at < now() - ABANDONED_AFTER).returning(Close.id)
    if close_ids := db.session.scalars(abandoned).all():
        db.session.execute(delete(LoginReading).where(is_in(LoginReading.close_id, close_ids)))
    close = Close(is_interim=is_interim)
    db.session.add(close)
    db.session.flush()
    return close.id


def _complete(close_id: int) -> Close:
    keeps_money = select(Account.id).where(
        Account.server_id == Server.id, Account.keeper == Keeper.MT5, Account.deleted_at.is_(None)
    )
    with transaction():
        server_ids = db.session.scalars(
            select(Server.id).where(Server.api_url.is_not(None) | keeps_money.exists())
        ).all()
    errors: dict[int, str | None] = dict.fromkeys(sorted(server_ids))
    in_readings: set[int] = set()
    for server_id in errors:
        try:
            in_readings |= logins.read(close_id, server_id)
        except Mt5Error as error:
            log.warning("the close could not read server %s: %s", server_id, error)
            errors[server_id] = str(error)
            with transaction():
                db.session.execute(delete(LoginReading).filter_by(close_id=close_id, server_id=server_id))
    readings = {name: held.read_provider(gateway) for name, gateway in gateways().items()}
    opening.absorb_late_entries(close_id)
    db.session.rollback()
    with transaction():
        db.session.execute(text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"))
        close = db.session.get_one(Close, close_id)
        _add_up(close, errors, in_readings, readings)
    with transaction():
        _update_alarms(close)
    return close


def _add_up(
    close: Close,
    errors: Mapping[int, str | None],
    in_readings: Collection[int],
    readings: Mapping[str, held.ProviderReading],
) -> None:
    rates = market.rates_at(close.created_at)
    lines = [*owed.lines(close, errors, in_readings, rates), *held.lines(close.id, readings, rates)]
    close.roll_forward = as_json(_roll_forward_totals(close))
    close.last_entry_id = db.session.scalar(select(func.max(Entry.id))) or 0
    counts = select(func.count(), func.count().filter(owed.IS_UNEXPLAINED)).where(LoginReading.close_id == close.id)
    close.logins, close.unexplained_logins = db.session.execute(counts).one()
    close.owed_idr, close.held_idr = (
        sum((line.amount_idr or Decimal(0) for line in lines if line.part in parts), Decimal(0))
        for parts in (OWED, HELD)
    )
    # Dollars are owed and rupiah are held, so without the dollar's rate the surplus is unknown.
    lacks_rate = any(line.part in OWED and line.currency == "USD" and line.amount_idr is None for line in lines)
    close.is_complete = not (lacks_rate or any(line.error for line in lines))
    close.rates, close.finished_at = as_json(rates), now()
    for line in lines:
        line.close_id = close.id
    db.session.add_all(lines)


def _roll_forward_totals(close: Close) -> dict[str, Any]:
    sums = select(LoginReading.currency, *(func.sum(getattr(LoginReading, name)) for name in ROLL_FORWARD))
    valued = sums.where(LoginReading.close_id == close.id, LoginReading.currency.is_not(None))
    rows = db.session.execute(valued.group_by(LoginReading.currency))
    return {currency: dict(zip(ROLL_FORWARD, amounts, strict=True)) for currency, *amounts in rows}


def _update_alarms(close: Close) -> None:
    """Update the close's alarms. An incomplete close can raise an alarm, but cannot clear one."""
    lines = lines_of(close)
    is_short = (close.surplus_idr or 0) < 0 or bool(close.is_complete and shortfalls_without_a_rate(lines))
    conditions = {
        AlarmKind.CLIENT_MONEY_SHORT: is_short,
        AlarmKind.MONEY_MISSING: any((line.unexplained or 0) < 0 for line in lines),
        AlarmKind.LOGINS_UNEXPLAINED: close.unexplained_logins > 0,
        AlarmKind.CLOSE_INCOMPLETE: not close.is_complete,
    }
    for kind, holds in conditions.items():
        if holds or close.is_complete:
            alarms.raise_while(holds, kind, "", PAGE)
    dealer_deals.update_alarm()


def sign_off(close_id: int, note: str, by: User) -> None:
    with transaction():
        close = lock(Close, close_id)
        if close.is_interim or close.finished_at is None:
            raise Refused(_("Only a nightly close can be signed off."), status=409)
        if close.signed_at:
            raise Refused(_("This day has been signed off already."), status=409)
        close.signed_by_id, close.signed_at, close.note = by.id, now(), note or None
        audit.record(Event.DAY_SIGNED_OFF, by, last_day=close.day, reason=note or None)
