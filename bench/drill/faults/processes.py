"""Faults of Kasir's own processes, and of its two servers."""

import signal
import time
from collections.abc import Sequence
from functools import partial
from random import Random

from redis import Redis

from bench.drill.faults.kinds import Fault, mid_call
from bench.drill.staff import Staff
from bench.drill.stage import WORKERS, Stage

DOWN_SECONDS = 2
RESTART_SECONDS = 60


def _signal(names: Sequence[str], number: signal.Signals, stage: Stage, _staff: Staff, chance: Random) -> bool:
    children = stage.stack.supervisor.children
    struck = {name: children[name] for name in names if children[name].is_running}
    with mid_call(stage, chance):
        for child in struck.values():
            if number is signal.SIGTERM:
                child.ask_to_stop(number)
            else:
                child.signal(number)
    if number is signal.SIGSTOP:
        stage.pause(stage.timing.mt5_quiet_seconds + 1 if "web" in names else stage.timing.long_freeze_seconds)
        for child in struck.values():
            child.signal(signal.SIGCONT)
        return bool(struck)
    deadline = time.monotonic() + RESTART_SECONDS
    while any(children[name] is child for name, child in struck.items()):
        if time.monotonic() > deadline:
            stage.record.given_up.append(f"{' or '.join(struck)} still ran {RESTART_SECONDS} s after {number.name}")
            break
        time.sleep(0.1)
    stage.pause(DOWN_SECONDS)  # let it start, so that the next fault finds it working
    return bool(struck)


def _signal_a_worker(number: signal.Signals, stage: Stage, staff: Staff, chance: Random) -> bool:
    return _signal([chance.choice(list(WORKERS))], number, stage, staff, chance)


def _crash(server_name: str, stage: Stage, _staff: Staff, chance: Random) -> bool:
    server = getattr(stage.stack, server_name)
    with mid_call(stage, chance):
        server.kill()
    stage.pause(DOWN_SECONDS)
    server.start()
    return True


def _flush_redis(stage: Stage, _staff: Staff, chance: Random) -> bool:
    with mid_call(stage, chance), Redis.from_url(stage.stack.redis.url) as redis:
        return bool(redis.flushall())


_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP)
FAULTS = [
    *(Fault(f"{number.name} worker", partial(_signal_a_worker, number), "workers") for number in _SIGNALS),
    Fault("SIGKILL every worker", partial(_signal, (*WORKERS, "background"), signal.SIGKILL), "workers"),
    *(
        Fault(f"{number.name} {name}", partial(_signal, [name], number), name)
        for name in ("web", "clock")
        for number in _SIGNALS
    ),
    Fault("Redis flushed", _flush_redis, "redis"),
    Fault("Redis restarted", partial(_crash, "redis"), "redis"),
    Fault("PostgreSQL crashed", partial(_crash, "postgres"), "postgres"),
]
