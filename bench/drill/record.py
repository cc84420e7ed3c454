"""The driver's own record of the drill: the broker's terms, the people, and what each of them asked for."""

from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum, auto

USD_IDR = Decimal(16_500)
SPREAD_PERCENT = Decimal("0.5")
WITHDRAWAL_FEE = Decimal("1.50")
TRANSFER_FEE_PERCENT = Decimal("0.5")
SECOND_APPROVAL_ABOVE = Decimal(70)
OPENING_IDR = 40_000_000  # into the account and into the wallet; it covers every later debit
PASSWORD = "contoh-kata-sandi"
TOTP_SECRET = "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP"


@dataclass(frozen=True)
class Customer:
    email: str
    account_id: int
    wallet_id: int
    destination_id: int
    bank_account: str
    login: int | None  # None when Kasir keeps the account
    multiplier: int  # 100 for a cent account


@dataclass(frozen=True)
class Paid:
    """Rupiah that a customer handed to a provider."""

    provider: str
    payment_id: str
    reference: str
    amount_idr: int
    account_id: int
    mistake: str | None  # short, late or second: it belongs in review

    @property
    def is_spare(self) -> bool:
        """Return True if the payment is credited, and the customer's later requests do not depend on it."""
        return self.mistake is None and self.amount_idr != OPENING_IDR


class Fate(StrEnum):
    APPROVE = auto()
    REJECT = auto()
    CANCEL = auto()
    RACE = auto()  # the customer cancels while staff approve, and either may win


@dataclass(frozen=True)
class Withdrawal:
    reference: str
    customer: Customer
    source_id: int
    to_wallet: bool
    amount: Decimal
    fate: Fate
    in_bulk: bool
    clerk: int  # which member of staff decides first


@dataclass(frozen=True)
class Transfer:
    reference: str
    customer: Customer
    amount: Decimal


@dataclass(frozen=True)
class Investment:
    reference: str
    customer: Customer
    principal: Decimal
    result: Decimal | None  # None when it is cancelled


@dataclass
class Record:
    """Everything that the drill asked for. Many threads add to it, and nothing is ever removed."""

    customers: list[Customer] = field(default_factory=list)
    payments: list[Paid] = field(default_factory=list)
    withdrawals: dict[str, Withdrawal] = field(default_factory=dict)
    transfers: list[Transfer] = field(default_factory=list)
    investments: list[Investment] = field(default_factory=list)
    given_up: list[str] = field(default_factory=list)  # what a person tried, and Kasir never let them finish
    is_complete: bool = False

    @property
    def movements(self) -> int:
        return len(self.payments) + len(self.withdrawals) + len(self.transfers) + len(self.investments)
