from decimal import Decimal

import pytest

from cashier.core.errors import Refused
from cashier.core.settings import settings
from cashier.core.times import now
from cashier.deposits.payments import record
from cashier.providers import routing
from models.accounts import Keeper
from models.deposits import Debt, DebtState, DepositState
from models.ledger import Book
from models.operations import Operation, OperationState
from models.payments import Payment, PaymentState
from models.reviews import ReviewKind


def reverse(world, deposit):
    receipt_id = world.sandbox.payments(deposit.reference)[-1].id
    world.sandbox.reverse_payment(receipt_id, deliveries=0)
    reports = routing.gateways()[deposit.provider].order_payments(deposit.reference)
    for _ in range(2):
        assert record(deposit.provider, reports).failed == []


def paid_deposit(world):
    deposit = world.start_deposit(method="va-permata")
    world.pay(deposit.reference)
    world.run_jobs("payments")
    return deposit


def assert_nothing_is_left(world):
    assert [payment.state for payment in world.all(Payment)] == [PaymentState.REVERSED]
    assert [world.book(book, currency) for book in Book for currency in ("IDR", "USD")] == [0] * 2 * len(Book)
    assert world.open_items() == []


def test_a_reversal_voids_a_credit_that_was_not_sent(world, provider):
    deposit = paid_deposit(world)
    reverse(world, deposit)
    world.run_jobs()
    assert (deposit.state, world.deals()) == (DepositState.REVERSED, [])
    assert_nothing_is_left(world)


@pytest.mark.parametrize("keeper", list(Keeper))
def test_a_reversal_after_the_credit_is_collected_by_a_debit(world, provider, keeper):
    account = world.new_account(keeper=keeper)
    reverse(world, world.deposit(account=account, method="va-permata"))
    world.run_jobs()
    assert (account.balance, [debt.state for debt in world.all(Debt)]) == (0, [DebtState.CLEARED])
    assert sum(deal.amount for deal in world.sandbox.deals()) == 0
    assert_nothing_is_left(world)


@pytest.mark.parametrize(("effect", "deals"), [("drop_reply", 2), ("drop_request", 0)])
def test_a_reversal_waits_for_a_credit_whose_outcome_is_unknown(world, effect, deals):
    settings().mt5_quiet_seconds = 0.01
    deposit = paid_deposit(world)
    world.sandbox.add_fault("mt5", "/trade/balance", effect)
    world.run_jobs("operations", rounds=1)
    (credit,) = world.all(Operation, Operation.state == OperationState.UNKNOWN)
    world.change(credit, deadline=now())
    reverse(world, deposit)
    world.run_until(lambda: world.all(Debt, Debt.state == DebtState.CLEARED))
    assert len(world.deals()) == deals
    assert_nothing_is_left(world)


def test_a_debt_that_cannot_be_collected_blocks_withdrawals(world):
    deposit = world.deposit()
    world.sandbox.set_trading(int(world.account.login), profit=-100)
    reverse(world, deposit)
    world.run_jobs()
    assert [item.kind for item in world.open_items()] == [ReviewKind.DEBT_UNCOLLECTED]
    assert world.book(Book.DEBT, "USD") == Decimal("-312.50")
    with pytest.raises(Refused, match="was reversed"):
        world.withdraw(10)


def test_a_payment_first_seen_as_reversed_credits_nothing(world):
    deposit = world.start_deposit()
    world.pay(deposit.reference, deliveries=0)
    reverse(world, deposit)
    world.run_jobs()
    assert (deposit.state, world.deals()) == (DepositState.WAITING, [])
    assert_nothing_is_left(world)


def test_reversing_a_payment_in_review_closes_its_item(world):
    deposit = world.start_deposit(method="va-bni")
    world.pay(deposit.reference, 1_000_000)
    world.run_jobs()
    reverse(world, deposit)
    assert deposit.state is DepositState.CLOSED
    assert_nothing_is_left(world)
