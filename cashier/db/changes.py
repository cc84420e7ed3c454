"""Reading rows in the order in which they last changed, without skipping one that commits late."""

from datetime import datetime

from sqlalchemy import func, select, text

from models.base import db

# A transaction has no id until its first write, and an INSERT stamps its row just before that. So a running statement
# counts too.
_OLDEST_OPEN_WRITE = text("""
    SELECT least(
        min(xact_start) FILTER (WHERE backend_xid IS NOT NULL),
        min(query_start) FILTER (WHERE state = 'active' AND query !~* '^\\s*SELECT'),
        statement_timestamp()
    )
    FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()
""")


def committed_before() -> datetime:
    """Return a time such that every row with an earlier `updated_at` has been committed already."""
    db.session.execute(select(func.pg_stat_clear_snapshot()))
    horizon: datetime = db.session.scalar(_OLDEST_OPEN_WRITE)
    return horizon
