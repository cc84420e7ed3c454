"""The provider's side of a burst: payments are made, and their webhooks sent, over keep-alive connections."""

import asyncio
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import uvloop

from bench.speed.baseline import Load


@dataclass
class Sent:
    at: dict[str, float] = field(default_factory=dict)  # by reference, in epoch seconds
    acknowledged_at: float = 0


def send(load: Load, references: Sequence[str], sandbox_url: str, kasir_url: str) -> Sent:
    return uvloop.run(_send(load, references, sandbox_url, kasir_url))


async def _send(load: Load, references: Sequence[str], sandbox_url: str, kasir_url: str) -> Sent:
    """A payment exists at the provider only just before its webhook, so Kasir cannot read ahead."""
    sent = Sent()
    step = 1 if load.gap_ms else 2 * load.senders
    receipts: asyncio.Queue[Any] = asyncio.Queue(step)

    async def pay(session: aiohttp.ClientSession) -> None:
        for start in range(0, len(references), step):
            payments = [{"reference": reference, "deliveries": 0} for reference in references[start : start + step]]
            async with session.post(f"{sandbox_url}/control/pay_many", json={"payments": payments}) as reply:
                for receipt in json.loads(await reply.read()):
                    await receipts.put(receipt)
            if load.gap_ms:
                await receipts.join()
        for _ in range(load.senders):
            await receipts.put(None)

    async def deliver(session: aiohttp.ClientSession) -> None:
        while receipt := await receipts.get():
            webhook = receipt["webhook"]
            sent.at[receipt["reference"]] = time.time()
            url = f"{kasir_url}/webhooks/{receipt['provider']}"
            async with session.post(url, data=webhook["body"].encode(), headers=webhook["headers"]) as reply:
                await reply.read()
                reply.raise_for_status()
            sent.acknowledged_at = time.time()
            if load.gap_ms:
                await asyncio.sleep(load.gap_ms / 1000)
            receipts.task_done()

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(pay(session), *(deliver(session) for _ in range(load.senders)))
    return sent
