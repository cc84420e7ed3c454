"""Alarms: faults that staff are told about once, and that stay active until they are cleared."""

from datetime import datetime
from enum import StrEnum, auto

from sqlalchemy.orm import Mapped

from models.base import Details, Row, partial_index


class AlarmKind(StrEnum):
    RATE_STALE = auto()
    RATE_IMPLAUSIBLE = auto()
    PROVIDER_FAILING = auto()
    PROVIDER_BALANCE_LOW = auto()
    NO_PAYOUT_ROUTE = auto()
    UNCONFIRMED_WEBHOOK = auto()
    MT5_DOWN = auto()
    WORKER_DOWN = auto()
    JOB_STUCK = auto()
    CLIENT_MONEY_SHORT = auto()
    MONEY_MISSING = auto()
    LOGINS_UNEXPLAINED = auto()
    CLOSE_INCOMPLETE = auto()
    DEALER_DEALS = auto()
    POOL_LOW = auto()
    POOL_LOGIN_UNFIT = auto()
    POOL_REFILL_FAILED = auto()
    KEEPER_CHANGE_BLOCKED = auto()
    GROUP_CHANGED = auto()
    LOGIN_UPDATE_FAILED = auto()
    CREDIT_OVERDUE = auto()
    WAITING_TOO_LONG = auto()
    RECONCILIATION_FAILED = auto()
    INVESTMENT_WITHOUT_RESULT = auto()
    BANK_FEED_FAILING = auto()
    BANK_BOOK_DIFFERS = auto()
    DATABASE_RESTORED = auto()
    DATABASE_FAILED_OVER = auto()
    EVENTS_LATE = auto()
    EVENTS_GIVEN_UP = auto()


class Alarm(Row):
    __tablename__ = "alarms"
    __table_args__ = (
        partial_index("uq_alarms_standing", "kind", "cause", where="cleared_at IS NULL", unique=True),
        partial_index("ix_alarms_untold", "id", where="notified_at IS NULL"),
    )

    kind: Mapped[AlarmKind]
    cause: Mapped[str]  # what it is about: a provider, server, reference or queue
    link: Mapped[str]  # the path of the page to act on
    evidence: Mapped[Details]
    notified_at: Mapped[datetime | None]
    cleared_at: Mapped[datetime | None]

    @property
    def is_one_off(self) -> bool:
        """Return True if the alarm reports a past event, so that nothing may ever clear it by itself."""
        return self.kind in (
            AlarmKind.UNCONFIRMED_WEBHOOK,
            AlarmKind.EVENTS_GIVEN_UP,
            AlarmKind.RATE_IMPLAUSIBLE,
            AlarmKind.POOL_REFILL_FAILED,
            AlarmKind.LOGIN_UPDATE_FAILED,
            AlarmKind.RECONCILIATION_FAILED,
            AlarmKind.INVESTMENT_WITHOUT_RESULT,
        )
