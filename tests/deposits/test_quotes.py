"""A quote is honoured, but is no free option."""

from datetime import timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cashier.core.times import now
from cashier.rates.quotes import Market
from models.deposits import DepositState
from models.policy import FIAT_USD


def pay_after_a_move(world, amount_idr, ordered_at, paid_at):
    world.set_rate(ordered_at)
    deposit = world.start_deposit(amount_idr, method="va-bri")
    world.set_rate(paid_at)
    world.pay(deposit.reference, paid_at=now() + timedelta(seconds=1))
    world.run_jobs(rounds=1)
    return deposit


@pytest.fixture
def with_spreads(world):
    world.set_policy(deposit_spread_percent=Decimal("0.5"), withdrawal_spread_percent=Decimal("0.5"))
    return world


@pytest.mark.parametrize(
    ("market", "rate", "dollars"),
    [(17_000, "16915", "1950.93"), (16_600, "16582.50", "1990.04"), (16_000, "16582.50", "1990.04")],
)
def test_a_deposit_takes_the_higher_of_its_quote_and_the_withdrawal_rate(with_spreads, market, rate, dollars):
    deposit = pay_after_a_move(with_spreads, 33_000_000, 16_500, market)
    assert (deposit.rate, deposit.amount) == (Decimal(rate), Decimal(dollars))
    assert [deal.amount for deal in with_spreads.deals()] == [Decimal(dollars)]


def test_depositing_and_withdrawing_at_once_never_gains(with_spreads):
    @settings(derandomize=True, max_examples=12, deadline=None)
    @given(st.integers(10_000, 40_000_000), st.integers(15_000, 18_000), st.integers(15_000, 18_000))
    def check(amount_idr, ordered_at, paid_at):
        deposit = pay_after_a_move(with_spreads, amount_idr, ordered_at, paid_at)
        assert Market().withdrawal_quote(FIAT_USD, None).to_rupiah(deposit.amount) <= amount_idr

    check()


def test_a_quoted_payment_waits_while_the_rate_is_stale_and_then_keeps_its_quote(world):
    deposit = pay_after_a_move(world, 5_000_000, 16_000, None)
    assert (deposit.state, deposit.amount) == (DepositState.PAID, None)
    world.set_rate(15_000)
    world.run_until(lambda: deposit.state is DepositState.CREDITED)
    assert deposit.amount == Decimal("312.50")


def test_the_rule_is_stated_before_the_customer_pays(world, sign_in):
    client = sign_in(world.account.customer)
    check = client.submit("/forex/deposit", method="qris", amount="5.000.000")
    assert "unless our withdrawal rate rises above it" in check.words
    assert "unless our withdrawal rate has risen above it" in client.submit(check, "Confirm and pay").words
