"""Starts the sandbox as a real process."""

import re
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

from sandbox.control import SandboxControl


@contextmanager
def running_sandbox(*arguments):
    """Yield a SandboxControl for a fresh sandbox on free ports. The arguments go to `python -m sandbox`."""
    command = [sys.executable, "-m", "sandbox", "--port", "0", "--smtp-port", "0", *map(str, arguments)]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, text=True) as process:
        try:
            ready = re.match(r"Sandbox at (\S+) with SMTP on port (\d+)", process.stdout.readline())
            if not ready:
                raise RuntimeError("The sandbox did not start; its error output says why.")
            with closing(SandboxControl(ready[1], int(ready[2]))) as control:
                yield control
        finally:
            process.terminate()
            try:
                process.wait(timeout=20)
            finally:
                process.kill()
