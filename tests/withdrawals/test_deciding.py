import threading
from contextlib import suppress
from decimal import Decimal
from functools import partial

import pytest

from cashier.core.errors import Refused
from cashier.core.references import new_token
from cashier.core.settings import settings
from cashier.core.times import now
from cashier.db import transactions
from cashier.deposits import suspense
from cashier.operation_runner import to_mt5 as on_mt5_runner
from cashier.withdrawals import approval, caps, manual_payouts, requests
from models.accounts import Keeper
from models.base import db
from models.operations import Flow, Operation, OperationState
from models.users import User
from models.withdrawals import Withdrawal
from models.withdrawals import WithdrawalState as State
from tests.support.withdrawals import (
    START,
    approved,
    assert_paid_once,
    assert_refunded_once,
    at_once,
    gateway,
    on_mt5,
    settle,
)


def approving(withdrawal, staff):
    withdrawal_id, staff_id = withdrawal.id, staff.id
    return lambda: approval.approve(withdrawal_id, db.session.get(User, staff_id))


def cancelling(withdrawal):
    reference, customer_id = withdrawal.reference, withdrawal.customer_id
    return lambda: requests.cancel(db.session.get(User, customer_id), reference)


def requesting(world, account, amount):
    ask = requests.Ask(account.id, Decimal(amount), world.new_destination(account.customer).id)
    customer_id = account.customer_id
    return lambda: requests.request(db.session.get(User, customer_id), ask, new_token())


def test_two_staff_approving_at_once_pay_once(funded, provider):
    withdrawal = funded.withdraw(100)
    at_once(funded.app, approving(withdrawal, funded.staff), approving(withdrawal, funded.second_staff))
    assert_paid_once(funded, withdrawal)


def test_a_cancel_racing_an_approval_is_refunded_once(funded, provider):
    withdrawal = funded.withdraw(100)
    at_once(funded.app, approving(withdrawal, funded.staff), cancelling(withdrawal))
    assert_refunded_once(funded, withdrawal, State.CANCELLED)
    assert not funded.sandbox.payouts()


@pytest.mark.parametrize("cancel_first", [True, False])
def test_a_cancel_racing_the_worker_ends_in_a_payout_or_a_refund(funded, provider, monkeypatch, cancel_first):
    withdrawal = approved(funded)
    cancel, results = cancelling(withdrawal), []
    sender = type(gateway(provider))
    step = "balance_idr" if cancel_first else "send_payout"  # either side of the worker's claim
    original = getattr(sender, step)
    monkeypatch.setattr(sender, step, lambda *args: (results.extend(at_once(funded.app, cancel)), original(*args))[1])
    if cancel_first:
        assert_refunded_once(funded, withdrawal, State.CANCELLED)
        assert not funded.sandbox.payouts()
    else:
        assert_paid_once(funded, withdrawal)
        assert isinstance(results[0], Refused)


@pytest.mark.parametrize("effect", ["drop_reply", "drop_request"])
def test_a_cancel_while_the_debit_is_unknown_waits_for_its_outcome(funded, effect):
    settings().mt5_quiet_seconds = 0.01
    funded.sandbox.add_fault("mt5", "/trade/balance", effect)
    withdrawal = requesting(funded, funded.account, 100)()
    on_mt5_runner.run_due(funded.server.id)
    (debit,) = funded.all(Operation, Operation.flow == Flow.WITHDRAWAL)
    assert debit.state is OperationState.UNKNOWN
    cancelling(withdrawal)()
    assert withdrawal.state is State.REQUESTED
    if effect == "drop_reply":
        assert_refunded_once(funded, withdrawal, State.CANCELLED)
    else:
        funded.change(debit, deadline=now())
        funded.run_until(lambda: withdrawal.state is State.CANCELLED)
        assert (len(funded.deals()), on_mt5(funded), withdrawal.refunded_at) == (1, START, None)


def test_a_rejection_while_the_debit_is_unknown_ends_as_rejected_whatever_its_reason(funded):
    funded.sandbox.add_fault("mt5", "/trade/balance", "drop_reply")
    withdrawal = requesting(funded, funded.account, 100)()
    on_mt5_runner.run_due(funded.server.id)
    requests.reject(withdrawal.id, "", funded.staff)
    assert withdrawal.state is State.REQUESTED
    assert_refunded_once(funded, withdrawal, State.REJECTED)


@pytest.mark.parametrize("keeper", Keeper)
def test_of_two_requests_that_together_pass_the_balance_one_is_held(world, keeper):
    account = world.new_account(keeper=keeper)
    world.deposit(account=account)
    at_once(world.app, requesting(world, account, 200), requesting(world, account, 200))
    settle(world)
    states = sorted(withdrawal.state for withdrawal in world.all(Withdrawal))
    assert states == ([State.HELD, State.REJECTED] if keeper is Keeper.MT5 else [State.HELD])
    assert account.balance == START - 200


@pytest.mark.parametrize(("is_guarded", "approvals"), [(True, 1), (False, 2)])
def test_only_the_customers_lock_keeps_two_approvals_from_passing_a_cap_together(
    funded, monkeypatch, is_guarded, approvals
):
    funded.set_denomination(daily_cap=150)
    first, second = funded.withdraw(100), funded.withdraw(100)
    both_checked, count = threading.Barrier(2), caps.count

    def count_once_both_have_checked(*arguments):
        with suppress(threading.BrokenBarrierError):
            both_checked.wait(0.3 if is_guarded else 30)
        count(*arguments)

    monkeypatch.setattr(caps, "count", count_once_both_have_checked)
    if not is_guarded:
        monkeypatch.setattr(transactions, "lock_customers", lambda customer_ids: None)
    at_once(funded.app, approving(first, funded.staff), approving(second, funded.second_staff))
    assert len(funded.all(Withdrawal, Withdrawal.state == State.APPROVED)) == approvals


def test_a_large_withdrawal_needs_two_people_neither_of_them_its_owner(funded):
    funded.set_denomination(second_approval_above=101)  # the fee takes it over
    withdrawal = approved(funded)
    for person in (funded.staff, funded.customer):
        for decide in (approval.approve, manual_payouts.take, partial(mark_paid, "FT0001")):
            with pytest.raises(Refused):
                decide(withdrawal.id, person)
    assert (withdrawal.state, funded.account.daily_used) == (State.HELD, 0)
    approval.approve(withdrawal.id, funded.second_staff)
    assert_paid_once(funded, withdrawal)


def mark_paid(bank_reference, withdrawal_id, by):
    manual_payouts.mark_paid(withdrawal_id, bank_reference, by)


def test_only_small_amounts_with_settled_credentials_are_approved_automatically(funded):
    funded.set_denomination(automatic_approval_up_to=52)
    funded.sandbox.set_trading(int(funded.account.login), profit=1)
    small, large = funded.withdraw(50), funded.withdraw("50.01")
    funded.run_jobs("trading_checks")
    funded.change(funded.customer, credentials_changed_at=now())
    after_a_change = funded.withdraw(10)
    funded.run_jobs("trading_checks")
    assert [bool(each.approved_at) for each in (small, large, after_a_change)] == [True, False, False]


def test_a_stale_rate_makes_approval_wait(funded):
    withdrawal = funded.withdraw(100)
    funded.set_rate(None)
    with pytest.raises(Refused, match="stale"):
        approval.approve(withdrawal.id, funded.staff)


def test_a_debt_that_arises_after_approval_stops_the_payout_and_staff_see_it(world, sign_in):
    deposit = world.deposit()
    withdrawal = approved(world)
    with transactions.transaction():
        suspense.reverse_by_staff(
            transactions.lock(type(deposit), deposit.id), world.staff, "Paid from a stolen account"
        )
    settle(world)
    assert (withdrawal.state, world.sandbox.payouts()) == (State.APPROVED, [])
    assert "Owes USD 312.50" in sign_in(world.staff).visit("/admin/withdrawals?state=approved").words


@pytest.mark.parametrize("typed", ["0xAB-12 cd", "ab12CD", "ＡＢ１２ＣＤ"])  # noqa: RUF001
def test_a_bank_reference_has_one_spelling(typed):
    assert manual_payouts.plain_reference(typed) == "AB12CD"
