"""Column types that are encrypted at rest with ENCRYPTION_KEYS."""

from typing import cast

from cryptography.fernet import MultiFernet
from flask import current_app
from sqlalchemy import ColumnElement, Dialect, LargeBinary, SQLColumnExpression, TypeDecorator, literal

BETWEEN_PIECES = b"."  # a long value may be several Fernet tokens, and no token has this character


def cipher() -> MultiFernet:
    return cast(MultiFernet, current_app.extensions["cipher"])


class EncryptedBytes(TypeDecorator[bytes]):
    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: bytes | None, dialect: Dialect) -> bytes | None:
        return None if value is None else cipher().encrypt(value)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> bytes | None:
        return None if value is None else b"".join(map(cipher().decrypt, value.split(BETWEEN_PIECES)))


def appended(column: SQLColumnExpression[bytes], piece: bytes) -> ColumnElement[bytes]:
    """Return an EncryptedBytes column's value with this piece at its end, for an UPDATE."""
    return column.concat(literal(BETWEEN_PIECES + cipher().encrypt(piece), LargeBinary))


class EncryptedText(TypeDecorator[str]):
    impl = EncryptedBytes
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return None if value is None else value.encode()

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> str | None:
        return None if value is None else value.decode()
