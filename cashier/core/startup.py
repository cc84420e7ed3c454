"""Turning the environment into settings, a cipher and a database engine, or into a list of what is wrong."""

import base64
import gc
import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from cryptography.fernet import Fernet, MultiFernet
from pydantic import ValidationError
from sqlalchemy import Engine, event

from cashier.core import rehearsal, settings_checks
from cashier.core.settings import Settings

log = logging.getLogger(__name__)

# These replace missing or unreadable settings, so that the rest can still be checked. Nothing may connect to them.
_STAND_INS = {
    "database_url": "postgresql://unset.invalid/unset",
    "redis_url": "redis://unset.invalid",
    "base_url": "https://unset.invalid",  # so that an install without BASE_URL is checked as production
    "secret_key": "unset",
    "encryption_keys": "unset",
}


class BadSettings(Exception):
    """The settings are wrong. The message names them, and never quotes their values."""


@dataclass(frozen=True)
class Reading:
    settings: Settings
    unreadable: frozenset[str]  # fields that hold a stand-in
    problems: list[str]


def _problems_in(error: ValidationError) -> list[str]:
    problems = []
    for problem in error.errors():
        cause = "is not set" if problem["type"] == "missing" else problem["msg"].removeprefix("Value error, ")
        cause = cause.removeprefix("Input ")
        problems.append(f"{'_'.join(map(str, problem['loc'])).upper()} {cause[:1].lower()}{cause[1:]}".strip())
    return problems


def _listed(problems: Sequence[str]) -> str:
    if len(problems) == 1:
        return f"Check the settings: {problems[0]}."
    return "Check the settings:" + "".join(f"\n- {problem}." for problem in problems)


def describe(error: ValidationError) -> str:
    return _listed(_problems_in(error))


def read_settings() -> Reading:
    """Read as many settings as possible, and return them with every problem found."""
    stand_ins: dict[str, Any] = {}
    problems = []
    try:
        settings = Settings(**stand_ins)
    except ValidationError as error:
        problems = _problems_in(error)
        names = [str(problem["loc"][0]) for problem in error.errors()]
        stand_ins = {name: _STAND_INS.get(name, Settings.model_fields[name].default) for name in names}
        settings = Settings(**stand_ins)
    problems += [
        f"{name.upper()} {cause}" for name, cause in settings_checks.of_settings(settings) if name not in stand_ins
    ]
    return Reading(settings, frozenset(stand_ins), problems + settings_checks.of_providers(settings))


def load_settings() -> Settings:
    reading = read_settings()
    if reading.problems:
        raise BadSettings(_listed(reading.problems))
    return reading.settings


def announce_exceptions(settings: Settings) -> None:
    if settings.redis_is_unverified:
        log.warning("Redis's certificate is not verified, as REDIS_VERIFY_TLS or REDIS_URL asks")


def cipher(settings: Settings) -> MultiFernet:
    """Return a cipher that encrypts with the first key and decrypts with any.

    Each key is hashed, so that any long random text can be a key.
    """
    digests = (hashlib.sha256(key.encode()).digest() for key in settings.all_encryption_keys)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(digest)) for digest in digests])


def engine_options(settings: Settings) -> dict[str, Any]:
    # A frozen process loses its locks after 30 s, and nobody waits longer than 20 s for one.
    session_options = "-c timezone=UTC -c idle_in_transaction_session_timeout=30s -c lock_timeout=20s"
    session_options += " -c jit=off"  # on large tables, compiling a query takes seconds longer than running it
    return {
        "pool_size": settings.database_connections,
        "max_overflow": 0,
        "pool_use_lifo": True,  # the connection used last has its statements prepared
        "pool_timeout": 20,
        "pool_recycle": 1800,
        "hide_parameters": True,
        "connect_args": {"connect_timeout": 5, "options": session_options, "application_name": "kasir"},
    }


def guard_database(engine: Engine, settings: Settings) -> None:
    """Check on each new connection that a rehearsal has its own database, and that nothing else uses one."""
    event.listen(engine, "connect", partial(rehearsal.check_database, is_rehearsal=settings.rehearsal))


def spare_from_garbage_collection(*, serves_pages: bool = False) -> None:
    """Exempt the objects made at start-up from garbage collection, and collect less often.

    A CPU-bound pipeline is 8% slower without this. A web process collects in smaller steps, because a large one adds
    8 ms to a page.
    """
    gc.collect()
    gc.freeze()
    gc.set_threshold(*((2000, 10, 100) if serves_pages else (20_000, 10, 10)))
