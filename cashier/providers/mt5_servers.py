"""This process's connections to the broker's MT5 servers."""

import threading
from contextlib import suppress

from redis import RedisError
from sqlalchemy import LargeBinary, bindparam, select, type_coerce

from cashier.core.settings import settings
from cashier.db.enqueue import redis
from cashier.db.transactions import transaction
from cashier.gateways.mt5 import Endpoint, NotSent, Pool
from cashier.gateways.mt5.pool import REFUSAL_SECONDS, RetryTurns
from models.base import db
from models.servers import Server

# Each save encrypts the password afresh, which tells every process to replace its pool and sign in at once.
_CIPHERTEXT = type_coerce(Server.manager_password, LargeBinary).label("ciphertext")
_WITH_LAST_SAVE = select(Server, _CIPHERTEXT).where(Server.id == bindparam("id"))

_pools: dict[tuple[int, bool], tuple[Pool, object]] = {}
_pools_lock = threading.Lock()


class _SharedTurns(RetryTurns):
    """One retry at a time for all processes, because MT5 counts their bad sign-ins together.

    While Redis is down, each process keeps only its own pace.
    """

    def __init__(self, server_id: int) -> None:
        self._redis, self._key = redis(), f"mt5:sign-in-turn:{server_id}"

    def take(self) -> bool:
        try:
            return bool(self._redis.set(self._key, 1, nx=True, ex=int(REFUSAL_SECONDS)))
        except RedisError:
            return True

    def give_back(self) -> None:
        with suppress(RedisError):
            self._redis.delete(self._key)


def connected_server_ids() -> list[int]:
    """Return the ids of the servers that have a Web API address."""
    return list(db.session.scalars(select(Server.id).where(Server.api_url.is_not(None)).order_by(Server.id)))


def endpoint_of(server: Server) -> Endpoint:
    """Return the address and credentials of a server's Web API. Raise NotSent if any is missing."""
    if not (server.api_url and server.manager_login and server.manager_password):
        raise NotSent(f"{server.name} has no Web API credentials")
    return Endpoint(
        server.api_url,
        server.manager_login,
        server.manager_password,
        ca_pem=server.ca_pem,
        proxy_url=settings().mt5_proxy_url,
        timeout_seconds=settings().mt5_timeout_seconds,
    )


def pool_for(server_id: int, *, for_money: bool = False) -> Pool:
    """Return this process's connection pool for a server, and replace it if the server's settings have changed.

    Money gets the server's configured number of connections, and all other work shares one. Call this outside a
    transaction. It leaves none open, so none is held while MT5 answers.
    """
    with transaction():
        server, last_save = db.session.execute(_WITH_LAST_SAVE, {"id": server_id}).one()
        endpoint, size = endpoint_of(server), server.connections if for_money else 1
    with _pools_lock:
        known = _pools.get((server_id, for_money))
        if known and known[1] == (endpoint, size, last_save):
            return known[0]
        pool = Pool(endpoint, size, _SharedTurns(server_id))
        _pools[server_id, for_money] = pool, (endpoint, size, last_save)
    if known:
        known[0].close()
    return pool


def close_pools() -> None:
    """Close all of this process's MT5 connections."""
    with _pools_lock:
        while _pools:
            _pools.popitem()[1][0].close()
