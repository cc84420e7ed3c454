"""Deposits, through Payments v3 and the transaction list."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from http import HTTPStatus
from typing import Any

from cashier.gateways.fields import (
    MALFORMED,
    MAX_ID_LENGTH,
    identifier,
    moment,
    name_words,
    optional_identifier,
    reading_reply,
    to_json,
    whole_rupiah,
)
from cashier.gateways.provider import (
    Instructions,
    Method,
    OrderRequest,
    PaymentPage,
    ProviderError,
    ProviderPayment,
    ProviderRefused,
)
from cashier.gateways.xendit.api import LABEL, XenditApi, payment_id_from, timestamp

VERSION = {"api-version": "2024-11-11"}
METHODS = {
    "qris": Method(1, 10_000_000),
    "va-bca": Method(10_000, 50_000_000, reusable=True),
    "va-bni": Method(1, 50_000_000, reusable=True),
    "va-bri": Method(1, 50_000_000_000, reusable=True),
    "va-mandiri": Method(1, 50_000_000_000, reusable=True),
    "va-permata": Method(1, 9_999_999_999, reusable=True),
    "va-bsi": Method(1, 50_000_000_000, reusable=True),
    "va-cimb": Method(1, 50_000_000, reusable=True),
}
REVERSED_STATUSES = ("REVERSED", "VOIDED")
ALREADY_CLOSED_CODES = frozenset({"INACTIVE_PAYMENT_REQUEST", "INELIGIBLE_TRANSACTION_STATUS"})
# Banks refuse a VA whose name could pass for an institution's, and Permata is also a common given name.
BLOCKED_NAME_WORDS = frozenset({"bank", "bca", "bni", "bri", "bsi", "cimb", "mandiri", "permata", "polri", "tni"})
MAX_DISPLAY_NAME_LENGTH = 25
UUID_LENGTH = 36


class XenditPayments:
    _api: XenditApi
    methods: Mapping[str, Method] = METHODS
    lists_payments = True

    def create_order(self, request: OrderRequest) -> Instructions:
        if request.method not in METHODS:
            raise ProviderRefused(f"Xendit does not offer {request.method}")
        body = to_json(_order_body(request))
        order = self._api.checked(self._api.call("POST", "v3", "payment_requests", body=body, headers=VERSION))
        with reading_reply(LABEL):
            codes = {
                action.get("descriptor"): action.get("value")
                for action in order["actions"]
                if action.get("type") == "PRESENT_TO_CUSTOMER"
            }
            code = codes["QR_STRING" if request.method == "qris" else "VIRTUAL_ACCOUNT_NUMBER"]
            if not code or not code.isprintable():
                raise ValueError("no code")
            expiry = (order.get("channel_properties") or {}).get("expires_at")
            return Instructions(identifier(order["payment_request_id"]), code, moment(expiry) if expiry else None)

    def cancel_order(self, order_id: str) -> None:
        reply = self._api.call("POST", "v3", "payment_requests", order_id, "cancel", headers=VERSION)
        if reply.field("error_code") not in ALREADY_CLOSED_CODES:
            self._api.checked(reply)

    def get_payment(self, payment_id: str) -> ProviderPayment | None:
        reply = self._api.call("GET", "v3", "payments", f"py-{payment_id}", headers=VERSION)
        malformed_id = reply.status == HTTPStatus.BAD_REQUEST and len(payment_id) != UUID_LENGTH
        if malformed_id or (reply.status == HTTPStatus.NOT_FOUND and reply.field("error_code") == "DATA_NOT_FOUND"):
            return None
        payment = self._api.checked(reply)
        with reading_reply(LABEL):
            if payment["status"] != "SUCCEEDED" or payment["currency"] != "IDR":
                return None
            payment_id, reference = payment_id_from(payment["payment_id"]), identifier(payment["reference_id"])
            if not payment.get("captures"):
                return self._listed_payment(payment_id, reference)
            amount_idr = sum(whole_rupiah(capture["capture_amount"]) for capture in payment["captures"])
            paid_at = moment(payment["captures"][-1].get("capture_timestamp") or payment["created"])
        report = ProviderPayment(payment_id, reference, amount_idr, paid_at)
        # A payment stays SUCCEEDED for ever. Only its transaction shows a reversal.
        reversals = self._payments({"reference_id": reference, "statuses": REVERSED_STATUSES})
        return replace(report, reversed=any(one.reversed and one.payment_id == payment_id for one in reversals))

    def _listed_payment(self, payment_id: str, reference: str) -> ProviderPayment:
        """The amount asked for is no proof of the amount paid."""
        for payment in self._payments({"reference_id": reference}):
            if payment.payment_id == payment_id:
                return payment
        raise ProviderError("Xendit does not show this payment's amount yet")

    def order_payments(self, reference: str, *, reusable: bool) -> list[ProviderPayment]:
        return self._payments({"reference_id": reference})

    def _payments(self, filters: Mapping[str, Any]) -> list[ProviderPayment]:
        with reading_reply(LABEL):
            rows = self._api.transactions({"types": "PAYMENT", **filters})
            return [payment for row in rows if (payment := _read_transaction(row))]

    def list_payments(self, since: datetime, until: datetime | None, cursor: str | None) -> PaymentPage:
        period = {"updated[gte]": timestamp(since), **({"updated[lte]": timestamp(until)} if until else {})}
        rows, next_cursor = self._api.transaction_page({"types": "PAYMENT", **period}, cursor)
        payments, unreadable = [], []
        for row in rows:
            try:
                if payment := _read_transaction(row):
                    payments.append(payment)
            except MALFORMED:
                row_id = row.get("id") if isinstance(row, dict) else None
                unreadable.append(ascii(row_id).strip("'")[:MAX_ID_LENGTH])
        return PaymentPage(payments, next_cursor, unreadable)


def _order_body(request: OrderRequest) -> dict[str, object]:
    channel, properties = "QRIS", {}  # which may refuse an expiry of ours
    if request.method != "qris":
        channel = request.method.removeprefix("va-").upper() + "_VIRTUAL_ACCOUNT"
        properties["display_name"] = _display_name(request.payer_name)
        if request.expires_at:
            properties["expires_at"] = timestamp(request.expires_at)
    return {
        "reference_id": request.reference,
        "type": "REUSABLE_PAYMENT_CODE" if request.amount_idr is None else "PAY",
        "country": "ID",
        "currency": "IDR",
        "channel_code": channel,
        "channel_properties": properties,
        **({} if request.amount_idr is None else {"request_amount": request.amount_idr}),
    }


def _display_name(payer_name: str) -> str:
    name = " ".join(word for word in name_words(payer_name) if word.lower() not in BLOCKED_NAME_WORDS)
    return name[:MAX_DISPLAY_NAME_LENGTH].strip() if len(name) >= 3 else f"Nasabah {name}".strip()


def _read_transaction(row: Any) -> ProviderPayment | None:
    is_reversed = row["status"] in REVERSED_STATUSES
    if row["type"] != "PAYMENT" or row["currency"] != "IDR" or not (is_reversed or row["status"] == "SUCCESS"):
        return None
    return ProviderPayment(
        payment_id_from(row["product_id"]),
        optional_identifier(row.get("reference_id")) or "",
        whole_rupiah(row["amount"]),
        moment(row["created"]),
        is_reversed,
    )
