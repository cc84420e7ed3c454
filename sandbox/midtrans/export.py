"""The transaction export of Midtrans's dashboard."""

from aiohttp import web

from sandbox.midtrans import bodies
from sandbox.records import Behaviour, Order, Payment
from sandbox.wire import csv_reply
from sandbox.world import WORLD

HEADER = (
    "Order ID",
    "Payment type",
    "Currency",
    "Amount",
    "Transaction ID",
    "Transaction status",
    "Transaction Time",
    "Settlement time",
    "Mdr amount",
)
STATUS_LABELS = {"deny": "Failure"}
TYPE_LABELS = {"qris": "QRIS", "bank_transfer": "Bank Transfer", "echannel": "Mandiri Bill"}


async def download(request: web.Request) -> web.Response:
    records = request.app[WORLD].records
    rows = []
    for order in records.orders.values():
        if order.provider == "midtrans":
            if order.id not in records.payments:
                rows.append(_row(order, None))
            payments = (records.payments[id] for id in order.payment_ids)
            rows += (_row(order, payment) for payment in payments if not payment.hidden)
    return csv_reply("midtrans-transactions.csv", HEADER, rows)


def _row(order: Order, payment: Payment | None) -> tuple[object, ...]:
    fields = bodies.transaction(Behaviour(), order, payment)
    status = fields["transaction_status"]
    return (
        fields["order_id"],
        TYPE_LABELS[fields["payment_type"]],
        "IDR",
        fields["gross_amount"],
        fields["transaction_id"],
        STATUS_LABELS.get(status, status.replace("_", " ").title()),
        fields["transaction_time"],
        fields.get("settlement_time"),
        payment.fee_idr + payment.vat_idr if payment and not payment.reversed else 0,
    )
