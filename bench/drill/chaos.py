"""When the faults strike: at seeded points in the traffic, so that a slow machine gets as many as a fast one."""

import threading
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from random import Random

from bench.drill.faults import HEAVY, LIGHT, RARE
from bench.drill.faults.kinds import EVERYTHING, Fault, Rule
from bench.drill.staff import Staff
from bench.drill.stage import Stage

MOVEMENTS_PER_RARE_ROUND = 5000
MOVEMENTS_PER_HEAVY_ROUND = 2000
MOVEMENTS_PER_LIGHT_FAULT = 10
FIRST_SHARE, LAST_SHARE = 0.05, 0.9  # of the movements: a fault needs traffic on both sides of it
MOST_HEAVY_AT_ONCE = 3
MOST_AT_ONCE = 64

Schedule = Sequence[tuple[int, Fault | Rule]]  # each strikes just before the movement of that number, from 0


def schedule_for(movements: int, chance: Random) -> Schedule:
    """Plan the faults in rounds, each of which has every kind once."""

    def spread(kinds: Sequence[Fault | Rule], movements_per_round: int) -> Schedule:
        rounds = max(round(movements / movements_per_round), 1)
        faults = [fault for _ in range(rounds) for fault in chance.sample(kinds, len(kinds))]
        step = (LAST_SHARE - FIRST_SHARE) / len(faults)
        return [(int(movements * (FIRST_SHARE + step * (n + chance.random()))), f) for n, f in enumerate(faults)]

    return [
        *spread(RARE, MOVEMENTS_PER_RARE_ROUND),
        *spread(HEAVY, MOVEMENTS_PER_HEAVY_ROUND),
        *spread(LIGHT, MOVEMENTS_PER_LIGHT_FAULT * len(LIGHT)),
    ]


class Chaos:
    def __init__(self, stage: Stage, staff: Staff, schedule: Schedule, chance: Random) -> None:
        self._stage, self._staff, self._chance = stage, staff, chance
        self._waiting = sorted(schedule, key=lambda planned: planned[0])
        self.kinds = sorted({fault.name for _, fault in schedule})
        self._begun = 0
        self._turn = threading.Lock()
        self._heavy_places = threading.Semaphore(MOST_HEAVY_AT_ONCE)
        self._targets: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._threads = ThreadPoolExecutor(MOST_AT_ONCE, "fault")
        self._strikes: list[tuple[str, Future[bool]]] = []
        self._rule_names: dict[int, str] = {}

    def before_movement(self) -> None:
        with self._turn:
            while self._waiting and self._waiting[0][0] <= self._begun and not self._stage.site.closing.is_set():
                self._begin(self._waiting.pop(0)[1], Random(self._chance.random()))
            self._begun += 1

    def _begin(self, fault: Fault | Rule, chance: Random) -> None:
        if isinstance(fault, Rule):
            self._rule_names[fault.arm(self._stage, chance)] = fault.name
            return
        if fault.target:
            self._targets[fault.target].acquire()
            for _ in range(_places_for(fault)):
                self._heavy_places.acquire()
        self._strikes.append((fault.name, self._threads.submit(self._strike, fault, chance)))

    def _strike(self, fault: Fault, chance: Random) -> bool:
        stage = self._stage
        try:
            if fault.target:
                stage.pause(chance.uniform(0.3, 1))  # for the traffic that waited to get going again
            with stage.giving_up(fault.name):
                for _ in stage.site.tries():  # it may have to wait for something to strike at
                    with nullcontext() if fault.target else stage.gate.entered():
                        if fault.strike(stage, self._staff, chance):
                            return True
                    if stage.record.is_complete:
                        break
            return False
        finally:
            if fault.target:
                self._heavy_places.release(_places_for(fault))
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


def _places_for(fault: Fault) -> int:
    return MOST_HEAVY_AT_ONCE if fault.target == EVERYTHING else 1
