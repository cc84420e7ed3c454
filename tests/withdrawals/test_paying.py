from decimal import Decimal

from cashier.withdrawals import approval
from models.ledger import Book
from models.withdrawals import WithdrawalState as State


def test_an_approved_withdrawal_is_paid_once_and_its_fee_is_earned(world, provider):
    world.set_denomination(withdrawal_fee=2)
    world.deposit()
    withdrawal = world.withdraw(100)
    assert (withdrawal.state, world.account.balance) == (State.HELD, Decimal("210.50"))

    approval.approve(withdrawal.id, world.staff)
    world.run_until(lambda: withdrawal.state is State.PAID)

    assert [(payout.provider, payout.amount_idr) for payout in world.sandbox.payouts()] == [(provider, 1_600_000)]
    assert (world.book(Book.FEES, "USD"), world.book(Book.TRANSIT, "USD")) == (2, 0)
