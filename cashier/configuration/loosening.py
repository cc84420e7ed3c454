"""Which changes of a setting need a second person. One person can always tighten or stop something."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

Rule = Callable[[Any, Any], bool]  # takes the old value and the new one
Rules = Mapping[str, Rule]


def _always(old: object, new: object) -> bool:
    return True


def _unless_cleared(old: object, new: object) -> bool:
    return bool(new)


def _raised(old: Decimal | None, new: Decimal | None) -> bool:
    """Return True if a limit was raised. None means no limit."""
    return old is None or new is None or new > old


def _lowered(old: Decimal, new: Decimal) -> bool:
    return new < old


def _added_to(old: list[Any] | None, new: list[Any]) -> bool:
    return not set(new) <= set(old or ())


POLICY: Rules = {
    "deposit_spread_percent": _lowered,
    "withdrawal_spread_percent": _lowered,
    "default_fixed_rate": _unless_cleared,
    "listed_fixed_rates": _added_to,
    "lone_approval_limit_idr": _raised,
    "ewallet_payouts": _unless_cleared,
    "credentials_hold_hours": _lowered,
    "retention_years": _lowered,
}
DENOMINATION: Rules = {
    "enabled": _unless_cleared,
    "daily_cap": _raised,
    "monthly_cap": _raised,
    "withdrawal_fee": _lowered,
    "withdrawal_fee_percent": _lowered,
    "transfer_fee_percent": _lowered,
    "second_approval_above": _raised,
    "automatic_approval_up_to": _raised,
    "deposit_instructions": _unless_cleared,
}
LEVEL: Rules = {"features": _added_to, "is_starting": _unless_cleared}
# Customers type their trading password into the terminal, for the server of this name.
SERVER: Rules = {
    "name": _always,
    "terminal_url": _unless_cleared,
    "api_url": _unless_cleared,
    "manager_login": _unless_cleared,
    "ca_pem": _always,
    "rate_symbol": _always,
    "demo_pool_group": _unless_cleared,
    "live_pool_group": _unless_cleared,
}
# A wrong currency or multiplier changes what every deal in the group is worth.
GROUP: Rules = {"name": _always, "denomination": _always, "multiplier": _always}
