"""Removing operational rows that nothing needs any longer.

The ledger, the audit trail, movements, payments, rates, review items and proposals are never pruned. Neither is
anything that makes a payment, fee or deal count once.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, delete, exists, func, select, true, update
from sqlalchemy.orm import aliased

from cashier.core.times import now
from cashier.db.transactions import is_in, transaction
from cashier.events import feed
from models.alarms import Alarm
from models.api import ApiRequest
from models.base import Row, db
from models.mail import Mail
from models.monitoring import Alert
from models.providers import OrderWatch, ProviderEvent
from models.reconciliation import Finding, Run, RunKind, RunState
from models.reviews import ReviewItem
from models.sign_in_links import SignInLink
from models.withdrawals import Withdrawal

BATCH = 1000


@dataclass(frozen=True)
class Rule:
    model: type[Row]
    keep_days: int
    where: ColumnElement[bool]
    blanks: Mapping[str, Any] | None = None  # the row stays, with these values. Otherwise it is deleted


def _is_evidence_of_an_open_item() -> ColumnElement[bool]:
    """Return the SQL condition for webhooks that an open review item needs.

    They match by the item's reference or by a payment or payout id, because Iris's webhooks have no reference.
    """
    is_open = ReviewItem.resolved_at.is_(None)
    references = select(ReviewItem.reference).where(is_open, ReviewItem.reference.is_not(None))
    payout_ids = select(Withdrawal.payout_id).where(Withdrawal.reference.in_(references))
    named_ids = select(func.coalesce(*(ReviewItem.evidence[name].astext for name in ("payment_id", "payout_id"))))
    is_named = ProviderEvent.subject_id.in_(payout_ids.union_all(named_ids.where(is_open)))
    return func.coalesce(ProviderEvent.reference.in_(references) | is_named, False)


def _is_superseded_run() -> ColumnElement[bool]:
    """Return the SQL condition for runs that found nothing and have a later complete run of their kind.

    The last complete run is kept, because the next run starts where it ended.
    """
    later = aliased(Run)
    is_followed = exists().where(
        later.kind == Run.kind, later.subject == Run.subject, later.id > Run.id, later.state == RunState.DONE
    )
    is_routine = (Run.state != RunState.RUNNING) & Run.kind.not_in((RunKind.UPLOAD, RunKind.REPORT))
    return is_routine & is_followed & ~exists().where(Finding.run_id == Run.id)


def rules() -> list[Rule]:
    """Return the pruning rules, which docs/reference/monitoring.md also lists.

    Events must be pruned oldest first, so `feed` prunes them instead.
    """
    is_handled_webhook = ProviderEvent.body.is_not(None) & ProviderEvent.due_at.is_(None)
    return [
        # The row stays, because timelines show it and Iris's failure code is on it.
        Rule(ProviderEvent, 90, is_handled_webhook & ~_is_evidence_of_an_open_item(), {"body": None}),
        Rule(SignInLink, 1, SignInLink.expires_at < now()),
        Rule(ApiRequest, 7, true()),
        Rule(Mail, 90, Mail.due_at.is_(None)),
        Rule(Alert, 90, Alert.due_at.is_(None)),
        Rule(OrderWatch, 180, OrderWatch.due_at.is_(None)),
        Rule(Alarm, 400, Alarm.cleared_at < now() - timedelta(days=400)),
        Rule(Run, 400, _is_superseded_run()),
    ]


def prune() -> bool:
    """Prune one batch of each kind of row. Return True if more may remain."""
    return any([feed.prune(), *(_prune_batch(rule) == BATCH for rule in rules())])


def _prune_batch(rule: Rule) -> int:
    model = rule.model
    old = select(model.id).where(model.created_at < now() - timedelta(days=rule.keep_days), rule.where)
    with transaction():
        ids = db.session.scalars(old.limit(BATCH).with_for_update(skip_locked=True, of=model)).all()
        if ids:
            change = update(model).values(dict(rule.blanks)) if rule.blanks else delete(model)
            db.session.execute(change.where(is_in(model.id, ids)).execution_options(synchronize_session=False))
    return len(ids)
