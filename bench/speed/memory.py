"""Measuring the peak memory of any one process."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from sandbox.demo.stack import Stack


def peak_rss_mb(process_ids: Iterable[int]) -> float:
    """Return the largest peak among these processes and their descendants. Outside Linux, use their present size."""
    sizes_mb = [0.0]
    for process_id in process_ids:
        parent = psutil.Process(process_id)
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess, FileNotFoundError):
                size_bytes = process.memory_info().rss
                if psutil.LINUX:
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    size_bytes = int(status.partition("VmHWM:")[2].split()[0]) * 1024
                sizes_mb.append(size_bytes / 1e6)
    return max(sizes_mb)


def kasir_peak_rss_mb(stack: Stack) -> float:
    children = stack.supervisor.children
    return peak_rss_mb(children[name].process.pid for name in children.keys() - {"sandbox", "mailbox"})
