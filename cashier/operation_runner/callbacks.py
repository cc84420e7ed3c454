"""The function that each flow has called when its operation is done, voided, or refused for good."""

from collections.abc import Callable, Sequence

from cashier.accounts import adjustments, keeper
from cashier.bank_transfers import booking
from cashier.deposits import crediting, debts
from cashier.investments import maturity
from cashier.operation_runner import corrections
from cashier.wallets import transfers
from cashier.withdrawals import outcomes
from models.operations import Flow, Operation

OnFinished = Callable[[Sequence[Operation]], None]


def each(on_finished: Callable[[Operation], None]) -> OnFinished:
    """Turn a callback for one operation into a callback for a batch."""

    def call_for_each(operations: Sequence[Operation]) -> None:
        for operation in operations:
            on_finished(operation)

    return call_for_each


ON_FINISHED: dict[Flow, OnFinished] = {
    Flow.DEPOSIT: crediting.on_finished,
    Flow.DEBT: each(debts.on_finished),
    Flow.WITHDRAWAL: each(outcomes.on_debit_finished),
    Flow.REFUND: each(outcomes.on_refund_finished),
    Flow.TO_WALLET: each(outcomes.on_wallet_credit_finished),
    Flow.KEEPER: each(keeper.on_finished),
    Flow.ADJUSTMENT: each(adjustments.on_finished),
    Flow.CORRECTION: each(corrections.on_finished),
    Flow.TRANSFER_OUT: each(transfers.on_debit_finished),
    Flow.TRANSFER_IN: each(transfers.on_credit_finished),
    Flow.SPOT_DEPOSIT: each(booking.on_spot_credit_finished),
    Flow.INVESTMENT: each(maturity.on_debit_finished),
    Flow.INVESTMENT_RETURN: each(maturity.on_return_finished),
}
