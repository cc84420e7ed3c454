"""The state of one running sandbox."""

import asyncio
import time
from collections import Counter, defaultdict, deque
from collections.abc import Coroutine
from dataclasses import dataclass, field
from datetime import date
from typing import Any
from weakref import WeakValueDictionary

from aiohttp import ClientSession, web

from sandbox.faults import Faults
from sandbox.mt5.connections import Connections
from sandbox.records import Behaviour, Records, System
from sandbox.store import Store


@dataclass(kw_only=True)
class World:
    store: Store
    http: ClientSession
    connections: Connections
    kasir_url: str | None
    staff_totp_secrets: dict[str, str]
    faults: Faults = field(default_factory=Faults)
    calls: Counter[str] = field(default_factory=Counter)
    deliveries: set[asyncio.Task[Any]] = field(default_factory=set)
    turns: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)
    recent_calls: defaultdict[str, deque[float]] = field(default_factory=lambda: defaultdict(deque))
    bank_external_ids: set[tuple[date, str]] = field(default_factory=set)
    unsaved: bool = False

    @property
    def records(self) -> Records:
        return self.store.records

    @property
    def behaviour(self) -> Behaviour:
        return self.store.records.behaviour

    def is_off(self, system: System) -> bool:
        return system in self.behaviour.off or (system == "iris" and "midtrans" in self.behaviour.off)

    def deliver_in_background(self, delivery: Coroutine[Any, Any, Any]) -> None:
        task = asyncio.create_task(delivery)
        self.deliveries.add(task)
        task.add_done_callback(self.deliveries.discard)

    def admit(self, endpoint: str, limit: int, window_seconds: float) -> tuple[bool, int, float]:
        """Apply a sliding-window rate limit.

        Return whether this call may pass, how many more may, and the seconds until a place is free.
        """
        calls, moment = self.recent_calls[endpoint], time.monotonic()
        while calls and calls[0] <= moment - window_seconds:
            calls.popleft()
        admitted = len(calls) < limit
        if admitted:
            calls.append(moment)
        return admitted, max(limit - len(calls), 0), calls[0] + window_seconds - moment

    def stop_activity(self) -> None:
        self.faults.release(drop=True)
        for delivery in self.deliveries:
            delivery.cancel()

    def reset(self) -> None:
        self.stop_activity()
        self.store = Store(Records())
        self.faults = Faults()
        self.calls.clear()
        self.recent_calls.clear()
        self.connections.opened = self.connections.sign_ins = 0


WORLD = web.AppKey("world", World)
