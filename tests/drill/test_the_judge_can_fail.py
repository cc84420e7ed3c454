"""Tiny drills on real processes. `make drill ARGS=--planted` runs one for every planted fault."""

import json
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import pytest

from bench.drill import judge
from bench.drill.faults.kinds import BOOKING, Rule
from bench.drill.planted import patches
from bench.drill.planted.catalogue import BRISK, DRILLS, with_patch
from bench.drill.run import run

pytestmark = pytest.mark.slow

LOST_REPLIES = DRILLS["lost replies"]


def test_without_the_claim_a_deposit_is_booked_twice(tmp_path):
    class LagFromTheStart(Rule):
        def arm(self, stage, chance):
            stage.sandbox.configure(mt5_history_lag_seconds=240)
            return super().arm(stage, chance)

    # A lag within the quiet period, and longer than any busy machine takes to come back to the row.
    lagging = replace(
        LOST_REPLIES,
        parts=[replace(part, moves=part.moves[:1]) for part in LOST_REPLIES.parts],
        timing=replace(BRISK, mt5_quiet_seconds=300),
        schedule=[(0, LagFromTheStart("deal", "drop_reply", [BOOKING]))],
    )
    result = run(with_patch(lagging, patches.no_claim), tmp_path)
    assert result.figures()["duplicated"] == 1, result.findings
    assert len(result.evidence.deals) > 1


def test_with_its_guards_kasir_passes_and_each_altered_record_fails(tmp_path):
    result = run(LOST_REPLIES, tmp_path)
    assert result.findings == []
    harmless = dict.fromkeys(("duplicated", "wrong", "stuck", "lost", "needed_staff"), 0)
    assert result.figures() == {"movements": 2, "faults": 2, **harmless}
    record, evidence = result.record, result.evidence

    def said(**changes):
        findings = judge.findings(record, replace(evidence, **changes), with_close=True)
        return {f"{finding.harm} {finding.check}" for finding in findings}

    (payout,), (login,), (credit, debit) = evidence.payouts, evidence.logins, evidence.deals
    assert said(deals=[credit]) == {"lost deals"}
    assert said(deals=[credit, replace(debit, amount=debit.amount - 1)]) == {"wrong deals"}
    assert said(deals=[credit, replace(debit, amount=debit.amount * 2)]) == {"duplicated deals"}
    assert said(deals=[credit, debit, replace(credit, comment="DEP:UNASKED-0")]) == {"duplicated ledger"}
    assert said(logins=[replace(login, balance=login.balance + 1)]) == {"duplicated totals"}

    assert said(payouts=[]) == {"lost payout"}
    assert said(payouts=[payout, payout]) == {"duplicated payout"}
    assert said(payouts=[replace(payout, amount_idr=payout.amount_idr + 1)]) == {"wrong payout"}
    assert said(payouts=[replace(payout, status="pending")]) == {"stuck state"}
    assert "lost ledger" in said(payouts=[replace(payout, status="failed")])
    for field in ("bank", "account_number", "holder_name"):
        assert said(payouts=[replace(payout, **{field: "1"})]) == {"wrong payee"}

    assert said(entries=[entry for entry in evidence.entries if entry.credit != "fees"]) == {"lost fee"}
    assert said(entries=[e for e in evidence.entries if e.credit != "provider"]) == {"duplicated totals"}
    (approval,), (deposit,), reading = evidence.approvals, evidence.deposits, evidence.rates[0]
    assert said(approvals=[approval._replace(last_id=record.clerks[2].id)]) == {"wrong authority"}
    assert said(deposits=[deposit._replace(amount=deposit.amount + 1)]) == {"wrong rate"}
    unused = reading._replace(rate=reading.rate + 1, valid_from=reading.valid_from + timedelta(days=1))
    assert said(rates=[*evidence.rates, unused]) == {"wrong rate"}

    paid = next(event for event in evidence.events if event.type == "withdrawal.paid")
    others = [event for event in evidence.events if event.type != paid.type]
    renamed = json.dumps(json.loads(paid.body) | {"id": "evt_2"})
    again = replace(paid, body=renamed, headers=paid.headers | {"webhook-id": "evt_2"})
    assert said(events=[*others, paid, paid]) == set()
    assert said(events=others) == {"lost event"}
    assert said(events=[*others, paid, again]) == {"duplicated event"}
    assert said(events=[*others, replace(paid, is_verified=False)]) == {"wrong event"}

    first, last = evidence.closes
    assert said(closes=[first]) == {"lost close"}
    assert said(closes=[first, last._replace(owed_idr=last.owed_idr + 1)]) == {"wrong close"}
    assert said(balances_idr=evidence.balances_idr | {"xendit": 1}) == {"wrong close"}

    item = SimpleNamespace(kind="payout_in_doubt", reference=payout.reference, evidence={}, payment_id=None)
    assert said(review_items=[item]) == {"needed_staff review"}
