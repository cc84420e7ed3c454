"""Every state in which work waits, and how long it may wait before an alarm is raised."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from flask_babel import lazy_gettext as _l
from sqlalchemy import ColumnElement, TextClause, func, literal, select, text, union_all

from cashier.core.times import now
from models.bank import LineState, StatementLine
from models.bank_transfers import BankTransfer, BankTransferState
from models.base import db
from models.credits import BatchState, CreditBatch
from models.deposits import Deposit, DepositState
from models.destinations import Destination, DestinationState
from models.investments import Investment, InvestmentState
from models.mail import Mail
from models.operations import UNFINISHED, Operation
from models.proposals import Proposal, ProposalState
from models.providers import ProviderEvent
from models.reviews import ReviewItem
from models.verifications import Verification, VerificationState
from models.withdrawals import IN_FLIGHT, Withdrawal, WithdrawalState

SHOWN_UP_TO = 1000
MINUTES_5, MINUTES_15 = timedelta(minutes=5), timedelta(minutes=15)
HOURS_4, DAY = timedelta(hours=4), timedelta(days=1)


@dataclass(frozen=True)
class Queue:
    label: str
    advice: str
    patience: timedelta
    page: str | None  # without one, the link is to the oldest row's timeline
    where: ColumnElement[bool]
    since: Any
    index_order: tuple[Any, ...]  # the order of the index behind `where`, so that a capped count reads no other rows
    reference: Any = None
    is_for_people: bool = False


def _for_people(
    label: str, patience: timedelta, page: str, where: ColumnElement[bool], since: Any, *index_order: Any
) -> Queue:
    advice = _l("Open the list and decide the oldest first.")
    return Queue(label, advice, patience, page, where, since, index_order, is_for_people=True)


QUEUES = {
    "review_items": _for_people(
        _l("Review items"),
        HOURS_4,
        "/admin/review",
        ReviewItem.resolved_at.is_(None),
        ReviewItem.created_at,
        ReviewItem.id,
    ),
    "held_withdrawals": _for_people(
        _l("Withdrawals to approve"),
        HOURS_4,
        "/admin/withdrawals",
        Withdrawal.state == WithdrawalState.HELD,
        Withdrawal.created_at,
        Withdrawal.id,
    ),
    "destinations": _for_people(
        _l("Destinations to check"),
        DAY,
        "/admin/destinations",
        Destination.state == DestinationState.PENDING,
        Destination.created_at,
        Destination.id,
    ),
    "verifications": _for_people(
        _l("Identities to check"),
        DAY,
        "/admin/verifications",
        Verification.state == VerificationState.PENDING,
        Verification.submitted_at,
        Verification.submitted_at,
    ),
    "bank_transfers": _for_people(
        _l("Bank transfers to confirm"),
        DAY,
        "/admin/bank-transfers",
        BankTransfer.state == BankTransferState.SUBMITTED,
        BankTransfer.submitted_at,
        BankTransfer.id,
    ),
    "credit_batches": _for_people(
        _l("Batches of credits"),
        DAY,
        "/admin/credits",
        CreditBatch.state == BatchState.RECEIVED,
        CreditBatch.created_at,
        CreditBatch.id,
    ),
    "statement_lines": Queue(
        _l("Statement lines that are not booked"),
        _l("Check that the payments worker is running, and read its log."),
        MINUTES_15,
        "/admin/bank",
        StatementLine.state == LineState.NEW,
        StatementLine.created_at,
        (StatementLine.day, StatementLine.id),
    ),
    "investments": Queue(
        _l("Matured investments with no result"),
        _l("Enter its result, and have a second person confirm it."),
        DAY,
        "/admin/investments",
        (Investment.state == InvestmentState.ACTIVE)
        & Investment.result.is_(None)
        & (Investment.matures_at < func.now()),
        Investment.matures_at,
        (Investment.matures_at, Investment.id),
        is_for_people=True,
    ),
    "proposals": Queue(
        _l("Waiting for a second person"),
        _l("Someone other than its proposer must confirm or decline it."),
        DAY,
        "/admin/proposals",
        Proposal.state == ProposalState.OPEN,
        Proposal.created_at,
        (Proposal.id,),
        Proposal.reference,
        is_for_people=True,
    ),
    "provider_events": Queue(
        _l("Webhooks not read yet"),
        _l("Check that the payments and money workers run, and that the provider answers."),
        MINUTES_5,
        None,
        ProviderEvent.due_at.is_not(None),
        ProviderEvent.created_at,
        (ProviderEvent.provider, ProviderEvent.subject, ProviderEvent.due_at),
        ProviderEvent.reference,
    ),
    "unconverted_deposits": Queue(
        _l("Deposits waiting for a rate"),
        _l("Set a rate by hand until the rate source is back."),
        MINUTES_5,
        None,
        Deposit.due_at.is_not(None) & (Deposit.state == DepositState.PAID),
        Deposit.paid_at,
        (Deposit.due_at,),
        Deposit.reference,
    ),
    "operations": Queue(
        _l("Credits and debits under way"),
        _l("Check the MT5 server and the pauses. Do not book the deal by hand: Kasir is still trying."),
        MINUTES_15,
        None,
        Operation.state.in_(UNFINISHED),
        Operation.created_at,
        (Operation.account_id,),
        Operation.reference,
    ),
    "approved_withdrawals": Queue(
        _l("Approved withdrawals not sent"),
        _l("Check the pauses and the provider's balance, or pay it by hand."),
        MINUTES_15,
        None,
        Withdrawal.state == WithdrawalState.APPROVED,
        Withdrawal.approved_at,
        (Withdrawal.id,),
        Withdrawal.reference,
    ),
    "payouts_in_flight": Queue(
        _l("Payouts on their way"),
        _l("Ask the provider again. Never pay a second time while the first is in doubt."),
        HOURS_4,
        None,
        Withdrawal.state.in_(IN_FLIGHT),
        func.coalesce(Withdrawal.sent_at, Withdrawal.approved_at),
        (Withdrawal.state, Withdrawal.id),
        Withdrawal.reference,
    ),
    "mail": Queue(
        _l("Emails not sent"),
        _l("Check SMTP_URL and the background worker."),
        MINUTES_15,
        "/admin",
        Mail.due_at.is_not(None),
        Mail.created_at,
        (Mail.due_at,),
    ),
}


@dataclass(frozen=True)
class Backlog:
    name: str
    count: int
    oldest_at: datetime | None
    oldest_reference: str | None

    @property
    def queue(self) -> Queue:
        return QUEUES[self.name]

    @property
    def age(self) -> timedelta:
        return max(now() - self.oldest_at, timedelta()) if self.oldest_at else timedelta()

    @property
    def is_overdue(self) -> bool:
        return self.age > self.queue.patience

    @property
    def link(self) -> str:
        reference = self.oldest_reference or ""
        return self.queue.page or (f"/admin/movements/{reference}" if reference.isalnum() else "/admin")


def backlogs(up_to: int | None = SHOWN_UP_TO) -> list[Backlog]:
    """Return each queue's backlog.

    At most `up_to` rows of a queue are read, so a longer queue's oldest may be missed.
    """
    found = {row[0]: Backlog(*row) for row in db.session.execute(_statement(up_to))}
    return [found[name] for name in QUEUES]


@cache
def _statement(up_to: int | None) -> TextClause:
    parts = []
    for name, queue in QUEUES.items():
        reference = literal("") if queue.reference is None else queue.reference
        waiting = select(queue.since.label("since"), reference.label("reference")).where(queue.where)
        rows = waiting.order_by(*queue.index_order).limit(up_to).cte(f"waiting_{name}")
        oldest = select(rows.c.reference).order_by(rows.c.since).limit(1).correlate(None).scalar_subquery()
        parts.append(select(literal(name), func.count(), func.min(rows.c.since), oldest).select_from(rows))
    # With the states written out, the planner always sees that few rows wait, and that a partial index fits.
    return text(str(union_all(*parts).compile(db.engine, compile_kwargs={"literal_binds": True})))
