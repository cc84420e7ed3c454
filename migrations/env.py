"""Runs migrations beside code that is still serving."""

from typing import Any, Literal

from alembic import context
from sqlalchemy import Enum, TypeDecorator, text

from cashier.core import rehearsal
from cashier.core.settings import settings
from models.base import Base, db


def render_item(kind: str, item: Any, _: object) -> str | Literal[False]:
    """To the database an encrypted column is bytes and an enum is text, so a migration need not know the models."""
    if kind == "type" and isinstance(item, Enum):
        return f"sa.String({item.length})"
    is_encrypted = kind == "type" and isinstance(item, TypeDecorator) and type(item).__module__ == "models.encrypted"
    return "sa.LargeBinary()" if is_encrypted else False


def migrate(**options: Any) -> None:
    context.configure(target_metadata=Base.metadata, render_item=render_item, **options)
    with context.begin_transaction():
        # Give up rather than make every request queue behind a waiting ALTER TABLE.
        context.execute(text("SET LOCAL lock_timeout = '5s'"))
        context.run_migrations()
        if settings().rehearsal:  # which can connect only to a database that was empty or is marked already
            context.execute(text(rehearsal.MARK_DATABASE))


if context.is_offline_mode():
    migrate(dialect_name="postgresql", literal_binds=True)
else:
    with db.engine.connect() as connection:
        migrate(connection=connection)
