"""A row for each deposit, withdrawal or other movement that was started in a period, in its present state."""

from collections.abc import Sequence
from typing import Any

from flask_babel import gettext as _
from sqlalchemy import Text, case, cast, exists, func, null, select, text
from sqlalchemy.orm import aliased

from cashier.core.periods import Period
from cashier.exports.batches import Part, QueryRows
from cashier.exports.files import Sheet
from cashier.history import labels
from models.accounts import Account
from models.bank_transfers import BankTransfer
from models.deposits import Deposit
from models.destinations import Destination
from models.investments import Investment, Plan
from models.payments import Payment, PaymentState
from models.transfers import Transfer
from models.users import User
from models.withdrawals import Withdrawal

IS_PAID_OR_CREDITED = "state IN ('paid', 'credited')"
_CAME_WITH_IT = Deposit.created_at <= Payment.created_at
_TAKEN_BACK_IDR = case(
    (Payment.state == PaymentState.REVERSED, Payment.amount_idr), else_=func.nullif(Payment.refunded_idr, 0)
)


def _currency(denomination: Any) -> Any:
    return func.split_part(denomination, " ", 2)


def _state_label(state: Any) -> Any:
    return case({str(each): labels.state(each)[0] for each in state.type.enum_class}, value=cast(state, Text))


def _sheet(
    title: str, model: Any, period: Period, columns: dict[str, Any], *joins: tuple[Any, Any], then: Sequence[Part] = ()
) -> Sheet:
    columns = {
        _("Reference"): model.reference,
        _("Status"): _state_label(model.state),
        _("Created (WIB)"): model.created_at,
        _("Customer"): User.legal_name,
        _("Email"): User.email,
        _("Login"): Account.login,
        **columns,
        _("CRM id"): User.external_id,
        _("Partner code"): User.partner_code,
    }
    query = select(*(column.label(None) for column in columns.values())).select_from(model)
    for table, on in ((User, User.id == model.customer_id), (Account, Account.id == model.account_id), *joins):
        query = query.outerjoin(table, on)
    # The smaller tables have no index on their time, and are read once through by id.
    keys = (model.created_at, model.id) if model in (Deposit, Withdrawal) else (model.id,)
    return Sheet(title, list(columns), QueryRows((query.where(period.holds(model.created_at)), keys), *then))


def deposits(period: Period) -> Sheet:
    """Return the period's deposits.

    Each payment's rupiah appear on one row only: its deposit's row, or a row of its own if it came without a deposit.
    """
    ordered_idr = func.coalesce(Deposit.ordered_idr, Deposit.amount_idr)
    columns = {
        _("Method"): Deposit.method,
        _("Provider"): Deposit.provider,
        _("Provider's id"): Payment.payment_id,
        _("Ordered (IDR)"): case(
            (Deposit.payment_id.is_(None) | (Deposit.created_at < Payment.created_at), ordered_idr)
        ),
        _("Received (IDR)"): case((_CAME_WITH_IT, Payment.amount_idr)),
        _("Rate"): Deposit.rate,
        _("Spread (percent)"): Deposit.spread_percent,
        _("After conversion"): Deposit.amount,
        _("Currency"): _currency(Deposit.denomination),
        _("Paid (WIB)"): Deposit.paid_at,
        _("Credited (WIB)"): Deposit.credited_at,
        _("Ticket"): cast(Deposit.ticket, Text),
        _("Taken back (IDR)"): case((_CAME_WITH_IT, _TAKEN_BACK_IDR)),
        _("Payment's status"): _state_label(Payment.state),
    }
    its_payment = Payment, Payment.id == Deposit.payment_id
    return _sheet(_("Deposits"), Deposit, period, columns, its_payment, then=[_payments_without_a_deposit(period)])


def _payments_without_a_deposit(period: Period) -> Part:
    """Select them in the columns of the deposits export."""
    # Two conditions, because each has its own index.
    is_paid = text(f"deposits.{IS_PAID_OR_CREDITED}"), text(f"NOT (deposits.{IS_PAID_OR_CREDITED})")
    has_none = (~exists().where(Deposit.payment_id == Payment.id, _CAME_WITH_IT, each) for each in is_paid)
    state, empty = _state_label(Payment.state), cast(null(), Text)
    columns: tuple[Any, ...] = (
        *(Payment.reference, state, Payment.created_at, User.legal_name, User.email, empty, empty),
        *(Payment.provider, Payment.payment_id, empty, Payment.amount_idr, empty, empty, empty, empty),
        *(Payment.paid_at, empty, empty, _TAKEN_BACK_IDR, state, User.external_id, User.partner_code),
    )
    query = select(*(column.label(f"column_{place}") for place, column in enumerate(columns))).select_from(Payment)
    query = query.outerjoin(User, User.id == Payment.customer_id)
    return query.where(period.holds(Payment.paid_at), *has_none), (Payment.paid_at, Payment.id)


def withdrawals(period: Period) -> Sheet:
    wallet = aliased(Account)
    columns = {
        _("Amount"): Withdrawal.amount,
        _("Fee"): Withdrawal.fee,
        _("Currency"): _currency(Withdrawal.denomination),
        _("Rate"): Withdrawal.rate,
        _("Spread (percent)"): Withdrawal.spread_percent,
        _("Payout (IDR)"): Withdrawal.amount_idr,
        _("Destination"): func.coalesce(func.upper(Destination.bank) + " " + Destination.number, wallet.denomination),
        _("Provider"): Withdrawal.provider,
        _("Provider's id"): Withdrawal.payout_id,
        _("Approved (WIB)"): Withdrawal.approved_at,
        _("Finished (WIB)"): Withdrawal.finished_at,
        _("Reason"): func.coalesce(Withdrawal.reason, Withdrawal.failure_code),
    }
    joins = (Destination, Destination.id == Withdrawal.destination_id), (wallet, wallet.id == Withdrawal.wallet_id)
    return _sheet(_("Withdrawals"), Withdrawal, period, columns, *joins)


def transfers(period: Period) -> Sheet:
    columns = {
        _("Amount"): Transfer.amount,
        _("Fee"): Transfer.fee,
        _("Currency"): _currency(Transfer.denomination),
        _("Finished (WIB)"): Transfer.finished_at,
        _("Ticket"): cast(Transfer.ticket, Text),
    }
    return _sheet(_("Wallet transfers"), Transfer, period, columns)


def bank_transfers(period: Period) -> Sheet:
    columns = {
        _("Amount"): BankTransfer.amount,
        _("Currency"): _currency(BankTransfer.sent_as),
        _("Bank reference"): BankTransfer.bank_reference,
        _("Paid (WIB)"): BankTransfer.received_at,
    }
    return _sheet(_("Bank transfers"), BankTransfer, period, columns)


def investments(period: Period) -> Sheet:
    columns = {
        _("Plan"): Plan.name,
        _("Amount"): Investment.principal,
        _("Result"): Investment.result,
        _("Currency"): _currency(Investment.denomination),
        _("Matures (WIB)"): Investment.matures_at,
        _("Finished (WIB)"): Investment.finished_at,
    }
    return _sheet(_("Investments"), Investment, period, columns, (Plan, Plan.id == Investment.plan_id))
