"""What a dealer does in MT5 Manager, without telling Kasir."""

from datetime import UTC, datetime
from decimal import Decimal
from random import Random

from bench.drill import customers, paying_in, paying_out
from bench.drill.faults.kinds import Fault
from bench.drill.record import Fate
from bench.drill.staff import Staff
from bench.drill.stage import Stage
from bench.drill.visit import Visit, since

HAS_NOTICED = """
    SELECT 1 FROM review_items WHERE kind = 'group_changed' AND customer_id = %s
    UNION ALL SELECT 1 FROM deposits WHERE reference = %s AND state = 'credited'"""


def _change_group(stage: Stage, staff: Staff, chance: Random) -> bool:
    """Move a login to a cent group while a deposit is on its way to it, and later move it back."""
    visit = Visit.of_an_extra(stage, staff, chance)
    customers.fund_account(visit)
    login, order = int(visit.customer.login or 0), paying_in.order(visit)
    stage.sandbox.set_group(login, "real\\cent")
    moved_at = datetime.now(UTC)
    try:
        paying_in.pay(visit, order)
        stage.wait_for_row("Kasir's notice of the new group", HAS_NOTICED, visit.customer.id, order.reference)
    finally:
        stage.record.group_changes[login] = since(moved_at)
        stage.sandbox.set_group(login, "real\\std")
    return True


def _book_a_deal(stage: Stage, staff: Staff, chance: Random) -> bool:
    """Give a customer money by hand. They withdraw a small part, which one clerk could otherwise approve alone."""
    visit = Visit.of_an_extra(stage, staff, chance)
    deal = stage.sandbox.add_deal(int(visit.customer.login or 0), visit.some_money() + 100, "Contoh bonus")
    stage.record.dealer_deals[deal.ticket] = visit.customer
    stage.pause(stage.timing.history_lag_seconds)
    paying_out.withdraw(visit, amount=Decimal(20), fate=Fate.APPROVE, is_approved_at_once=False)
    return True


GROUP_CHANGE = Fault("dealer changed a group", _change_group, needs_a_customer=True)
MANUAL_DEAL = Fault("dealer booked a deal", _book_a_deal, needs_a_customer=True)
