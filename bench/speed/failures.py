"""Going on after one item of the benchmark fails, so that a long run still gives its other figures."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

failed: list[str] = []


@contextmanager
def reported(item: object) -> Iterator[None]:
    """Print an exception in the block and list the item as failed, in place of raising."""
    try:
        yield
    except Exception:
        if str(item) not in failed:
            failed.append(str(item))
            print(f"FAILED {item}:\n{traceback.format_exc(limit=-2)[-2500:]}", flush=True)
