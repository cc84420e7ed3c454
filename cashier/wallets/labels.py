"""What wallets and transfers are called on a page."""

from flask_babel import gettext as _
from flask_babel import pgettext

from cashier.controls.policy import plain_name
from models.accounts import Account, AccountType
from models.transfers import Transfer
from models.transfers import TransferState as State


def name_of(account: Account) -> str:
    if account.type is AccountType.WALLET:
        return str(_("%(currency)s wallet", currency=plain_name(str(account.denomination))))
    return f"{_('LIVE account')} {account.login or ''}".strip()


def status(transfer: Transfer) -> tuple[str, str]:
    if transfer.state is State.COMPLETED:
        return pgettext("transfer", "Completed"), "success"
    if transfer.state is State.FAILED:
        return pgettext("transfer", "Not made"), "neutral"
    return pgettext("transfer", "In progress"), "info"
