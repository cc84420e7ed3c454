"""What Kasir asks of a payment provider. Amounts are whole rupiah and times carry a zone."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import IO, Literal, Protocol


class ProviderError(Exception):
    """A call gave no usable answer, so it may or may not have taken effect. The text contains no secret."""


class ProviderRefused(ProviderError):
    """The provider understood this request and refused its content. The same request would be refused again."""


class ProviderBusy(ProviderError):
    """Over the rate limit: this request had no effect."""

    def __init__(self, retry_after_seconds: float) -> None:
        super().__init__(f"rate limited for {retry_after_seconds:.0f} s")
        self.retry_after_seconds = retry_after_seconds


class ForgedWebhook(Exception):
    """The token or signature is missing or wrong."""


class UnreadableWebhook(Exception):
    """The body is not a JSON object within the limits."""


class UnreadableReport(Exception):
    """A settlement file has an unknown layout (no row), or a cell that cannot be read."""

    def __init__(self, row_number: int | None = None, column: str = "", value: str = "") -> None:
        super().__init__(f"row {row_number}, {column}: {value!r}" if row_number else "unknown layout")
        self.row_number, self.column, self.value = row_number, column, value


@dataclass(frozen=True)
class Method:
    """A way to pay. Its key is `qris` or `va-<bank>`."""

    minimum_idr: int
    maximum_idr: int
    reusable: bool = False


@dataclass(frozen=True)
class OrderRequest:
    reference: str
    method: str
    payer_name: str
    amount_idr: int | None  # None asks for a reusable VA that takes any amount
    expires_at: datetime | None


@dataclass(frozen=True)
class Instructions:
    order_id: str
    code: str  # the QR string, VA number or bill key
    expires_at: datetime | None  # the provider's own, which may differ from the one asked for
    biller_code: str | None = None
    qr_image: bytes | None = None  # a PNG, where the provider gives no QR string. The code is then its address


@dataclass(frozen=True)
class Notice:
    """What a webhook claims. It is used only to decide what to read from the provider."""

    subject: Literal["payment", "payout", "other"]
    event: str
    subject_id: str | None = None  # spelled as in ProviderPayment.payment_id or ProviderPayout.payout_id
    reference: str | None = None
    says_paid: bool = False
    failure_code: str | None = None  # of a payout, where the provider signs it and gives it nowhere else


@dataclass(frozen=True, slots=True)
class ProviderPayment:
    """Money that reached the provider. Pending, failed and expired attempts are never reported."""

    payment_id: str  # one spelling, whichever call or file it came from
    reference: str  # the order's; for a payment into a reusable VA, that VA's
    amount_idr: int
    paid_at: datetime
    reversed: bool = False
    refunded_idr: int | None = 0  # the running total of its partial refunds; None if the provider left it out


@dataclass(frozen=True, slots=True)
class ListedPayment:
    """A row of the provider's transaction list. Its id and reference may differ from those of the payment itself."""

    row_id: str
    payment_id: str
    reference: str
    amount_idr: int
    paid_at: datetime
    reversed: bool = False
    order_id: str | None = None
    capture_id: str | None = None

    def as_payment(self) -> ProviderPayment:
        """Treat the row as a payment. Use this only for a row that agrees with a webhook or a recorded payment."""
        return ProviderPayment(self.payment_id, self.reference, self.amount_idr, self.paid_at, self.reversed)


@dataclass(frozen=True)
class PaymentPage:
    payments: Sequence[ListedPayment]  # newest first
    cursor: str | None  # None on the last page
    unreadable: Sequence[str] = ()  # ids of rows that could not be parsed


@dataclass(frozen=True)
class PayoutRequest:
    reference: str
    amount_idr: int
    bank: str  # a key of Gateway.payout_banks, such as `bca` or `gopay`
    account_number: str
    holder_name: str


class PayoutStatus(StrEnum):
    UNRELEASED = "unreleased"  # created, and moves no money until release_payout
    IN_FLIGHT = "in_flight"  # also any status that the gateway does not know
    PAID = "paid"
    FAILED = "failed"  # final: the money did not leave, or came back
    UNFUNDED = "unfunded"  # final: not sent, because the broker's balance was short
    RETURNED = "returned"  # final: paid, then bounced
    DOUBTFUL = "doubtful"  # reported as failed with no code, or with one under which the bank may have paid


@dataclass(frozen=True)
class ProviderPayout:
    payout_id: str
    status: PayoutStatus
    amount_idr: int
    failure_code: str | None = None


@dataclass(frozen=True)
class UnreadablePayout:
    """A row in a list of payouts that could not be read."""

    payout_id: str  # as much of an id as the row has


class SettlementKind(StrEnum):
    PAYMENT = "payment"
    PAYMENT_REVERSAL = "payment_reversal"
    PARTIAL_REFUND = "partial_refund"  # its amount is the whole payment's: only the API says how much went back
    PAYOUT = "payout"
    PAYOUT_RETURN = "payout_return"
    FEE = "fee"  # negative when given back
    VAT = "vat"  # negative when given back
    CHARGES_CANCELLED = "charges_cancelled"  # a payment was voided before it settled, so its fee and VAT are not taken
    TOP_UP = "top_up"  # the broker's own money, into the provider's balance
    SWEEP = "sweep"  # out of the provider's balance, to the broker's bank
    OTHER = "other"  # an adjustment or a type that the gateway does not know; negative when money left


@dataclass(slots=True)
class SettlementLine:
    """One fact in a report. (kind, subject_id, sign) is the same for it in every layout, so that it is booked once."""

    row_number: int
    kind: SettlementKind
    subject_id: str  # the payment's or payout's id, else the row's own; empty when the layout has none
    reference: str
    amount_idr: Decimal
    at: datetime
    row_id: str = ""  # the transaction's own id, where the provider has one besides the payment's or payout's
    is_billed: bool | None = None  # of a fee or VAT: billed monthly, not taken from the balance. None if not said
    # Of a top-up, a sweep, or a charge that belongs to no payment or payout: its id, or "" if this source gives none.
    own_id: str | None = None


PAYOUT_BALANCE_PREFIX = "payout-balance-"  # starts the subject_id of a line that only the payout balance has


@dataclass(frozen=True, slots=True)
class UnsettledPayment:
    reference: str
    net_idr: Decimal


@dataclass(frozen=True)
class Holdings:
    """What a provider says that it holds for the broker."""

    balance_idr: Decimal | None  # None when it has no balance to ask for
    unsettled: Sequence[UnsettledPayment] | None  # payments outside that balance. None when it does not say
    charges_idr: Mapping[str, Decimal] = field(default_factory=dict)  # recent fees with VAT, by payment or payout id
    lines: Sequence[SettlementLine] = ()  # fees and top-ups that no fetched report will bring


class Gateway(Protocol):
    """One provider. Calls raise ProviderError, have timeouts, never retry, and may come from several threads."""

    name: str
    label: str
    methods: Mapping[str, Method]
    payout_banks: frozenset[str]  # empty when payouts are not configured
    lists_payments: bool  # without a list call, Kasir polls each order
    sends_reports: bool  # by API; without that, staff upload them
    checks_names: bool  # whether `account_name` can ask a bank who holds an account
    is_live: bool  # production keys, as opposed to test ones

    def create_order(self, request: OrderRequest) -> Instructions: ...

    def cancel_order(self, order_id: str) -> None:
        """Stop an order or a reusable VA from taking money. An order that is already closed is not an error."""

    def read_webhook(self, headers: Mapping[str, str], body: bytes) -> Notice:
        """Verify and parse a webhook, with no outside call. Raises ForgedWebhook or UnreadableWebhook."""

    def get_payment(self, payment_id: str) -> ProviderPayment | None:
        """Return the payment, or None if the provider has received no money under this id."""

    def order_payments(self, reference: str, *, order_id: str | None = None) -> list[ProviderPayment]:
        """Return the payments under one of Kasir's references. For a reusable VA, return at least the recent ones."""

    def list_payments(self, since: datetime, until: datetime | None, cursor: str | None) -> PaymentPage:
        """Return one page of the payments that were made or changed in a period."""

    def payments_behind(self, row: ListedPayment, candidates: Iterable[str]) -> Iterator[ProviderPayment]:
        """Yield the payment that a list row names.

        If the row names none, yield the payments that fit the row, trying the ids in `candidates` first.
        """

    def payout_body(self, request: PayoutRequest) -> str:
        """Return the exact text to send. Kasir stores it before sending."""

    def send_payout(self, key: str, body: str) -> ProviderPayout:
        """Create the payout. It is safe to repeat with the same key and body for 23 hours.

        A key clash raises a plain ProviderError.
        """

    def release_payout(self, payout_id: str) -> None: ...

    def get_payout(self, payout_id: str) -> ProviderPayout: ...

    def find_payout(self, reference: str, body: str, since: datetime) -> ProviderPayout | None:
        """Find a payout without its id. A result of None does not prove that there is no payout."""

    def list_payouts(self, since: datetime) -> Iterator[tuple[str, ProviderPayout | UnreadablePayout]]:
        """Yield every payout created since then, with its reference if known. A failed payout may lack its code."""

    def failure_status(self, failure_code: str | None) -> PayoutStatus:
        """Return what a failure with this code means: FAILED, UNFUNDED or DOUBTFUL."""

    def account_name(self, bank: str, account_number: str) -> str | None:
        """Return the account holder's name, or None if the provider has no name inquiry for this bank.

        Raises ProviderRefused if there is no such account.
        """

    def balance_idr(self) -> int:
        """Return the balance that payouts can draw on."""

    def read_holdings(self, at: datetime, since: datetime) -> Holdings:
        """Read what the provider holds at `at`, which is now.

        Charges and lines start at `since`. It may take minutes.
        """

    def request_report(self, since: datetime, until: datetime) -> str | None:
        """Order a settlement report and return its id, or None if this provider's reports can only be uploaded."""

    def download_report(self, report_id: str, into: IO[bytes]) -> bool:
        """Download a report. Return False while it is being prepared, and raise ProviderRefused if it failed."""

    @staticmethod
    def read_report(rows: Iterable[tuple[int, Sequence[str]]]) -> Iterator[SettlementLine]:
        """Parse numbered rows of text cells, titles and header included. Raises UnreadableReport."""
