"""Deposits, through the Core API. Its result is the `status_code` in the body, whatever the HTTP status."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from io import BytesIO
from typing import Any
from urllib.parse import urlsplit

from cashier.gateways.fields import MALFORMED, WIB, identifier, moment, name_words, reading_reply, to_json, whole_rupiah
from cashier.gateways.midtrans.settings import MidtransSettings
from cashier.gateways.provider import (
    Instructions,
    ListedPayment,
    Method,
    OrderRequest,
    PaymentPage,
    ProviderBusy,
    ProviderError,
    ProviderPayment,
    ProviderRefused,
)
from cashier.gateways.transport import DEFAULT_WAIT_SECONDS, JsonApi, Reply, Transport

LABEL = "Midtrans"
QRIS = Method(1, 10_000_000)
VA_LIMITS_IDR = {
    "bca": (10_000, 20_000_000_000),
    "bni": (1, 50_000_000_000),  # Midtrans publishes no maximum, so this is the highest of the others
    "bri": (1, 20_000_000_000),
    "mandiri": (1, 50_000_000_000),
    "permata": (1, 9_999_999_999),
}
NOMINAL_IDR = 10_000
IMAGE_HOSTS = (".midtrans.com", ".veritrans.co.id")
MAX_IMAGE_BYTES = 256 * 1024
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
SHORTEST_EXPIRY_SECONDS = 20
LONGEST_QRIS_EXPIRY_SECONDS = 7 * 86_400
LONGEST_VA_EXPIRY_SECONDS = 180 * 86_400
RECENT_PAYMENTS = 50
NO_CHILDREN_CODES = ("400", "401", "402", "404", "412")  # an account without multi-use VAs may refuse the request
PARTIAL_STATUSES = frozenset({"partial_refund", "partial_chargeback"})
TAKEN_BACK_STATUSES = frozenset({"refund", "chargeback"})
CHILD_ORDER_ID = re.compile(r"(.+)-[0-9]{15}")


def offered_methods(reusable_banks: frozenset[str]) -> dict[str, Method]:
    return {"qris": QRIS} | {
        f"va-{bank}": Method(*limits_idr, reusable=bank in reusable_banks) for bank, limits_idr in VA_LIMITS_IDR.items()
    }


def reference_from(order_id: str) -> str:
    """Return the reference in an order id. A payment into a reusable VA has the VA's order id with a suffix."""
    child = "-" in order_id and CHILD_ORDER_ID.fullmatch(order_id)
    return child[1] if child else order_id


class MidtransPayments:
    _core: JsonApi
    _settings: MidtransSettings
    _transport: Transport
    methods: Mapping[str, Method]
    lists_payments = False

    def create_order(self, request: OrderRequest) -> Instructions:
        method = self.methods.get(request.method)
        if method is None or (request.amount_idr is None and not method.reusable):
            raise ProviderRefused(f"Midtrans does not offer {request.method} in this form")
        body = to_json(_charge_body(request))
        reply = self._core.call("POST", "v2", "charge", body=body, headers={"Idempotency-Key": request.reference})
        order = self._checked(reply, "201")
        with reading_reply(LABEL):
            expires_at = moment(order["expiry_time"], WIB) if order.get("expiry_time") else request.expires_at
            biller_code = identifier(order["biller_code"]) if request.method == "va-mandiri" else None
            is_image = request.method == "qris" and not order.get("qr_string")
            code, image = self._qr_image(order) if is_image else (_code(request, order), None)
            return Instructions(identifier(order["transaction_id"]), code, expires_at, biller_code, image)

    def cancel_order(self, order_id: str) -> None:
        self._checked(self._core.call("POST", "v2", order_id, "cancel"), "200", "404", "407", "412")

    def _qr_image(self, order: Any) -> tuple[str, bytes]:
        """Fetch the picture of a QRIS code, which Kasir then serves itself. Return its address too."""
        urls = {action.get("name"): action.get("url") for action in order["actions"]}
        url = identifier(urls.get("generate-qr-code") or urls["generate-qr-code-v2"])
        address, image = urlsplit(url), BytesIO()
        is_midtrans = address.scheme == "https" and (address.hostname or "").endswith(IMAGE_HOSTS)
        if not is_midtrans and address.netloc != urlsplit(self._settings.url).netloc:
            raise ProviderError("Midtrans gave a QRIS image on a host that is not its own")
        self._transport.send("GET", url, image, max_bytes=MAX_IMAGE_BYTES)
        if not image.getvalue().startswith(PNG_SIGNATURE):
            raise ProviderError("Midtrans' QRIS image is not a PNG")
        return url, image.getvalue()

    def get_payment(self, payment_id: str) -> ProviderPayment | None:
        transaction = self._status(payment_id)
        with reading_reply(LABEL):
            return _read_transaction(transaction) if transaction else None

    def order_payments(self, reference: str, *, order_id: str | None = None) -> list[ProviderPayment]:
        transaction = self._status(reference) or (order_id and self._status(order_id))
        if not transaction:
            return []
        with reading_reply(LABEL):
            first = _read_transaction(transaction)
            # Multi-use is a setting of the merchant's account, so even a one-time order may have more payments.
            can_have_more = first or transaction.get("payment_type") != "qris"
            more = self._children(reference) if can_have_more else []
            payments = [payment for payment in (first, *map(_read_transaction, more)) if payment]
        # A transaction's `order_id` may be its own id in place of the reference.
        return list({one.payment_id: replace(one, reference=reference) for one in payments}.values())

    def _status(self, either_id: str) -> Any:
        reply = self._core.call("GET", "v2", either_id, "status")
        return None if reply.field("status_code") == "404" else self._checked(reply, "200", "201", "202", "407")

    def _children(self, reference: str) -> Any:
        reply = self._core.call("GET", "v2", reference, "status", "b2b", query={"page": 0, "per_page": RECENT_PAYMENTS})
        if reply.field("status_code") in NO_CHILDREN_CODES:
            return []
        return self._checked(reply, "200").get("transactions") or []

    def list_payments(self, since: datetime, until: datetime | None, cursor: str | None) -> PaymentPage:
        raise ProviderRefused("Midtrans cannot list payments")

    def payments_behind(self, row: ListedPayment, candidates: Iterable[str]) -> Iterator[ProviderPayment]:
        raise ProviderRefused("Midtrans cannot list payments")

    def _checked(self, reply: Reply, *expected_codes: str) -> Any:
        code = reply.field("status_code")
        if code in expected_codes:
            return reply.body
        if code == "429":
            raise ProviderBusy(DEFAULT_WAIT_SECONDS)
        detail = f"{code} {reply.field('status_message')} {reply.field('validation_messages')}"
        raise self._core.error(reply.status, detail, refused=code in ("400", "413"))


def _charge_body(request: OrderRequest) -> dict[str, object]:
    # No field asks for an open-amount VA: Midtrans turns them on for the account. The request still needs an amount.
    amount_idr = NOMINAL_IDR if request.amount_idr is None else request.amount_idr
    body: dict[str, object] = {"transaction_details": {"order_id": request.reference, "gross_amount": amount_idr}}
    if request.method == "qris":
        body |= {"payment_type": "qris", "qris": {"acquirer": "gopay"}}
    elif request.method == "va-mandiri":
        payer = " ".join(name_words(request.payer_name))[:30] or request.reference
        body |= {"payment_type": "echannel", "echannel": {"bill_info1": "Deposit", "bill_info2": payer}}
    else:
        body |= {"payment_type": "bank_transfer", "bank_transfer": {"bank": request.method.removeprefix("va-")}}
    seconds = LONGEST_QRIS_EXPIRY_SECONDS if request.method == "qris" else LONGEST_VA_EXPIRY_SECONDS
    if request.expires_at:
        seconds = min(seconds, math.ceil((request.expires_at - datetime.now(UTC)).total_seconds()))
    body["custom_expiry"] = {"expiry_duration": max(seconds, SHORTEST_EXPIRY_SECONDS), "unit": "second"}
    return body


def _code(request: OrderRequest, order: Any) -> str:
    key = {"qris": "qr_string", "va-mandiri": "bill_key", "va-permata": "permata_va_number"}.get(request.method)
    code: str = order[key] if key else order["va_numbers"][0]["va_number"]
    if not code or not code.isprintable():
        raise ValueError("no code")
    return code


def _read_transaction(transaction: Any) -> ProviderPayment | None:
    status = transaction["transaction_status"]
    # Permata and Mandiri can take a settled payment back, and the denial need not say that it had settled.
    could_have_settled = any(transaction.get(key) for key in ("settlement_time", "permata_va_number", "bill_key"))
    is_reversed = status in TAKEN_BACK_STATUSES or (status == "deny" and could_have_settled)
    is_paid = status in PARTIAL_STATUSES or (
        status == "settlement" and transaction.get("fraud_status", "accept") == "accept"
    )
    if not (is_paid or is_reversed) or transaction.get("currency", "IDR") != "IDR":
        return None
    amount_idr = whole_rupiah(transaction["gross_amount"])
    refunded_idr = _refunded_idr(transaction) if status in PARTIAL_STATUSES else 0
    is_reversed = is_reversed or refunded_idr == amount_idr  # partial refunds can add up to the whole payment
    return ProviderPayment(
        identifier(transaction["transaction_id"]),
        reference_from(identifier(transaction["order_id"])),
        amount_idr,
        moment(transaction.get("settlement_time") or transaction["transaction_time"], WIB),
        is_reversed,
        0 if is_reversed else refunded_idr,
    )


def _refunded_idr(transaction: Any) -> int | None:
    """Return the running total of a payment's refunds, or None if the reply does not give it."""
    try:
        if transaction.get("refund_amount"):
            return whole_rupiah(transaction["refund_amount"])
        return sum(whole_rupiah(refund["refund_amount"]) for refund in transaction["refunds"]) or None
    except MALFORMED:
        return None
