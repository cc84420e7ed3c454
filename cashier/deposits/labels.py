"""What a deposit and its way of paying are called on a page."""

from flask_babel import gettext as _
from flask_babel import pgettext

from cashier.deposits.methods import QRIS
from cashier.parsing.banks import BANKS
from models.deposits import Deposit, DepositState
from models.providers import BANK


def bank_label(method: str) -> str:
    """Return the name of a virtual account's bank."""
    key = method.removeprefix("va-")
    return BANKS[key].label if key in BANKS else key.upper()


def method_label(method: str) -> str:
    """Return a payment method's name, in the reader's language."""
    if method == QRIS:
        return "QRIS"
    if method.startswith("va-"):
        return str(_("%(bank)s virtual account", bank=bank_label(method)))
    return str(pgettext("method", "Bank transfer") if method.startswith(BANK) else _("Credited by our staff"))


def state_labels() -> dict[DepositState, tuple[str, str]]:
    """Return the label and the badge colour of each deposit state."""
    return {
        DepositState.ISSUING: (pgettext("deposit", "Preparing"), "neutral"),
        DepositState.FAILED: (pgettext("deposit", "Not started"), "neutral"),
        DepositState.WAITING: (pgettext("deposit", "Waiting for payment"), "warning"),
        DepositState.REVIEW: (pgettext("deposit", "Being checked"), "warning"),
        DepositState.CLOSED: (pgettext("deposit", "Closed"), "neutral"),
        DepositState.PAID: (pgettext("deposit", "Paid"), "info"),
        DepositState.CREDITED: (pgettext("deposit", "Credited"), "success"),
        DepositState.REVERSED: (pgettext("deposit", "Reversed"), "danger"),
    }


def status(deposit: Deposit) -> tuple[str, str]:
    """Return the label and the badge colour that a deposit shows now."""
    if deposit.is_expired:
        return pgettext("deposit", "Expired"), "neutral"
    return state_labels()[DepositState.FAILED if deposit.has_failed else deposit.state]
