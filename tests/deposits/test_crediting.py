from datetime import timedelta
from decimal import Decimal

import pytest

from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.deposits import fixed_vas, orders
from models.accounts import Account, AccountType, Keeper
from models.deposits import Deposit, DepositState
from models.ledger import Book
from models.payments import Payment
from models.policy import FIAT_IDR, FIAT_USD
from models.rates import RateSource
from models.reviews import ReviewKind
from models.servers import Group


def test_a_paid_qris_becomes_one_deal_and_leaves_nothing_in_transit(world, provider):
    deposit = world.deposit(5_000_000, method="qris")

    (deal,) = world.deals()
    assert (deposit.state, deposit.provider, deposit.ticket) == (DepositState.CREDITED, provider, deal.ticket)
    assert deal.amount == deposit.amount == world.account.balance == Decimal("312.50")
    assert deal.comment.startswith(f"DEP:{deposit.reference}-")
    assert len(deal.comment) == 31
    assert world.account.denomination == FIAT_USD
    assert (world.book(Book.PROVIDER), world.book(Book.SUSPENSE), world.book(Book.TRANSIT, "USD")) == (-5_000_000, 0, 0)


def test_an_account_that_kasir_keeps_is_credited_in_the_ledger_alone(world):
    account = world.new_account(keeper=Keeper.KASIR)
    deposit = world.deposit(account=account)
    assert (deposit.state, account.balance, world.sandbox.deals()) == (DepositState.CREDITED, Decimal("312.5"), [])


def test_the_spread_raises_the_rate_and_the_result_rounds_down(world):
    world.set_policy(deposit_spread_percent=Decimal("0.5"))
    deposit = world.deposit(1_000_000)
    assert (deposit.rate, deposit.amount, deposit.rate_source) == (16_080, Decimal("62.18"), RateSource.JISDOR)


def test_a_fixed_rate_account_needs_no_market_rate(world):
    world.set_rate(None)
    deposit = world.deposit(account=world.new_account(fixed_rate=10_000))
    assert (deposit.state, deposit.amount, deposit.rate_source) == (DepositState.CREDITED, 500, RateSource.FIXED)


@pytest.mark.parametrize(
    ("name", "denomination", "multiplier", "booked"),
    [("real\\cent", FIAT_USD, 100, 31_250), ("real\\idr", FIAT_IDR, 1, 5_000_000)],
)
def test_the_deal_is_in_the_groups_own_units(world, name, denomination, multiplier, booked):
    group = world.add(Group(server_id=world.server.id, name=name, denomination=denomination, multiplier=multiplier))
    account = world.new_account(group=group)
    world.deposit(account=account)
    assert [deal.amount for deal in world.deals(account)] == [booked]


@pytest.mark.parametrize(("quote_lapsed", "amount"), [(False, "312.50"), (True, "400")])
def test_the_quote_holds_for_its_thirty_minutes_only(world, quote_lapsed, amount):
    deposit = world.start_deposit(method="va-bni")
    assert timedelta(minutes=29) < deposit.quote_expires_at - now() <= timedelta(minutes=30)
    world.set_rate(12_500, since=now() - timedelta(seconds=5))
    if quote_lapsed:
        world.change(deposit, quote_expires_at=now() - timedelta(seconds=5))
    world.pay(deposit.reference)
    world.run_jobs()
    assert deposit.amount == Decimal(amount)


def test_a_stale_rate_makes_the_credit_wait_for_the_next_one(world):
    world.set_rate(None)
    deposit = world.start_deposit()
    world.pay(deposit.reference, paid_at=now() + timedelta(seconds=1))
    world.run_jobs()
    assert (deposit.state, deposit.amount, world.deals()) == (DepositState.PAID, None, [])

    world.set_rate(20_000)
    world.run_until(lambda: deposit.state is DepositState.CREDITED)
    assert [deal.amount for deal in world.deals()] == [250]


def test_each_payment_into_a_fixed_va_is_its_own_deposit(world, provider):
    va = fixed_vas.open_for(world.customer, world.account.id, "va-bri")
    assert fixed_vas.open_for(world.customer, world.account.id, "va-bri") is va
    for amount_idr in (1_600_000, 1_600_000, 16_000):
        world.pay(va.reference, amount_idr, deliveries=2)
    world.run_jobs()
    assert sorted(deal.amount for deal in world.deals()) == [1, 100, 100]
    assert [deposit.state for deposit in world.all(Deposit)] == [DepositState.CREDITED] * 3


@pytest.mark.parametrize(
    ("payment", "kind"),
    [
        ({"late": True}, ReviewKind.LATE_PAYMENT),
        ({"amount_idr": 4_999_999}, ReviewKind.SHORT_PAYMENT),
        ({"amount_idr": 5_000_001}, ReviewKind.OVER_PAYMENT),
    ],
)
def test_a_payment_that_differs_from_its_order_waits_in_suspense(world, provider, payment, kind):
    deposit = world.start_deposit(method="va-bni")
    world.pay(deposit.reference, deliveries=2, **payment)
    world.run_jobs()
    assert [item.kind for item in world.open_items()] == [kind]
    assert (deposit.state, world.deals()) == (DepositState.REVIEW, [])
    assert world.book(Book.SUSPENSE) == payment.get("amount_idr", 5_000_000)


def test_a_payment_to_an_unknown_reference_is_booked_to_suspense(world, provider):
    world.pay("SOMEONE-ELSES", 70_000, provider=provider)
    world.run_jobs()
    assert ([item.kind for item in world.open_items()], world.book(Book.SUSPENSE)) == (
        [ReviewKind.UNKNOWN_REFERENCE],
        70_000,
    )


def test_money_that_arrives_under_another_binding_goes_to_review(world):
    deposit = world.start_deposit()
    world.change(world.account, fixed_rate=10_000)
    world.pay(deposit.reference)
    world.run_jobs()
    assert ([item.kind for item in world.open_items()], world.deals()) == ([ReviewKind.OTHER_BINDING], [])


def test_a_burst_is_read_through_the_list(world):
    deposits = [world.start_deposit(160_000) for _ in range(60)]
    for deposit in deposits:
        world.pay(deposit.reference)
    world.sandbox.configure(xendit_requests_per_minute=10)
    world.run_jobs()
    assert len(world.all(Payment)) == len(world.deals()) == 60


def test_a_double_tap_makes_one_deposit_and_a_reused_form_is_refused(world):
    arguments = (world.customer, world.account.id, "qris")
    first = orders.start(*arguments, 50_000, "token")
    assert orders.start(*arguments, 50_000, "token") is first
    with pytest.raises(Refused, match="used already"):
        orders.start(*arguments, 60_000, "token")
    assert len(world.sandbox.orders()) == 1


@pytest.mark.parametrize(("amount_idr", "words"), [(9_999, "smallest"), (10_000_001, "largest")])
def test_the_limits_of_qris_are_named(world, amount_idr, words):
    with pytest.raises(Refused, match=words):
        world.start_deposit(amount_idr)


def test_a_demo_account_takes_no_deposit(world):
    demo = world.add(Account(customer=world.customer, type=AccountType.DEMO))
    with pytest.raises(Refused, match="practice money"):
        world.start_deposit(account=demo)


def test_an_unverified_customer_cannot_deposit(world):
    with pytest.raises(Refused, match="verification level"):
        world.start_deposit(account=world.new_account(world.new_customer(verified=False)))


def test_a_backlog_behind_many_newer_payments_is_still_read_through_the_list(world):
    va = fixed_vas.open_for(world.customer, world.account.id, "va-bri")
    receipts = world.sandbox.pay_many([{"reference": va.reference, "amount": 16_000, "deliveries": 0}] * 260)
    for receipt in receipts[:5]:
        world.deliver(receipt)
    world.run_jobs("payments", rounds=1)
    assert {payment.payment_id for payment in world.all(Payment)} == {each.payment_id for each in receipts[:5]}
    assert [call for call in world.sandbox.counts().calls if "/v3/payments/" in call] == []
