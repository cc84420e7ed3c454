"""The daily and monthly caps on an account or wallet. Each window runs from the first approval inside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.accounts import own_caps
from cashier.accounts.binding import denomination_of
from cashier.controls.policy import denomination
from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.core.times import now
from models.accounts import Account
from models.base import db
from models.withdrawals import Withdrawal, WithdrawalState

DAY, MONTH = timedelta(hours=24), timedelta(days=30)
NO_CAP = Decimal(10**15)  # only a disabled denomination can lack caps, and what is left in it must be able to leave


@dataclass(frozen=True)
class Window:
    cap: Money
    used: Decimal
    anchor: datetime | None  # None when no window is running
    period: timedelta

    @property
    def remaining(self) -> Money:
        """Return how much more may be withdrawn in this window."""
        return Money(max(self.cap.amount - self.used, Decimal(0)), self.cap.currency)

    @property
    def is_capped(self) -> bool:
        """Return True if the window has a limit."""
        return self.cap.amount < NO_CAP

    @property
    def resets_at(self) -> datetime | None:
        """Return when the window ends, or None if none is running."""
        return self.anchor + self.period if self.anchor else None


def windows(source: Account) -> tuple[Window, Window]:
    """Return the account's current 24-hour and 30-day windows."""
    defaults, caps = denomination(denomination_of(source)), own_caps.of(source)

    def window(
        own: Decimal | None, default: Decimal | None, used: Decimal, anchor: datetime | None, period: timedelta
    ) -> Window:
        cap = Money(next(cap for cap in (own, default, NO_CAP) if cap is not None), defaults.currency)
        if anchor is None or now() >= anchor + period:
            return Window(cap, Decimal(0), None, period)
        return Window(cap, used, anchor, period)

    return (
        window(caps["daily_cap"], defaults.daily_cap, source.daily_used, source.daily_anchor, DAY),
        window(caps["monthly_cap"], defaults.monthly_cap, source.monthly_used, source.monthly_anchor, MONTH),
    )


def require_room(source: Account, gross: Decimal) -> None:
    """Refuse an amount, fee included, that would pass either cap."""
    daily, monthly = windows(source)
    if gross > monthly.remaining.amount:
        message = _("That passes the 30-day cap: %(left)s is left, fee included.", left=monthly.remaining)
        raise Refused(message, "amount")
    if gross > daily.remaining.amount:
        message = _("That passes the 24-hour cap: %(left)s is left, fee included.", left=daily.remaining)
        raise Refused(message, "amount")


def consume(source: Account, withdrawal: Withdrawal) -> None:
    """Count a withdrawal against both caps, and refuse it if it would pass either."""
    require_room(source, withdrawal.gross)
    count(source, withdrawal)


def count(source: Account, withdrawal: Withdrawal) -> None:
    """Count a withdrawal against both caps, even if it passes them."""
    daily, monthly = windows(source)
    source.daily_used, source.monthly_used = daily.used + withdrawal.gross, monthly.used + withdrawal.gross
    source.daily_anchor = withdrawal.daily_anchor = daily.anchor or now()
    source.monthly_anchor = withdrawal.monthly_anchor = monthly.anchor or now()


def give_back(source: Account, withdrawal: Withdrawal) -> None:
    """Return a refunded withdrawal's amount to the windows that counted it, if the account is still in them."""
    if withdrawal.daily_anchor and withdrawal.daily_anchor == source.daily_anchor:
        source.daily_used -= withdrawal.gross
    if withdrawal.monthly_anchor and withdrawal.monthly_anchor == source.monthly_anchor:
        source.monthly_used -= withdrawal.gross


def reset(source: Account) -> None:
    """Clear the account's own caps and what has been counted against them."""
    source.daily_cap = source.monthly_cap = source.daily_anchor = source.monthly_anchor = None
    source.daily_used = source.monthly_used = Decimal(0)


def waiting(source: Account, before: Withdrawal | None = None) -> list[Decimal]:
    """Return the gross amounts that wait for approval, oldest first. The caps have not counted them yet."""
    query = select(Withdrawal.amount + Withdrawal.fee).where(
        Withdrawal.customer_id == source.customer_id,
        Withdrawal.account_id == source.id,
        Withdrawal.state.in_((WithdrawalState.REQUESTED, WithdrawalState.HELD)),
        ~Withdrawal.cancel_requested,
    )
    if before:
        query = query.where(Withdrawal.id < before.id)
    return list(db.session.scalars(query.order_by(Withdrawal.id)))


def room_from(source: Account, ahead: Sequence[Decimal], gross: Decimal) -> datetime | None:
    """Return when the caps will have room for `gross`, if each amount ahead of it is approved as soon as it fits.

    Return None if there is room now.
    """
    start = at = now()
    running = list(windows(source))
    for amount in (*ahead, gross):
        if any(amount > window.cap.amount for window in running):
            continue  # a lowered cap: it can never be approved, so it takes no room
        at = max([at, *(each.resets_at for each in running if each.resets_at and amount > each.remaining.amount)])
        running = [
            replace(each, used=each.used + amount)
            if each.resets_at and at < each.resets_at
            else replace(each, used=amount, anchor=at)
            for each in running
        ]
    return at if at > start else None


def held_back_until(withdrawal: Withdrawal) -> datetime | None:
    """Return when the caps will let a waiting withdrawal be approved, or None if they do not hold it back."""
    if withdrawal.account is None or withdrawal.state not in (WithdrawalState.REQUESTED, WithdrawalState.HELD):
        return None
    return room_from(withdrawal.account, waiting(withdrawal.account, withdrawal), withdrawal.gross)
