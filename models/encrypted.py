"""Column types that are encrypted at rest with ENCRYPTION_KEYS."""

from typing import cast

from cryptography.fernet import MultiFernet
from flask import current_app
from sqlalchemy import Dialect, LargeBinary, TypeDecorator


def cipher() -> MultiFernet:
    return cast(MultiFernet, current_app.extensions["cipher"])


class EncryptedBytes(TypeDecorator[bytes]):
    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: bytes | None, dialect: Dialect) -> bytes | None:
        return None if value is None else cipher().encrypt(value)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> bytes | None:
        return None if value is None else cipher().decrypt(value)


class EncryptedText(TypeDecorator[str]):
    impl = EncryptedBytes
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return None if value is None else value.encode()

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> str | None:
        return None if value is None else value.decode()
