"""Deposits, through the Core API. Its result is the `status_code` in the body, whatever the HTTP status."""

import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from cashier.gateways.fields import WIB, identifier, moment, name_words, reading_reply, to_json, whole_rupiah
from cashier.gateways.provider import (
    Instructions,
    Method,
    OrderRequest,
    PaymentPage,
    ProviderBusy,
    ProviderPayment,
    ProviderRefused,
)
from cashier.gateways.transport import DEFAULT_WAIT_SECONDS, JsonApi, Reply

LABEL = "Midtrans"
QRIS = Method(1, 10_000_000)
VA_MINIMUM_IDR = 10_000
# Midtrans publishes no VA limits, so these are the lowest known for each bank.
VA_MAXIMUM_IDR = {
    "bca": 50_000_000,
    "bni": 50_000_000,
    "bri": 50_000_000_000,
    "mandiri": 50_000_000_000,
    "permata": 9_999_999_999,
}
SHORTEST_EXPIRY_SECONDS = 20
LONGEST_QRIS_EXPIRY_SECONDS = 7 * 86_400
LONGEST_VA_EXPIRY_SECONDS = 180 * 86_400
RECENT_PAYMENTS = 50
# A partial one counts too: staff then see it, where ignoring it would lose money in silence.
PARTIAL_STATUSES = frozenset({"partial_refund", "partial_chargeback"})
TAKEN_BACK_STATUSES = PARTIAL_STATUSES | {"refund", "chargeback"}
CHILD_ORDER_ID = re.compile(r"(.+)-[0-9]{15}")


def offered_methods(reusable_banks: frozenset[str]) -> dict[str, Method]:
    return {"qris": QRIS} | {
        f"va-{bank}": Method(VA_MINIMUM_IDR, maximum_idr, reusable=bank in reusable_banks)
        for bank, maximum_idr in VA_MAXIMUM_IDR.items()
    }


def reference_from(order_id: str) -> str:
    """Midtrans names a payment into a reusable VA after that VA's order."""
    child = "-" in order_id and CHILD_ORDER_ID.fullmatch(order_id)
    return child[1] if child else order_id


class MidtransPayments:
    _core: JsonApi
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
            return Instructions(identifier(order["transaction_id"]), _code(request, order), expires_at, biller_code)

    def cancel_order(self, order_id: str) -> None:
        self._checked(self._core.call("POST", "v2", order_id, "cancel"), "200", "404", "407", "412")

    def get_payment(self, payment_id: str) -> ProviderPayment | None:
        reply = self._core.call("GET", "v2", payment_id, "status")
        if reply.field("status_code") == "404":
            return None
        with reading_reply(LABEL):
            return _read_transaction(self._checked(reply, "200", "201", "202", "407"))

    def order_payments(self, reference: str, *, reusable: bool) -> list[ProviderPayment]:
        payments = [self.get_payment(reference)]  # the status call takes an order's id too
        if reusable:
            query = {"page": 0, "per_page": RECENT_PAYMENTS}
            reply = self._core.call("GET", "v2", reference, "status", "b2b", query=query)
            with reading_reply(LABEL):
                payments += map(_read_transaction, self._checked(reply, "200", "404").get("transactions", ()))
        return list({payment.payment_id: payment for payment in payments if payment}.values())

    def list_payments(self, since: datetime, until: datetime | None, cursor: str | None) -> PaymentPage:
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
    # An open-amount VA is asked for like any other, so it needs a nominal amount.
    amount_idr = VA_MINIMUM_IDR if request.amount_idr is None else request.amount_idr
    body: dict[str, object] = {"transaction_details": {"order_id": request.reference, "gross_amount": amount_idr}}
    if request.method == "qris":
        body |= {"payment_type": "qris", "qris": {"acquirer": "gopay"}}
    elif request.method == "va-mandiri":
        payer = " ".join(name_words(request.payer_name))[:30] or request.reference
        body |= {"payment_type": "echannel", "echannel": {"bill_info1": "Deposit", "bill_info2": payer}}
    else:
        body |= {"payment_type": "bank_transfer", "bank_transfer": {"bank": request.method.removeprefix("va-")}}
    if request.amount_idr is None:
        body["metadata"] = {"reusable": True}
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
    is_paid = status == "settlement" and transaction.get("fraud_status", "accept") == "accept"
    if not (is_paid or is_reversed) or transaction.get("currency", "IDR") != "IDR":
        return None
    transfers = transaction.get("payment_amounts") or []  # what the bank says arrived, where it says so
    return ProviderPayment(
        identifier(transaction["transaction_id"]),
        reference_from(identifier(transaction["order_id"])),
        whole_rupiah(transfers[0]["amount"] if len(transfers) == 1 else transaction["gross_amount"]),
        moment(transaction.get("settlement_time") or transaction["transaction_time"], WIB),
        is_reversed,
        status if status in PARTIAL_STATUSES else None,
    )
