"""Re-encrypting what is stored under the first of ENCRYPTION_KEYS, while Kasir runs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cryptography.fernet import InvalidToken
from sqlalchemy import Column, LargeBinary, bindparam, select, type_coerce, update

from cashier.db import audit
from cashier.db.transactions import transaction
from models.audit import Event
from models.base import Base, db
from models.encrypted import BETWEEN_PIECES, EncryptedBytes, EncryptedText, cipher

TEXT_BATCH, BYTES_BATCH = 500, 20  # bytes may be photographs


@dataclass
class Progress:
    column: str
    rotated: int = 0
    unreadable: int = 0  # values that none of the keys can decrypt


def encrypted_columns() -> list[Column[Any]]:
    columns = (column for _, table in sorted(Base.metadata.tables.items()) for column in table.columns)
    return [column for column in columns if isinstance(column.type, EncryptedText | EncryptedBytes)]


def rotate() -> Iterator[Progress]:
    """Re-encrypt every encrypted column, and yield each column's counts when it is finished."""
    rotated = unreadable = 0
    for column in encrypted_columns():
        progress = _rotate_column(column)
        rotated, unreadable = rotated + progress.rotated, unreadable + progress.unreadable
        yield progress
    with transaction():
        audit.record(Event.KEYS_ROTATED, rotated=rotated, unreadable=unreadable)


def _rotate_column(column: Column[Any]) -> Progress:
    (key,) = column.table.primary_key
    size = TEXT_BATCH if isinstance(column.type, EncryptedText) else BYTES_BATCH
    first_batch = select(key).where(column.is_not(None)).order_by(key).limit(size)
    progress, batch = Progress(str(column)), first_batch
    while keys := db.session.scalars(batch).all():
        # Waiting for one row while locking others could deadlock with a use case, so busy rows are done one by one.
        for busy in set(keys) - _rotate_rows(column, keys, progress, wait=False):
            _rotate_rows(column, [busy], progress, wait=True)
        batch = first_batch.where(key > keys[-1])
    return progress


def _rotate_rows(column: Column[Any], keys: Sequence[Any], progress: Progress, *, wait: bool) -> set[Any]:
    """Re-encrypt these rows, and return the keys of the rows that were locked.

    Each value is read and written under its row's lock, so a newer value is never overwritten.
    """
    (key,) = column.table.primary_key
    stored = select(key, type_coerce(column, LargeBinary)).where(key.in_(keys), column.is_not(None))
    with transaction():
        rows = db.session.execute(stored.with_for_update(key_share=True, skip_locked=not wait)).all()
        changes = []
        for row_key, token in rows:
            with suppress(InvalidToken):
                rotated = BETWEEN_PIECES.join(map(cipher().rotate, token.split(BETWEEN_PIECES)))
                changes.append({"row_key": row_key, "new_token": rotated})
        if changes:
            write = update(column.table).where(key == bindparam("row_key"))
            db.session.execute(write.values({column: bindparam("new_token", type_=LargeBinary)}), changes)
    progress.rotated += len(changes)
    progress.unreadable += len(rows) - len(changes)
    return {row_key for row_key, _ in rows}
