"""Making the first start all or nothing: half a seed is thrown away, and the next start begins again."""

import shutil
import time
from contextlib import closing
from pathlib import Path

from sandbox.control import SandboxControl
from sandbox.demo.stack import Stack

UNFINISHED, DATABASE, SANDBOX_STATE = "demo.unfinished", "postgres", "sandbox.state"


def begin(folder: Path) -> bool:
    """Discard an unfinished first start. Return True if this start has to seed."""
    if (folder / DATABASE).exists():
        if not (folder / UNFINISHED).exists():
            return False
        shutil.rmtree(folder / DATABASE)
    (folder / UNFINISHED).touch()
    (folder / SANDBOX_STATE).unlink(missing_ok=True)
    return True


def finish(stack: Stack) -> None:
    """Mark the first start as finished, once the sandbox has saved its half of the seed. It saves every few seconds."""
    if not (stack.folder / UNFINISHED).exists():
        return
    state, seeded_at = stack.folder / SANDBOX_STATE, time.time()
    with closing(SandboxControl(stack.sandbox_url)) as sandbox:

        def is_saved() -> bool:
            sandbox.configure()  # changes nothing, but counts as a change to save
            return state.exists() and state.stat().st_mtime > seeded_at

        stack.supervisor.children["sandbox"].wait_until(is_saved)
    (stack.folder / UNFINISHED).unlink()
