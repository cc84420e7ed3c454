"""Reading the published events in order from a cursor, and pruning the oldest."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from flask_babel import gettext as _
from sqlalchemy import delete, func, select

from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db.transactions import transaction
from models.base import db
from models.events import OutgoingEvent

KEEP_DAYS = 90
PRUNING_BATCH = 1000


class Cursor(NamedTuple):
    """The last event that a reader has. The mark shows whether this database gave that position to that event."""

    position: int
    mark: str


START = Cursor(0, "")


@dataclass(frozen=True)
class Page:
    bodies: Sequence[str]
    cursor: Cursor
    has_more: bool


def read(cursor: Cursor | None, limit: int) -> Page:
    """Return the events after the cursor, or from the oldest that is kept. Refuse rather than leave a gap."""
    after = cursor or START
    # One statement reads the cursor's own event and those after it, so pruning cannot come between the two.
    onwards = select(OutgoingEvent.position, OutgoingEvent.mark, OutgoingEvent.body)
    onwards = onwards.where(OutgoingEvent.position >= after.position).order_by(OutgoingEvent.position)
    rows = list(db.session.execute(onwards.limit(limit + 2)))
    if cursor and rows and rows[0].position > max(cursor.position, 1):
        message = _("Events after this cursor are no longer kept. Compare your records, and read on with no cursor.")
        raise Refused(message, "cursor", status=410, code="cursor_expired")
    if after != START and (not rows or rows.pop(0)[:2] != after):
        message = _(
            "This cursor is from before the database was restored. "
            "Read on with no cursor, and skip the ids that you have."
        )
        raise Refused(message, "cursor", status=410, code="cursor_before_restore")
    page = rows[:limit]
    end = Cursor(page[-1].position, page[-1].mark) if page else after
    return Page([row.body for row in page], end, len(rows) > limit)


def prune() -> bool:
    """Delete the oldest events with their deliveries. Return True if more may remain.

    The newest of the old events stays. It keeps the numbering going, and the cursor of a reader who has missed nothing.
    """
    position = OutgoingEvent.position
    oldest = select(position, OutgoingEvent.published_at).where(position.is_not(None)).order_by(position)
    batch = oldest.limit(PRUNING_BATCH + 1).subquery()
    last_old = select(func.max(batch.c.position)).where(batch.c.published_at < now() - timedelta(days=KEEP_DAYS))
    with transaction():
        pruned = delete(OutgoingEvent).where(position < last_old.scalar_subquery()).returning(OutgoingEvent.id)
        return len(db.session.scalars(pruned, execution_options={"synchronize_session": False}).all()) == PRUNING_BATCH
