"""Faults of MT5, the providers, the bank and the event receiver."""

import uuid
from contextlib import suppress
from functools import partial
from itertools import islice
from random import Random
from typing import Literal

from bench.drill.faults.kinds import BOOKING, EVENTS, ORDERS, PAYOUTS, READS, SEARCH, WEBHOOKS, Fault, Rule, mid_call
from bench.drill.staff import Staff
from bench.drill.stage import Stage
from sandbox.control import SandboxError
from sandbox.payouts import NO_FUNDS_CODES
from sandbox.records import System

OUTAGE_SECONDS = 4
REFUSAL_SECONDS = 10  # a second refusal, 20 seconds after the first, would make Kasir wait five minutes
LAG_SECONDS = 4
WATCH_SECONDS = 3
LOOKS_FOR_A_DELIVERY = 15
RECENT = 12


def _outage(system: System, stage: Stage, _staff: Staff, chance: Random) -> bool:
    with mid_call(stage, chance):
        stage.sandbox.switch(system, on=False)
    stage.pause(OUTAGE_SECONDS)
    stage.sandbox.switch(system, on=True)
    return True


def _drop_mt5_connections(stage: Stage, _staff: Staff, chance: Random) -> bool:
    had_any = stage.sandbox.counts().mt5_open_connections > 0
    stage.sandbox.drop_mt5_connections()
    return had_any


def _lag_history(stage: Stage, _staff: Staff, chance: Random) -> bool:
    """Delay MT5's history and drop a reply meanwhile, so that Kasir searches for a deal that it cannot see yet."""
    deals_before = stage.sandbox.counts().deals
    stage.sandbox.configure(mt5_history_lag_seconds=stage.timing.history_lag_seconds)
    stage.sandbox.add_fault("mt5", BOOKING[1], "drop_reply")
    stage.pause(LAG_SECONDS)
    stage.sandbox.configure(mt5_history_lag_seconds=0)
    return stage.sandbox.counts().deals > deals_before


def _forge_webhook(keeps_proof: bool, stage: Stage, _staff: Staff, chance: Random) -> bool:
    """Send a webhook for a payment that was never made, with a real webhook's token or signature, or a wrong one."""
    if not (recent := [paid for paid in stage.record.payments[-RECENT:] if not paid.is_at_a_bank]):
        return False
    paid = chance.choice(recent)
    webhook = stage.sandbox.payment_webhook(paid.payment_id)
    body = webhook.body.replace(paid.payment_id, str(uuid.UUID(int=chance.getrandbits(128), version=4)))
    headers = webhook.headers
    if not keeps_proof:
        body, headers = body.replace(str(paid.amount_idr), "9999999"), dict.fromkeys(headers, "forged")
    page, _ = stage.site.exchange(
        f"/webhooks/{paid.provider}", body.encode(), headers | {"Content-Type": "application/json"}
    )
    return not page.is_trouble


def _reverse_payment(stage: Stage, _staff: Staff, chance: Random) -> bool:
    if recent := [paid for paid in stage.record.payments[-RECENT:] if paid.is_spare]:
        with suppress(SandboxError):  # it has been reversed already
            stage.sandbox.reverse_payment(chance.choice(recent).payment_id)
            return True
    return False


def _kill_receiver(stage: Stage, _staff: Staff, _chance: Random) -> bool:
    """Keep it dead until a delivery has failed, and a while longer."""
    has_failed = "SELECT 1 FROM event_deliveries WHERE state = 'waiting' AND status = 503 LIMIT 1"
    stage.sandbox.switch("events", on=False)
    any_failed = any(stage.database.rows(has_failed) for _ in islice(stage.site.tries(), LOOKS_FOR_A_DELIVERY))
    stage.pause(OUTAGE_SECONDS)
    stage.sandbox.switch("events", on=True)
    return any_failed


def _refuse_sign_ins(stage: Stage, _staff: Staff, chance: Random) -> bool:
    rule_id = stage.sandbox.add_fault("mt5", "/auth/answer", "error_before", status=403, probability=1)
    with mid_call(stage, chance):
        stage.sandbox.drop_mt5_connections()
    stage.pause(REFUSAL_SECONDS)
    stage.sandbox.clear_faults(rule_id)
    return any(rule.fired for rule in stage.sandbox.faults() if rule.id == rule_id)


def _undo_payout(
    status: Literal["failed", "reversed"], stage: Stage, _staff: Staff, chance: Random, *, is_unfunded: bool = False
) -> bool:
    """Watch for a new payout, and end it this way. A refund is spared, because its payment would need staff again."""
    order = chance.choice(["in_order", "reversed", "lost"])
    sent_before = stage.sandbox.counts().payouts
    for _ in range(2 * WATCH_SECONDS):
        stage.pause(0.5)
        for payout in stage.sandbox.payouts(skip=sent_before):
            asked = stage.record.withdrawals.get(payout.reference[:10])
            if asked is None or asked.refunds:
                continue
            code = NO_FUNDS_CODES[payout.provider] if is_unfunded else None
            # Only its notification says why an Iris payout failed, so losing that one rightly needs staff.
            webhooks = "in_order" if (payout.provider, order) == ("midtrans", "lost") else order
            with suppress(SandboxError):  # it is not in a state that can end this way
                stage.sandbox.finish_payout(payout.id, status, failure_code=code, webhooks=webhooks)  # type: ignore[arg-type]
                return True
    return False


DEAD_RECEIVER = Fault("event receiver dead", _kill_receiver, "events")
REFUSED_SIGN_IN = Fault("MT5 sign-in refused", _refuse_sign_ins, "mt5")
OUTAGES = [
    Fault("MT5 outage", partial(_outage, "mt5"), "mt5"),
    Fault("Xendit outage", partial(_outage, "xendit"), "providers"),
    Fault("Midtrans outage", partial(_outage, "midtrans"), "providers"),
    Fault("bank feed outage", partial(_outage, "bca"), "bank"),
    DEAD_RECEIVER,
]
LIGHT: list[Fault | Rule] = [
    Rule("webhook lost", "lose_webhook", [*WEBHOOKS[:2], ("iris", "completed", None)]),
    Rule("webhook repeated", "repeat_webhook", WEBHOOKS),
    Rule("webhook reordered", "reorder_webhook", WEBHOOKS),
    Fault("webhook forged", partial(_forge_webhook, False)),
    Fault("webhook forged with real proof", partial(_forge_webhook, True)),
    Rule("payout timed out after acceptance", "stall_reply", PAYOUTS),
    Rule("order timed out after acceptance", "stall_reply", ORDERS),
    Rule("payout's reply dropped", "drop_reply", PAYOUTS),
    Rule("provider 429", "rate_limit", PAYOUTS + ORDERS + READS),
    Rule("provider 5xx", "error_before", PAYOUTS + ORDERS + READS),
    Rule("provider 5xx after acceptance", "error_after", PAYOUTS + ORDERS),
    Rule("provider HTML", "html_after", PAYOUTS + ORDERS + READS),
    Fault("payment reversed", _reverse_payment),
    Fault("payout failed", partial(_undo_payout, "failed")),
    Fault("payout short of funds", partial(_undo_payout, "failed", is_unfunded=True)),
    Fault("payout reversed", partial(_undo_payout, "reversed")),
    Rule("MT5 reply dropped after booking", "drop_reply", [BOOKING]),
    Rule("MT5 error after booking", "retcode_after", [BOOKING]),
    Rule("MT5 request booked late", "act_late", [BOOKING]),
    Rule("MT5 request dropped", "drop_request", [BOOKING, BOOKING, SEARCH]),
    Fault("MT5 history lagging", _lag_history),
    Fault("MT5 connections dropped", _drop_mt5_connections),
    Rule("event's reply dropped", "drop_reply", [EVENTS]),
    Rule("event refused", "error_before", [EVENTS]),
]
