"""Money going out, at either provider."""

import secrets
from datetime import timedelta
from typing import Literal

from sandbox import webhooks
from sandbox.midtrans import bodies as midtrans
from sandbox.payments import vat_on
from sandbox.records import Payout, PayoutPlan, PayoutStatus, Webhook, WebhookOrder, new_uuid, now
from sandbox.store import Refused
from sandbox.world import World
from sandbox.xendit import bodies as xendit

FEE_IDR = 2500
NO_FUNDS_CODES = {"xendit": "INSUFFICIENT_BALANCE", "midtrans": "016"}
DEFAULT_FAILURE_CODES = {"xendit": "INVALID_DESTINATION", "midtrans": "002"}
MOVES: dict[PayoutStatus, tuple[PayoutStatus, ...]] = {
    "queued": ("cancelled",),
    "pending": ("succeeded", "failed", "cancelled"),
    "succeeded": ("reversed",),
}


def start(world: World, payout: Payout, plan: PayoutPlan) -> None:
    payout.status, payout.plan = "pending", plan
    payout.fee_idr = FEE_IDR
    payout.vat_idr = vat_on(FEE_IDR) if payout.provider == "xendit" else 0
    payout.funded = world.records.balances_idr[payout.provider] >= payout.amount_idr + payout.fee_idr + payout.vat_idr
    if payout.funded:
        world.store.post_to_balance(payout, now())
    else:
        code = NO_FUNDS_CODES[payout.provider]
        payout.plan = PayoutPlan(outcome="fail", delay_seconds=plan.delay_seconds, failure_code=code)
    world.store.touch(payout)
    if payout.plan.outcome != "hold":
        world.store.schedule(now() + timedelta(seconds=plan.delay_seconds), "advance_payout", payout.id)


def add_older(
    world: World, reference: str, amount_idr: int, api: Literal["disbursements", "v2"], status: PayoutStatus
) -> Payout:
    """Add a payout that was made through one of Xendit's older APIs. Only lists and reports show it."""
    payout = Payout(
        provider="xendit",
        id=f"disb-{new_uuid()}" if api == "v2" else secrets.token_hex(12),
        reference=reference,
        amount_idr=amount_idr,
        bank="BCA",
        account_number="1234567890",
        holder_name="Contoh Lain",
        idempotency_key=None,
    )
    world.store.add_payout(payout)
    start(world, payout, PayoutPlan(outcome="hold"))
    finish(world, payout, status, None, "lost")
    return payout


def advance(world: World, payout_id: str) -> None:
    payout = world.records.payouts[payout_id]
    plan = payout.plan
    if payout.status == "succeeded" and plan.outcome == "reverse":
        finish(world, payout, "reversed", plan.failure_code, plan.webhooks)
    elif payout.status != "pending":
        return
    elif plan.outcome == "fail":
        finish(world, payout, "failed", plan.failure_code, plan.webhooks)
    elif plan.outcome == "reverse" and plan.webhooks == "reversed":
        finish(world, payout, "reversed", plan.failure_code, plan.webhooks)
    else:
        finish(world, payout, "succeeded", None, plan.webhooks)
        if plan.outcome == "reverse":
            world.store.schedule(now() + timedelta(seconds=plan.delay_seconds), "advance_payout", payout.id)


def finish(world: World, payout: Payout, status: PayoutStatus, failure_code: str | None, order: WebhookOrder) -> None:
    """End a payout with this status.

    Reversing a pending payout takes it through success, with a webhook for each step.
    """
    steps: list[PayoutStatus] = (
        ["succeeded", status] if (payout.status, status) == ("pending", "reversed") else [status]
    )
    notices = []
    for step in steps:
        move(world, payout, step, failure_code)
        notices.append(webhook_for(payout))
    if order != "lost" and (payout.provider, status) != ("xendit", "cancelled"):  # Xendit has no event for that
        webhooks.announce(world, payout.id, notices[::-1] if order == "reversed" else notices)


def move(world: World, payout: Payout, status: PayoutStatus, failure_code: str | None = None) -> None:
    if status not in MOVES.get(payout.status, ()):
        raise Refused(f"Payout {payout.id} is {payout.status}, so it cannot become {status}.")
    if status == "succeeded" and not payout.funded:
        raise Refused(f"Payout {payout.id} cannot succeed: the provider's balance did not cover it.")
    payout.status = status
    if status in ("failed", "reversed"):
        payout.failure_code = failure_code or DEFAULT_FAILURE_CODES[payout.provider]
    if status != "succeeded" and payout.funded:
        world.store.post_to_balance(payout, now(), reversal=True)
    world.store.touch(payout)


def webhook_for(payout: Payout) -> Webhook:
    return xendit.payout_webhook(payout) if payout.provider == "xendit" else midtrans.payout_webhook(payout)
