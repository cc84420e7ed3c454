"""A movement: one thing that happened to a customer's money."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto
from typing import NamedTuple

from cashier.core.money import Money
from models.accounts import Account


class Kind(StrEnum):
    DEPOSIT = auto()
    BANK_TRANSFER = auto()  # announced; a deposit replaces it when the rupiah arrive
    CRYPTO_DEPOSIT = auto()
    PAYMENT = auto()  # rupiah that arrived and are on no deposit
    PAYMENT_REFUND = auto()
    REVERSAL = auto()
    PARTIAL_REFUND = auto()  # the part of a deposit that is taken back because its provider refunded it
    WITHDRAWAL = auto()
    WITHDRAWAL_REFUND = auto()
    TO_WALLET = auto()
    FROM_WALLET = auto()
    INVESTMENT = auto()
    INVESTMENT_RETURN = auto()
    ADJUSTMENT = auto()
    CORRECTION = auto()  # undoes a duplicate or stray deal on MT5, or makes up for a missing one


class Status(StrEnum):
    WAITING = auto()  # for the customer to pay
    IN_REVIEW = auto()  # waiting for staff
    PENDING = auto()  # waiting for Kasir, MT5 or a provider
    ACTIVE = auto()  # an investment that has not been paid back
    COMPLETED = auto()
    EXPIRED = auto()
    CANCELLED = auto()
    REJECTED = auto()
    FAILED = auto()
    RETURNED = auto()  # a payout that the bank sent back
    REVERSED = auto()
    REFUNDED = auto()  # a payment that staff send back
    WRITTEN_OFF = auto()
    REASSIGNED = auto()  # a payment that staff credited to another customer
    REPLACED = auto()  # another movement carries this money now


OPEN = (Status.WAITING, Status.IN_REVIEW, Status.PENDING)


class BalanceChange(NamedTuple):
    account_id: int
    amount: Money


@dataclass(frozen=True, kw_only=True)
class Movement:
    id: str  # its table and row, as in `deposits-12`
    kind: Kind
    status: Status
    reference: str
    customer_id: int
    created_at: datetime
    updated_at: datetime
    amount: Money  # negative when it leaves a balance, and then with the fee
    url: str  # the customer's page

    changes: tuple[BalanceChange, ...] = ()  # its balance operations that are done
    account: Account | None = None
    to_account: Account | None = None  # of a move between the customer's own accounts
    fee: Money | None = None
    method: str | None = None
    related_reference: str | None = None  # a reversal's deposit, or a refund's payment
    expires_at: datetime | None = None  # while it waits for the customer to pay
    paid_idr: int | None = None  # each payment counts on one of its payer's movements at a time
    returned_idr: int = 0  # the provider's partial refunds of `paid_idr`
    payout_idr: int | None = None

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def moved_nothing(self) -> bool:
        """Return True if the movement has ended with no rupiah paid and every balance as it was."""
        if self.is_open or self.paid_idr or self.status is Status.COMPLETED:
            return False
        return not sum(change.amount.amount for change in self.changes)
