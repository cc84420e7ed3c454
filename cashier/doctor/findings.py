"""What a check says."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy.exc import DBAPIError

from cashier.gateways.jisdor import RateSourceError
from cashier.gateways.mt5 import Mt5Error
from cashier.gateways.provider import ProviderError
from cashier.gateways.smtp import MailError
from models.base import db

_WITHOUT_SECRETS = (MailError, Mt5Error, ProviderError, RateSourceError)


class Verdict(StrEnum):
    OK = "ok"
    WARNING = "warn"
    FAILED = "FAIL"
    SKIPPED = "skip"


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    text: str
    mend: str = ""


def ok(text: str) -> Finding:
    return Finding(Verdict.OK, text)


def warning(text: str, mend: str) -> Finding:
    return Finding(Verdict.WARNING, text, mend)


def failed(text: str, mend: str) -> Finding:
    return Finding(Verdict.FAILED, text, mend)


def skipped(text: str) -> Finding:
    return Finding(Verdict.SKIPPED, text)


def attempt(what: str, check: Iterable[Finding], mend: str) -> Iterator[Finding]:
    """A check that raises becomes one failure, so that the next still runs."""
    try:
        yield from check
    except Exception as error:
        yield failed(f"{what}: {_cause(error)}", mend)
    finally:
        db.session.close()


def _cause(error: Exception) -> str:
    if isinstance(error, DBAPIError):
        return str(error.orig).partition("\n")[0]
    return str(error) if isinstance(error, _WITHOUT_SECRETS) else type(error).__name__
