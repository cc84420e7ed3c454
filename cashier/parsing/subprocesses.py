"""Handing a file to the process that reads it."""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from flask_babel import gettext

from cashier.core.errors import Refused

ROOT = Path(__file__).resolve().parents[2]
LONGEST_WAIT_SECONDS = 20  # PostgreSQL ends a transaction that idles for 30


@contextmanager
def reading_process(module: str, file: IO[bytes], *arguments: object) -> Iterator["subprocess.Popen[bytes]"]:
    """Run a module of this package as a process that gets the whole file and none of Kasir's secrets.

    Its exit status is known after the block.
    """
    command = [sys.executable, "-m", f"{__package__}.{module}", *map(str, arguments)]
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    kept = {name: os.environ[name] for name in ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH") if name in os.environ}
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=nowhere, cwd=ROOT, env=kept) as reader:
        assert reader.stdin
        with suppress(BrokenPipeError), reader.stdin:
            shutil.copyfileobj(file, reader.stdin)
        yield reader


@contextmanager
def in_turn(turn: threading.Lock) -> Iterator[None]:
    """Let one large file be read at a time, so that many uploads at once need no more memory than one."""
    if not turn.acquire(timeout=LONGEST_WAIT_SECONDS):
        raise Refused(gettext("Other files are being read just now. Send this one again in a minute."), status=429)
    try:
        yield
    finally:
        turn.release()
