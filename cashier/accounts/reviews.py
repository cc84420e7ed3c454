"""Review items about an account itself, and the block that some of them put on its money."""

from collections.abc import Sequence
from typing import Any

from flask_babel import gettext as _
from sqlalchemy import ColumnElement, exists, or_, select

from cashier.controls import alarms, review_items, two_person
from cashier.core.errors import Refused
from cashier.core.references import new_token
from cashier.db.transactions import as_json
from models.accounts import Account, Blocker, Keeper
from models.alarms import AlarmKind
from models.base import db
from models.operations import Flow, Operation, OperationState
from models.proposals import ProposalKind
from models.reviews import ReviewItem, ReviewKind
from models.users import User

KINDS = (ReviewKind.WRONG_FIXED_RATE, ReviewKind.LOGIN_UNCONFIRMED, ReviewKind.GROUP_CHANGED, ReviewKind.LOGIN_REUSED)
# Refunds, adjustments and debts still run, because staff need them to put a blocked account right.
BLOCKED_FLOWS = (Flow.DEPOSIT, Flow.WITHDRAWAL, Flow.TRANSFER_OUT, Flow.TRANSFER_IN, Flow.INVESTMENT)
_PROPOSED_AS = {ReviewKind.LOGIN_UNCONFIRMED: ProposalKind.LOGIN, ReviewKind.GROUP_CHANGED: ProposalKind.GROUP}

# A condition on operations. An operation that may have been sent is never blocked, so its search continues.
IS_UNBLOCKED = or_(
    Operation.state != OperationState.QUEUED,
    Operation.flow.not_in(BLOCKED_FLOWS),
    ~exists().where(Account.id == Operation.account_id, Account.blocker.is_not(None)),
)


def why_unusable(account: Account) -> str | None:
    """Return why no deposit, withdrawal, transfer or investment may start on the account, or None if they may."""
    if account.is_deactivated:
        return str(_("This account has been deactivated, so money cannot go into it or come out of it."))
    if account.blocker:
        return str(_("This account is under review. Money cannot go into it or come out of it until that is done."))
    return None


def require_usable(account: Account) -> None:
    if reason := why_unusable(account):
        raise Refused(reason, status=409, code="account_blocked")


def holds_back_payments(account: Account) -> bool:
    """Return True if a payment that arrives must stay in suspense. After a group change, only its credit waits."""
    return account.is_deactivated or account.blocker in (Blocker.RATE, Blocker.OWNER)


def require_takes_payments(account: Account) -> None:
    if holds_back_payments(account):
        require_usable(account)


def page_of(account: Account) -> str:
    return f"/admin/forex/account/{account.id}"


def _is_about(account: Account, *kinds: ReviewKind) -> tuple[ColumnElement[bool], ...]:
    return ReviewItem.kind.in_(kinds), ReviewItem.evidence["account_id"].astext == str(account.id)


def open_items(account: Account) -> Sequence[ReviewItem]:
    query = select(ReviewItem).where(ReviewItem.resolved_at.is_(None), *_is_about(account, *KINDS))
    return db.session.scalars(query.order_by(ReviewItem.id)).all()


def find_open(account: Account, kind: ReviewKind) -> ReviewItem | None:
    return next((item for item in open_items(account) if item.kind is kind), None)


def send_to_review(account: Account, kind: ReviewKind, **evidence: Any) -> None:
    """Open an item about the locked account, or add this evidence to its open item of that kind."""
    evidence |= {"account_id": account.id, "login": account.login, "server": account.server and account.server.name}
    if item := find_open(account, kind):
        item.evidence = item.evidence | as_json(evidence)
        return
    review_items.open_item(kind, f"account:{account.id}:{new_token()}", customer_id=account.customer_id, **evidence)
    if kind is ReviewKind.GROUP_CHANGED:
        about = {"login": account.login, "group": account.found_group}
        alarms.raise_alarm(AlarmKind.GROUP_CHANGED, str(account.id), page_of(account), **about)
    _update_blocker(account)


def close(
    account: Account, *kinds: ReviewKind, resolution: str, by: User | None = None, reason: str | None = None
) -> None:
    """Close the locked account's items of these kinds. Its money moves again unless another item blocks it."""
    closing = {item.kind for item in open_items(account)}.intersection(kinds)
    if not closing:
        return
    review_items.close(*_is_about(account, *closing), resolution=resolution, by=by, reason=reason)
    for kind in closing.intersection(_PROPOSED_AS):
        two_person.drop(_PROPOSED_AS[kind], account.id)
    if ReviewKind.GROUP_CHANGED in closing:
        alarms.clear(AlarmKind.GROUP_CHANGED, str(account.id))
    _update_blocker(account)


def _update_blocker(account: Account) -> None:
    kinds = {item.kind for item in open_items(account)}
    if ReviewKind.WRONG_FIXED_RATE in kinds:
        account.blocker = Blocker.RATE
    # otherwise Kasir cannot move the login's money anyway
    elif ReviewKind.LOGIN_UNCONFIRMED in kinds and account.keeper is Keeper.MT5:
        account.blocker = Blocker.OWNER
    else:
        account.blocker = Blocker.GROUP if ReviewKind.GROUP_CHANGED in kinds else None
