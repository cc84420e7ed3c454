"""The clerks who work through the withdrawal queue."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from random import Random

from bench.drill.browser import Form
from bench.drill.record import Fate, Withdrawal
from bench.drill.scene import CLERKS
from bench.drill.staff import DOUBLE_TAPS, REASON, WITHDRAWALS, Staff
from bench.drill.stage import Stage

ROUND_SECONDS = 1.5
PAGES_AT_ONCE = 8
DEPUTY = CLERKS  # the place of the first clerk's deputy
APPROVALS_BEFORE_REJECTING = 5  # of a withdrawal that may have met its cap
_ROW = re.compile(r'name="references" value="(\w+)"')


class Approvals:
    """In each round the next clerk tries every row that is still listed."""

    def __init__(self, stage: Stage, staff: Staff, chance: Random) -> None:
        self._stage, self._staff, self._chance = stage, staff, chance
        self._rounds: Counter[str] = Counter()

    def work(self) -> None:
        """Decide until the site closes. A row that no customer asked for is left for the judge to find."""
        with ThreadPoolExecutor(PAGES_AT_ONCE, "clerk") as threads:
            while not self._stage.site.closing.wait(ROUND_SECONDS):
                with self._stage.gate.entered():
                    self._do_round(threads)

    def _do_round(self, threads: ThreadPoolExecutor) -> None:
        page = self._staff.browsers[1].send(WITHDRAWALS)
        in_bulk, decisions = defaultdict(list), []
        for withdrawal in filter(None, map(self._stage.record.withdrawals.get, _ROW.findall(page.text))):
            for place, action in self._next_steps(withdrawal):
                if action == "approve":
                    self._staff.note_approval(place, withdrawal.reference)
                if withdrawal.in_bulk or place == DEPUTY:  # their page for one withdrawal has no button
                    in_bulk[place, action].append(withdrawal.reference)
                else:
                    decisions.append(threads.submit(self._decide_one, place, action, withdrawal.reference))
        decisions += [threads.submit(self._decide_many, *step, references) for step, references in in_bulk.items()]
        for decision in decisions:
            decision.result()

    def _next_steps(self, withdrawal: Withdrawal) -> list[tuple[int, str]]:
        first, second = withdrawal.clerk, (withdrawal.clerk + 1) % CLERKS
        if withdrawal.fate is Fate.REJECT:
            return [(first, "reject")]
        if withdrawal.fate not in (Fate.APPROVE, Fate.RACE):
            return []
        rounds = self._rounds[withdrawal.reference]
        self._rounds[withdrawal.reference] += 1
        if rounds >= APPROVALS_BEFORE_REJECTING and self._stage.record.may_pass_cap(withdrawal):
            self._stage.record.capped.add(withdrawal.reference)
            return [(first, "reject")]
        if withdrawal.is_approved_at_once:
            return [(first, "approve"), (second, "approve")]
        turns = (first, DEPUTY, second) if first == 0 else (first, second)
        return [(turns[rounds % len(turns)], "approve")]

    def _decide_one(self, place: int, action: str, reference: str) -> None:
        self._tap(place, self._staff.browsers[place].send(f"{WITHDRAWALS}/{reference}").form(f'/{action}"'))

    def _decide_many(self, place: int, action: str, references: Sequence[str]) -> None:
        form = self._staff.browsers[place].send(WITHDRAWALS).form('id="bulk"')
        self._tap(place, form and form.filled(action=action, references=references))

    def _tap(self, place: int, form: Form | None) -> None:
        if form:
            self._staff.browsers[place].tap(form.filled(reason=REASON), twice=self._chance.random() < DOUBLE_TAPS)
