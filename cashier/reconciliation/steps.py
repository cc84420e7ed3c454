"""Advancing runs, one bounded step at a time."""

import logging
import math
import time
from collections.abc import Callable
from datetime import timedelta

from sqlalchemy import ColumnElement
from sqlalchemy.exc import OperationalError

from cashier.core.errors import Refused
from cashier.core.shutdown import stopping
from cashier.core.times import in_seconds, next_try, now
from cashier.db.transactions import lease_end, take_due, transaction
from cashier.gateways.mt5 import Mt5Error
from cashier.gateways.provider import ProviderBusy, ProviderError
from cashier.reconciliation import (
    deals,
    ledger,
    payouts,
    recent_payments,
    restore_bank,
    restore_deals,
    runs,
    settlement,
)
from models.base import db
from models.reconciliation import Run, RunKind

log = logging.getLogger(__name__)

LONGEST_PASS_SECONDS = 10
LONGEST_WAIT_SECONDS = 60
PATIENCE_SECONDS = 300.0
ALARM_AFTER = timedelta(minutes=10)
BUSY_ALARM_AFTER = timedelta(hours=2)  # a long catch-up and a large report both take time
GIVE_UP_AFTER = timedelta(hours=12)  # the next run starts from where the last complete one ended

# Each does one batch of a detached run, stores its progress, and returns True once the run is complete.
STEPS: dict[RunKind, Callable[[Run], bool]] = {
    RunKind.PAYMENT_POLL: recent_payments.step,
    RunKind.ORDERS: recent_payments.step_through_orders,
    RunKind.REPORT: settlement.step,
    RunKind.UPLOAD: settlement.step,
    RunKind.DOUBLE_FEES: settlement.correct_doubles,
    RunKind.PAYOUTS: payouts.step,
    RunKind.DEALS: deals.step,
    RunKind.BANK: restore_bank.step,
    RunKind.BOOKS: ledger.step,
    RunKind.RESTORE: restore_deals.step,
}


def advance_due(*where: ColumnElement[bool]) -> bool:
    due = take_due(Run, *where, limit=1)
    for run in due:
        _advance(run)
    return bool(due)


def _take_step(run: Run) -> bool:
    if is_complete := STEPS[run.kind](run):
        with transaction():
            runs.finish(run)
            recent_payments.close_recorded()
    return is_complete


def complete(run: Run) -> None:
    """Finish a run on this thread, waiting out rate limits. It ends as `done` or `failed`."""
    patience_seconds = PATIENCE_SECONDS
    while True:
        try:
            if _take_step(run):
                return
            patience_seconds = PATIENCE_SECONDS
        except (ProviderError, Mt5Error, Refused) as error:
            wait_seconds = max(error.retry_after_seconds, 1) if isinstance(error, ProviderBusy) else math.inf
            with transaction():
                if wait_seconds > patience_seconds:
                    runs.fail(run, str(error))
                    return
                runs.change(run, due_at=lease_end(after_seconds=wait_seconds))
            patience_seconds -= wait_seconds
            time.sleep(wait_seconds)


def _advance(run: Run) -> None:
    stop_at = time.monotonic() + LONGEST_PASS_SECONDS
    try:
        while not _take_step(run):
            if time.monotonic() > stop_at or stopping.is_set():
                with transaction():
                    runs.change(run, due_at=now())
                return
    except OperationalError:
        raise  # the run is due again when its lease ends
    except Refused as refusal:
        with transaction():
            runs.fail(run, str(refusal))
            if run.kind is not RunKind.UPLOAD:  # whoever uploaded it sees why
                runs.raise_failure_alarm(run, str(refusal))
    except (ProviderError, Mt5Error) as error:
        _put_off(run, error, str(error))
    except Exception as error:
        db.session.rollback()
        log.exception("a %s run failed", run.kind)
        _put_off(run, error, type(error).__name__)


def _put_off(run: Run, error: Exception, words: str) -> None:
    with transaction():
        if now() - run.created_at > GIVE_UP_AFTER and run.kind is not RunKind.PAYMENT_POLL:
            runs.fail(run, words)
        elif isinstance(error, ProviderBusy):
            runs.change(run, due_at=in_seconds(error.retry_after_seconds))
        else:
            runs.change(run, due_at=next_try(run.created_at, LONGEST_WAIT_SECONDS), error=words)
        if now() - run.created_at > (BUSY_ALARM_AFTER if isinstance(error, ProviderBusy) else ALARM_AFTER):
            runs.raise_failure_alarm(run, words)
