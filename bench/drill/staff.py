"""The finance team, and what two of them do together while a customer waits."""

from datetime import UTC, datetime
from decimal import Decimal

from bench.drill.browser import Browser
from bench.drill.stage import Stage
from sandbox.records import WIB

DOUBLE_TAPS = 0.1
REASON = "Sample reason"
WITHDRAWALS = "/admin/withdrawals"
CONFIRM = '/confirm"'


class Staff:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self.browsers = [Browser(stage.site) for _ in stage.record.clerks]
        for browser, clerk in zip(self.browsers, stage.record.clerks, strict=True):
            browser.sign_in_with_code(clerk.email)

    def note_approval(self, place: int, reference: str) -> None:
        """Record that this clerk is about to press Approve."""
        self._stage.record.approvers[reference].add(self._stage.record.clerks[place].id)

    def approve(self, reference: str) -> None:
        """Approve a withdrawal that is set aside, with a second clerk if it needs one."""
        is_debited = "SELECT 1 FROM withdrawals WHERE reference = %s AND state <> 'requested'"
        self._stage.wait_for_row(f"the debit of {reference}", is_debited, reference)
        for place in (1, 2):
            browser = self.browsers[place]
            if form := browser.wait_for(f"{WITHDRAWALS}/{reference}", reference).form('/approve"'):
                self.note_approval(place, reference)
                browser.submit(form)

    def pay_by_hand(self, reference: str, *, twice: bool) -> None:
        self.approve(reference)
        path, (payer, checker) = f"{WITHDRAWALS}/{reference}", self.browsers[:2]
        payer.submit(payer.open_form(path, '/take"'), twice=twice)
        for browser in (payer, checker):
            browser.submit(browser.open_form(path, '/paid"').filled(bank_reference=f"TX1{reference}"), twice=twice)

    def book_top_up(self, reference: str, arrived: Decimal, *, twice: bool) -> None:
        path, (first, second) = f"/admin/bank-transfers/{reference}", self.browsers[1:3]
        form = first.open_form(path, 'name="sender"').filled(amount=arrived, bank_reference=f"TX1{reference}")
        received_at = datetime.now(UTC).astimezone(WIB).strftime("%Y-%m-%dT%H:%M")
        first.submit(form.filled(received_at=received_at, sender="Sample address"), twice=twice)
        second.submit(second.open_form(path, CONFIRM), twice=twice)

    def record_result(self, reference: str, result: Decimal, *, twice: bool) -> None:
        first, second = self.browsers[:2]
        form = first.open_form(f"/admin/investments/{reference}", 'name="result"')
        proposal = first.submit(form.filled(result=result, evidence="Sample statement"), twice=twice)
        second.submit(second.open_form(proposal, CONFIRM), twice=twice)

    def cancel_investment(self, reference: str, *, twice: bool) -> None:
        browser = self.browsers[2]
        form = browser.open_form(f"/admin/investments/{reference}", '/cancel"')
        browser.submit(form.filled(reason=REASON), twice=twice)
