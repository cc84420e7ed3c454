"""What one dishonest dealer or member of staff could try to keep out of the close."""

from datetime import timedelta
from decimal import Decimal

import pytest

from cashier.accounting import closing, income
from cashier.core.errors import Refused
from cashier.core.periods import Period, today
from cashier.core.times import now
from cashier.db.transactions import lock, transaction
from cashier.deposits import suspense
from cashier.gateways.provider import SettlementKind, SettlementLine
from cashier.proposals import deciding
from cashier.reconciliation import charges
from cashier.withdrawals import approval
from models.accounting import DealerDeal
from models.alarms import AlarmKind
from models.deposits import Deposit
from models.operations import Operation
from models.payments import Payment
from models.proposals import Proposal, ProposalKind
from models.rates import Rate, RateSource
from models.reconciliation import Run, Sighting
from models.withdrawals import WithdrawalState
from tests.accounting.test_booked_once import XENDIT_HEADER, xendit_row
from tests.reconciliation.test_pages import upload
from tests.reconciliation.test_settlement import IRIS_HEADER
from tests.support.closing import OPENING_IDR, alarm_kinds, close_the_night, reading_of, run_close

DEALS_PAGE = "/admin/client-money/dealer-deals"


def takes_two(world):
    return approval.approve(world.withdraw(50).id, world.staff).state is WithdrawalState.HELD


@pytest.mark.parametrize("action", [7, 10, 12, 15, 19], ids=["commission", "agent", "interest", "dividend", "stop-out"])
def test_a_dealers_deposit_of_any_type_is_not_trading(opened, action):
    opened.sandbox.add_deal(int(opened.account.login), 900, action=action)
    assert takes_two(opened)
    row = reading_of(close_the_night(), opened.account.login)
    assert (row.dealer_deals, row.trading) == (900, 0)


@pytest.mark.parametrize("is_new", [False, True], ids=["old login", "new login"])
def test_a_deposit_whose_deal_was_deleted_waits_until_two_people_explain_it(opened, sign_in, confirm_all, is_new):
    world, staff = opened, sign_in(opened.staff)
    assert is_new or world.account
    close_the_night()
    world.sandbox.delete_deal(world.sandbox.add_deal(int(world.account.login), 900).ticket)
    for is_interim in (True, False, False):
        closing.take(is_interim=is_interim)
    assert alarm_kinds(world) == {AlarmKind.DEALER_DEALS}
    assert takes_two(world)
    (change,) = world.all(DealerDeal)
    assert change.amount == 900
    assert "No deal explains this change" in staff.visit(DEALS_PAGE).words
    staff.forge(f"{DEALS_PAGE}/explain", ids=[str(change.id)], reason="Deleted by mistake")
    staff.visit("/admin/proposals")
    assert run_close()["unexplained_dealer_deals"] == 1
    confirm_all()
    assert run_close()["unexplained_dealer_deals"] == 0


@pytest.mark.parametrize("is_interim", [True, False])
def test_a_change_needs_no_explanation_once_its_deal_has_arrived(opened, is_interim):
    login = int(opened.account.login)
    close_the_night()
    opened.sandbox.configure(mt5_history_lag_seconds=600)
    opened.sandbox.set_trading(login, profit=30)
    closing.take(is_interim=is_interim)
    assert AlarmKind.DEALER_DEALS in alarm_kinds(opened)
    opened.sandbox.age(601)
    close_the_night()
    assert alarm_kinds(opened) == set()


@pytest.mark.parametrize("group", ["demo\\std", "real\\vip"])
def test_a_login_that_is_moved_out_of_the_count_needs_an_explanation(opened, group):
    (login,) = opened.sandbox.add_logins(1, balance=700)
    close_the_night()
    opened.sandbox.set_group(login, group)
    assert run_close()["unexplained_dealer_deals"] == 1
    close_the_night()
    close_the_night()
    assert [(deal.login, deal.amount, deal.explained_at) for deal in opened.all(DealerDeal)] == [
        (str(login), -700, None)
    ]


def test_a_deal_with_the_comment_of_a_voided_credit_is_a_dealers(opened):
    world = opened
    deposit = world.start_deposit(5_000_000)
    world.pay(deposit.reference)
    world.run_jobs("payments")
    with transaction():
        suspense.reverse_by_staff(lock(Deposit, deposit.id), world.staff, "Wrong customer")
    world.run_jobs()
    (voided,) = world.all(Operation)
    assert voided.state == "voided"
    world.sandbox.add_deal(int(voided.login), voided.mt5_amount, voided.comment)
    assert run_close()["unexplained_dealer_deals"] == 1


def test_an_override_changes_neither_the_value_of_what_is_owed_nor_the_markets_rate(opened):
    period = {"valid_from": now(), "valid_until": now() + timedelta(hours=1), "published_at": now()}
    opened.add(Rate(currency="USD", source=RateSource.OVERRIDE, rate=12_500, **period))
    opened.deposit(1_250_000)
    assert run_close()["owed_idr"] == "1600000"
    assert income.of(Period(today(), today())).cashier_idr["spread"] == -350_000
    opened.set_rate(None)
    opened.add(Rate(currency="USD", source=RateSource.OVERRIDE, rate=17_000, **period))
    assert run_close()["owed_idr"] == "1700000"  # there is no outside rate now


@pytest.mark.parametrize(
    ("kind", "amount_idr"), [(SettlementKind.TOP_UP, 10**9), (SettlementKind.SWEEP, -(10**9))], ids=["top-up", "sweep"]
)
def test_a_false_report_cannot_make_midtrans_hold_more_than_it_received(opened, kind, amount_idr):
    opened.use_provider("midtrans")
    opened.deposit(5_000_000)
    before = run_close()["held_idr"]
    with transaction():
        charges.book_lines("midtrans", [SettlementLine(1, kind, "false", "", Decimal(amount_idr), now())])
    assert run_close()["held_idr"] == before


def test_one_persons_false_sweep_does_not_silence_the_alarm_for_missing_money(opened, reconciler, sign_in):
    world, staff = opened, sign_in(opened.staff)
    world.sandbox.set_balance("xendit", OPENING_IDR - 1_000_000)
    upload(staff, XENDIT_HEADER + xendit_row("WITHDRAWAL", 1_000_000, "w1", "txn_1", now()))
    world.run_jobs("reconciliation")
    (proposal,) = world.all(Proposal, Proposal.kind == ProposalKind.SETTLEMENT_REPORT)
    assert "1,000,000" in sign_in(world.second_staff).visit("/admin/proposals").words
    with pytest.raises(Refused, match="second, different person"):
        deciding.confirm(proposal.id, world.staff)
    deciding.decline(proposal.id, world.second_staff)
    world.run_jobs("reconciliation")
    assert run_close()["unexplained_idr"] == {"xendit": "-1000000"}
    assert AlarmKind.MONEY_MISSING in alarm_kinds(world)
    assert (world.all(Sighting), [run.gzipped_file for run in world.all(Run)]) == ([], [None])


def test_undoing_a_fee_at_midtrans_takes_a_second_person(opened, reconciler, sign_in, confirm_all):
    world = opened
    world.use_provider("midtrans")
    world.deposit(5_000_000)
    reconciler.import_report(reconciler.export("midtrans"))
    (payment,), before = world.all(Payment), Decimal(run_close()["held_idr"])
    upload(sign_in(world.staff), f"{IRIS_HEADER}{payment.payment_id},Payout fee,Credit,3000,{now():%F %T},\n")
    world.run_jobs("reconciliation")
    assert Decimal(run_close()["held_idr"]) == before
    confirm_all()
    world.run_jobs("reconciliation")
    assert Decimal(run_close()["held_idr"]) == before + 3000
