import pytest

from cashier.controls import pauses
from cashier.core.errors import Refused
from cashier.db.enqueue import redis, rq_queue
from cashier.withdrawals import approval
from models.audit import Event
from models.deposits import DepositState
from models.payments import Payment
from models.policy import Pause
from models.withdrawals import WithdrawalState
from tests.support.people import new_staff
from tests.support.settings import audited, run_kasir

PAGE = "/admin/switches"


@pytest.mark.parametrize("whose", ["everyone's", "one customer's"])
def test_paused_money_is_recorded_but_moves_only_after_resuming(world, whose):
    options = [] if whose == "everyone's" else ["--customer", world.customer.email.upper()]
    world.deposit()
    deposit = world.start_deposit()
    assert "Paused:" in run_kasir("pause", *options)

    world.pay(deposit.reference)
    world.run_jobs()
    assert (len(world.all(Payment)), len(world.deals())) == (2, 1)
    for request in (world.start_deposit, lambda: world.withdraw(10)):
        with pytest.raises(Refused) as refusal:
            request()
        assert refusal.value.status == 409
    if options:
        assert world.deposit(account=world.new_account()).state is DepositState.CREDITED

    redis().flushall()
    assert run_kasir("resume", *options) == "Nothing is paused.\n"
    assert rq_queue("payouts:xendit").count == rq_queue(f"operations:{world.server.id}").count == 1
    world.run_jobs()
    assert (deposit.state, len(world.deals())) == (DepositState.CREDITED, 2)


@pytest.mark.parametrize("options", [["--payouts"], ["--provider", "xendit", "--provider", "midtrans"], []])
def test_an_approved_payout_waits_while_paused(world, options):
    world.deposit()
    withdrawal = world.withdraw(100)
    approval.approve(withdrawal.id, world.staff)
    run_kasir("pause", *options)

    world.run_jobs()
    assert (withdrawal.state, world.sandbox.payouts()) == (WithdrawalState.APPROVED, [])

    run_kasir("resume", *options)
    world.run_until(lambda: withdrawal.state is WithdrawalState.PAID)


def test_paused_payouts_leave_deposits_running(world):
    run_kasir("pause", "--payouts")
    assert world.deposit().state is DepositState.CREDITED


def test_a_paused_method_takes_no_new_orders_and_still_credits_old_ones(world):
    deposit = world.start_deposit(method="qris")
    run_kasir("pause", "--method", "QRIS")
    with pytest.raises(Refused):
        world.start_deposit(method="qris")
    world.pay(deposit.reference)
    assert world.deposit(method="va-bri").state is deposit.state is DepositState.CREDITED


def test_a_paused_provider_is_passed_over_and_still_credits_old_orders(world, provider):
    deposit = world.start_deposit()
    run_kasir("pause", "--provider", provider)
    world.pay(deposit.reference)
    assert world.deposit().provider != provider
    assert deposit.state is DepositState.CREDITED


@pytest.mark.parametrize("option", ["--method", "--provider", "--customer"])
@pytest.mark.parametrize("name", ["nonesuch", ""])
def test_an_unknown_name_pauses_nothing(world, option, name):
    assert "Error:" in run_kasir("pause", "--payouts", option, name, expect=1)
    assert world.all(Pause) == []


def test_the_restore_switch_is_shown_and_cannot_be_lifted_here(world, administrator):
    pauses.pause(pauses.RESTORE, "Restored", None)
    assert "kasir reconcile" in run_kasir("resume")
    assert "after a database restore" in administrator.visit(PAGE).words
    administrator.forge(f"{PAGE}/resume", scope=pauses.RESTORE, expect=409)
    administrator.forge(f"{PAGE}/pause", scope=pauses.RESTORE, reason="Again", expect=422)
    assert pauses.paused_among(pauses.RESTORE)


def test_operations_pause_and_finance_resumes(world, sign_in):
    operator, finance = sign_in(new_staff("operations")), sign_in(new_staff("finance"))
    operator.submit(PAGE, "Pause", scope="payouts", reason="Bank holiday")
    page = operator.submit(f"{PAGE}?customer={world.customer.id}", "Pause this customer", reason="Dispute")
    assert f"Customer {world.customer.email} Dispute" in page.words
    operator.submit(PAGE, "Pause this customer", customer="nobody@example.com", reason="Typo", expect=422)
    operator.forge(f"{PAGE}/resume", scope="payouts", expect=403)

    finance.submit(PAGE, "Resume")
    assert [pause.scope for pause in world.all(Pause)] == [pauses.of_customer(world.customer.id)]
    assert [len(audited(event)) for event in (Event.PAUSED, Event.RESUMED)] == [2, 1]
