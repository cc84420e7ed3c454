"""The drill's own account of what happened: the people, and what each of them asked for."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from enum import StrEnum, auto
from typing import Literal

from bench.drill import terms

PASSWORD = "contoh-kata-sandi"
TOTP_SECRET = "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP"
FED_BANK, FILED_BANK = "bca", "bri"  # Kasir reads one account by its feed, and the other from files

Span = tuple[datetime, datetime]
Mistake = Literal["short", "late", "second", "stranger"]
Remedy = Literal["credit", "place", "refund"]


@dataclass(frozen=True)
class Clerk:
    id: int
    email: str
    person_id: int  # their own id, or that of the colleague who alone gave them their access


@dataclass(frozen=True)
class Profile:
    """A kind of customer."""

    group: str | None = "real\\std"  # None when Kasir keeps the account
    currency: str = "USD"
    bank: str = "bca"
    fixed_rate: Decimal | None = None
    daily_cap: Decimal | None = None
    monthly_cap: Decimal | None = None
    reviewer: int | None = None  # the place of the clerk who alone approved the destination

    @property
    def multiplier(self) -> int:
        return 100 if self.group == "real\\cent" else 1

    @property
    def is_spot(self) -> bool:
        return self.currency == "USDT"

    @property
    def cap(self) -> Decimal | None:
        """Both windows outlast a drill, so the lower cap is the one that counts."""
        return min(filter(None, (self.daily_cap, self.monthly_cap)), default=None)


@dataclass(frozen=True)
class Customer:
    id: int
    email: str
    name: str
    profile: Profile
    account_id: int
    wallet_id: int
    destination_id: int
    bank_account: str
    login: int | None


@dataclass(frozen=True)
class Paid:
    """Rupiah that a customer handed to a provider, or sent to one of the broker's banks."""

    provider: str
    payment_id: str  # at a bank, the id of the sandbox's line
    reference: str
    amount_idr: int
    customer: Customer
    account_id: int
    quoted: Span | None  # when its rate was asked for
    mistake: Mistake | None = None  # it belongs in review
    remedy: Remedy | None = None  # what staff then do. With none, it stays in suspense
    is_spare: bool = False  # it is credited, and the customer's later requests can do without it

    @property
    def is_at_a_bank(self) -> bool:
        return self.provider in (FED_BANK, FILED_BANK)

    @property
    def fixed_rate(self) -> Decimal | None:
        return self.customer.profile.fixed_rate if self.account_id == self.customer.account_id else None


@dataclass(frozen=True)
class TopUp:
    """USDT that a customer sent to the broker's address."""

    reference: str
    customer: Customer
    arrived: Decimal


class Fate(StrEnum):
    APPROVE = auto()
    REJECT = auto()
    CANCEL = auto()
    RACE = auto()  # the customer cancels while staff approve, and either may win
    SET_ASIDE = auto()  # it is approved and paid, but not by the clerks who work through the queue


@dataclass(frozen=True)
class Withdrawal:
    reference: str
    customer: Customer
    source_id: int | None  # None when it refunds a payment in suspense
    amount: Decimal
    fate: Fate
    to_wallet: bool = False
    clerk: int = 0  # the place of the clerk who decides first
    in_bulk: bool = True
    is_approved_at_once: bool = False  # by two clerks
    refunds: str | None = None  # that payment's id

    @property
    def currency(self) -> str:
        return "IDR" if self.refunds else self.customer.profile.currency

    @property
    def fee(self) -> Decimal:
        return Decimal(0) if self.refunds else terms.withdrawal_fee(self.amount, self.currency)

    @property
    def gross(self) -> Decimal:
        return self.amount + self.fee

    @property
    def fixed_rate(self) -> Decimal | None:
        return self.customer.profile.fixed_rate if self.source_id == self.customer.account_id else None

    @property
    def cap(self) -> Decimal | None:
        return self.customer.profile.cap if self.source_id == self.customer.account_id else None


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
    matures: bool


@dataclass
class Record:
    """Everything that the drill asked for. Many threads add to it, and nothing is ever removed."""

    customers: list[Customer]
    clerks: list[Clerk]
    lone_approval_limit_idr: int
    rates: list[tuple[datetime, Decimal]]  # the market's, each from that moment

    payments: list[Paid] = field(default_factory=list)
    top_ups: list[TopUp] = field(default_factory=list)
    withdrawals: dict[str, Withdrawal] = field(default_factory=dict)
    transfers: list[Transfer] = field(default_factory=list)
    investments: list[Investment] = field(default_factory=list)
    api_answers: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # by idempotency key

    approvers: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))  # who pressed Approve
    capped: set[str] = field(default_factory=set)  # withdrawals that staff rejected once Kasir would not approve them
    dealer_deals: dict[int, Customer] = field(default_factory=dict)  # by ticket
    group_changes: dict[int, Span] = field(default_factory=dict)  # by login
    restores: int = 0
    lost_readings: list[tuple[datetime, Decimal]] = field(default_factory=list)  # of the rate, that a restore took away

    given_up: list[str] = field(default_factory=list)  # what a person tried, and Kasir never let them finish
    interventions: list[str] = field(default_factory=list)  # what an operator had to do, and should not have
    is_complete: bool = False

    @property
    def movements(self) -> int:
        paid_in = len(self.payments) + len(self.top_ups)
        return paid_in + len(self.withdrawals) + len(self.transfers) + len(self.investments)

    def may_pass_cap(self, withdrawal: Withdrawal) -> bool:
        """Whether it passes its account's cap together with all the others that the customer has asked for."""
        if withdrawal.cap is None:
            return False
        others = (each for each in list(self.withdrawals.values()) if each.reference != withdrawal.reference)
        return withdrawal.gross + sum(w.gross for w in others if w.source_id == withdrawal.source_id) > withdrawal.cap
