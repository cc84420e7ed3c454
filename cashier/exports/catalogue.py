"""The exports that staff can ask for."""

from collections.abc import Callable
from typing import NamedTuple

from flask_babel import lazy_gettext as _l

from cashier.core.periods import Period
from cashier.db import audit
from cashier.db.transactions import transaction
from cashier.exports import bank_lines, books, movements
from cashier.exports.files import Sheet
from models.audit import Event
from models.users import User


class Export(NamedTuple):
    label: str
    sheet: Callable[[Period], Sheet]
    hint: str = _l("Each one started in the period, with its status now.")


EXPORTS = {
    "deposits": Export(_l("Deposits"), movements.deposits),
    "withdrawals": Export(_l("Withdrawals"), movements.withdrawals),
    "fees": Export(_l("Fees"), books.fees, _l("Fees earned, and providers' fees and VAT, as they were booked.")),
    "trial-balance": Export(
        _l("Trial balance"), books.trial_balance, _l("Each book's opening and closing balance, by currency.")
    ),
    "client-money": Export(
        _l("Client money owed"), books.client_money, _l("Each account and wallet at the end of the last day.")
    ),
    "transfers": Export(_l("Wallet transfers"), movements.transfers),
    "bank-transfers": Export(_l("Bank transfers"), movements.bank_transfers),
    "statement-lines": Export(
        _l("Statement lines"), bank_lines.statement_lines, _l("Each line of the bank accounts, with what it is now.")
    ),
    "investments": Export(_l("Investments"), movements.investments),
}


def start(name: str, period: Period, by: User) -> Sheet:
    with transaction():
        audit.record(Event.EXPORTED, by, export=name, first_day=period.first_day, last_day=period.last_day)
    return EXPORTS[name].sheet(period)
