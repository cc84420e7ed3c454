"""Xendit's objects and webhooks as they appear on the wire."""

import json
from datetime import timedelta
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from sandbox.keys import keys
from sandbox.records import Order, Payment, Payout, Webhook, new_uuid, now
from sandbox.store import Movement, Store
from sandbox.wire import utc_text, without_nulls

BUSINESS_ID = "5a4d0b0c0000000000000001"
REQUEST_STATUSES = {"open": "REQUIRES_ACTION", "paid": "SUCCEEDED", "expired": "EXPIRED", "cancelled": "CANCELED"}
PAYOUT_TRANSACTION_STATUSES = {
    "pending": "PENDING",
    "succeeded": "SUCCESS",
    "reversed": "REVERSED",
    "cancelled": "VOIDED",
}


def payment_request(order: Order) -> dict[str, Any]:
    accepting = order.reusable and order.status == "open"
    descriptor = "QR_STRING" if order.channel == "qris" else "VIRTUAL_ACCOUNT_NUMBER"
    properties = order.echoed.get("channel_properties", {}) | {"expires_at": utc_text(order.expires_at, "microseconds")}
    return _order_fields(order) | without_nulls(
        {
            "status": "ACCEPTING_PAYMENTS" if accepting else REQUEST_STATUSES[order.status],
            "channel_properties": properties,
            "actions": [{"type": "PRESENT_TO_CUSTOMER", "descriptor": descriptor, "value": order.code}],
            "latest_payment_id": f"py-{order.payment_ids[-1]}" if order.payment_ids else None,
            "created": utc_text(order.created_at),
            "updated": utc_text(order.updated_at),
        }
    )


def payment(order: Order, paid: Payment) -> dict[str, Any]:
    """Return a payment object. It has no status for a reversal: only its transaction shows one."""
    paid_at = utc_text(paid.paid_at)
    return _order_fields(order) | {
        "payment_id": f"py-{paid.id}",
        "status": "SUCCEEDED",
        "payment_details": {},
        "captures": [
            {"capture_id": _capture_id(paid), "capture_amount": paid.amount_idr, "capture_timestamp": paid_at}
        ],
        "created": paid_at,
        "updated": paid_at,
    }


def payout(sent: Payout) -> dict[str, Any]:
    return without_nulls(
        {
            **sent.echoed,
            "payout_id": sent.id,
            "status": "ACCEPTED" if sent.status == "pending" else sent.status.upper(),
            "reference_id": sent.reference,
            "type": "B2C",
            "source_currency": "IDR",
            "source_amount": sent.amount_idr,
            "destination_currency": "IDR",
            "destination_amount": sent.amount_idr,
            "sender": {"type": "BUSINESS", "business_name": "Contoh Berjangka"},
            "failure_code": sent.failure_code,
            "processor_reference": sent.transaction_id[:8] if sent.status in ("succeeded", "reversed") else None,
            "estimated_arrival_time": utc_text(sent.created_at + timedelta(minutes=15)),
            "business_id": BUSINESS_ID,
            "created": utc_text(sent.created_at),
            "updated": utc_text(sent.updated_at),
        }
    )


def transaction_status(movement: Movement) -> str:
    if isinstance(movement, Payment):
        return "SUCCESS" if not movement.reversed else "REVERSED" if movement.settled else "VOIDED"
    return PAYOUT_TRANSACTION_STATUSES.get(movement.status, "FAILED")


def channel_category(movement: Movement) -> str:
    if isinstance(movement, Payment):
        return "QR_CODE" if movement.channel == "qris" else "VIRTUAL_ACCOUNT"
    return "EWALLET" if movement.bank.startswith("ID_") else "BANK"


def account_identifier(store: Store, movement: Movement) -> str | None:
    if isinstance(movement, Payout):
        return movement.account_number
    return None if movement.channel == "qris" else store.records.orders[movement.order_id].code


def listed_reference(store: Store, movement: Movement) -> str:
    """Return the reference that lists and reports show.

    In one merchant's real export, payments had a UUID here that matched none of the merchant's own ids.
    """
    is_foreign = isinstance(movement, Payment) and store.records.behaviour.xendit_lists_reference == "foreign"
    return str(uuid5(NAMESPACE_URL, movement.id)) if is_foreign else movement.reference


def listed_product_id(store: Store, paid: Payment) -> str:
    """Return the listed product id, with its prefix.

    Xendit documents it as the payment's id, but that has not been seen in a real row.
    """
    return paid.order_id if store.records.behaviour.xendit_lists_product_id == "request" else f"py-{paid.id}"


def transaction(store: Store, movement: Movement) -> dict[str, Any]:
    status = transaction_status(movement)
    fee_idr, vat_idr = (0, 0) if status in ("FAILED", "VOIDED") else (movement.fee_idr, movement.vat_idr)
    deducted_idr = fee_idr + vat_idr if store.records.behaviour.xendit_fee_deduction == "DIRECT" else 0
    fields: dict[str, Any] = {
        "id": f"txn_{movement.transaction_id}",
        "status": status,
        "channel_category": channel_category(movement),
        "reference_id": listed_reference(store, movement),
        "account_identifier": account_identifier(store, movement),
        "currency": "IDR",
        "amount": movement.amount_idr,
        "net_amount_currency": "IDR",
        "fee": {
            "xendit_fee": fee_idr,
            "value_added_tax": vat_idr,
            "xendit_withholding_tax": 0,
            "third_party_withholding_tax": 0,
            "status": {"SUCCESS": "COMPLETED", "FAILED": "CANCELED", "VOIDED": "CANCELED"}.get(status, status),
        },
        "business_id": BUSINESS_ID,
        "created": utc_text(movement.created_at),
        "updated": utc_text(movement.updated_at),
    }
    if isinstance(movement, Payout):
        return fields | {
            "type": "DISBURSEMENT",
            "product_id": movement.id,
            "channel_code": movement.bank,
            "net_amount": movement.amount_idr + deducted_idr,
            "cashflow": "MONEY_OUT",
            "settlement_status": None,
        }
    spelling = store.records.behaviour.xendit_id_spelling
    is_bare = spelling == "bare" or (spelling == "mixed" and movement.id[-1] < "8")
    return fields | {
        "type": "PAYMENT",
        "product_id": listed_product_id(store, movement)[3 if is_bare else 0 :],
        "channel_code": movement.channel.upper(),
        "net_amount": movement.amount_idr - deducted_idr,
        "cashflow": "MONEY_IN",
        "settlement_status": "SETTLED" if movement.settled else "PENDING",
        "estimated_settlement_time": utc_text(movement.settles_at),
        "product_data": {"payment_request_id": movement.order_id, "capture_id": _capture_id(movement)},
    }


def order_webhook(order: Order) -> Webhook:
    return _webhook("payment_request.expiry", payment_request(order))


def payment_webhook(order: Order, paid: Payment) -> Webhook:
    return _webhook("payment.capture", payment(order, paid))


def payout_webhook(sent: Payout) -> Webhook:
    return _webhook(f"v3_payout.{sent.status}", payout(sent))


def _webhook(event: str, data: dict[str, Any]) -> Webhook:
    body = {"event": event, "api_version": "v3", "business_id": BUSINESS_ID, "created": utc_text(now()), "data": data}
    headers = {"x-callback-token": keys().xendit_callback_token, "webhook-id": new_uuid()}
    return Webhook(provider="xendit", event=event, headers=headers, body=json.dumps(body))


def _capture_id(paid: Payment) -> str:
    """Return a capture id that is unique to the payment, and unlike its other ids."""
    return f"cptr-{paid.id[:19]}{paid.transaction_id[19:]}"


def _order_fields(order: Order) -> dict[str, Any]:
    return without_nulls(
        {
            "payment_request_id": order.id,
            "business_id": BUSINESS_ID,
            "reference_id": order.reference,
            "type": "REUSABLE_PAYMENT_CODE" if order.reusable else "PAY",
            "country": "ID",
            "currency": "IDR",
            "request_amount": order.amount_idr,
            "capture_method": "AUTOMATIC",
            "channel_code": "QRIS" if order.channel == "qris" else f"{order.channel.upper()}_VIRTUAL_ACCOUNT",
            "description": order.echoed.get("description"),
            "metadata": order.echoed.get("metadata"),
        }
    )
