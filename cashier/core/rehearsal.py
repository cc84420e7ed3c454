"""Keeping a rehearsal apart from real money.

A rehearsal runs with production's safeguards, against the sandbox. Its payments are made up, so its balances must
never meet a real key, and a real database must never meet its keys. Both its keys and its database carry a mark.
"""

import logging
from typing import Any

from psycopg import Connection, OperationalError

log = logging.getLogger(__name__)

MARK = "rehearsal"
# A table's comment follows the data through a dump and a restore, and exists before any migration has to.
MARK_DATABASE = f"COMMENT ON TABLE alembic_version IS '{MARK}'"
_READ_MARK = "SELECT obj_description(oid, 'pg_class') FROM pg_class WHERE oid = to_regclass('alembic_version')"
HOLDS_A_REHEARSAL = (
    "it holds a rehearsal's made-up money, and REHEARSAL is not set. To go live, set DATABASE_URL to a new database"
)
HOLDS_NO_REHEARSAL = "it was not made for a rehearsal, and REHEARSAL is set. Set DATABASE_URL to an empty database"


class WrongDatabase(OperationalError):
    """To the code that connects, such a database is down: nothing is read from it or written to it."""


def is_marked(key: str) -> bool:
    """Return whether a key or password is one of the sandbox's fresh ones."""
    return MARK in key.lower()


def check_database(connection: Connection[Any], _record: object, *, is_rehearsal: bool) -> None:
    """Refuse a new connection unless the database is empty, or is marked exactly when this is a rehearsal."""
    with connection.transaction():
        row = connection.execute(_READ_MARK).fetchone()
    if row and (row[0] == MARK) != is_rehearsal:
        connection.close()
        refusal = f"Kasir refuses this database: {HOLDS_NO_REHEARSAL if is_rehearsal else HOLDS_A_REHEARSAL}."
        log.error(refusal)
        raise WrongDatabase(refusal)
