"""MT5 issues no token: a sign-in lasts as long as its TCP connection, which is dropped when silent."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from aiohttp import web


@dataclass(slots=True)
class Connection:
    transport: asyncio.Transport | None
    last_heard: float = 0
    busy: bool = False
    signed_in: bool = False
    login: str = ""
    challenge: bytes | None = None
    challenged_at: float = 0

    @property
    def is_open(self) -> bool:
        return self.transport is not None and not self.transport.is_closing()


class Connections:
    def __init__(self, idle_seconds: float) -> None:
        self.idle_seconds = idle_seconds
        self.opened = 0
        self.sign_ins = 0
        self._by_protocol: dict[object, Connection] = {}

    def of(self, request: web.Request) -> Connection:
        return self._by_protocol[request.protocol]

    @contextmanager
    def serving(self, request: web.Request) -> Iterator[None]:
        if request.protocol not in self._by_protocol:
            self._by_protocol[request.protocol] = Connection(request.transport)
            self.opened += 1
        connection = self.of(request)
        connection.busy = True
        try:
            yield
        finally:
            connection.busy, connection.last_heard = False, time.monotonic()

    def count_open(self) -> int:
        return sum(connection.is_open for connection in self._by_protocol.values())

    def drop_all(self) -> None:
        for connection in self._by_protocol.values():
            if connection.transport:
                connection.transport.abort()

    def drop_silent(self) -> None:
        heard_since = time.monotonic() - self.idle_seconds
        for protocol, connection in list(self._by_protocol.items()):
            if not connection.busy and (connection.last_heard < heard_since or not connection.is_open):
                del self._by_protocol[protocol]
                if connection.transport:
                    connection.transport.close()
