"""Set when this process has been asked to stop, so that long work ends at its next safe point."""

import signal
import threading

stopping = threading.Event()


def stop_on_signals() -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
