"""The results of a check."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy.exc import DBAPIError

from cashier.gateways.chat import ChatError
from cashier.gateways.jisdor import RateSourceError
from cashier.gateways.mt5 import Mt5Error
from cashier.gateways.provider import ProviderError
from cashier.gateways.smtp import MailError
from models.base import db

_WITHOUT_SECRETS = (ChatError, MailError, Mt5Error, ProviderError, RateSourceError)


class Result(StrEnum):
    OK = "ok"
    WARNING = "warn"
    FAILED = "FAIL"
    SKIPPED = "skip"


@dataclass(frozen=True)
class Finding:
    result: Result
    text: str
    fix: str = ""


def ok(text: str) -> Finding:
    return Finding(Result.OK, text)


def warning(text: str, fix: str) -> Finding:
    return Finding(Result.WARNING, text, fix)


def failed(text: str, fix: str) -> Finding:
    return Finding(Result.FAILED, text, fix)


def skipped(text: str) -> Finding:
    return Finding(Result.SKIPPED, text)


def attempt(what: str, check: Iterable[Finding], fix: str) -> Iterator[Finding]:
    """Yield a check's findings. An exception becomes one failure, so that the next check still runs."""
    try:
        yield from check
    except Exception as error:
        yield failed(f"{what}: {_cause(error)}", fix)
    finally:
        db.session.close()


def _cause(error: Exception) -> str:
    if isinstance(error, DBAPIError):
        return str(error.orig).partition("\n")[0]
    return str(error) if isinstance(error, _WITHOUT_SECRETS) else type(error).__name__
