"""The drill's view into Kasir's database. It is for finding a row and for waiting, while people act through pages."""

import threading
from typing import Any, LiteralString

import psycopg
from psycopg.rows import namedtuple_row


class Database:
    def __init__(self, url: str) -> None:
        self._url = url
        self._lock = threading.Lock()
        self._connection: psycopg.Connection[Any] | None = None

    def rows(self, query: LiteralString, *values: object) -> list[Any]:
        """Return the query's rows, or none while PostgreSQL is down."""
        with self._lock:
            try:
                if self._connection is None or self._connection.closed:
                    self._connection = psycopg.connect(self._url, autocommit=True, row_factory=namedtuple_row)
                return self._connection.execute(query, values, prepare=False).fetchall()
            except (psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction):
                self.close()
                return []

    def close(self) -> None:
        if self._connection:
            self._connection.close()
