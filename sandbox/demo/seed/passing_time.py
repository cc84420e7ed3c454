"""Kasir has no fake clock, so time passes from outside: all that has happened is moved back, on both sides at once."""

from datetime import timedelta
from typing import Any, LiteralString

from psycopg import Connection, sql

from models.base import db
from sandbox.control import SandboxControl

# As a replica, the superuser's session fires no trigger, so the ledger and the audit trail can be moved too.
PREPARE = "SET session_replication_role = replica; SET synchronous_commit = off; SET timezone = 'UTC'"
COLUMNS = """
SELECT table_name, udt_name, array_agg(column_name::text) FROM information_schema.columns
WHERE table_schema = 'public' AND udt_name IN ('timestamptz', 'jsonb') GROUP BY table_name, udt_name
"""
MOMENT_IN_JSON = r'"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)"'
# Oldest first, so that a moment that has been moved is never taken for one that has not.
AGE_JSON = """
CREATE FUNCTION pg_temp.aged(document jsonb, by interval) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    written text := document;
    moment text;
BEGIN
    FOR moment IN SELECT hit[1] FROM regexp_matches(written, {pattern}, 'g') AS hit
                  GROUP BY 1 ORDER BY btrim(hit[1], '"')::timestamptz LOOP
        written := replace(written, moment, to_jsonb(btrim(moment, '"')::timestamptz - by)::text);
    END LOOP;
    RETURN written::jsonb;
END $$
"""
AGE_ALL = "CREATE PROCEDURE pg_temp.age_all(interval) LANGUAGE plpgsql AS $$ BEGIN {updates}; END $$"


class Calendar:
    def __init__(self, connection: Connection[Any], sandbox: SandboxControl) -> None:
        self._connection, self._sandbox = connection, sandbox
        self.passed = timedelta()
        connection.execute(PREPARE)
        connection.execute(sql.SQL(AGE_JSON).format(pattern=MOMENT_IN_JSON))
        updates = [update for row in connection.execute(COLUMNS) for update in _updates(*row)]
        connection.execute(sql.SQL(AGE_ALL).format(updates=sql.SQL("; ").join(updates)))

    def let_pass(self, period: timedelta) -> None:
        """Move everything back by this period, in whole seconds, which is how MT5 and Midtrans tell the time."""
        seconds = int(period.total_seconds())
        if seconds <= 0:
            return
        db.session.rollback()
        self._connection.execute("CALL pg_temp.age_all(%s)", [timedelta(seconds=seconds)])
        self._sandbox.age(seconds)
        db.session.expire_all()
        self.passed += timedelta(seconds=seconds)

    def rewrite(self, statement: LiteralString, *values: object) -> None:
        """Change rows past their triggers, for what moving moments cannot put right."""
        db.session.rollback()
        self._connection.execute(statement, values or None)
        db.session.expire_all()


def _updates(table: str, column_type: str, names: list[str]) -> list[sql.Composed]:
    columns = map(sql.Identifier, names)
    if column_type == "jsonb":
        update = sql.SQL("UPDATE {0} SET {1} = pg_temp.aged({1}, $1) WHERE {1}::text ~ {2}")
        return [update.format(sql.Identifier(table), column, MOMENT_IN_JSON) for column in columns]
    changes = sql.SQL(", ").join(sql.SQL("{0} = {0} - $1").format(column) for column in columns)
    return [sql.SQL("UPDATE {} SET {}").format(sql.Identifier(table), changes)]
