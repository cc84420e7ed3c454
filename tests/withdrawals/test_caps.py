from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cashier.core.errors import Refused
from cashier.core.references import new_token
from cashier.operation_runner import to_ledger
from cashier.withdrawals import approval, caps, requests
from models.accounts import Account, Keeper
from models.withdrawals import Withdrawal
from models.withdrawals import WithdrawalState as State


class Clock:
    now = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.fixture
def clock(app, monkeypatch):
    clock = Clock()
    monkeypatch.setattr(caps, "now", lambda: clock.now)
    return clock


def test_a_customer_who_withdraws_every_day_for_90_days_is_never_locked_out(world, clock):
    account = world.new_account(keeper=Keeper.KASIR)
    world.set_denomination(daily_cap=10, monthly_cap=300)
    world.deposit(900 * 16_000, account=account)
    destination = world.new_destination(account.customer)
    for _ in range(90):
        ask = requests.Ask(account.id, Decimal(10), destination.id)
        withdrawal = requests.request(account.customer, ask, new_token())
        to_ledger.run_due()
        assert approval.approve(withdrawal.id, world.staff).state is State.APPROVED
        assert caps.windows(account)[0].remaining.amount == 0
        clock.now += timedelta(hours=24)
    assert account.balance == 0


def test_a_queue_that_together_passes_a_cap_is_approved_only_as_far_as_it_fits(funded, sign_in):
    funded.set_denomination(daily_cap=120)
    queue = [funded.withdraw(amount) for amount in (60, 57, 56)]
    references = [each.reference for each in reversed(queue)]
    page = sign_in(funded.staff).submit("/admin/withdrawals", "Approve selected", references=references)
    assert f"{queue[1].reference}: That passes the 24-hour cap" in page.words
    assert [each.state for each in queue] == ["approved", "held", "approved"]
    assert funded.account.daily_used == 120


STEPS = st.lists(
    st.tuples(
        st.sampled_from([0, 1, 23, 24, 25, 48, 24 * 29, 24 * 30]),
        st.decimals(1, 5_001, places=2) | st.just(Decimal(5_000)),
        st.none() | st.integers(0, 50),
    ),
    max_size=40,
)


@settings(derandomize=True, deadline=None, max_examples=80, suppress_health_check=list(HealthCheck))
@given(steps=STEPS, monthly_cap=st.sampled_from([7_000, 50_000]))
def test_the_caps_agree_with_a_list_of_what_each_window_holds(clock, steps, monthly_cap):
    source = Account(denomination="FIAT USD")
    caps.reset(source)
    source.monthly_cap = Decimal(monthly_cap)
    limits = [(timedelta(hours=24), 5_000), (timedelta(days=30), monthly_cap)]
    starts, held, standing = [None, None], [[], []], []
    for hours, gross, refund in steps:
        clock.now += timedelta(hours=hours)
        for place, (period, _) in enumerate(limits):
            if starts[place] and clock.now - starts[place] >= period:
                starts[place], held[place] = None, []
        if refund is not None and standing:
            refunded = standing.pop(refund % len(standing))
            caps.give_back(source, refunded)
            held = [[each for each in window if each is not refunded] for window in held]
        left = [cap - sum(each.gross for each in window) for (_, cap), window in zip(limits, held, strict=True)]
        assert [window.remaining.amount for window in caps.windows(source)] == left

        withdrawal = Withdrawal(amount=gross - 1, fee=Decimal(1))
        if gross > min(left):
            with pytest.raises(Refused):
                caps.consume(source, withdrawal)
        else:
            caps.consume(source, withdrawal)
            starts, held = [start or clock.now for start in starts], [[*window, withdrawal] for window in held]
            standing.append(withdrawal)
