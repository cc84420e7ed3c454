"""When the faults strike: at seeded points in the traffic, so that a slow machine gets as many as a fast one."""

import threading
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from random import Random

from bench.drill.faults import HEAVY, LIGHT, Fault, Rule, Stage

MOVEMENTS_PER_HEAVY_ROUND = 2000
MOVEMENTS_PER_LIGHT_FAULT = 10
FIRST_SHARE, LAST_SHARE = 0.05, 0.9  # of the movements: a fault needs traffic on both sides of it
MOST_HEAVY_AT_ONCE = 3
MOST_AT_ONCE = 64

Schedule = Sequence[tuple[int, Fault | Rule]]  # each strikes just before the movement of that number, from 0


def schedule_for(movements: int, chance: Random) -> Schedule:
    """Plan the faults in rounds, each of which has every kind once."""

    def spread(kinds: Sequence[Fault | Rule], rounds: int) -> Schedule:
        faults = [fault for _ in range(max(rounds, 1)) for fault in chance.sample(kinds, len(kinds))]
        step = (LAST_SHARE - FIRST_SHARE) / len(faults)
        return [(int(movements * (FIRST_SHARE + step * (n + chance.random()))), f) for n, f in enumerate(faults)]

    heavy_rounds = round(movements / MOVEMENTS_PER_HEAVY_ROUND)
    light_rounds = round(movements / MOVEMENTS_PER_LIGHT_FAULT / len(LIGHT))
    return [*spread(HEAVY, heavy_rounds), *spread(LIGHT, light_rounds)]


class Chaos:
    def __init__(self, stage: Stage, schedule: Schedule, chance: Random) -> None:
        self._stage, self._chance = stage, chance
        self._waiting = sorted(schedule, key=lambda planned: planned[0])
        self.kinds = sorted({fault.name for _, fault in schedule})
        self._begun = 0
        self._gate = threading.Lock()
        self._heavy_places = threading.Semaphore(MOST_HEAVY_AT_ONCE)
        self._targets: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._threads = ThreadPoolExecutor(MOST_AT_ONCE, "fault")
        self._strikes: list[tuple[str, Future[bool]]] = []
        self._rule_names: dict[int, str] = {}

    def before_movement(self) -> None:
        with self._gate:
            while self._waiting and self._waiting[0][0] <= self._begun and not self._stage.site.closing.is_set():
                self._begin(self._waiting.pop(0)[1], Random(self._chance.random()))
            self._begun += 1

    def _begin(self, fault: Fault | Rule, chance: Random) -> None:
        if isinstance(fault, Rule):
            self._rule_names[fault.arm(self._stage, chance)] = fault.name
            return
        if fault.target:
            self._targets[fault.target].acquire()
            self._heavy_places.acquire()
        self._strikes.append((fault.name, self._threads.submit(self._strike, fault, chance)))

    def _strike(self, fault: Fault, chance: Random) -> bool:
        try:
            if fault.target:
                self._stage.pause(chance.uniform(0.3, 1))  # let the traffic that waited start again
            for _ in self._stage.site.tries():  # the fault may have to wait for a target
                if fault.strike(self._stage, chance):
                    return True
                if self._stage.record.is_complete:
                    break
            return False
        finally:
            if fault.target:
                self._heavy_places.release()
                self._targets[fault.target].release()

    def wait(self) -> None:
        """Wait until every fault that has begun is over. If a fault's own code failed, raise its error."""
        self._threads.shutdown()
        for _, strike in self._strikes:
            strike.result()

    def fired(self) -> Counter[str]:
        struck = [name for name, strike in list(self._strikes) if strike.done() and strike.result()]
        rules = [rule for rule in self._stage.sandbox.faults() if rule.fired and rule.id in self._rule_names]
        return Counter([*struck, *(self._rule_names[rule.id] for rule in rules)])
