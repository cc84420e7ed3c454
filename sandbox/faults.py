"""Fault rules: which request or webhook is hit, and which requests are being held."""

import asyncio
from fnmatch import fnmatchcase
from random import Random

from sandbox.records import Fault, HeldRequest, System


class Faults:
    def __init__(self) -> None:
        self.rules: list[Fault] = []
        self.held: dict[asyncio.Future[bool], HeldRequest] = {}
        self._armed: dict[int, tuple[Fault, Random]] = {}

    def add(self, fault: Fault) -> None:
        self.rules.append(fault)
        fault.id = len(self.rules)
        if fault.count != 0:
            self._armed[fault.id] = (fault, Random(fault.seed))

    def disarm(self, fault_id: int | None = None) -> None:
        self._armed = {id: armed for id, armed in self._armed.items() if fault_id not in (None, id)}

    def armed(self) -> list[Fault]:
        return [fault for fault, _ in self._armed.values()]

    def draw(self, system: System, path: str, method: str | None) -> Fault | None:
        """Return the first rule that fires. A webhook has no method, and its event is used as its path."""
        for fault, chance in self._armed.values():
            if (
                fault.system == system
                and fault.effect.endswith("_webhook") == (method is None)
                and fault.method in (None, method)
                and fnmatchcase(path, f"*{fault.path}")
                and chance.random() < fault.probability
            ):
                fault.fired += 1
                if fault.fired == fault.count:
                    self.disarm(fault.id)
                return fault
        return None

    async def hold(self, request: HeldRequest) -> bool:
        """Wait until the request is released. Return False if the connection should be dropped."""
        released: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self.held[released] = request
        return await released

    def release(self, fault_id: int | None = None, *, drop: bool = False) -> int:
        chosen = [released for released, request in self.held.items() if fault_id in (None, request.fault_id)]
        for released in chosen:
            del self.held[released]
            if not released.done():
                released.set_result(not drop)
        return len(chosen)
