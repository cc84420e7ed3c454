"""Storing an uploaded file, encrypted in the database, between its preview and its import."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from io import BytesIO

from flask_babel import gettext as _
from sqlalchemy import delete, func, select, update

from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db.transactions import is_in, run, transaction
from models.accounts import StagedFile
from models.base import db
from models.encrypted import appended
from models.users import User

KEPT_FOR = timedelta(hours=1)
MOST_STAGED_BYTES = 8 * 1024 * 1024  # the commands take larger files
PIECE_BYTES = 1024 * 1024  # encrypting and sending hold seven copies, so a file is stored a piece at a time
EXPIRES_AT = func.coalesce(StagedFile.kept_until, StagedFile.created_at + KEPT_FOR)


def stage(content: bytes, by: User) -> int:
    with transaction():
        staged = StagedFile(user_id=by.id, content=content[:PIECE_BYTES])
        db.session.add(staged)
        db.session.flush()
        for start in range(PIECE_BYTES, len(content), PIECE_BYTES):
            longer = appended(StagedFile.content, content[start : start + PIECE_BYTES])
            run(update(StagedFile).filter_by(id=staged.id).values(content=longer))
        db.session.expire(staged, ["content"])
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
