"""What one person may approve alone, and what is never approved automatically."""

import threading
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal

import pytest

from cashier.core.times import now
from cashier.db.transactions import lock, transaction
from cashier.users import staff
from cashier.withdrawals import approval, payment_refunds, requests, second_approval
from models.accounts import Keeper
from models.deposits import Deposit
from models.payments import Payment
from models.proposals import ProposalState
from models.users import StaffRole, User
from models.withdrawals import Withdrawal
from models.withdrawals import WithdrawalState as State
from tests.support.proposals import LIST, waiting
from tests.support.withdrawals import at_once

QUEUE = "/admin/withdrawals"


@pytest.fixture
def rich(world):
    """USD 5,000 on the account, under the default settings."""
    world.deposit(40_000_000)
    world.deposit(40_000_000)
    return world


def is_approved_alone(withdrawal, by):
    return approval.approve(withdrawal.id, by).state is State.APPROVED


def page_of(client, withdrawal):
    return client.visit(f"{QUEUE}/{withdrawal.reference}").words


def test_split_withdrawals_are_summed_and_the_rest_is_confirmed_in_bulk(rich, sign_in, confirm_all):
    queue, client = [rich.withdraw(amount) for amount in (1999, 1999, 970)], sign_in(rich.staff)
    assert "≈ Rp 31,984,000" in client.visit(QUEUE).words
    for _ in range(2):
        client.forge(QUEUE, action="approve", references=[each.reference for each in queue])
    assert [each.state for each in queue] == [State.APPROVED, State.HELD, State.HELD]
    listed = client.visit(LIST).words
    assert ("Rp 31,984,000" in listed, "Rp 15,520,000" in listed, queue[1].destination.number in listed) == (True,) * 3

    confirm_all()
    assert [each.state for each in queue] == [State.APPROVED] * 3
    assert f"First approval by {rich.staff.email}" in page_of(client, queue[1])


def test_the_sum_forgets_what_is_older_than_a_day_or_was_cancelled(rich):
    old, cancelled, last = (rich.withdraw(1500) for _ in range(3))
    assert is_approved_alone(old, rich.staff)
    rich.change(old, approved_at=now() - timedelta(hours=24, seconds=1))
    assert is_approved_alone(cancelled, rich.staff)
    requests.cancel(rich.customer, cancelled.reference)
    assert is_approved_alone(last, rich.staff)


@pytest.mark.parametrize(
    ("fixed_rate", "amount", "is_alone"), [(10_000, 2000, True), (10_000, 2001, False), (40_000, 801, False)]
)
def test_a_fixed_rate_counts_at_the_market_rate_or_its_own_if_higher(world, fixed_rate, amount, is_alone):
    account = world.new_account(fixed_rate=fixed_rate)
    world.deposit(40_000_000, account=account)
    assert is_approved_alone(world.withdraw(amount, account=account), world.staff) == is_alone


def withdrawals_of_new_customers(world, count, amount):
    accounts = [world.new_account() for _ in range(count)]
    for account in accounts:
        world.deposit(32_000_000, account=account)
    return [world.withdraw(amount, account=account) for account in accounts]


def test_one_person_approves_at_most_a_hundred_million_a_day_even_under_a_second_address(world, sign_in):
    staff.invite_new("second@example.com", StaffRole.FINANCE, world.staff)
    (second_address,) = world.all(User, User.email == "second@example.com")
    *first_three, fourth, fifth = withdrawals_of_new_customers(world, 5, 1999)
    assert [is_approved_alone(each, world.staff) for each in first_three] == [True] * 3
    assert "approved alone in 24 hours above Rp 100,000,000" in page_of(sign_in(world.staff), fourth)
    assert not is_approved_alone(fourth, second_address)
    assert is_approved_alone(fifth, world.second_staff)


@pytest.mark.parametrize(("is_guarded", "approvals"), [(True, 1), (False, 2)])
def test_only_the_approvers_lock_keeps_two_approvals_from_passing_the_limit_together(
    world, monkeypatch, is_guarded, approvals
):
    world.set_policy(lone_approval_limit_idr=2_000_000)
    ids, by_id = [each.id for each in withdrawals_of_new_customers(world, 2, 100)], world.staff.id
    both_checked, is_needed = threading.Barrier(2), second_approval.is_needed

    def answer_once_both_have_checked(*arguments):
        answer = is_needed(*arguments)
        with suppress(threading.BrokenBarrierError):
            both_checked.wait(0.3 if is_guarded else 30)
        return answer

    monkeypatch.setattr(second_approval, "is_needed", answer_once_both_have_checked)
    if not is_guarded:
        monkeypatch.setattr(approval, "acquire", lambda *key: None)
    at_once(
        world.app, *(lambda each=each: approval.approve(each, world.all(User, User.id == by_id)[0]) for each in ids)
    )
    assert len(world.all(Withdrawal, Withdrawal.state == State.APPROVED)) == approvals


def test_whoever_approved_a_destination_alone_cannot_approve_its_first_payout_alone(rich, confirm_all):
    destination = rich.new_destination(rich.customer, approved_by_id=rich.staff.id)
    first, second, later = (rich.withdraw(10, destination=destination) for _ in range(3))
    assert [is_approved_alone(each, rich.staff) for each in (first, second)] == [False, False]
    confirm_all()
    assert is_approved_alone(later, rich.staff)


def test_whoever_set_an_account_up_alone_cannot_approve_its_first_withdrawal_alone(rich):
    rich.change(rich.account, set_up_by_id=rich.staff.id)
    first, by_a_colleague, later = (rich.withdraw(10) for _ in range(3))
    assert not is_approved_alone(first, rich.staff)
    assert is_approved_alone(by_a_colleague, rich.second_staff)
    assert is_approved_alone(later, rich.staff)


def test_a_first_approval_lapses_with_its_withdrawal_and_with_its_approver(rich):
    cancelled, kept = rich.withdraw(2001), rich.withdraw(2001)
    leaver = rich.new_staff(StaffRole.FINANCE)
    for withdrawal in (cancelled, kept):
        approval.approve(withdrawal.id, leaver)
    proposals = waiting(rich)
    requests.cancel(rich.customer, cancelled.reference)
    assert [proposal.state for proposal in proposals] == [ProposalState.LAPSED, ProposalState.OPEN]
    staff.deactivate(leaver.id, rich.staff)
    assert not is_approved_alone(kept, rich.staff)


def test_declining_the_first_approval_of_nobodys_money_does_not_leave_it_to_one_person(world, sign_in):
    world.pay("NOBODYS", 1_600_000, provider="xendit")
    world.run_jobs()
    (payment,), destination, by = world.all(Payment), world.new_destination(world.customer), world.staff
    with transaction():
        refund = payment_refunds.request(lock(Payment, payment.id), destination.id, by, "Theirs")
    sign_in(by).submit(LIST, "Decline selected", references=[waiting(world)[0].reference])
    assert not is_approved_alone(refund, by)


def withdraw_and_check(world, amount=50, **options):
    withdrawal = world.withdraw(amount, **options)
    world.run_jobs("trading_checks")
    return withdrawal


@pytest.fixture
def automatic(world):
    world.set_denomination(automatic_approval_up_to=100)
    return world


def test_money_that_leaves_with_no_trade_goes_to_staff_who_see_the_gain(automatic, sign_in):
    login = int(automatic.account.login)
    automatic.sandbox.set_trading(login, profit=5)  # before the deposit, so it does not count
    deposit = automatic.deposit()
    automatic.set_rate(16_200)
    withdrawal = withdraw_and_check(automatic)
    words = page_of(sign_in(automatic.staff), withdrawal)
    assert withdrawal.state is State.HELD
    for fact in (
        f"Last deposit Rp 5,000,000 {deposit.reference}",
        "Buy and sell deals 0",
        "Gain from the rate Rp 10,000",
    ):
        assert fact in words
    assert "No trade seen since the deposit" in words

    automatic.sandbox.set_trading(login, profit=Decimal("-2.50"))
    traded = withdraw_and_check(automatic)
    assert traded.state is State.APPROVED
    assert "Buy and sell deals 1 Their result −USD 2.50" in page_of(sign_in(automatic.staff), traded)


def test_unknown_trading_is_not_taken_for_trading(automatic, sign_in):
    automatic.deposit()
    automatic.sandbox.set_trading(int(automatic.account.login), profit=1)
    withdrawal = automatic.withdraw(50)
    automatic.sandbox.switch("mt5", on=False)
    automatic.run_jobs("trading_checks", rounds=1)
    assert (withdrawal.state, "Being read from MT5" in page_of(sign_in(automatic.staff), withdrawal)) == (
        State.HELD,
        True,
    )


def test_an_account_whose_trading_kasir_cannot_see_is_automatic_only_long_after_a_deposit(automatic):
    account = automatic.new_account(keeper=Keeper.KASIR)
    automatic.deposit(account=account)
    assert withdraw_and_check(automatic, account=account).state is State.HELD
    automatic.change(automatic.all(Deposit)[0], credited_at=now() - timedelta(days=31))
    assert withdraw_and_check(automatic, account=account).approved_at


def test_the_first_payout_to_a_destination_that_one_person_approved_is_never_automatic(automatic):
    automatic.deposit()
    automatic.sandbox.set_trading(int(automatic.account.login), profit=1)
    destination = automatic.new_destination(automatic.customer, approved_by_id=automatic.staff.id)
    assert withdraw_and_check(automatic, destination=destination).state is State.HELD
