"""Whom to tell when an operation is done, voided, or refused for good."""

from collections.abc import Callable, Sequence

from cashier.accounts import adjustments, keeper
from cashier.bank_transfers import booking
from cashier.deposits import crediting, debts
from cashier.investments import settlement
from cashier.operation_runner import corrections
from cashier.wallets import transfers
from cashier.withdrawals import outcomes
from models.operations import Flow, Operation

Settled = Callable[[Sequence[Operation]], None]


def each(settled: Callable[[Operation], None]) -> Settled:
    def settle_each(operations: Sequence[Operation]) -> None:
        for operation in operations:
            settled(operation)

    return settle_each


SETTLED: dict[Flow, Settled] = {
    Flow.DEPOSIT: crediting.settled,
    Flow.DEBT: each(debts.settled),
    Flow.WITHDRAWAL: each(outcomes.debit_settled),
    Flow.REFUND: each(outcomes.refund_settled),
    Flow.TO_WALLET: each(outcomes.wallet_credit_settled),
    Flow.KEEPER: each(keeper.settled),
    Flow.ADJUSTMENT: each(adjustments.settled),
    Flow.CORRECTION: each(corrections.settled),
    Flow.TRANSFER_OUT: each(transfers.debit_settled),
    Flow.TRANSFER_IN: each(transfers.credit_settled),
    Flow.SPOT_DEPOSIT: each(booking.spot_credit_settled),
    Flow.INVESTMENT: each(settlement.debit_settled),
    Flow.INVESTMENT_RETURN: each(settlement.return_settled),
}
