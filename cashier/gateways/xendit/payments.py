"""Deposits, through Payments v3 and the transaction list."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from http import HTTPStatus
from itertools import chain, islice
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
    ListedPayment,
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
PREFIXED_ID_LENGTH = 39
RECENT_PAYMENTS = 10  # each costs a call
LIST_DRIFT = timedelta(minutes=10)  # how much earlier than its payment a row may be dated
SAME_MOMENT = timedelta(seconds=10)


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
        payment = self._read_payment(payment_id)
        if payment is None:
            return None
        with reading_reply(LABEL):
            reported = _describe(payment, None if payment.get("captures") else self._row_of(payment))
            # A payment stays SUCCEEDED for ever. Only its transaction shows a reversal.
            alike = {"amount": reported.amount_idr, "created[gte]": timestamp(reported.paid_at - LIST_DRIFT)}
            reversals = self._rows({"statuses": REVERSED_STATUSES, **alike})
            return replace(reported, reversed=any(row.reversed and _is_row_of(payment, row) for row in reversals))

    def payments_behind(self, row: ListedPayment, candidates: Iterable[str]) -> Iterator[ProviderPayment]:
        with reading_reply(LABEL):
            if row.payment_id != row.row_id and (payment := self._read_payment(row.payment_id)):
                yield _describe(payment, row)
            elif row.order_id or row.capture_id:
                for payment_id in chain(candidates, self._latest_payment_id(row.order_id)):
                    if (payment := self._read_payment(payment_id)) and _is_row_of(payment, row):
                        yield _describe(payment, row)

    def order_payments(self, reference: str, *, order_id: str | None = None) -> list[ProviderPayment]:
        with reading_reply(LABEL):
            rows = list(islice(self._rows({"reference_id": reference}), RECENT_PAYMENTS))
            found = {one.payment_id: one for row in rows for one in self.payments_behind(row, ())}
            for payment_id in self._latest_payment_id(order_id):  # the list may show it under another reference
                if payment_id not in found and (latest := self.get_payment(payment_id)):
                    found[payment_id] = latest
        return list(found.values())

    def _read_payment(self, payment_id: str) -> Any:
        """Return Xendit's payment object, or None unless it is a successful one in rupiah."""
        payment = self._read("payments", f"py-{payment_id}")
        with reading_reply(LABEL):
            return payment if payment and payment["status"] == "SUCCEEDED" and payment["currency"] == "IDR" else None

    def _latest_payment_id(self, order_id: str | None) -> Iterator[str]:
        order = self._read("payment_requests", order_id) if order_id else None
        if order and order.get("latest_payment_id"):
            yield payment_id_from(order["latest_payment_id"])

    def _read(self, collection: str, prefixed_id: str) -> Any:
        reply = self._api.call("GET", "v3", collection, prefixed_id, headers=VERSION)
        malformed_id = reply.status == HTTPStatus.BAD_REQUEST and len(prefixed_id) != PREFIXED_ID_LENGTH
        if malformed_id or (reply.status == HTTPStatus.NOT_FOUND and reply.field("error_code") == "DATA_NOT_FOUND"):
            return None
        return self._api.checked(reply)

    def _row_of(self, payment: Any) -> ListedPayment:
        """Find the amount of a payment that has no captures. The amount asked for is no proof of the amount paid."""
        for filters in ({"reference_id": payment["reference_id"]}, {"product_id": payment["payment_id"]}):
            for row in self._rows(filters):
                if _is_row_of(payment, row):
                    return row
        raise ProviderError("Xendit does not show this payment's amount yet")

    def _rows(self, filters: Mapping[str, Any]) -> Iterator[ListedPayment]:
        return filter(None, map(_read_transaction, self._api.transactions({"types": "PAYMENT", **filters})))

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
    channel, properties = "QRIS", {}  # QRIS may refuse an expiry that Kasir sets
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


def _read_transaction(row: Any) -> ListedPayment | None:
    is_reversed = row["status"] in REVERSED_STATUSES
    if row["type"] != "PAYMENT" or row["currency"] != "IDR" or not (is_reversed or row["status"] == "SUCCESS"):
        return None
    row_id, product_id = identifier(row["id"]).removeprefix("txn_"), payment_id_from(row["product_id"])
    product = row.get("product_data") or {}
    order_id = optional_identifier(product.get("payment_request_id"))
    # every payment into a reusable VA has this same id
    if product_id.startswith("pr-") or order_id == f"pr-{product_id}":
        product_id, order_id = row_id, order_id or product_id
    return ListedPayment(
        row_id,
        product_id,
        optional_identifier(row.get("reference_id")) or "",
        whole_rupiah(row["amount"]),
        moment(row["created"]),
        is_reversed,
        order_id,
        optional_identifier(product.get("capture_id")),
    )


def _describe(payment: Any, row: ListedPayment | None) -> ProviderPayment:
    """Describe a payment. Its row says whether it was reversed, and gives the amount if it has no captures."""
    captures = payment.get("captures") or []
    amount_idr = sum(whole_rupiah(capture["capture_amount"]) for capture in captures)
    return ProviderPayment(
        payment_id_from(payment["payment_id"]),
        identifier(payment["reference_id"]),
        row.amount_idr if row and not captures else amount_idr,
        row.paid_at if row and not captures else _paid_at(payment),
        bool(row and row.reversed),
    )


def _paid_at(payment: Any) -> datetime:
    captures = payment.get("captures") or [{}]
    return moment(captures[-1].get("capture_timestamp") or payment["created"])


def _is_row_of(payment: Any, row: ListedPayment) -> bool:
    if row.payment_id == payment_id_from(payment["payment_id"]):
        return True
    if row.capture_id and (captures := payment.get("captures")):
        return any(capture.get("capture_id") == row.capture_id for capture in captures)
    names_only_its_order = row.payment_id == row.row_id and row.order_id == payment.get("payment_request_id")
    is_same_moment = abs(row.paid_at - _paid_at(payment)) < SAME_MOMENT
    return names_only_its_order and is_same_moment and _describe(payment, row).amount_idr == row.amount_idr
