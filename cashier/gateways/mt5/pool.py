"""Long-lived connections to one server. MT5 bans an address that connects often or keeps failing to sign in."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from cashier.gateways.mt5.connection import Connection
from cashier.gateways.mt5.errors import Mt5Error, NotSent, SignInRefused
from cashier.gateways.mt5.wire import Endpoint

T = TypeVar("T")
Task = tuple[Callable[[Connection], Any], Future[Any]]

FIRST_BACK_OFF_SECONDS = 0.5
LONGEST_BACK_OFF_SECONDS = 30.0
# MT5 counts bad sign-ins that are less than five minutes apart. The first retry is early, in case the fault was brief.
FIRST_REFUSAL_SECONDS = 20.0
REFUSAL_SECONDS = 310.0
TURN_POLL_SECONDS = 5.0
PING_AFTER_SECONDS = 20.0
OFFSET_MAX_AGE_SECONDS = 600.0

logger = logging.getLogger(__name__)


class RetryTurns:
    """Decides whether a refused sign-in may be tried again now. A subclass shares the turns between processes."""

    def take(self) -> bool:
        return True

    def give_back(self) -> None:
        """End the turn early, after a sign-in that MT5 did not refuse, so that others need not wait."""


class Pool:
    """A pool of threads, each of which owns one connection. A thread pings or reconnects only between tasks."""

    def __init__(self, endpoint: Endpoint, size: int, turns: RetryTurns | None = None) -> None:
        if size < 1:
            raise ValueError("a pool needs at least one connection")
        self.endpoint = endpoint
        self._size = size
        self._turns = turns or RetryTurns()
        self._tasks: SimpleQueue[Task | None] = SimpleQueue()
        self._closed = threading.Event()
        self._sign_in_lock = threading.Lock()  # one at a time, so that a wrong password is tried once
        self._state_lock = threading.Lock()
        self._signed_in: set[Connection] = set()
        self._failure: NotSent | None = None
        self._retry_at = 0.0
        self._back_off_seconds = FIRST_BACK_OFF_SECONDS
        self._refusal_seconds = FIRST_REFUSAL_SECONDS
        self._offset_seconds = 0
        self._offset_read_at = float("-inf")
        for number in range(size):
            threading.Thread(target=self._serve, name=f"mt5-{number}", daemon=True).start()

    def submit(self, fn: Callable[[Connection], T]) -> Future[T]:
        future: Future[T] = Future()
        with self._state_lock:
            obstacle = self._obstacle() if self._closed.is_set() or not self._signed_in else None
            if obstacle is None:
                self._tasks.put((fn, future))
            else:
                future.set_exception(obstacle)
        return future

    def call(self, fn: Callable[[Connection], T]) -> T:
        return self.submit(fn).result()

    def server_offset_seconds(self) -> int:
        """Return the server's clock minus UTC."""
        if self._offset_age_seconds() > OFFSET_MAX_AGE_SECONDS:
            self.call(lambda _: None)  # a thread refreshes an old offset before it runs any task
        return self._offset_seconds

    def close(self) -> None:
        """Close the pool. Running tasks finish, and waiting tasks fail with NotSent."""
        with self._state_lock:
            self._closed.set()
        self._fail_waiting_tasks()
        for _ in range(self._size):
            self._tasks.put(None)

    def _serve(self) -> None:
        connection = Connection(self.endpoint)
        while not self._closed.is_set():
            try:
                self._ensure_signed_in(connection)
            except NotSent:
                self._fail_waiting_tasks()
                self._closed.wait(self._retry_at - time.monotonic())
                continue
            try:
                task = self._tasks.get(timeout=max(0, PING_AFTER_SECONDS - connection.silent_seconds))
            except Empty:
                with suppress(Mt5Error):  # a broken connection is replaced on the next turn
                    connection.ping()
                    self._read_offset(connection)
                continue
            if task is not None:
                self._run(connection, *task)
        connection.close()

    def _run(self, connection: Connection, fn: Callable[[Connection], T], future: Future[T]) -> None:
        if not future.set_running_or_notify_cancel():
            return
        try:
            self._ensure_signed_in(connection)
            # Refresh the offset early, so that a task which asks for it never waits for its own thread.
            if self._offset_age_seconds() > OFFSET_MAX_AGE_SECONDS / 2:
                self._read_offset(connection)
            result = fn(connection)
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(result)

    def _ensure_signed_in(self, connection: Connection) -> None:
        if connection.is_usable():
            return
        connection.close()
        with self._state_lock:
            self._signed_in.discard(connection)
        with self._sign_in_lock:
            if obstacle := self._obstacle():
                raise obstacle
            was_refused = isinstance(self._failure, SignInRefused)
            if was_refused and not self._turns.take():
                self._retry_at = time.monotonic() + TURN_POLL_SECONDS
                raise SignInRefused(str(self._failure))
            try:
                connection.open()
                self._read_offset(connection)
            except NotSent as error:
                logger.warning("MT5 at %s: %s", self.endpoint.url, error)
                connection.close()
                with self._state_lock:
                    self._failure, self._retry_at = error, time.monotonic() + self._seconds_to_wait(error)
                if was_refused and not isinstance(error, SignInRefused):
                    self._turns.give_back()  # the attempt failed before MT5 could count a bad sign-in
                raise
            with self._state_lock:
                self._signed_in.add(connection)
                self._failure, self._back_off_seconds = None, FIRST_BACK_OFF_SECONDS
                self._refusal_seconds = FIRST_REFUSAL_SECONDS
            if was_refused:
                self._turns.give_back()

    def _seconds_to_wait(self, error: NotSent) -> float:
        if isinstance(error, SignInRefused):
            seconds, self._refusal_seconds = self._refusal_seconds, REFUSAL_SECONDS
        else:
            seconds = self._back_off_seconds
            self._back_off_seconds = min(seconds * 2, LONGEST_BACK_OFF_SECONDS)
        return seconds

    def _obstacle(self) -> NotSent | None:
        """Return the reason why no connection may be opened now, or None."""
        if self._closed.is_set():
            return NotSent("the MT5 pool is closed")
        if self._failure and time.monotonic() < self._retry_at:
            return (SignInRefused if isinstance(self._failure, SignInRefused) else NotSent)(str(self._failure))
        return None

    def _fail_waiting_tasks(self) -> None:
        """Fail the waiting tasks, unless another connection is still there to run them."""
        waiting: list[Task | None] = []
        with self._state_lock, suppress(Empty):
            obstacle = self._obstacle()
            while obstacle and (self._closed.is_set() or not self._signed_in):
                waiting.append(self._tasks.get_nowait())
        for task in waiting:
            if task is None:
                self._tasks.put(None)  # another thread's signal to stop
            elif task[1].set_running_or_notify_cancel():
                task[1].set_exception(obstacle)

    def _offset_age_seconds(self) -> float:
        return time.monotonic() - self._offset_read_at

    def _read_offset(self, connection: Connection) -> None:
        try:
            self._offset_seconds = connection.server_time() - int(time.time())
        except Mt5Error as error:
            raise NotSent(f"could not read the server's clock: {error}") from None
        self._offset_read_at = time.monotonic()
