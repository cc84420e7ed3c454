"""The sandbox's records. The control API returns them, and the state file stores them."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from typing import Any, Literal
from uuid import uuid4

from sandbox.settings import MIDTRANS_REUSABLE_VA_BANKS

WIB = timezone(timedelta(hours=7))

Provider = Literal["xendit", "midtrans"]
System = Literal["mt5", "xendit", "midtrans", "iris", "jisdor", "chat", "smtp", "bca", "events"]
BankName = Literal["bca", "mandiri", "bri", "bni"]
BankRail = Literal["in_house", "bi_fast", "switching", "cash", "bank"]  # `bank`: its own charge or interest
PayoutStatus = Literal["queued", "pending", "succeeded", "failed", "reversed", "cancelled"]
PayoutOutcome = Literal["succeed", "hold", "fail", "reverse"]
WebhookOrder = Literal["in_order", "reversed", "lost"]
LineKind = Literal["TRANSACTION", "FEE", "VAT"]
Chore = Literal["expire_order", "settle_payment", "advance_payout"]
Effect = Literal[
    "drop_reply",
    "hold_reply",
    "hold_request",
    "stall_reply",
    "act_late",
    "drop_request",
    "delay",
    "rate_limit",
    "error_before",
    "error_after",
    "html_before",
    "html_after",
    "retcode_before",
    "retcode_after",
    "lose_webhook",
    "repeat_webhook",
    "delay_webhook",
    "reorder_webhook",
]


def now() -> datetime:
    """Return the time to the millisecond, so that a time read off the wire can be used as a filter."""
    moment = datetime.now(UTC)
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def new_uuid() -> str:
    return str(uuid4())


@dataclass(slots=True, kw_only=True)
class Account:
    login: int
    group: str
    name: str
    password: str
    investor_password: str = ""
    leverage: int = 100
    rights: int = 0x163
    email: str = ""
    phone: str = ""
    country: str = ""
    comment: str = ""
    balance: Decimal = Decimal(0)
    credit: Decimal = Decimal(0)
    floating_profit: Decimal = Decimal(0)
    margin: Decimal = Decimal(0)
    created_at: datetime = field(default_factory=now)

    @property
    def equity(self) -> Decimal:
        return self.balance + self.credit + self.floating_profit

    @property
    def free_margin(self) -> Decimal:
        return self.equity - self.margin


@dataclass(slots=True, kw_only=True)
class Deal:
    ticket: int
    login: int
    action: int
    amount: Decimal
    comment: str
    dealer: int
    booked_at: datetime
    visible_at: datetime


@dataclass(slots=True, kw_only=True)
class Order:
    provider: Provider
    id: str
    reference: str
    channel: str  # "qris", or a bank in lower case
    amount_idr: int | None
    code: str = ""  # the QR text or the VA number
    reusable: bool = False
    status: Literal["open", "paid", "expired", "cancelled"] = "open"
    expires_at: datetime
    created_at: datetime = field(default_factory=now)
    updated_at: datetime = field(default_factory=now)
    payment_ids: list[str] = field(default_factory=list)
    echoed: dict[str, Any] = field(default_factory=dict)  # request fields that replies repeat


@dataclass(slots=True, kw_only=True)
class Payment:
    provider: Provider
    id: str  # without Xendit's "py-"
    order_id: str
    reference: str
    channel: str
    amount_idr: int
    fee_idr: int
    vat_idr: int
    late: bool
    paid_at: datetime
    settles_at: datetime
    settled: bool = False
    reversed: bool = False
    refunds_idr: list[int] = field(default_factory=list)  # Midtrans's partial refunds, oldest first
    hidden: bool = False  # the provider has the money, and for now no call or report shows it
    child_reference: str | None = None  # the order_id that Midtrans makes for a child transaction
    transaction_id: str = field(default_factory=new_uuid)
    updated_at: datetime = field(default_factory=now)

    @property
    def created_at(self) -> datetime:
        return self.paid_at


@dataclass(slots=True, kw_only=True)
class PayoutPlan:
    outcome: PayoutOutcome = "succeed"
    delay_seconds: float = 2
    failure_code: str | None = None
    webhooks: WebhookOrder = "in_order"


@dataclass(slots=True, kw_only=True)
class Payout:
    provider: Provider
    id: str
    reference: str  # Xendit's reference_id, or Iris's notes
    amount_idr: int
    bank: str
    account_number: str
    holder_name: str
    idempotency_key: str | None
    fee_idr: int = 0
    vat_idr: int = 0
    status: PayoutStatus = "queued"
    funded: bool = False
    failure_code: str | None = None
    plan: PayoutPlan = field(default_factory=PayoutPlan)
    transaction_id: str = field(default_factory=new_uuid)
    created_at: datetime = field(default_factory=now)
    updated_at: datetime = field(default_factory=now)
    echoed: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class BalanceLine:
    provider: Provider
    movement_id: str
    kind: LineKind
    reversal: bool
    amount_idr: int
    balance_idr: int
    at: datetime


@dataclass(slots=True, kw_only=True)
class KeyedRequest:
    """The first request made under an idempotency key."""

    body: Any
    reply: Any
    at: datetime = field(default_factory=now)


@dataclass(slots=True, kw_only=True)
class ReceivedEvent:
    headers: dict[str, str]
    body: str
    type: str
    reference: str | None
    is_verified: bool  # signed just now, with the sandbox's secret
    received_at: datetime = field(default_factory=now)


@dataclass(slots=True, kw_only=True)
class Mail:
    sender: str
    recipients: list[str]
    subject: str
    text: str
    html: str
    links: list[str]
    received_at: datetime = field(default_factory=now)


@dataclass(slots=True, kw_only=True)
class Behaviour:
    off: set[System] = field(default_factory=set)
    mt5_latency_seconds: float = 0
    mt5_history_lag_seconds: float = 0
    mt5_lower_case_keys: bool = False
    mt5_empty_history_retcode: Literal[0, 1, 13] = 0
    xendit_requests_per_minute: int = 600  # 0 lifts the limit
    xendit_id_spelling: Literal["mixed", "prefixed", "bare"] = "mixed"
    xendit_lists_reference: Literal["ours", "foreign"] = "ours"  # in the transaction list and the reports
    xendit_lists_product_id: Literal["payment", "request"] = "payment"
    xendit_fee_deduction: Literal["DIRECT", "INDIRECT"] = "DIRECT"
    midtrans_reusable_banks: set[str] = field(default_factory=lambda: set(MIDTRANS_REUSABLE_VA_BANKS))
    midtrans_sends_qr_string: bool = False
    midtrans_order_id: Literal["ours", "transaction_id"] = "ours"  # in status replies and notifications
    midtrans_sends_numbers: bool = False  # status_code and gross_amount as JSON numbers
    midtrans_mirrors_http_status: bool = False
    midtrans_notifies_pending: bool = True
    iris_requests_per_second: int = 50  # 0 lifts the limit
    instant_settlement: bool = False
    payouts: PayoutPlan = field(default_factory=PayoutPlan)
    default_holder_name: str | None = "DEMO TRADER"  # None: unknown accounts do not exist
    usd_idr: Decimal = Decimal(16500)
    jisdor_last_day: date | None = None
    events_kept: int = 5000  # by the receiver, which drops the oldest
    webhook_retry_seconds: list[float] = field(default_factory=lambda: [0.5, 1, 2, 4])


@dataclass(slots=True, kw_only=True)
class BankLine:
    id: int
    bank: BankName
    at: datetime
    amount: Decimal  # money out is negative
    rail: BankRail = "in_house"
    name: str = ""  # the sender or receiver
    note: str = ""
    pending: bool = False


@dataclass(slots=True, kw_only=True)
class Records:
    accounts: dict[int, Account] = field(default_factory=dict)
    deals: dict[int, Deal] = field(default_factory=dict)
    orders: dict[str, Order] = field(default_factory=dict)
    payments: dict[str, Payment] = field(default_factory=dict)
    payouts: dict[str, Payout] = field(default_factory=dict)
    balance_lines: list[BalanceLine] = field(default_factory=list)
    balances_idr: dict[Provider, int] = field(default_factory=lambda: {"xendit": 10**11, "midtrans": 10**11})
    keyed_requests: dict[str, KeyedRequest] = field(default_factory=dict)
    reports: dict[str, dict[str, Any]] = field(default_factory=dict)
    holder_names: dict[str, str | None] = field(default_factory=dict)
    bank_lines: list[BankLine] = field(default_factory=list)
    bank_tokens: dict[str, datetime] = field(default_factory=dict)  # with when each expires
    mail: list[Mail] = field(default_factory=list)
    chat: list[str] = field(default_factory=list)
    events: list[ReceivedEvent] = field(default_factory=list)
    chores: list[tuple[datetime, Chore, str]] = field(default_factory=list)  # a heap
    behaviour: Behaviour = field(default_factory=Behaviour)
    last_ticket: int = 100_000
    last_login: int = 5_000_000


@dataclass(slots=True, kw_only=True)
class Webhook:
    provider: Provider
    event: str
    headers: dict[str, str]
    body: str


@dataclass(slots=True, kw_only=True)
class Receipt:
    payment_id: str
    provider: Provider
    reference: str
    amount_idr: int
    webhook_statuses: list[int]  # 0: no answer
    webhook: Webhook


@dataclass(slots=True, kw_only=True)
class Fault:
    system: System
    path: str = "*"
    effect: Effect
    method: str | None = None
    count: int | None = 1  # None: no limit
    probability: float = 1
    seed: int = 0
    seconds: float = 1
    status: int = 503
    retcode: int = 10012
    copies: int = 2
    id: int = 0
    fired: int = 0


@dataclass(slots=True, kw_only=True)
class HeldRequest:
    fault_id: int
    method: str
    path: str
    query: dict[str, str]
    acted: bool


@dataclass(slots=True, kw_only=True)
class Counts:
    calls: dict[str, int]  # by "METHOD /route"
    mt5_connections: int
    mt5_open_connections: int
    mt5_sign_ins: int
    deals: int
    payments: int
    payouts: int
    balances_idr: dict[Provider, int]
