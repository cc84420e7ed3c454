"""The caps that staff have set on one account, in place of its denomination's defaults."""

from decimal import Decimal

from cashier.accounts.binding import denomination_of
from cashier.controls.policy import denomination
from cashier.core.money import round_down
from models.accounts import Account

NAMES = ("daily_cap", "monthly_cap")


def of(account: Account) -> dict[str, Decimal | None]:
    """Return the account's caps by column name, in its present denomination. None means the default.

    An unbound account can change denomination. A cap then stays the same share of the default, because the same number
    would turn Rp 1,000,000 into USD 1,000,000.
    """
    caps = {name: getattr(account, name) for name in NAMES}
    if account.caps_denomination in (None, denomination_of(account)):
        return caps
    then, present = denomination(account.caps_denomination or ""), denomination(denomination_of(account))
    for name, cap in caps.items():
        old_default, default = getattr(then, name), getattr(present, name)
        can_scale = cap is not None and old_default and default is not None
        caps[name] = round_down(cap * default / old_default, present.places) if can_scale else None
    return caps


def store(account: Account, changed: dict[str, Decimal | None]) -> None:
    caps = of(account) | changed
    account.daily_cap, account.monthly_cap = caps["daily_cap"], caps["monthly_cap"]
    account.caps_denomination = denomination_of(account) if any(cap is not None for cap in caps.values()) else None


def inherit(account: Account, deleted: Account) -> None:
    """Give a replacement account the caps of the deleted one, and what had been used of them."""
    account.daily_cap, account.monthly_cap = deleted.daily_cap, deleted.monthly_cap
    account.caps_denomination = deleted.caps_denomination or denomination_of(deleted)
    if denomination_of(account) == denomination_of(deleted):
        account.daily_used, account.daily_anchor = deleted.daily_used, deleted.daily_anchor
        account.monthly_used, account.monthly_anchor = deleted.monthly_used, deleted.monthly_anchor
