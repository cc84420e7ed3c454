"""The exports that staff can ask for."""

from collections.abc import Callable
from typing import NamedTuple

from flask_babel import lazy_gettext as _l

from cashier.core.periods import Period
from cashier.db import audit
from cashier.db.transactions import transaction
from cashier.exports import bank_lines, books, client_money, journal, movements, records
from cashier.exports.files import Sheet
from models.accounting import Close
from models.audit import Event
from models.users import User


class Export(NamedTuple):
    label: str
    sheet: Callable[[Period], Sheet]
    hint: str = _l("Each one started in the period, with its status now.")


EXPORTS = {
    "deposits": Export(
        _l("Deposits"), movements.deposits, _l("Each deposit with its status now, and each payment that had none.")
    ),
    "withdrawals": Export(_l("Withdrawals"), movements.withdrawals),
    "fees": Export(_l("Fees"), books.fees, _l("Fees earned, and providers' fees and VAT, each on its own day.")),
    "trial-balance": Export(
        _l("Trial balance"), books.trial_balance, _l("Each book's opening and closing balance, by currency.")
    ),
    "client-money": Export(
        _l("Client money"), client_money.at_end_of, _l("Everything owed and held at the close of the last day.")
    ),
    "journal": Export(_l("Journal"), journal.journal_lines, _l("Each day in rupiah, with your account codes.")),
    "income": Export(_l("Income"), journal.income_lines, _l("Spread, fees, VAT and exchange results, in rupiah.")),
    "transfers": Export(_l("Wallet transfers"), movements.transfers),
    "bank-transfers": Export(_l("Bank transfers"), movements.bank_transfers),
    "statement-lines": Export(
        _l("Statement lines"), bank_lines.statement_lines, _l("Each line of the bank accounts, with what it is now.")
    ),
    "investments": Export(_l("Investments"), movements.investments),
    "dealer-deals": Export(_l("Dealers' deals"), records.dealer_deals, _l("Balance deals that Kasir did not make.")),
    "customers": Export(_l("Customers"), records.customers, _l("Everyone who had registered by the last day.")),
    "audit-trail": Export(_l("Audit trail"), records.audit_trail, _l("Every recorded event in the period.")),
}


def start(name: str, period: Period, by: User) -> Sheet:
    sheet = EXPORTS[name].sheet(period)
    _record(name, period, by)
    return sheet


def start_close(close: Close, by: User) -> Sheet:
    sheet = client_money.sheet(close)
    _record("client-money", Period(close.day, close.day), by)
    return sheet


def _record(name: str, period: Period, by: User) -> None:
    with transaction():
        audit.record(Event.EXPORTED, by, export=name, first_day=period.first_day, last_day=period.last_day)
