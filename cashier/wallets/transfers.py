"""Funding the LIVE account from a wallet: a debit, then a credit, with no approval between them."""

from dataclasses import asdict, dataclass
from decimal import Decimal

from flask_babel import gettext as _

from cashier.accounts import operations
from cashier.accounts.balances import require_available
from cashier.accounts.binding import bind, denomination_of, lock_own, takes
from cashier.controls.policy import denomination, require_exact
from cashier.core.errors import Refused
from cashier.core.money import Money, percent_of, round_down
from cashier.core.times import now
from cashier.db import audit
from cashier.db.one_use_tokens import open_token
from cashier.db.transactions import lock_where, transaction
from cashier.deposits.eligibility import require_may_move_money
from cashier.ledger import entries
from cashier.mail import outbox
from cashier.withdrawals.requests import require_transferable
from models.accounts import Account
from models.base import db
from models.ledger import Book
from models.operations import Flow, Operation, OperationState
from models.transfers import Transfer
from models.transfers import TransferState as State
from models.users import Feature, User

TOKEN_PURPOSE = "transfer"


@dataclass(frozen=True)
class Ask:
    wallet_id: int
    account_id: int
    amount: Decimal  # what the account receives; the fee comes on top


def largest_amount(funds: Decimal, code: str) -> Decimal:
    """Return the most that these funds can transfer, after paying the transfer's fee."""
    terms = denomination(code)
    amount = round_down(funds * 100 / (100 + terms.transfer_fee_percent), terms.places)
    one_more = amount + Decimal(1).scaleb(-terms.places)  # it may fit, because the fee is rounded down
    return one_more if one_more + fee_for(one_more, code) <= funds else amount


def fee_for(amount: Decimal, code: str) -> Decimal:
    terms = denomination(code)
    return percent_of(amount, terms.transfer_fee_percent, terms.places)


def preview_fee(customer: User, ask: Ask) -> Decimal:
    with transaction():
        return _checked_fee(customer, lock_own(customer, ask.wallet_id), lock_own(customer, ask.account_id), ask.amount)


def request(customer: User, ask: Ask, shown_fee: Decimal, token: str) -> Transfer:
    with transaction():
        wallet, account = lock_own(customer, ask.wallet_id), lock_own(customer, ask.account_id)
        reference, earlier = open_token(Transfer, TOKEN_PURPOSE, customer, token, **asdict(ask))
        if earlier:
            return earlier
        fee = _checked_fee(customer, wallet, account, ask.amount)
        if fee != shown_fee:
            raise Refused(_("The fee has changed since it was shown. Review the transfer again."), status=409)
        transfer = Transfer(
            reference=reference,
            customer_id=customer.id,
            wallet_id=wallet.id,
            account_id=account.id,
            denomination=wallet.denomination,
            amount=ask.amount,
            fee=fee,
            state=State.REQUESTED,
        )
        db.session.add(transfer)
        audit.entered(transfer, customer)
        bind(account, transfer.denomination)  # now, so that a second wallet is refused before it is debited
        operations.request(Flow.TRANSFER_OUT, reference, wallet, transfer.denomination, -transfer.gross)
    return transfer


def _checked_fee(customer: User, wallet: Account, account: Account, amount: Decimal) -> Decimal:
    require_may_move_money(customer, Feature.DEPOSIT)
    require_transferable(account, wallet)
    require_exact(amount, denomination_of(wallet))
    fee = fee_for(amount, denomination_of(wallet))
    require_available(wallet, amount + fee)
    return fee


def on_debit_finished(debit: Operation) -> None:
    transfer = lock_where(Transfer, Transfer.reference == debit.reference)
    if debit.state is not OperationState.DONE:
        _finish(transfer, State.FAILED)
        return
    if transfer.account.customer_id == transfer.customer_id and takes(transfer.account, transfer.denomination, None):
        audit.move(transfer, State.CREDITING)
        entries.post(transfer.reference, "fee", Money(transfer.fee, transfer.currency), Book.TRANSIT, Book.FEES)
        target, amount = transfer.account, transfer.amount
    else:
        audit.move(transfer, State.RETURNING)
        target, amount = transfer.wallet, transfer.gross
    operations.request(
        Flow.TRANSFER_IN, transfer.reference, target, transfer.denomination, amount, caused_at=transfer.created_at
    )


def on_credit_finished(credit: Operation) -> None:
    transfer = lock_where(Transfer, Transfer.reference == credit.reference)
    transfer.ticket = credit.ticket
    _finish(transfer, State.COMPLETED if transfer.state is State.CREDITING else State.FAILED)


def _finish(transfer: Transfer, state: State) -> None:
    transfer.finished_at = now()
    audit.move(transfer, state)
    outbox.queue(
        transfer.customer_id,
        "transfer_finished",
        reference=transfer.reference,
        completed=state is State.COMPLETED,
        amount=transfer.amount,
        fee=transfer.fee,
        denomination=transfer.denomination,
    )
