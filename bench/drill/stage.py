"""Everything that the people and the faults act on."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, LiteralString

from bench.drill.browser import GaveUp, Site
from bench.drill.database import Database
from bench.drill.gate import Gate
from bench.drill.record import Record
from bench.drill.scene import Scene
from bench.drill.timing import Timing
from sandbox.control import SandboxControl
from sandbox.demo.stack import Stack

Processes = Mapping[str, Sequence[str]]  # the arguments of `kasir`, by the process's name
WORKERS: Processes = {  # two on each queue
    "payments": ("worker", "payments"),
    "worker": ("worker", "money"),
    "worker2": ("worker", "payments", "money"),
}
PROCESSES: Processes = {"web": ("web",), "clock": ("clock",), "background": ("worker", "background"), **WORKERS}


@dataclass(frozen=True)
class Stage:
    stack: Stack
    sandbox: SandboxControl
    site: Site
    database: Database
    scene: Scene
    timing: Timing
    program: Sequence[str]
    processes: Processes
    gate: Gate = field(default_factory=Gate)

    @property
    def record(self) -> Record:
        return self.scene.record

    def pause(self, seconds: float) -> None:
        self.site.closing.wait(seconds)

    def wait_for_row(self, what: str, query: LiteralString, *values: object) -> Any:
        for _ in self.site.tries():
            if rows := self.database.rows(query, *values):
                return rows[0]
        raise GaveUp(f"{what} never came")

    def start_kasir(self) -> None:
        for name, arguments in self.processes.items():
            self.stack.supervisor.start(name, [*self.program, *arguments], self.stack.environment)

    def run_kasir(self, *arguments: str) -> None:
        """Run a command to its end. Raises CannotStart if it fails."""
        self.stack.supervisor.run(arguments[0], [*self.program, *arguments], self.stack.environment)

    @contextmanager
    def giving_up(self, who: str) -> Iterator[None]:
        """Record it for the judge if this person runs out of patience."""
        try:
            yield
        except GaveUp as error:
            if not self.site.closing.is_set():
                self.record.given_up.append(f"{who}: {error}")
