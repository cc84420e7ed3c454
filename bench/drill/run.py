"""One drill, from starting the processes to the result."""

import logging
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, redirect_stderr, suppress
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from bench.drill import back_office, customers, judge, market, scene
from bench.drill.approvals import Approvals
from bench.drill.browser import Site
from bench.drill.chaos import Chaos, Schedule, schedule_for
from bench.drill.database import Database
from bench.drill.faults.kinds import Fault
from bench.drill.judge.evidence import Evidence, gather
from bench.drill.judge.findings import Finding, Harm, count_harms
from bench.drill.record import Record
from bench.drill.staff import Staff
from bench.drill.stage import PROCESSES, Processes, Stage
from bench.drill.timing import Timing
from bench.drill.visit import Visit
from sandbox.control import SandboxControl
from sandbox.demo.errors import CannotStart
from sandbox.demo.servers import HOST
from sandbox.demo.stack import KASIR, Stack

CUSTOMERS_AT_ONCE = 32
PROGRESS_SECONDS = 5
LONGEST_SETTLING_SECONDS = 900
SPEED_UP = 10  # of the providers' rate limits, as time is shortened
WEBHOOK_RETRY_SECONDS = [0.5, 1, 2, 4, 8, 15, 15, 15, 30]  # they outlast a restore, as the providers' hours would
LONE_APPROVAL_IDR_PER_MOVEMENT = 15_000  # so that each clerk meets the limit part of the way through

log = logging.getLogger("drill")


@dataclass(frozen=True)
class Drill:
    seed: int
    parts: Sequence[customers.Part]
    schedule: Schedule
    lone_approval_limit_idr: int = 100_000_000
    timing: Timing = field(default_factory=Timing)
    moves_the_market: bool = True
    program: Sequence[str] = KASIR
    processes: Processes = field(default_factory=lambda: PROCESSES)
    is_migrated: bool = False  # its folder holds a copy of a database that is ready

    @classmethod
    def of_everything(cls, seed: int, movements: int) -> "Drill":
        parts = customers.parts_for(movements, Random(f"{seed} parts"))
        schedule = schedule_for(movements, Random(f"{seed} schedule"))
        return cls(seed, parts, schedule, movements * LONE_APPROVAL_IDR_PER_MOVEMENT)

    def chance(self, *purpose: object) -> Random:
        return Random(repr((self.seed, *purpose)))


@dataclass(frozen=True)
class Result:
    record: Record
    evidence: Evidence
    faults: Counter[str]  # by kind, with 0 for one that was planned and never fired
    findings: list[Finding]

    def figures(self) -> dict[str, int]:
        return {"movements": self.record.movements, "faults": self.faults.total(), **count_harms(self.findings)}

    def save(self, folder: Path) -> None:
        """Write the findings and the evidence, a row on each line, so that a search for a reference tells its story."""
        (folder / "findings.txt").write_text("".join(f"{finding}\n" for finding in self.findings))
        with (folder / "evidence.txt").open("w") as file:
            for name, rows in vars(self.evidence).items():
                file.writelines(f"{name}: {row}\n" for row in rows)


def run(drill: Drill, folder: Path) -> Result:
    with _staged(drill, folder) as stage:
        staff = Staff(stage)
        chaos = Chaos(stage, staff, drill.schedule, drill.chance("faults"))
        office, visitors = ThreadPoolExecutor(4, "office"), ThreadPoolExecutor(CUSTOMERS_AT_ONCE, "customer")
        try:
            duties = [
                office.submit(Approvals(stage, staff, drill.chance("approvals")).work),
                office.submit(back_office.work_review_queue, stage, staff, drill.chance("review")),
                office.submit(back_office.upload_statements, stage, staff),
            ]
            if drill.moves_the_market:
                duties.append(office.submit(market.keep_moving, stage, drill.chance("market")))
            visits = []
            for number, (part, customer) in enumerate(zip(drill.parts, stage.record.customers, strict=False)):
                visit = Visit(stage, staff, customer, drill.chance("customer", number))
                visits.append(visitors.submit(customers.play, visit, part.moves, chaos.before_movement))
            _follow(stage, chaos, visits, duties)
            evidence, findings = _judge(stage)
            faults = Counter(dict.fromkeys(chaos.kinds, 0) | chaos.fired())
        finally:
            stage.site.closing.set()
            visitors.shutdown(cancel_futures=True)
            office.shutdown()
            chaos.wait()
        for duty in duties:
            duty.result()
    return Result(stage.record, evidence, faults, findings)


@contextmanager
def _staged(drill: Drill, folder: Path) -> Iterator[Stage]:
    log.info("starting PostgreSQL, Redis, the sandbox and Kasir")
    settings = scene.SETTINGS | drill.timing.settings()
    with (
        Stack(folder, settings=settings, processes=(), saves_sandbox=False, migrates=not drill.is_migrated) as stack,
        closing(SandboxControl(stack.sandbox_url)) as sandbox,
        closing(Site(HOST, stack.port, drill.timing.patience_seconds)) as site,
        closing(Database(stack.settings["DATABASE_URL"])) as database,
    ):
        usual = sandbox.configure()
        sandbox.configure(
            xendit_requests_per_minute=usual.xendit_requests_per_minute * SPEED_UP,
            iris_requests_per_second=usual.iris_requests_per_second * SPEED_UP,
            webhook_retry_seconds=WEBHOOK_RETRY_SECONDS,
            events_kept=sys.maxsize,
        )
        sandbox.set_mt5_idle_seconds(drill.timing.mt5_idle_seconds)
        sandbox.set_payouts(delay_seconds=1)
        extras = sum(isinstance(fault, Fault) and fault.needs_a_customer for _, fault in drill.schedule)
        profiles = [part.profile for part in drill.parts]
        with (folder / "logs" / "scene.log").open("w") as scene_log, redirect_stderr(scene_log):
            cast = scene.set_scene(stack, sandbox, profiles, extras, drill.lone_approval_limit_idr)
        stage = Stage(stack, sandbox, site, database, cast, drill.timing, drill.program, drill.processes)
        stage.start_kasir()
        stack.wait_until_healthy()
        yield stage


def _follow(stage: Stage, chaos: Chaos, visits: list[Future[None]], duties: list[Future[None]]) -> None:
    began_at, remaining = time.monotonic(), set(visits)
    while remaining:
        finished, remaining = wait(remaining, PROGRESS_SECONDS, FIRST_EXCEPTION)
        for person in (*finished, *filter(Future.done, duties)):
            person.result()
        made, seconds = stage.record.movements, time.monotonic() - began_at
        log.info("%d movements, %.0f a second, %d faults", made, made / seconds, chaos.fired().total())
    stage.record.is_complete = True
    chaos.wait()


def _judge(stage: Stage) -> tuple[Evidence, list[Finding]]:
    """Wait for Kasir to finish. If every movement is then right, have it close the day, and judge that too."""
    evidence, findings = _settle(stage)
    if findings:
        return evidence, findings
    log.info("closing the day")
    stage.sandbox.clear_faults()  # one that is still waiting would rightly leave the close incomplete
    with suppress(CannotStart):  # the judge reports an incomplete close
        stage.run_kasir("close")
    evidence = gather(stage.stack.settings["DATABASE_URL"], stage.sandbox)
    return evidence, judge.findings(stage.record, evidence, with_close=True)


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
        log.info("settling: %d outstanding", outstanding)
        if outstanding < fewest:
            fewest, improved_at = outstanding, looked_at
        is_hopeless = looked_at > min(improved_at + stage.timing.settling_seconds, began_at + LONGEST_SETTLING_SECONDS)
        if (was_settled and not outstanding) or is_hopeless:
            return evidence, findings
        was_settled = not outstanding
        stage.pause(max(stage.timing.late_booking_seconds + 1, 2 * (time.monotonic() - looked_at)))
