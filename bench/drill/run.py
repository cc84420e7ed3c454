"""One drill, from starting the processes to the result."""

import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from bench.drill import judge, scene
from bench.drill.browser import Browser, Site
from bench.drill.chaos import Chaos, Schedule, schedule_for
from bench.drill.customers import MIX, MOVEMENTS_EACH, Mix, Visit
from bench.drill.faults import WORKERS, Stage
from bench.drill.judge.evidence import Evidence, gather
from bench.drill.judge.findings import Finding, Harm
from bench.drill.record import Record
from bench.drill.staff import Staff
from bench.drill.timing import Timing
from sandbox.control import SandboxControl
from sandbox.demo.servers import HOST
from sandbox.demo.stack import KASIR, Stack

CUSTOMERS_AT_ONCE = 32
PROGRESS_SECONDS = 5
LONGEST_SETTLING_SECONDS = 900
SPEED_UP = 10  # of the providers' rate limits, as time is shortened


@dataclass(frozen=True)
class Drill:
    seed: int
    movements: int
    timing: Timing = field(default_factory=Timing)
    mix: Mix = field(default_factory=lambda: MIX)
    schedule: Schedule | None = None  # by default every kind of fault, spread through the run
    worker_program: Sequence[str] = KASIR

    def chance(self, *purpose: object) -> Random:
        return Random(repr((self.seed, *purpose)))


@dataclass(frozen=True)
class Result:
    record: Record
    evidence: Evidence
    faults: Counter[str]  # by kind, with 0 for one that was planned and never fired
    findings: list[Finding]

    def figures(self) -> dict[str, int]:
        harms = Counter(finding.harm for finding in self.findings)
        return {"movements": self.record.movements, "faults": self.faults.total(), **{h.value: harms[h] for h in Harm}}


def say(progress: str) -> None:
    print(time.strftime("%H:%M:%S"), progress, file=sys.stderr, flush=True)


def run(drill: Drill, folder: Path) -> Result:
    schedule = schedule_for(drill.movements, drill.chance("schedule")) if drill.schedule is None else drill.schedule
    with _staged(drill, folder) as (stage, cast):
        staff = Staff(stage.site, cast.staff_emails, stage.record)
        chaos = Chaos(stage, schedule, drill.chance("faults"))
        threads = ThreadPoolExecutor(len(staff.browsers) + CUSTOMERS_AT_ONCE, "person")
        try:
            clerks = [threads.submit(staff.work_the_queue, n, drill.chance("clerk", n)) for n in range(scene.STAFF)]
            visits = []
            for number, customer in enumerate(cast.customers):
                chance, browser = drill.chance("customer", number), Browser(stage.site)
                visit = Visit(customer, chance, browser, staff, stage.sandbox, stage.record, cast.plan_id)
                share = min(MOVEMENTS_EACH, drill.movements - number * MOVEMENTS_EACH)
                visits.append(threads.submit(visit.run, share, drill.mix, chaos.before_movement))
            _follow(drill, stage, chaos, visits)
            evidence, findings = _settle(stage)
            faults = Counter(dict.fromkeys(chaos.kinds, 0) | chaos.fired())
        finally:
            stage.site.closing.set()
            threads.shutdown(cancel_futures=True)
            chaos.wait()
        for clerk in clerks:
            clerk.result()
    return Result(stage.record, evidence, faults, findings)


@contextmanager
def _staged(drill: Drill, folder: Path) -> Iterator[tuple[Stage, scene.Scene]]:
    say("starting PostgreSQL, Redis, the sandbox and Kasir")
    with (
        Stack(folder, settings=scene.SETTINGS | drill.timing.settings(), processes=()) as stack,
        closing(SandboxControl(stack.sandbox_url)) as sandbox,
        closing(Site(HOST, stack.port, drill.timing.patience_seconds)) as site,
    ):
        for process_type in ("web", "background", "clock"):
            stack.start(process_type)
        for name, queues in WORKERS.items():
            stack.supervisor.start(name, [*drill.worker_program, "worker", *queues], stack.environment)
        usual = sandbox.configure()
        sandbox.configure(
            xendit_requests_per_minute=usual.xendit_requests_per_minute * SPEED_UP,
            iris_requests_per_second=usual.iris_requests_per_second * SPEED_UP,
        )
        sandbox.set_mt5_idle_seconds(drill.timing.mt5_idle_seconds)
        sandbox.set_payouts(delay_seconds=1)
        cast = scene.set_scene(stack, sandbox, customers=-(-drill.movements // MOVEMENTS_EACH))
        stack.wait_until_healthy()
        yield Stage(stack, sandbox, site, Record(cast.customers), drill.timing), cast


def _follow(drill: Drill, stage: Stage, chaos: Chaos, visits: list[Future[None]]) -> None:
    began_at, remaining = time.monotonic(), set(visits)
    while remaining:
        finished, remaining = wait(remaining, PROGRESS_SECONDS, FIRST_EXCEPTION)
        for visit in finished:
            visit.result()
        made, seconds = stage.record.movements, time.monotonic() - began_at
        say(f"{made} of {drill.movements} movements, {made / seconds:.0f} a second, {chaos.fired().total()} faults")
    stage.record.is_complete = True
    chaos.wait()


def _settle(stage: Stage) -> tuple[Evidence, list[Finding]]:
    """Run the judge until it finds nothing outstanding twice in a row, or until nothing improves.

    The wait between two runs is long enough for a late booking.
    """
    began_at = improved_at = time.monotonic()
    fewest, was_settled = sys.maxsize, False
    while True:
        looked_at = time.monotonic()
        evidence = gather(stage.stack.settings["DATABASE_URL"], stage.sandbox)
        findings = judge.findings(stage.record, evidence)
        outstanding = sum(finding.harm in (Harm.LOST, Harm.STUCK) for finding in findings) - len(stage.record.given_up)
        say(f"settling: {outstanding} outstanding")
        if outstanding < fewest:
            fewest, improved_at = outstanding, looked_at
        is_hopeless = looked_at > min(improved_at + stage.timing.patience_seconds, began_at + LONGEST_SETTLING_SECONDS)
        if (was_settled and not outstanding) or is_hopeless:
            return evidence, findings
        was_settled = not outstanding
        stage.pause(max(stage.timing.late_booking_seconds + 1, 2 * (time.monotonic() - looked_at)))
