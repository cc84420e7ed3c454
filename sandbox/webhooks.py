"""Delivers webhooks to Kasir, with retries and under the fault rules."""

import asyncio
from collections.abc import Sequence
from random import Random

from aiohttp import ClientError

from sandbox.records import System, Webhook
from sandbox.world import World

NO_ANSWER = 0


async def deliver(world: World, webhook: Webhook, copies: int = 1) -> list[int]:
    """Send the copies at once, and return the status of each one's first attempt."""
    if not copies or not world.kasir_url:
        return []
    system: System = "iris" if "Iris-Signature" in webhook.headers else webhook.provider
    if fault := world.faults.draw(system, webhook.event, None):
        if fault.effect == "lose_webhook":
            return []
        if fault.effect != "repeat_webhook":
            share = Random(f"{fault.seed}:{fault.fired}").random() if fault.effect == "reorder_webhook" else 1
            world.deliver_in_background(_send_later(world, webhook, copies, fault.seconds * share))
            return []
        copies *= fault.copies
    return await _send_copies(world, webhook, copies)


def announce(world: World, subject_id: str, webhooks: Sequence[Webhook]) -> None:
    """Send these one after the other, behind the subject's earlier ones, without making the caller wait."""
    turn = world.turns.setdefault(subject_id, asyncio.Lock())

    async def send_in_turn() -> None:
        async with turn:
            for webhook in webhooks:
                await deliver(world, webhook)

    world.deliver_in_background(send_in_turn())


async def _send_later(world: World, webhook: Webhook, copies: int, delay_seconds: float) -> None:
    await asyncio.sleep(delay_seconds)
    await _send_copies(world, webhook, copies)


async def _send_copies(world: World, webhook: Webhook, copies: int) -> list[int]:
    statuses = await asyncio.gather(*(_post(world, webhook) for _ in range(copies)))
    for status in statuses:
        if status // 100 != 2:
            world.deliver_in_background(_retry(world, webhook))
    return statuses


async def _retry(world: World, webhook: Webhook) -> None:
    for delay_seconds in world.behaviour.webhook_retry_seconds:
        await asyncio.sleep(delay_seconds)
        if await _post(world, webhook) // 100 == 2:
            return


async def _post(world: World, webhook: Webhook) -> int:
    if not world.kasir_url:
        return NO_ANSWER
    url = f"{world.kasir_url.rstrip('/')}/webhooks/{webhook.provider}"
    headers = {"Content-Type": "application/json", **webhook.headers}
    try:
        async with world.http.post(url, data=webhook.body.encode(), headers=headers, allow_redirects=False) as reply:
            await reply.read()
            return reply.status
    except (ClientError, TimeoutError):
        return NO_ANSWER
