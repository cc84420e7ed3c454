"""What the figures of a close are called."""

from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l

from cashier.monitoring.alarm_labels import provider_label
from models.accounting import CloseLine, Part
from models.providers import BANK

PARTS = {
    Part.LOGINS: _l("Customers' logins on MT5"),
    Part.UNKNOWN_LOGINS: _l("Logins that Kasir does not know"),
    Part.KASIR_ACCOUNTS: _l("Accounts kept by Kasir"),
    Part.WALLETS: _l("Wallets"),
    Part.INVESTMENTS: _l("Investments"),
    Part.TRANSIT: _l("Money on its way"),
    Part.SUSPENSE: _l("Suspense"),
    Part.RETURNS: _l("Transfers to send back"),
    Part.BANK: _l("Bank balance"),
    Part.PROVIDER_BALANCE: _l("Provider balance"),
    Part.UNSETTLED: _l("Payments not yet settled"),
    Part.PAYOUTS_SENT: _l("Payouts sent and not yet confirmed"),
    Part.BY_THE_BOOKS: _l("Balance in the ledger"),
    Part.CLEARING_HOUSE: _l("Margin at the clearing house"),
    Part.NEGATIVE_LOGINS: _l("Logins with a negative balance"),
    Part.DEBTS: _l("Customers' debts"),
    Part.UNVALUED_LOGINS: _l("Logins with money in groups that are not set up"),
}


def source(name: str) -> str:
    """Return the label of a provider or a bank account, from its name in the ledger."""
    if name == BANK:
        return str(_("Transfers recorded by hand"))
    if name.startswith(f"{BANK}-"):
        return name.removeprefix(f"{BANK}-").replace("-", " ").upper()
    return provider_label(name)


def source_of(line: CloseLine) -> str:
    return line.source if line.server_id else source(line.source)
