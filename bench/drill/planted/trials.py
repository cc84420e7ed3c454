"""Running the planted faults' drills and their controls, several at once."""

import os
import shutil
import subprocess
from collections.abc import Collection
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from bench.drill.judge.findings import Finding
from bench.drill.planted.catalogue import DRILLS, PLANTED, Planted, with_patch
from bench.drill.run import log, run
from sandbox.demo.stack import Stack

DRILLS_PER_CORE = 2.5  # a small drill waits for about as long as it computes
DATABASE_FILES = ("postgres", "postgres.password")


def try_all(folder: Path, names: Collection[str] = ()) -> dict[str, int]:
    """Print the judge's finding for each planted fault, or for those named, and return the figures."""
    chosen = [planted for planted in PLANTED if not names or planted.patch.__name__ in names]
    log.info("preparing a database that all the drills copy")
    with Stack(folder / "template", processes=(), durable=False, saves_sandbox=False):
        pass
    with ProcessPoolExecutor(int(DRILLS_PER_CORE * (os.cpu_count() or 1))) as processes:
        controls, trials = {}, []
        for planted in chosen:
            if planted.drill not in controls:
                controls[planted.drill] = processes.submit(_try, folder, planted.drill, None)
            trials.append(processes.submit(_try, folder, planted.drill, planted))
        verdicts = [
            _report(planted, trial.result(), controls[planted.drill].result())
            for planted, trial in zip(chosen, trials, strict=True)
        ]
    clean = sum(not control.result() for control in controls.values())
    return {"planted": len(chosen), "caught": sum(verdicts), "controls": len(controls), "clean_controls": clean}


def _try(folder: Path, drill_name: str, planted: Planted | None) -> list[Finding]:
    log.disabled = True
    own = folder / (planted.patch.__name__ if planted else f"control of {drill_name}".replace(" ", "_"))
    own.mkdir()
    # `cp` keeps the files' owner, which shutil does not.
    subprocess.run(["cp", "-pR", *(folder / "template" / name for name in DATABASE_FILES), own], check=True)
    drill = replace(DRILLS[drill_name], is_migrated=True)
    result = run(with_patch(drill, planted.patch) if planted else drill, own)
    result.save(own)
    shutil.rmtree(own / "postgres")
    return result.findings


def _its_finding(planted: Planted, findings: list[Finding]) -> Finding | None:
    return next((each for each in findings if (each.harm, each.check) == (planted.harm, planted.check)), None)


def is_caught(planted: Planted, findings: list[Finding], of_control: list[Finding]) -> bool:
    """Whether the judge made the finding that the fault should cause, and none in the same drill without it."""
    return _its_finding(planted, findings) is not None and not of_control


def _report(planted: Planted, findings: list[Finding], of_control: list[Finding]) -> bool:
    name = planted.patch.__name__
    if caught := is_caught(planted, findings, of_control):
        print(f"caught {name}: {_its_finding(planted, findings)}", flush=True)
    elif of_control:
        print(f"UNPROVED {name}: without it, the judge says {of_control[0]}", flush=True)
    else:
        said = "; ".join(sorted({f"{each.harm} ({each.check})" for each in findings})) or "nothing"
        print(f"MISSED {name}: the judge should say {planted.harm} ({planted.check}), and says {said}", flush=True)
    return caught
