"""Turning the environment into settings, a cipher and a database engine, or into one line that says what is wrong."""

import base64
import hashlib
from typing import Any

from cryptography.fernet import Fernet, MultiFernet
from pydantic import ValidationError
from redis.connection import parse_url

from cashier.settings import Settings

SHORTEST_SECRET = 32


class BadSettings(Exception):
    """Names the settings and never their values."""


def describe(error: ValidationError) -> str:
    problems = []
    for problem in error.errors():
        cause = "is not set" if problem["type"] == "missing" else problem["msg"].removeprefix("Value error, ")
        problems.append(f"{'_'.join(map(str, problem['loc'])).upper()} {cause[:1].lower()}{cause[1:]}".strip())
    return f"Check the settings: {'; '.join(problems)}."


def load_settings() -> Settings:
    try:
        settings = Settings()  # type: ignore[call-arg]
    except ValidationError as error:
        raise BadSettings(describe(error)) from None
    try:
        parse_url(settings.redis_url)  # type: ignore[no-untyped-call]
    except ValueError:
        raise BadSettings("REDIS_URL must look like redis://host:6379/0.") from None
    secrets = {"SECRET_KEY": [settings.secret_key.get_secret_value()], "ENCRYPTION_KEYS": _encryption_keys(settings)}
    for name, values in secrets.items():
        if any(len(value) < SHORTEST_SECRET for value in values):
            raise BadSettings(f"{name} needs {SHORTEST_SECRET} random characters or more. Try: openssl rand -hex 32")
    return settings


def _encryption_keys(settings: Settings) -> list[str]:
    return [key.strip() for key in settings.encryption_keys.get_secret_value().strip(", ").split(",")]


def cipher(settings: Settings) -> MultiFernet:
    """The first key encrypts and any decrypts. Each is hashed, so that any long random text can be a key."""
    digests = (hashlib.sha256(key.encode()).digest() for key in _encryption_keys(settings))
    return MultiFernet([Fernet(base64.urlsafe_b64encode(digest)) for digest in digests])


def engine_options(settings: Settings) -> dict[str, Any]:
    # A frozen process loses its locks after 30 s, and nobody waits longer than 20 s for one.
    session_options = "-c timezone=UTC -c idle_in_transaction_session_timeout=30s -c lock_timeout=20s"
    return {
        "pool_size": settings.database_connections,
        "max_overflow": 0,
        "pool_timeout": 20,
        "pool_recycle": 1800,
        "hide_parameters": True,
        "connect_args": {"connect_timeout": 5, "options": session_options, "application_name": "kasir"},
    }
