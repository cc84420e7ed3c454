"""Raising the alarms that no flow raises: for stalled work, a silent server, a dead process or a stuck job."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from redis import RedisError
from sqlalchemy import Row, select

from cashier.controls import alarms
from cashier.core.times import now
from cashier.db.enqueue import redis
from cashier.db.transactions import transaction
from cashier.gateways.mt5 import Mt5Error, SignInRefused
from cashier.monitoring import backlogs, heartbeats
from cashier.providers.mt5_servers import pool_for
from models.alarms import Alarm, AlarmKind
from models.base import db
from models.monitoring import ServerProbe
from models.servers import Server

SERVER_GRACE = timedelta(seconds=30)  # one dropped connection is not an outage
PROCESS_GRACE_SECONDS = 30  # a deploy or a wiped Redis is not an outage
PROBE_LASTS = timedelta(minutes=3)
_MISSING_SINCE = "missing_since"


def check_queues() -> None:
    with transaction():
        for backlog in backlogs.backlogs(up_to=None):
            alarms.raise_while(backlog.is_overdue, AlarmKind.WAITING_TOO_LONG, backlog.name, backlog.link)


def check_processes() -> None:
    """Raise or clear each process's alarm. While Redis is down nothing is known, so the alarms stay as they are."""
    dead = dead_processes()
    with transaction():
        for process, is_alive in (heartbeats.alive() or {}).items():
            if is_alive:
                alarms.clear(AlarmKind.WORKER_DOWN, process)
            elif process in dead:
                alarms.raise_alarm(AlarmKind.WORKER_DOWN, process, "/admin")


def check_jobs() -> None:
    stuck = heartbeats.stuck_queues()
    with transaction():
        alarms.clear_all(AlarmKind.JOB_STUCK, Alarm.cause.not_in(stuck))
        for queue in stuck:
            alarms.raise_alarm(AlarmKind.JOB_STUCK, queue, "/admin")


def dead_processes() -> list[str]:
    """Return the processes whose heartbeat has been missing for longer than a restart takes."""
    dead = []
    with suppress(RedisError):
        for process, is_alive in (heartbeats.alive() or {}).items():
            if is_alive:
                redis().hdel(_MISSING_SINCE, process)
                continue
            redis().hsetnx(_MISSING_SINCE, process, time.time())
            if time.time() - float(redis().hget(_MISSING_SINCE, process) or "inf") >= PROCESS_GRACE_SECONDS:
                dead.append(process)
    return dead


def probe(server_id: int) -> None:
    """Ping the server through the connections that carry its money. Only the money worker has them."""
    error, grace = None, SERVER_GRACE
    try:
        pool_for(server_id, for_money=True).call(lambda connection: connection.ping())
    except Mt5Error as failure:
        error, grace = str(failure), timedelta() if isinstance(failure, SignInRefused) else SERVER_GRACE
    with transaction():
        name = db.session.get_one(Server, server_id).name
        last = db.session.get(ServerProbe, server_id) or ServerProbe(server_id=server_id)
        last.probed_at, last.error = now(), error
        last.failing_since = None if error is None else last.failing_since or now()
        db.session.add(last)
        if last.failing_since is None:
            alarms.clear(AlarmKind.MT5_DOWN, name)
        elif now() - last.failing_since >= grace:
            alarms.raise_alarm(AlarmKind.MT5_DOWN, name, "/admin", error=error)


def forget_disconnected_servers() -> None:
    with transaction():
        alarms.clear_all(AlarmKind.MT5_DOWN, Alarm.cause.not_in(select(Server.name).where(Server.api_url.is_not(None))))


def last_probes() -> Sequence[Row[str, ServerProbe]]:
    """Return each connected server's name, with its last probe if it has had one."""
    query = select(Server.name, ServerProbe).outerjoin(ServerProbe).where(Server.api_url.is_not(None))
    return db.session.execute(query.order_by(Server.name)).all()


def is_up(last: ServerProbe | None) -> bool | None:
    """Return whether the last probe succeeded, or None if there is no recent probe."""
    return None if last is None or now() - last.probed_at > PROBE_LASTS else last.failing_since is None


def all_servers_are_up() -> bool:
    return all(is_up(last) for _name, last in last_probes())
