"""The provider's side of a burst: payments are made, and their webhooks sent, over keep-alive connections."""

import asyncio
import json
import re
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import uvloop

from bench.speed.baseline import Load

ACKNOWLEDGED = re.compile(rb"HTTP/1.1 200 .*\r\ncontent-length: ([0-9]+)\r\n", re.DOTALL | re.IGNORECASE)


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

    async def deliver() -> None:
        kasir = urlsplit(kasir_url)
        reader, writer = await asyncio.open_connection(kasir.hostname, kasir.port)
        with closing(writer):
            while receipt := await receipts.get():
                sent.at[receipt["reference"]] = time.time()
                writer.write(_request(kasir.netloc, receipt))
                await _read_acknowledgement(reader)
                sent.acknowledged_at = time.time()
                if load.gap_ms:
                    await asyncio.sleep(load.gap_ms / 1000)
                receipts.task_done()

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(pay(session), *(deliver() for _ in range(load.senders)))
    return sent


def _request(host: str, receipt: Any) -> bytes:
    """By hand: with an HTTP client, sending a webhook would take as much of the two cores as storing it."""
    body: bytes = receipt["webhook"]["body"].encode()
    headers = {**receipt["webhook"]["headers"], "Host": host, "Content-Length": len(body)}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"POST /webhooks/{receipt['provider']} HTTP/1.1\r\n{lines}\r\n".encode() + body


async def _read_acknowledgement(reader: asyncio.StreamReader) -> None:
    head = await reader.readuntil(b"\r\n\r\n")
    if not (acknowledged := ACKNOWLEDGED.match(head)):
        raise RuntimeError(f"a webhook was answered with {head!r}")
    await reader.readexactly(int(acknowledged[1]))
