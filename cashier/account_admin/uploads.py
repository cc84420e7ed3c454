"""Storing an uploaded file, encrypted in the database, between its preview and its import."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from io import BytesIO

from flask_babel import gettext as _
from sqlalchemy import delete, func, select, update

from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db.transactions import is_in, transaction
from models.accounts import StagedFile
from models.base import db
from models.users import User

KEPT_FOR = timedelta(hours=1)
MOST_STAGED_BYTES = 8 * 1024 * 1024  # encrypting keeps five copies in memory; the commands take larger files
EXPIRES_AT = func.coalesce(StagedFile.kept_until, StagedFile.created_at + KEPT_FOR)


def stage(content: bytes, by: User) -> int:
    with transaction():
        staged = StagedFile(user_id=by.id, content=content)
        db.session.add(staged)
    return staged.id


def fetch(staged_id: int, by: User) -> BytesIO:
    is_theirs = (StagedFile.id == staged_id, StagedFile.user_id == by.id, now() < EXPIRES_AT)
    content = db.session.scalar(select(StagedFile.content).where(*is_theirs))
    if content is None:
        raise Refused(_("This preview has been imported or has expired. Upload the file again."), status=409)
    return BytesIO(content)


def keep_until(staged_ids: Iterable[int], at: datetime) -> None:
    """Keep these files until the given time, inside the caller's transaction."""
    db.session.execute(update(StagedFile).where(is_in(StagedFile.id, staged_ids)).values(kept_until=at))


def discard(staged_id: int) -> None:
    with transaction():
        db.session.execute(delete(StagedFile).where(StagedFile.id == staged_id))


def discard_expired() -> None:
    with transaction():
        db.session.execute(delete(StagedFile).where(now() >= EXPIRES_AT))
