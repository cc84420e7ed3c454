"""Detecting that the database is a restored or rolled-back copy, before any money moves on it.

A dump, a copy or a recovery changes the database's fingerprint. Putting old files back does not, so workers also count
beats in the database, and keep the highest count (the mark) outside it. A crash changes neither, and a missing mark
proves nothing.

A failover changes only the fingerprint's timeline. If the promoted standby also has every beat, it is recorded as a
failover, and Kasir checks the gap and resumes by itself.
"""

import logging
from contextlib import suppress
from datetime import datetime
from typing import Any

from psycopg import Connection, OperationalError
from redis import Redis, RedisError
from sqlalchemy import exists, select, update

from cashier.controls import alarms, pauses
from cashier.db import audit
from cashier.db.queries import driver_connection
from cashier.db.transactions import transaction
from cashier.reconciliation import runs
from models.alarms import Alarm, AlarmKind
from models.audit import Event
from models.base import db
from models.policy import Pause
from models.reconciliation import DatabaseIdentity

log = logging.getLogger(__name__)

ALARM_CAUSE = "database"
REASON = "The database has been restored. Run `kasir reconcile`."
FAILOVER_REASON = "The database has failed over. Kasir resumes by itself once it has checked that nothing was lost."
MOST_UNMARKED_BEATS = 10  # each worker sets the mark after its commit. A mark further behind is itself an old copy
_READ = """
SELECT fingerprint, beats, concat_ws(
    '/', (SELECT system_identifier FROM pg_control_system()), left(pg_walfile_name(pg_current_wal_lsn()), 8),
    (SELECT oid FROM pg_database WHERE datname = current_database()), tableoid)
FROM database_identity WHERE lineage = %s
"""
_PAUSE = "INSERT INTO pauses (scope, reason) VALUES (%s, %s) ON CONFLICT DO NOTHING"
# A failover while a restore's gap is still open is treated as a restore.
_OPEN_GAP = """
UPDATE database_identity
SET fingerprint = %(fingerprint)s, lineage = gen_random_uuid(),
    gap_since = least(gap_since, beat_at, CAST(%(since)s AS timestamptz)), failover_beats = beats,
    failover_lineage = CASE
        WHEN %(is_failover)s AND (gap_since IS NULL OR failover_lineage IS NOT NULL) THEN lineage END
WHERE lineage = coalesce(%(lineage)s, lineage)
RETURNING failover_lineage IS NOT NULL
"""
_BEAT = "UPDATE database_identity SET fingerprint = %s, beats = beats + 1, beat_at = now() RETURNING lineage, beats"


class Watch:
    """Checks the database for one process. It needs no app context, because new connections call it too."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._highest: dict[str, int] = {}

    def on_connect(self, connection: Connection[Any], _record: object) -> None:
        with connection.transaction():
            self._check(connection)

    def check(self, *, declared: bool = False, since: datetime | None = None) -> None:
        """Check for a restore. `declared` means that an operator says there was one, from a backup made at `since`."""
        with transaction():
            fingerprint, _ = self._check(driver_connection())
            if declared:
                _open_gap(driver_connection(), fingerprint, since=since)
            _tell()

    def beat(self) -> None:
        with transaction():
            connection = driver_connection()
            fingerprint, has_asked_redis = self._check(connection)
            _tell()
            if not has_asked_redis:
                return  # more beats could overtake the mark that shows a rollback
            connection.execute("SET LOCAL synchronous_commit = on")  # a crash must not lose a beat
            ((lineage, beats),) = connection.execute(_BEAT, [fingerprint]).fetchall()
        self._highest[lineage] = beats
        with suppress(RedisError):
            self._redis.set(_mark(lineage), beats)

    def _check(self, connection: Connection[Any]) -> tuple[str, bool]:
        named = connection.execute("SELECT lineage FROM database_identity").fetchone()
        if named is None:
            raise OperationalError("the database is still being restored")
        (lineage,) = named
        mark, has_asked_redis = 0, False
        with suppress(RedisError):  # read the mark before the count, which other workers only raise
            mark, has_asked_redis = int(self._redis.get(_mark(lineage)) or 0), True
        highest = max(mark, self._highest.get(lineage, 0))
        if (row := connection.execute(_READ, [lineage]).fetchone()) is None:
            return self._check(connection)  # another process has just noticed
        stored, beats, fingerprint = row
        if beats < highest or (beats and stored != fingerprint):
            is_failover = beats >= highest and _confirms(mark, beats) and _differ_in_timeline_only(stored, fingerprint)
            _open_gap(connection, fingerprint, lineage=lineage, is_failover=is_failover)
        return fingerprint, has_asked_redis


def _mark(lineage: str) -> str:
    return f"database:{lineage}"


def _confirms(mark: int, beats: int) -> bool:
    return mark > 0 and mark <= beats <= mark + MOST_UNMARKED_BEATS


def _differ_in_timeline_only(stored: str, present: str) -> bool:
    (cluster, _, *ids), (present_cluster, _, *present_ids) = stored.split("/"), present.split("/")
    return (cluster, ids) == (present_cluster, present_ids)


def has_every_beat(identity: DatabaseIdentity, redis: Redis) -> bool:
    """Return True if a failover kept every beat.

    The mark is compared again, because a worker may have written to the old primary since the failover.
    """
    if identity.failover_lineage is None:
        return False
    with suppress(RedisError):
        return _confirms(int(redis.get(_mark(identity.failover_lineage)) or 0), identity.failover_beats or 0)
    return False


def treat_as_restore() -> None:
    """Treat a failover that may have lost data as a restore, for an operator to handle. Needs an open transaction."""
    db.session.execute(update(DatabaseIdentity).values(failover_lineage=None))
    db.session.execute(update(Pause).filter_by(scope=pauses.RESTORE).values(reason=REASON))
    _tell()


def _open_gap(
    connection: Connection[Any],
    fingerprint: str,
    *,
    since: datetime | None = None,
    lineage: str | None = None,
    is_failover: bool = False,
) -> None:
    """Pause all money. With a `lineage`, do nothing if another process has already ended that lineage."""
    values = {"fingerprint": fingerprint, "since": since, "lineage": lineage, "is_failover": is_failover}
    if opened := connection.execute(_OPEN_GAP, values).fetchone():
        reason = FAILOVER_REASON if opened[0] else REASON
        log.warning("all money is paused. %s", reason)
        # A backup that was made during an earlier pause must not count that pause's age as its own.
        connection.execute("DELETE FROM pauses WHERE scope = %s", [pauses.RESTORE])
        connection.execute(_PAUSE, [pauses.RESTORE, reason])


def _tell() -> None:
    reason = db.session.scalar(select(Pause.reason).filter_by(scope=pauses.RESTORE))
    kind = AlarmKind.DATABASE_FAILED_OVER if reason == FAILOVER_REASON else AlarmKind.DATABASE_RESTORED
    if reason and not db.session.scalar(select(exists().where(Alarm.kind == kind, Alarm.cleared_at.is_(None)))):
        alarms.clear_all(AlarmKind.DATABASE_FAILED_OVER)
        alarms.raise_alarm(kind, ALARM_CAUSE, runs.PAGE)
        audit.record(Event.PAUSED, scope=pauses.RESTORE, reason=reason)
