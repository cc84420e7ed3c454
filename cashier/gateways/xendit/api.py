"""Xendit's errors, ids and transaction list."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from cashier.gateways.fields import identifier, reading_reply
from cashier.gateways.provider import ProviderError
from cashier.gateways.transport import REFUSING_STATUSES, JsonApi, Reply

LABEL = "Xendit"
PAGE_SIZE = 50
MAX_PAGES = 10_000
# Listed, because other 400s are throttles, outages or a clash with something that does exist.
REFUSAL_CODES = frozenset(
    {
        "API_VALIDATION_ERROR",
        "INVALID_VALUE_ERROR",
        "INVALID_PAYMENT_DETAILS",
        "CHANNEL_CODE_NOT_SUPPORTED",
        "MINIMUM_TRANSFER_LIMIT_ERROR",
        "MAXIMUM_TRANSFER_LIMIT_ERROR",
        "AMOUNT_INCREMENT_NOT_SUPPORTED",
        "RECIPIENT_ACCOUNT_NUMBER_ERROR",
        "DATE_RANGE_TOO_BIG",
        "DATA_NOT_FOUND",
    }
)


def payment_id_from(either_spelling: object) -> str:
    """Return a payment's id without its prefix, as Kasir stores it. Xendit writes ids both ways."""
    return identifier(identifier(either_spelling).removeprefix("py-"))


def payout_id_from(either_spelling: object) -> str:
    """Return a payout's id with its prefix, as Kasir stores it."""
    text = identifier(either_spelling)
    return text if text.startswith(("po-", "disb-")) else f"po-{text}"


def timestamp(at: datetime) -> str:
    return at.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class XenditApi(JsonApi):
    def checked(self, reply: Reply) -> Any:
        if reply.ok and isinstance(reply.body, dict):
            return reply.body
        code = reply.field("error_code")
        refused = reply.status in REFUSING_STATUSES and code in REFUSAL_CODES
        raise self.error(reply.status, f"{code} {reply.field('message')}", refused=refused)

    def transaction_page(self, filters: Mapping[str, Any], cursor: str | None) -> tuple[list[Any], str | None]:
        query = {**filters, "currency": "IDR", "limit": PAGE_SIZE, **({"after_id": cursor} if cursor else {})}
        page = self.checked(self.call("GET", "transactions", query=query))
        with reading_reply(LABEL):
            rows = page["data"]
            if not isinstance(rows, list):
                raise TypeError("not a list")
            return rows, identifier(rows[-1]["id"]) if page["has_more"] else None

    def transactions(self, filters: Mapping[str, Any]) -> Iterator[Any]:
        cursor = None
        for _ in range(MAX_PAGES):
            rows, cursor = self.transaction_page(filters, cursor)
            yield from rows
            if cursor is None:
                return
        raise ProviderError("Xendit's list of transactions does not end")
