from decimal import Decimal

from click.testing import CliRunner

from app import cli
from cashier.accounting import closing
from cashier.withdrawals import approval
from models.accounting import DealerDeal
from models.alarms import AlarmKind
from models.withdrawals import WithdrawalState
from tests.support.closing import alarm_kinds, run_close

PAGE = "/admin/client-money/dealer-deals"


def add_deal(world, amount, comment="manual"):
    return world.sandbox.add_deal(int(world.account.login), amount, comment)


def test_a_dealers_deposit_is_listed_and_takes_two_people_to_explain(opened, sign_in, confirm_all):
    world, staff = opened, sign_in(opened.staff)
    world.deposit()
    add_deal(world, 500)
    add_deal(world, -20, "fee")
    world.sandbox.set_trading(int(world.account.login), profit=12)
    assert run_close()["unexplained_dealer_deals"] == run_close()["unexplained_dealer_deals"] == 2
    assert alarm_kinds(world) == {AlarmKind.DEALER_DEALS}

    ids = [str(deal.id) for deal in world.all(DealerDeal)]
    staff.forge(f"{PAGE}/explain", ids=ids, reason="Paid at the office")
    assert "Waits for a second person" in staff.visit(PAGE).words
    assert run_close()["unexplained_dealer_deals"] == 1
    confirm_all()
    assert alarm_kinds(world) == set()
    assert "Paid at the office" in staff.visit(f"{PAGE}?show=explained").words


def test_reconciliation_reports_a_dealers_deal(trading, sign_in):
    add_deal(trading, 5000)
    assert "dealers' deals found: 1" in CliRunner().invoke(cli, ["reconcile"]).output
    assert "Dealers' deals: 1" in sign_in(trading.staff).visit("/admin/reconciliation").words


def test_a_withdrawal_straight_after_a_dealers_deposit_takes_two(trading):
    world = trading
    world.set_denomination(automatic_approval_up_to=100)
    add_deal(world, 5000)
    withdrawal = world.withdraw(50)  # before any close or reconciliation
    assert approval.approve(withdrawal.id, world.staff).state is WithdrawalState.HELD
    assert approval.approve(withdrawal.id, world.second_staff).state is not WithdrawalState.HELD


def test_a_rule_takes_two_people_and_covers_only_its_daily_limit(trading, sign_in, confirm_all):
    world, staff = trading, sign_in(trading.staff)
    add_deal(world, 30, "Rebate Dec")
    closing.take()
    staff.submit(PAGE, "Propose this rule", words="rebate", direction="in", daily_limit="50", reason="IB rebates")
    assert run_close()["unexplained_dealer_deals"] == 1
    confirm_all()
    for amount, comment in ((15, "REBATE"), (10, "rebate again"), (-5, "rebate"), (1, "no rebate")):
        add_deal(world, amount, comment)
    closing.take()
    assert [deal.amount for deal in world.all(DealerDeal) if deal.rule_id] == [30, 15]
    staff.submit(PAGE, "End this rule")
    add_deal(world, Decimal("0.50"), "rebate")
    assert run_close()["unexplained_dealer_deals"] == 4
