"""The clerks who work through the review queue, and those who upload the bank's statements."""

from decimal import Decimal
from random import Random

from bench.drill import terms
from bench.drill.record import FILED_BANK, Fate, Paid, Withdrawal
from bench.drill.staff import CONFIRM, DOUBLE_TAPS, REASON, Staff
from bench.drill.stage import Stage

REVIEW_SECONDS = 1.5
UPLOAD_SECONDS = 6
# A statement line has no id, so its amount tells the drill which payment it is.
OPEN_ITEMS = """
    SELECT i.id, p.id AS payment_row, p.payment_id, p.amount_idr
    FROM review_items i JOIN payments p ON p.id = i.payment_id WHERE i.resolved_at IS NULL"""


def work_review_queue(stage: Stage, staff: Staff, chance: Random) -> None:
    """Apply remedies until the site closes. An item that the drill did not cause is left for the judge."""
    tried = set()
    while not stage.site.closing.wait(REVIEW_SECONDS):
        with stage.gate.entered():
            waiting = {
                paid.amount_idr if paid.is_at_a_bank else paid.payment_id: paid
                for paid in list(stage.record.payments)
                if paid.remedy and paid.payment_id not in tried
            }
            for item in stage.database.rows(OPEN_ITEMS) if waiting else ():
                if paid := waiting.get(item.payment_id) or waiting.get(item.amount_idr):
                    tried.add(paid.payment_id)
                    with stage.giving_up("a clerk"):
                        _apply_remedy(stage, staff, item.id, item.payment_row, paid, chance.random() < DOUBLE_TAPS)


def _apply_remedy(stage: Stage, staff: Staff, item_id: int, payment_row: int, paid: Paid, twice: bool) -> None:
    path, customer, (first, second) = f"/admin/review/{item_id}", paid.customer, staff.browsers[1:3]
    form = first.open_form(path, f'/{paid.remedy}"').filled(reason=REASON)
    if paid.remedy == "place":
        form = form.filled(customer=customer.email, rate="" if paid.fixed_rate else terms.STATED_RATE)
    elif paid.remedy == "refund":
        form = form.filled(destination=customer.destination_id)
    first.submit(form, twice=twice)
    if paid.remedy == "place":
        second.wait_for(path, REASON)
        second.submit_while_offered(path, CONFIRM, twice=twice)
    elif paid.remedy == "refund":
        its_refund = "SELECT reference FROM withdrawals WHERE payment_id = %s ORDER BY id"
        (reference,) = stage.wait_for_row("a refund", its_refund, payment_row)
        refund = Withdrawal(reference, customer, None, Decimal(paid.amount_idr), Fate.APPROVE, refunds=paid.payment_id)
        stage.record.withdrawals[reference] = refund


def upload_statements(stage: Stage, staff: Staff) -> None:
    """Have two clerks each upload the whole statement whenever it has grown, until the site closes."""
    uploaded = 0
    while not stage.site.closing.wait(UPLOAD_SECONDS):
        with stage.gate.entered(), stage.giving_up("a clerk"):
            lines = sum(paid.provider == FILED_BANK for paid in list(stage.record.payments))
            if lines > uploaded:
                uploaded, file = lines, stage.sandbox.bank_statement(f"{FILED_BANK}.csv", stage.scene.first_day)
                for browser in staff.browsers[:2]:
                    browser.submit(browser.open_form("/admin/bank", 'name="file"').filled(file=("mutasi.csv", file)))
