"""The opening balance of a DEMO login that Kasir has created. It is not in the ledger."""

from decimal import Decimal

from cashier.gateways.mt5 import Connection, Mt5Error

PRACTICE_USD = Decimal(10_000)
UNITS_A_DOLLAR = {"USD": 1, "USC": 100}  # pages show every DEMO balance in dollars
COMMENT = "Practice money"  # no flow's prefix, so reconciliation leaves the deal alone
DEMO_PREFIX = "demo"


def give(connection: Connection, login: str, deadline: float) -> Decimal:
    """Post practice money to the login, and return its balance in dollars.

    The caller makes sure that no earlier posting can still be booked.
    """
    user = connection.user(login)
    if user is None:
        raise Mt5Error("MT5 does not know the login that it has just added")
    # Go by the group that the server reports, and by the lower-case prefix only. In a real group this is real money.
    group = connection.group(user.group) if user.group.startswith(DEMO_PREFIX) else None
    units = UNITS_A_DOLLAR.get(group.currency) if group else None
    if units is None:
        return Decimal(0)
    if user.balance:  # an earlier try, or the server's own opening deposit
        return user.balance / units
    connection.post_balance(login, PRACTICE_USD * units, COMMENT, deadline)
    return PRACTICE_USD
