"""Noticing that the database is a restored or rolled-back copy, before any money moves on it.

A dump, a copy or a recovery changes the fingerprint. Files that are put back do not, so workers also count beats in
the database and keep the highest count outside it. A crash changes neither, and a missing count proves nothing.
"""

import logging
from contextlib import suppress
from datetime import datetime
from typing import Any

from psycopg import Connection, OperationalError
from redis import Redis, RedisError
from sqlalchemy import exists, select

from cashier.controls import alarms, pauses
from cashier.db import audit
from cashier.db.transactions import transaction
from cashier.reconciliation import runs
from models.alarms import Alarm, AlarmKind
from models.audit import Event
from models.base import db

log = logging.getLogger(__name__)

ALARM_CAUSE = "database"
REASON = "The database has been restored. Run `kasir reconcile`."
_READ = """
SELECT fingerprint, beats, concat_ws(
    '/', (SELECT system_identifier FROM pg_control_system()), left(pg_walfile_name(pg_current_wal_lsn()), 8),
    (SELECT oid FROM pg_database WHERE datname = current_database()), tableoid)
FROM database_identity WHERE lineage = %s
"""
_PAUSE = "INSERT INTO pauses (scope, reason) VALUES (%s, %s) ON CONFLICT DO NOTHING"
_OPEN_GAP = """
UPDATE database_identity
SET fingerprint = %s, lineage = gen_random_uuid(), gap_since = least(gap_since, beat_at, CAST(%s AS timestamptz))
"""
_BEAT = "UPDATE database_identity SET fingerprint = %s, beats = beats + 1, beat_at = now() RETURNING lineage, beats"


class Watch:
    """One process's memory of the database. It needs no app context, because new connections call it too."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._highest: dict[str, int] = {}

    def on_connect(self, connection: Connection[Any], _record: object) -> None:
        with connection.transaction():
            self._check(connection)

    def check(self, *, declared: bool = False, since: datetime | None = None) -> None:
        """`declared` is an operator's word that it has been restored, from a backup made at `since`."""
        with transaction():
            fingerprint, _ = self._check(runs.driver_connection())
            if declared:
                _open_gap(runs.driver_connection(), fingerprint, since)
            _tell()

    def beat(self) -> None:
        with transaction():
            connection = runs.driver_connection()
            fingerprint, has_asked_redis = self._check(connection)
            _tell()
            if not has_asked_redis:
                return  # counting on could overtake the mark that shows a rollback
            connection.execute("SET LOCAL synchronous_commit = on")  # a crash must not take a beat back
            ((lineage, beats),) = connection.execute(_BEAT, [fingerprint]).fetchall()
        self._highest[lineage] = beats
        with suppress(RedisError):
            self._redis.set(_mark(lineage), beats)

    def _check(self, connection: Connection[Any]) -> tuple[str, bool]:
        named = connection.execute("SELECT lineage FROM database_identity").fetchone()
        if named is None:
            raise OperationalError("the database is still being restored")
        (lineage,) = named
        highest, has_asked_redis = self._highest.get(lineage, 0), False
        with suppress(RedisError):  # read before the count, which other workers only raise
            highest, has_asked_redis = max(highest, int(self._redis.get(_mark(lineage)) or 0)), True
        if (row := connection.execute(_READ, [lineage]).fetchone()) is None:
            return self._check(connection)  # another process has just noticed
        stored, beats, fingerprint = row
        if beats < highest or (beats and stored != fingerprint):
            _open_gap(connection, fingerprint, None)
        return fingerprint, has_asked_redis


def _mark(lineage: str) -> str:
    return f"database:{lineage}"


def _open_gap(connection: Connection[Any], fingerprint: str, since: datetime | None) -> None:
    log.warning("the database has been restored: all money is paused until `kasir reconcile` has run")
    # A backup that was made during an earlier pause must not count that pause's age as its own.
    connection.execute("DELETE FROM pauses WHERE scope = %s", [pauses.RESTORE])
    connection.execute(_PAUSE, [pauses.RESTORE, REASON])
    connection.execute(_OPEN_GAP, [fingerprint, since])


def _tell() -> None:
    is_told = exists().where(Alarm.kind == AlarmKind.DATABASE_RESTORED, Alarm.cleared_at.is_(None))
    if pauses.paused_among(pauses.RESTORE) and not db.session.scalar(select(is_told)):
        alarms.raise_alarm(AlarmKind.DATABASE_RESTORED, ALARM_CAUSE, runs.PAGE)
        audit.record(Event.PAUSED, scope=pauses.RESTORE, reason=REASON)
