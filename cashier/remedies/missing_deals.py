"""Checking whether a deal that is missing from MT5 took its money with it. Deleting or editing a deal may not."""

from decimal import Decimal

from flask_babel import gettext as _

from cashier.core.errors import Refused
from cashier.gateways.mt5 import Deal
from cashier.remedies.deals import amount_on, ask_mt5
from models.operations import Operation


def require_money_gone(operation: Operation, deal: Deal | None, *, moves_money: bool) -> None:
    """Refuse if the missing deal's money is still on the login. Call it outside a transaction.

    A remedy that moves money needs proof that the money is gone. Any other remedy is refused only by proof that it is
    still there.
    """
    login = str(operation.login)
    missing = (operation.mt5_amount or 0) - amount_on(login, deal)
    if not missing:
        return
    unexplained = ask_mt5(operation.server_id or 0, lambda connection: connection.balance_beyond_history(login))
    if unexplained == missing:
        raise Refused(_("The login's balance still counts this deal. Close the item as explained."), status=409)
    if moves_money:
        _require_explained(unexplained)


def require_balance_fixed(server_id: int, login: str) -> None:
    """Refuse unless the login's deals explain its balance.

    It is used after a dealer deletes a duplicate or stray deal.
    """
    _require_explained(ask_mt5(server_id, lambda connection: connection.balance_beyond_history(login)))


def _require_explained(unexplained: Decimal | None) -> None:
    if unexplained != 0:
        message = _(
            "The login's history does not add up to its balance, so Kasir cannot tell whether the money is missing. "
            "Have a dealer check and fix the balance, then close the item as explained."
        )
        raise Refused(message, status=409)
