"""Midtrans's and Iris's objects and notifications as they appear on the wire."""

import json
from datetime import datetime
from hashlib import sha512
from typing import Any

from sandbox.keys import keys
from sandbox.records import WIB, Behaviour, Order, Payment, Payout, Webhook
from sandbox.wire import utc_text, without_nulls

MERCHANT_ID = "G000000001"
UNPAID_STATES = {"open": ("pending", "201"), "expired": ("expire", "407"), "cancelled": ("cancel", "200")}
IRIS_STATUSES = {
    "queued": "queued",
    "pending": "processed",
    "succeeded": "completed",
    "failed": "failed",
    "reversed": "failed",
    "cancelled": "rejected",
}
IRIS_ERRORS = {
    "002": "Invalid destination account",
    "005": "The bank timed out",
    "006": "The bank saw this reference before",
    "007": "The bank has already processed it",
    "016": "Insufficient balance",
}


def local_time(moment: datetime) -> str:
    """Format a time in UTC+7, without naming the zone."""
    return f"{moment.astimezone(WIB):%Y-%m-%d %H:%M:%S}"


def signature(order_id: str, status_code: str, gross_amount: str, key: str) -> str:
    return sha512(f"{order_id}{status_code}{gross_amount}{key}".encode()).hexdigest()


def iris_signature(body: str, key: str) -> str:
    return sha512(f"{body}{key}".encode()).hexdigest()


def transaction(
    behaviour: Behaviour, order: Order, payment: Payment | None = None, *, notifying: bool = False
) -> dict[str, Any]:
    if payment:
        status, code = _paid_state(payment)
    else:
        status, code = UNPAID_STATES[order.status]
    if notifying and status == "expire":
        code = "202"
    order_id = (payment and payment.child_reference) or order.reference
    if behaviour.midtrans_order_id == "transaction_id":
        order_id = order_id.replace(order.reference, order.id)
    amount_idr = payment.amount_idr if payment else order.amount_idr
    gross_amount, as_numbers = f"{amount_idr}.00", behaviour.midtrans_sends_numbers
    return without_nulls(
        {
            **order.echoed,
            "status_code": int(code) if as_numbers else code,
            "status_message": "midtrans payment notification" if notifying else "Success, transaction is found",
            "transaction_id": payment.id if payment else order.id,
            "order_id": order_id,
            "merchant_id": MERCHANT_ID,
            "gross_amount": amount_idr if as_numbers else gross_amount,
            "currency": "IDR",
            "transaction_status": status,
            "fraud_status": "accept",
            "transaction_time": local_time(
                payment.paid_at if payment and payment.child_reference else order.created_at
            ),
            "settlement_time": local_time(payment.paid_at) if payment else None,
            "expiry_time": local_time(order.expires_at),
            "signature_key": signature(order_id, code, gross_amount, keys().midtrans_server_key),
            **_channel_fields(order, payment),
            **(_refund_fields(payment) if payment and payment.refunds_idr else {}),
        }
    )


def _paid_state(payment: Payment) -> tuple[str, str]:
    if sum(payment.refunds_idr) == payment.amount_idr:
        return "refund", "200"
    if payment.reversed:
        return "deny", "202"
    return "partial_refund" if payment.refunds_idr else "settlement", "200"


def _refund_fields(payment: Payment) -> dict[str, Any]:
    """Return the refund fields. `gross_amount` stays as it was, and `refund_amount` is the running total."""
    refunds = [
        {"refund_chargeback_id": number, "refund_amount": f"{amount_idr}.00", "reason": "Asked for by the payer"}
        for number, amount_idr in enumerate(payment.refunds_idr, 1)
    ]
    return {"refund_amount": f"{sum(payment.refunds_idr)}.00", "refunds": refunds}


def payout_fields(payout: Payout) -> dict[str, Any]:
    return {
        "reference_no": payout.id,
        "amount": f"{payout.amount_idr}.0",
        "status": IRIS_STATUSES[payout.status],
        "updated_at": utc_text(payout.updated_at, "seconds"),
    }


def order_webhook(behaviour: Behaviour, order: Order) -> Webhook:
    return payment_webhook(behaviour, order, None)


def payment_webhook(behaviour: Behaviour, order: Order, payment: Payment | None) -> Webhook:
    fields = transaction(behaviour, order, payment, notifying=True)
    headers = {"User-Agent": "Veritrans"}
    return Webhook(provider="midtrans", event=fields["transaction_status"], headers=headers, body=json.dumps(fields))


def payout_webhook(payout: Payout) -> Webhook:
    """Build a payout's notification. Only the notification says why a payout failed; the payout's details do not."""
    code = payout.failure_code
    failure = {"error_code": code, "error_message": IRIS_ERRORS.get(code, "The transfer failed")} if code else {}
    body = json.dumps(payout_fields(payout) | failure, separators=(",", ":"))
    headers = {"Iris-Signature": iris_signature(body, keys().midtrans_iris_merchant_key)}
    return Webhook(provider="midtrans", event=IRIS_STATUSES[payout.status], headers=headers, body=body)


def _channel_fields(order: Order, payment: Payment | None) -> dict[str, Any]:
    match order.channel:
        case "qris":
            payer = {"issuer": "dana", "transaction_type": "off-us"} if payment else {}
            return {"payment_type": "qris", "acquirer": "gopay", **payer}
        case "mandiri":
            return {"payment_type": "echannel", "biller_code": "70012", "bill_key": order.code}
        case "permata":
            return {"payment_type": "bank_transfer", "permata_va_number": order.code}
    amounts = []
    if payment and order.channel == "bni":
        amounts.append({"paid_at": local_time(payment.paid_at), "amount": f"{payment.amount_idr}.00"})
    numbers = [{"bank": order.channel, "va_number": order.code}]
    return {"payment_type": "bank_transfer", "va_numbers": numbers, "payment_amounts": amounts}
