"""Money that is held outside a provider's balance opens to its own payments and payouts."""

from cashier.accounting import closing
from cashier.withdrawals import approval
from models.accounting import CloseItem, Part


def figure(close, part):
    (line,) = (each for each in closing.lines_of(close) if (each.part, each.source) == (part, "xendit"))
    return line


def test_unsettled_payments_and_payouts_sent_open_to_their_own_rows_as_they_were(opened, sign_in):
    world, staff = opened, sign_in(opened.staff)
    world.use_provider("xendit")
    world.sandbox.configure(instant_settlement=True)
    settled = world.deposit()
    world.sandbox.configure(instant_settlement=False)
    unsettled = world.deposit(1_000_000, method="qris")
    world.sandbox.set_payouts("hold")
    withdrawal = world.withdraw(100)
    approval.approve(withdrawal.id, world.staff)
    world.run_until(lambda: withdrawal.payout_id is not None)
    close = closing.take()
    world.sandbox.finish_payout(withdrawal.reference)
    world.run_jobs()

    references = {settled.reference, unsettled.reference, withdrawal.reference}
    for part, movement, amount_idr in (
        (Part.UNSETTLED, unsettled, 993_007),
        (Part.PAYOUTS_SENT, withdrawal, 1_600_000),
    ):
        line, (item,) = figure(close, part), world.all(CloseItem, CloseItem.part == part)
        assert (line.amount, item.amount, item.account_id) == (amount_idr, amount_idr, world.account.id)
        words = staff.visit(f"/admin/client-money/figures/{line.id}").words
        assert {reference for reference in references if reference in words} == {movement.reference}
