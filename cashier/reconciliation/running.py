"""Taking runs forward, a bounded step at a time."""

import logging
import time
from collections.abc import Callable
from datetime import timedelta

from sqlalchemy import ColumnElement
from sqlalchemy.exc import OperationalError

from cashier.database import take_due, transaction
from cashier.gateways.mt5 import Mt5Error
from cashier.gateways.provider import ProviderBusy, ProviderError
from cashier.reconciliation import runs, sweep
from cashier.refusal import Refused
from cashier.stopping import stopping
from cashier.times import in_seconds, next_try, now
from models.base import db
from models.reconciliation import Run, RunKind

log = logging.getLogger(__name__)

LONGEST_PASS_SECONDS = 10
LONGEST_WAIT_SECONDS = 60
ALARM_AFTER = timedelta(minutes=10)

# Each does one batch of a detached run, stores its progress, and returns True once the run is complete.
STEPS: dict[RunKind, Callable[[Run], bool]] = {
    RunKind.SWEEP: sweep.step,
}


def advance_due(*where: ColumnElement[bool]) -> bool:
    due = take_due(Run, *where, limit=1)
    for run in due:
        _advance(run)
    return bool(due)


def take_step(run: Run) -> bool:
    if is_complete := STEPS[run.kind](run):
        with transaction():
            runs.finish(run)
    return is_complete


def _advance(run: Run) -> None:
    stop_at = time.monotonic() + LONGEST_PASS_SECONDS
    try:
        while not take_step(run):
            if time.monotonic() > stop_at or stopping.is_set():
                with transaction():
                    runs.change(run, due_at=now())
                return
    except OperationalError:
        raise  # its lease brings it back
    except Refused as refusal:
        with transaction():
            runs.fail(run, str(refusal))
    except (ProviderError, Mt5Error) as error:
        _put_off(run, error, str(error))
    except Exception as error:
        db.session.rollback()
        log.exception("a %s run failed", run.kind)
        _put_off(run, error, type(error).__name__)


def _put_off(run: Run, error: Exception, words: str) -> None:
    with transaction():
        if isinstance(error, ProviderBusy):
            runs.change(run, due_at=in_seconds(error.retry_after_seconds))
        else:
            runs.change(run, due_at=next_try(run.created_at, LONGEST_WAIT_SECONDS), error=words)
        if now() - run.created_at > ALARM_AFTER:
            runs.sound_alarm(run, words)
