"""The memory and time that a process which reads one uploaded file may take."""

import resource
from contextlib import suppress

MAX_MEMORY_BYTES = 240_000_000
MAX_CPU_SECONDS = 20


def limit_this_process() -> None:
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_CPU: MAX_CPU_SECONDS, resource.RLIMIT_AS: MAX_MEMORY_BYTES}
    for kind, limit in limits.items():
        with suppress(ValueError):  # a stricter limit is in force, or this is macOS, which has none for memory
            resource.setrlimit(kind, (limit, limit))
