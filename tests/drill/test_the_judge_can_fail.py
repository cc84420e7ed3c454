"""Tiny drills on real processes. Each loses one reply, which only a guard in Kasir makes harmless."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from bench.drill import judge
from bench.drill.customers import Visit
from bench.drill.faults import BOOKING, PAYOUTS, Rule
from bench.drill.record import Fate
from bench.drill.run import Drill, run
from bench.drill.timing import Timing

pytestmark = pytest.mark.slow

BRISK = Timing(lease_seconds=2, provider_timeout_seconds=20, mt5_quiet_seconds=3, mt5_idle_seconds=180)
DEAL_UNANSWERED = (0, Rule("deal", "drop_reply", [BOOKING]))
PAYOUT_UNANSWERED = (0, Rule("payout", "drop_reply", PAYOUTS[:1]))
# The first customer's account is on MT5, and Xendit pays their bank. Their first two movements are deposits.
ONE_DEPOSIT = Drill(seed=1, movements=1, timing=BRISK, schedule=[DEAL_UNANSWERED])
ONE_WITHDRAWAL = replace(
    ONE_DEPOSIT, movements=3, mix={partial(Visit.withdraw, fates={Fate.APPROVE: 1}): 1}, schedule=[PAYOUT_UNANSWERED]
)


def without(guard, drill, folder):
    result = run(
        replace(drill, worker_program=(sys.executable, Path(__file__).with_name("sabotage.py"), guard)), folder
    )
    assert result.figures()["duplicated"] == 1, result.findings
    return result.evidence


def test_without_the_claim_a_deposit_is_booked_twice(tmp_path):
    class LagFromTheStart(Rule):
        def arm(self, stage, chance):
            stage.sandbox.configure(mt5_history_lag_seconds=240)
            return super().arm(stage, chance)

    # A lag within the quiet period, and longer than any busy machine takes to come back to the row.
    lagging = replace(
        ONE_DEPOSIT,
        timing=replace(BRISK, mt5_quiet_seconds=300),
        schedule=[(0, LagFromTheStart("deal", "drop_reply", [BOOKING]))],
    )
    assert len(without("claim", lagging, tmp_path).deals) > 1


def test_without_the_search_a_deposit_is_booked_twice(tmp_path):
    assert len(without("search", ONE_DEPOSIT, tmp_path).deals) > 1


def test_without_the_payout_key_a_withdrawal_is_paid_twice(tmp_path):
    assert len(without("payout_key", ONE_WITHDRAWAL, tmp_path).payouts) == 2


def test_with_its_guards_kasir_passes_and_each_altered_record_fails(tmp_path):
    result = run(replace(ONE_WITHDRAWAL, schedule=[DEAL_UNANSWERED, PAYOUT_UNANSWERED]), tmp_path)
    assert result.figures() == {"movements": 3, "faults": 2, "duplicated": 0, "lost": 0, "stuck": 0, "needed_staff": 0}
    record, evidence = result.record, result.evidence

    def harms(**changes):
        return [finding.harm for finding in judge.findings(record, replace(evidence, **changes))]

    (payout,), (login,), (deal, *other_deals) = evidence.payouts, evidence.logins, evidence.deals
    assert harms(deals=other_deals) == ["lost"]
    assert harms(deals=[replace(deal, amount=deal.amount - 1), *other_deals]) == ["lost"]
    assert harms(deals=[*evidence.deals, replace(deal, comment="DEP:UNASKED-0")]) == ["duplicated"]
    assert harms(logins=[replace(login, balance=login.balance + 1)]) == ["duplicated"]
    assert harms(payments=evidence.payments[1:]) == ["duplicated"]
    assert harms(payouts=[]) == ["lost"]
    assert harms(payouts=[replace(payout, status="failed")]) == ["lost"]
    assert harms(payouts=[replace(payout, account_number="1")]) == ["lost"]
    assert harms(payouts=[replace(payout, status="pending")]) == ["stuck"]
    assert harms(entries=[entry for entry in evidence.entries if entry.credit != "fees"]) == ["stuck", "lost"]
    assert harms(entries=[entry for entry in evidence.entries if entry.credit != "provider"]) == ["duplicated"]
    item = SimpleNamespace(kind="payout_in_doubt", reference=payout.reference, evidence={}, payment_id=None)
    assert harms(review_items=[item]) == ["needed_staff"]
