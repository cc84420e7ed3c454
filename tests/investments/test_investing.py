import signal
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal

import pytest
from sqlalchemy import text
from sqlalchemy.exc import IntegrityError

from cashier.controls import pauses
from cashier.core.errors import Refused
from cashier.db.transactions import transaction
from cashier.deposits import suspense
from cashier.investments import maturity, plans, requests, results
from cashier.investments.holdings import has_active
from cashier.ledger import checks
from cashier.operation_runner import to_mt5
from models.accounts import Keeper
from models.alarms import Alarm
from models.base import db
from models.deposits import Deposit
from models.investments import Cancellation, Investment
from models.investments import InvestmentState as State
from models.ledger import Book
from models.operations import Flow, Operation, OperationState
from models.policy import FIAT_IDR
from models.users import User
from tests.support.wallets import (
    DRAFT,
    SETTLING,
    age,
    ask_to_invest,
    at_once,
    confirm_result,
    held,
    invest,
    new_plan,
    wallet_of,
)
from tests.support.world import wait_until

FUNDS = Decimal("312.50")


@pytest.fixture
def plan(world):
    return new_plan(world)


@pytest.fixture
def investment(world, keeper, plan):
    """USD 100 for 30 days, active."""
    world.deposit()
    return invest(world, plan)


def assert_all_settled(world, balance):
    assert (held(world), has_active(world.account)) == (balance, False)
    assert (world.book(Book.INVESTED, "USD"), world.book(Book.TRANSIT, "USD"), list(checks.breaks())) == (0, 0, [])


def active_alarms(world):
    return [
        alarm.evidence["outcome"]
        for alarm in world.all(Alarm, Alarm.kind == maturity.ALARM, Alarm.cleared_at.is_(None))
    ]


@pytest.mark.parametrize("result", ["12.34", "0", "-40", "-100"])
def test_the_realised_result_is_paid_at_maturity_and_once(world, investment, result, sent_mail):
    confirm_result(world, investment, result)
    world.run_jobs(*SETTLING)
    assert (investment.state, held(world), has_active(world.account)) == (State.ACTIVE, FUNDS - 100, True)
    assert (world.book(Book.INVESTED, "USD"), list(checks.breaks())) == (100, [])

    age(world, investment, 30)
    world.run_jobs(*SETTLING)
    age(world, investment, 60)
    world.run_jobs(*SETTLING)
    assert (investment.state, world.book(Book.INVESTMENT_RESULTS, "USD")) == (State.COMPLETED, -Decimal(result))
    assert_all_settled(world, FUNDS + Decimal(result))
    (ended,) = (mail for mail in sent_mail() if mail.subject == "Your investment has ended")
    assert f"{100 + Decimal(result):.2f}" in ended.text


def test_a_result_needs_a_second_person_and_stays_within_the_principal(world, investment):
    with pytest.raises(Refused, match="cannot exceed the principal"):
        results.record(investment.id, Decimal("-100.01"), "Statement", world.staff)
    proposal = results.record(investment.id, Decimal(5), "Statement", world.staff)
    with pytest.raises(Refused, match="second, different person"):
        results.confirm(proposal.id, world.staff)
    with pytest.raises(IntegrityError, match="loss_within_principal"):
        world.change(investment, result=-101, evidence="None")


def test_a_correction_holds_the_payout_until_it_is_decided(world, investment):
    confirm_result(world, investment, 50)
    correction = results.record(investment.id, Decimal(5), "A slip", world.staff)
    age(world, investment, 30)
    world.run_jobs(*SETTLING)
    assert investment.state is State.ACTIVE
    results.confirm(correction.id, world.second_staff)
    world.run_jobs(*SETTLING)
    assert_all_settled(world, FUNDS + 5)


def test_with_no_result_after_the_grace_period_staff_are_alerted_and_the_principal_refunded(world, investment):
    age(world, investment, 36.9)
    world.run_jobs(*SETTLING)
    assert (investment.state, investment.due_at, active_alarms(world)) == (State.ACTIVE, investment.grace_ends_at, [])
    age(world, investment, 37)
    world.run_jobs(*SETTLING)
    assert (investment.state, investment.cancellation) == (State.CANCELLED, Cancellation.NO_RESULT)
    assert active_alarms(world) == ["principal refunded"]
    assert_all_settled(world, FUNDS)


@pytest.mark.parametrize(("confirmed", "change", "alarms"), [(True, -30, []), (False, 0, ["principal refunded"])])
def test_a_result_that_still_waits_holds_the_refund_and_sounds_the_alarm(world, investment, confirmed, change, alarms):
    proposal = results.record(investment.id, Decimal(-30), "Statement", world.staff)
    age(world, investment, 40)
    world.run_jobs(*SETTLING)
    assert (investment.state, active_alarms(world)) == (State.ACTIVE, ["waits for a second person"])
    if confirmed:
        results.confirm(proposal.id, world.second_staff)
    else:
        results.decline(proposal.id, world.second_staff)
        world.change(investment, declined_at=investment.declined_at - timedelta(days=3))
    world.run_until(lambda: investment.finished_at, *SETTLING)
    assert active_alarms(world) == alarms
    assert_all_settled(world, FUNDS + change)


def test_declining_a_slip_after_the_grace_period_leaves_time_for_the_right_loss(world, investment, sign_in):
    slip = results.record(investment.id, Decimal(-3), "Statement", world.staff)
    age(world, investment, 40)
    sign_in(world.second_staff).submit(f"/admin/investments/results/{slip.id}", "Decline this record")
    world.run_jobs(*SETTLING)
    assert (investment.state, investment.due_at) == (State.ACTIVE, investment.declined_at + timedelta(days=3))
    confirm_result(world, investment, -30)
    world.run_jobs(*SETTLING)
    assert_all_settled(world, FUNDS - 30)


@pytest.mark.parametrize("in_bulk", [False, True])
def test_nobody_declines_their_own_loss(world, plan, in_bulk):
    world.account = world.new_account(
        world.change(world.second_staff, legal_name="Contoh Dua", level=world.customer.level)
    )
    world.deposit()
    investment = invest(world, plan)
    if in_bulk:
        cohort = results.Cohort(plan.id, 30, date(2000, 1, 1), date(2100, 1, 1))
        proposal = results.record_for_cohort(cohort, Decimal(-30), "Statement", world.staff, "token")
    else:
        proposal = results.record(investment.id, Decimal(-30), "Statement", world.staff)
    with pytest.raises(Refused, match="your own money"):
        results.decline(proposal.id, world.second_staff)
    assert investment.has_waiting_result


def test_a_cancellation_refunds_once_and_the_account_is_held_until_it_is_done(world, investment):
    for _ in range(2):
        requests.cancel(world.customer, investment.reference)
    assert (investment.state, has_active(world.account)) == (State.REFUNDING, True)
    age(world, investment, 40)
    world.run_jobs(*SETTLING)
    assert investment.state is State.CANCELLED
    assert_all_settled(world, FUNDS)


def test_a_cancellation_before_the_debit_moves_nothing(world, keeper, plan):
    world.deposit()
    investment = ask_to_invest(world, plan)
    assert has_active(world.account)
    requests.cancel(world.customer, investment.reference)
    world.run_jobs()
    assert [debit.state for debit in world.all(Operation, Operation.flow != Flow.DEPOSIT)] == [OperationState.VOIDED]
    assert_all_settled(world, FUNDS)


def test_a_cancellation_while_the_debit_is_in_doubt_waits_for_its_outcome(world, plan):
    world.deposit()
    investment = ask_to_invest(world, plan)
    world.sandbox.add_fault("mt5", "/trade/balance", "drop_reply")
    to_mt5.run_due(world.server.id)
    requests.cancel(world.customer, investment.reference)
    assert investment.state is State.REQUESTED
    world.run_until(lambda: investment.state is State.CANCELLED)
    assert [deal.amount for deal in world.deals()] == [FUNDS, -100, 100]


def test_nobody_cancels_their_way_out_of_a_loss(world, investment):
    def assert_refused(words):
        with pytest.raises(Refused, match=words):
            requests.cancel(world.customer, investment.reference)
        with pytest.raises(Refused, match=words):
            requests.cancel_by_staff(investment.id, "Asked nicely", world.staff)

    proposal = results.record(investment.id, Decimal(-50), "Statement", world.staff)
    assert_refused("result has been recorded")
    results.decline(proposal.id, world.staff)
    age(world, investment, 30)
    assert_refused("has matured")
    age(world, investment, 0)
    confirm_result(world, investment, -50)
    assert_refused("result has been recorded")


def test_after_the_days_to_cancel_only_staff_can(world, investment):
    age(world, investment, 1)
    with pytest.raises(Refused, match="has passed"):
        requests.cancel(world.customer, investment.reference)
    requests.cancel_by_staff(investment.id, "Plan closed", world.staff)
    world.run_jobs()
    assert_all_settled(world, FUNDS)


def test_settlement_racing_cancellation_returns_the_money_one_way_only(world, keeper, plan):
    world.deposit()
    ids, balance = [world.customer.id, world.staff.id, world.second_staff.id], FUNDS
    for _ in range(8):
        investment = invest(world, plan, 20)
        row_id, reference = investment.id, investment.reference

        def cancel(reference=reference):
            requests.cancel(db.session.get(User, ids[0]), reference)

        def record_mature_and_settle(row_id=row_id):
            proposal = results.record(row_id, Decimal(-5), "Statement", db.session.get(User, ids[1]))
            results.confirm(proposal.id, db.session.get(User, ids[2]))
            age(world, db.session.get(Investment, row_id), 30)
            maturity.pay_out_due()

        cancelled, settled, _ = at_once(world, cancel, record_mature_and_settle, maturity.pay_out_due)
        world.run_jobs(*SETTLING)
        assert isinstance(cancelled, Refused) != isinstance(settled, Refused)
        assert investment.state is (State.COMPLETED if cancelled else State.CANCELLED)
        balance -= 5 if cancelled else 0
        assert_all_settled(world, balance)


@pytest.mark.parametrize("first", ["settlement", "cancellation"])
def test_whichever_commits_between_the_others_read_and_its_lock_wins_alone(world, investment, monkeypatch, first):
    staff_id, row_id, real_lock = world.staff.id, investment.id, maturity.lock

    def cancel():
        requests.cancel_by_staff(row_id, "Plan closed", db.session.get(User, staff_id))

    def let_the_grace_period_end():
        age(world, db.session.get(Investment, row_id), 40)

    def cancel_and_lapse():
        cancel()
        let_the_grace_period_end()

    def lapse_and_settle():
        let_the_grace_period_end()
        maturity.pay_out_due()

    def lock_after(rival):
        def lock(*arguments):
            stale = db.session.get(Investment, row_id)
            assert (stale.state, at_once(world, rival, refresh=False)) == (State.ACTIVE, [None])
            return real_lock(*arguments)

        return lock

    if first == "cancellation":
        world.make_all_due()
        monkeypatch.setattr(maturity, "lock", lock_after(cancel_and_lapse))
        maturity.pay_out_due()
    else:
        monkeypatch.setattr(requests, "lock", lock_after(lapse_and_settle))
        cancel()
    monkeypatch.setattr(maturity, "lock", real_lock)
    world.run_jobs()
    (investment,) = world.all(Investment)
    assert investment.cancellation is (Cancellation.NO_RESULT if first == "settlement" else Cancellation.BY_STAFF)
    assert_all_settled(world, FUNDS)


def test_a_settlement_job_killed_in_its_transaction_pays_once_afterwards(world, investment, processes):
    confirm_result(world, investment, 25)
    age(world, investment, 30)
    blocked = text("SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'entries'::regclass")
    with db.engine.begin() as connection:
        # The job stops at its postings, with the new state and the operation written but not committed.
        connection.execute(text("LOCK entries IN SHARE MODE"))
        processes.start("clock")
        worker = processes.start("worker", "background")
        wait_until(lambda: db.session.scalar(blocked), 90)
        worker.send_signal(signal.SIGKILL)
        worker.wait()
    assert (world.all(Operation, Operation.flow == Flow.INVESTMENT_RETURN), investment.state) == ([], State.ACTIVE)

    processes.start("worker", "background")
    wait_until(lambda: investment.state is State.PAYING, 90)
    world.run_jobs()
    assert investment.state is State.COMPLETED
    assert_all_settled(world, FUNDS + 25)


def test_a_worker_killed_after_mt5_booked_the_payout_does_not_pay_again(world, plan, processes):
    world.deposit()
    investment = invest(world, plan)
    confirm_result(world, investment, 25)
    age(world, investment, 30)
    world.run_jobs("investments")
    world.sandbox.add_fault("mt5", "/trade/balance", "hold_reply")
    worker = processes.start("worker", "money")
    world.sandbox.wait_until_held(timeout_seconds=90)
    worker.send_signal(signal.SIGKILL)
    worker.wait()
    world.sandbox.release(drop=True)
    world.run_until(lambda: investment.state is State.COMPLETED, *SETTLING)
    assert [deal.amount for deal in world.deals()] == [FUNDS, -100, 125]


def test_a_debit_that_the_keeper_refuses_starts_nothing(world, keeper, plan, sent_mail):
    deposit = world.deposit()
    if keeper is Keeper.MT5:
        world.sandbox.set_trading(int(world.account.login), margin=300)
        investment = invest(world, plan)
    else:
        investment = ask_to_invest(world, plan)
        debit = world.all(Operation, Operation.flow == Flow.INVESTMENT)[0]
        world.change(debit, due_at=None)  # a reversal empties the account first
        with transaction():
            suspense.reverse_by_staff(deposit, world.staff, "Charged back")
        world.run_jobs()
        world.change(debit, due_at=debit.created_at)
        world.run_jobs()
    assert (investment.state, investment.matures_at) == (State.FAILED, None)
    assert_all_settled(world, FUNDS if keeper is Keeper.MT5 else 0)
    assert "Your investment did not start" in [mail.subject for mail in sent_mail()]


def test_a_plan_in_another_denomination_is_refused_naming_both(world, keeper):
    world.deposit()
    with pytest.raises(Refused, match=r"(in|holds) USD, so it cannot move IDR"):
        invest(world, new_plan(world, denomination=FIAT_IDR))


def test_an_inactive_account_with_no_login_can_invest_and_a_wallet_cannot(world, plan):
    world.account = world.new_account(keeper=Keeper.KASIR)
    wallet = wallet_of(world)
    for account in (world.account, wallet):
        world.deposit(account=account)
    assert (world.account.active, world.account.login, invest(world, plan).state) == (False, None, State.ACTIVE)
    with pytest.raises(Refused, match="Only your LIVE account"):
        invest(world, plan, account=wallet)


@pytest.mark.parametrize(
    ("ask", "words"),
    [({"principal": "9.99"}, "from USD"), ({"principal": 501}, "from USD"), ({"days": 31}, "durations")],
)
def test_the_plans_limits_hold(world, plan, ask, words):
    with pytest.raises(Refused, match=words):
        invest(world, plan, **ask)


def test_a_debt_blocks_investing_and_a_pause_blocks_settlement_too(world, investment, plan):
    with transaction():
        suspense.reverse_by_staff(db.session.query(Deposit).one(), world.staff, "Charged back")
    with pytest.raises(Refused, match="was reversed"):
        invest(world, plan)
    pauses.pause(pauses.MONEY, "Checking", world.staff)
    with pytest.raises(Refused, match="paused"):
        invest(world, plan)
    age(world, investment, 40)
    world.run_jobs(*SETTLING)
    assert investment.state is State.ACTIVE


def test_new_terms_are_a_new_version_that_earlier_investments_ignore(world, investment, plan):
    plans.save(plan.id, replace(DRAFT, maximum=Decimal(900)), world.staff)
    assert plan.terms.version == 1
    plans.save(plan.id, replace(DRAFT, terms="Other terms.", grace_days=1), world.staff)
    assert (plan.terms.version, investment.terms.text, investment.terms.grace_days) == (2, "Sample terms.", 7)
    with pytest.raises(IntegrityError, match="add a version"):
        world.change(investment.terms, text="Rewritten")


def test_a_bulk_result_covers_only_its_cohort_as_it_was_when_recorded(world, keeper, plan, monkeypatch):
    other = world.new_account(keeper=keeper)
    for account in (world.account, other):
        world.deposit(account=account)
    covered = [invest(world, plan, "33.33"), invest(world, plan, 100, other), invest(world, plan, 10)]
    longer, decided = invest(world, plan, 10, days=90), invest(world, plan, 10)
    confirm_result(world, decided, 1)
    monkeypatch.setattr(results, "MOST_AT_ONCE", 2)
    ask = (results.Cohort(plan.id, 30, date.min, date.max), Decimal("-2.5"), "Fund report", world.staff)
    first = results.record_for_cohort(*ask, "one")
    assert results.record_for_cohort(*ask, "one") is first
    rest = results.record_for_cohort(*ask, "two")
    with pytest.raises(Refused, match="Another proposal"):
        results.record(covered[1].id, Decimal(9), "Statement", world.staff)
    later = invest(world, plan, 10)
    for proposal in (first, rest):
        results.confirm(proposal.id, world.second_staff)
    assert [each.result for each in covered] == [Decimal("-0.83"), Decimal("-2.50"), Decimal("-0.25")]
    assert (longer.result, decided.result, later.result) == (None, 1, None)


@pytest.mark.parametrize("typed", ["30, 90", "90;30", "30 hari / 90 hari", "30 90 30 days", "30,90,"])
def test_durations_are_read_as_people_list_them(app, typed):
    assert plans.read_durations(typed) == [30, 90]


@pytest.mark.parametrize("typed", ["", "0", "1.5", "3 bulan", "30-90", "1,000", "9999"])
def test_unclear_durations_are_refused(app, typed):
    with pytest.raises(Refused, match="whole numbers of days"):
        plans.read_durations(typed)
