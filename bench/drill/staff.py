"""The finance team: it works through the withdrawal queue, and settles investments."""

import re
import time
from collections.abc import Sequence
from decimal import Decimal
from random import Random

from bench.drill.browser import Browser, Site
from bench.drill.record import SECOND_APPROVAL_ABOVE, WITHDRAWAL_FEE, Fate, Record, Withdrawal

QUEUE = "/admin/withdrawals"
LOOK_EVERY_SECONDS = 1.5
DECIDE_AGAIN_SECONDS = 4  # a row that is still there was refused, or the answer was lost
DOUBLE_TAPS = 0.1
REASON = "Sample reason"
_ROW = re.compile(r'name="references" value="(\w+)"')


class Staff:
    def __init__(self, site: Site, emails: Sequence[str], record: Record) -> None:
        self._site, self._record = site, record
        self.browsers = [Browser(site) for _ in emails]
        for browser, email in zip(self.browsers, emails, strict=True):
            browser.sign_in_with_code(email)

    def work_the_queue(self, clerk: int, chance: Random) -> None:
        """Decide on withdrawals until the site closes.

        A row that no customer asked for is left for the judge to find.
        """
        browser = self.browsers[clerk]
        decided_at: dict[str, float] = {}
        first_seen_at: dict[str, float] = {}
        while not self._site.closing.wait(LOOK_EVERY_SECONDS):
            page, moment = browser.send(QUEUE), time.monotonic()
            listed = filter(None, map(self._record.withdrawals.get, _ROW.findall(page.text)))
            undecided = [w for w in listed if decided_at.get(w.reference, 0) < moment]
            mine = [
                w for w in undecided if self._decides(clerk, w, moment - first_seen_at.setdefault(w.reference, moment))
            ]
            for action in ("approve", "reject"):
                chosen = [withdrawal for withdrawal in mine if _action(withdrawal) == action]
                together = [withdrawal.reference for withdrawal in chosen if withdrawal.in_bulk]
                if together and (form := page.form('id="bulk"')):
                    form = form.filled(action=action, references=together, reason=REASON)
                    browser.tap(form, twice=chance.random() < DOUBLE_TAPS)
                for reference in (withdrawal.reference for withdrawal in chosen if not withdrawal.in_bulk):
                    if form := browser.send(f"{QUEUE}/{reference}").form(f'/{action}"'):
                        browser.tap(form.filled(reason=REASON), twice=chance.random() < DOUBLE_TAPS)
            decided_at |= {withdrawal.reference: time.monotonic() + DECIDE_AGAIN_SECONDS for withdrawal in mine}

    def _decides(self, clerk: int, withdrawal: Withdrawal, waited_seconds: float) -> bool:
        """Return True if this clerk should decide on the withdrawal.

        A small one that stays in the queue needs a second clerk too, because the day's sums have passed a limit.
        """
        needs_two = withdrawal.amount + WITHDRAWAL_FEE > SECOND_APPROVAL_ABOVE or waited_seconds > DECIDE_AGAIN_SECONDS
        place = (clerk - withdrawal.clerk) % len(self.browsers)
        return place == 0 or (place == 1 and needs_two)

    def record_result(self, reference: str, result: Decimal, *, twice: bool) -> None:
        first, second = self.browsers[:2]
        form = first.open_form(f"/admin/investments/{reference}", 'name="result"')
        proposal = first.submit(form.filled(result=result, evidence="Sample statement"), twice=twice)
        second.submit(second.open_form(proposal, '/confirm"'), twice=twice)

    def cancel_investment(self, reference: str, *, twice: bool) -> None:
        browser = self.browsers[-1]
        form = browser.open_form(f"/admin/investments/{reference}", '/cancel"')
        browser.submit(form.filled(reason=REASON), twice=twice)


def _action(withdrawal: Withdrawal) -> str | None:
    return {Fate.APPROVE: "approve", Fate.RACE: "approve", Fate.REJECT: "reject"}.get(withdrawal.fate)
