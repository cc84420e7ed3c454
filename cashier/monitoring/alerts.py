"""Telling staff about new alarms and review items. Each is reported once, and a flood goes in one message."""

import logging
from datetime import timedelta
from typing import Any

from flask_babel import force_locale
from flask_babel import gettext as _
from sqlalchemy import func, select, update

from cashier.controls import review_labels
from cashier.controls.permissions import Permission, can
from cashier.controls.policy import policy
from cashier.core.settings import settings
from cashier.core.times import next_try, now
from cashier.db import locks
from cashier.db.transactions import take_due, transaction, update_rows
from cashier.gateways.chat import ChatError, post_message
from cashier.mail import outbox
from cashier.monitoring import alarm_labels
from models.alarms import Alarm
from models.base import db
from models.monitoring import Alert
from models.reviews import ReviewItem, ReviewKind
from models.users import User, user_roles

log = logging.getLogger(__name__)

QUIET_PERIOD = timedelta(minutes=1)  # after one message, so that what follows is gathered into the next
CHAT_GIVES_UP_AFTER = timedelta(hours=6)
LONGEST_WAIT_SECONDS = 300
NAMED_OF_A_KIND = 3


def gather() -> None:
    with transaction():
        locks.acquire(locks.Lock.ALERTS)
        last_at = db.session.scalar(select(Alert.created_at).order_by(Alert.id.desc()).limit(1))
        if last_at and now() - last_at < QUIET_PERIOD:
            return
        news = {
            "alarms": _take_untold(Alarm, Alarm.cleared_at, Alarm.cause, Alarm.link),
            "items": _take_untold(ReviewItem, ReviewItem.resolved_at, ReviewItem.reference),
        }
        if any(news.values()):
            db.session.add(Alert(news=news, due_at=now() if settings().chat_webhook_url else None))
            for member in _recipients():
                outbox.queue(member.id, "alert", news=news)


def _take_untold(model: Any, ended_at: Any, *columns: Any) -> list[dict[str, Any]]:
    """Mark the new rows as notified, and return the first few of each kind that are still open.

    The last row of each kind also says how many more there are.
    """
    untold = select(model.id).where(model.notified_at.is_(None)).with_for_update(skip_locked=True, key_share=True)
    marking = update(model).where(model.id.in_(untold)).values(notified_at=now())
    told = marking.returning(model.id, model.kind, ended_at.label("ended_at"), *columns).cte()
    place = func.row_number().over(partition_by=told.c.kind, order_by=told.c.id)
    after_it = func.count().over(partition_by=told.c.kind) - place
    shown = [told.c.id, told.c.kind, *(told.c[column.key] for column in columns)]
    ranked = select(*shown, place.label("place"), after_it.label("more")).where(told.c.ended_at.is_(None)).subquery()
    rows = db.session.execute(select(ranked).where(ranked.c.place <= NAMED_OF_A_KIND).order_by("kind", "id"))
    return [row._asdict() | {"more": row.more if row.place == NAMED_OF_A_KIND else 0} for row in rows]


def _recipients() -> list[User]:
    staff = db.session.scalars(select(User).where(User.id.in_(select(user_roles.c.user_id))).order_by(User.id))
    return [member for member in staff.all() if can(member, Permission.OPERATE)]


def lines(news: dict[str, Any]) -> list[tuple[str, str | None, str]]:
    """Return a headline, the next step and a link for each alarm and item, in the reader's language."""

    def headline(title: str, about: str | None, more: int) -> str:
        rest = f" ({_('and %(count)s more like it', count=more)})" if more else ""
        return f"{title}{f': {about}' if about else ''}{rest}"

    said: list[tuple[str, str | None, str]] = []
    for alarm in news["alarms"]:
        kind, cause = alarm["kind"], alarm["cause"]
        words = headline(alarm_labels.title(kind, cause), None, alarm["more"])
        said.append((words, alarm_labels.next_step(kind, cause), outbox.absolute_url(alarm["link"])))
    for item in news["items"]:
        words = headline(review_labels.title(ReviewKind(item["kind"])), item["reference"], item["more"])
        said.append((words, None, outbox.absolute_url(f"/admin/review/{item['id']}")))
    return said


def post_due() -> None:
    url = settings().chat_webhook_url
    for alert in take_due(Alert, limit=1) if url else []:
        due_at = None
        try:
            post_message(str(url), _chat_text(alert))
        except ChatError as error:
            log.warning("an alert waits: %s", error)
            if now() - alert.created_at < CHAT_GIVES_UP_AFTER:
                due_at = next_try(alert.created_at, LONGEST_WAIT_SECONDS)
        with transaction():
            update_rows(Alert, [alert], due_at=due_at)


def _chat_text(alert: Alert) -> str:
    """Return an alert's chat message, in the language of the longest-serving member of staff."""
    with transaction(), force_locale(next((member.language for member in _recipients()), "id")):
        paragraphs = ["\n".join(filter(None, line)) for line in lines(alert.news)]
        return "\n\n".join([policy().brand_name, *paragraphs])
