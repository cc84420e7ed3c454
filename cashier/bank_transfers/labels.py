"""What a bank transfer and its states are called on a page."""

import re

from flask_babel import gettext as _
from flask_babel import pgettext

from cashier.parsing.banks import BANKS
from models.bank import BankAccount
from models.bank_transfers import BankTransfer
from models.bank_transfers import BankTransferState as State
from models.policy import FIAT_IDR, currency_of


def title(sent_as: str) -> str:
    if sent_as == FIAT_IDR:
        return str(pgettext("method", "Bank transfer"))
    return str(_("%(currency)s top-up", currency=currency_of(sent_as)))


def status(transfer: BankTransfer) -> tuple[str, str]:
    if transfer.is_expired:
        return pgettext("deposit", "Expired"), "neutral"
    if transfer.state is State.WAITING and transfer.unique_code:
        return pgettext("transfer", "Waiting for the money"), "warning"
    return {
        State.WAITING: (pgettext("transfer", "Waiting for proof"), "warning"),
        State.SUBMITTED: (pgettext("transfer", "Being checked"), "info"),
        State.CANCELLED: (pgettext("transfer", "Cancelled"), "neutral"),
        State.REJECTED: (pgettext("transfer", "Not received"), "danger"),
        State.DEPOSITED: (pgettext("transfer", "Received"), "success"),
        State.CREDITING: (pgettext("transfer", "Received"), "info"),
        State.CREDITED: (pgettext("transfer", "Credited"), "success"),
    }[transfer.state]


def number_in(line: str) -> str | None:
    """Return the address or account number in a line of instructions, ready to paste into another app."""
    if address := re.search(r"\b[A-Za-z0-9]{25,}\b", line):
        return address[0]
    number = re.search(r"\b[0-9](?:[ .-]?[0-9]){7,}\b", line)
    return re.sub("[ .-]", "", number[0]) if number else None


def bank_name(account: BankAccount) -> str:
    return BANKS[account.bank].label
