"""The transaction exports of both Midtrans dashboards, and the Iris statement."""

from collections.abc import Iterator
from datetime import UTC

from cashier.gateways.fields import WIB
from cashier.gateways.midtrans.payments import PARTIAL_STATUSES, TAKEN_BACK_STATUSES, reference_from
from cashier.gateways.midtrans.statement import with_its_name
from cashier.gateways.provider import SettlementKind as Kind
from cashier.gateways.provider import SettlementLine
from cashier.gateways.report_table import EMPTY_CELLS, Layout, Table, keyword

PARTLY_REFUNDED_STATUSES = frozenset(map(str.upper, PARTIAL_STATUSES)) | {"PARTIALLY_REFUNDED"}
PAID_STATUSES = PARTLY_REFUNDED_STATUSES | {"SETTLEMENT", "SETTLED", "SUCCESS"}
REVERSED_STATUSES = frozenset(map(str.upper, TAKEN_BACK_STATUSES)) | {"REFUNDED"}
DENIED_STATUSES = frozenset({"DENY", "DENIED", "FAILURE", "FAILED"})
UNPAID_STATUSES = DENIED_STATUSES | {
    *("PENDING", "AUTHORIZE", "CAPTURE", "CHALLENGE"),
    *("EXPIRE", "EXPIRED", "CANCEL", "CANCELED", "CANCELLED"),
}
PAYMENT_TYPES = frozenset({"", "PAYMENT", "PEMBAYARAN", "ON_US", "OFF_US"})
OTHER_TYPES = {"REFUND": Kind.PAYMENT_REVERSAL, "CHARGEBACK": Kind.PAYMENT_REVERSAL, "WITHDRAWAL": Kind.SWEEP}
# (type, side): (kind, sign)
STATEMENT_KINDS = {
    ("PAYOUT", "DEBIT"): (Kind.PAYOUT, 1),
    ("PAYOUT", "CREDIT"): (Kind.PAYOUT_RETURN, 1),
    ("REFUND", "CREDIT"): (Kind.PAYOUT_RETURN, 1),
    ("PAYOUT_FEE", "DEBIT"): (Kind.FEE, 1),
    ("PAYOUT_FEE", "CREDIT"): (Kind.FEE, -1),
    ("ACCOUNT_VALIDATION_FEE", "DEBIT"): (Kind.FEE, 1),
    ("TOPUP", "CREDIT"): (Kind.TOP_UP, 1),
    ("TOPUP_REVERSAL", "DEBIT"): (Kind.TOP_UP, -1),
}
SIDE_SIGNS = {"CREDIT": 1, "DEBIT": -1}


def _read_transactions(table: Table) -> Iterator[SettlementLine]:
    for order_id, transaction_id, status_cell, type_cell, currency, amount_cell, fee, time, settled in table:
        status, has_settled = keyword(status_cell), settled.strip() not in EMPTY_CELLS
        is_reversed = status in REVERSED_STATUSES or (has_settled and status in DENIED_STATUSES)
        if not is_reversed and status not in PAID_STATUSES:
            if status in UNPAID_STATUSES:
                continue
            raise table.unreadable("status", status_cell)
        if not table.is_rupiah(currency):
            continue
        row, subject_id = table.row_number, table.text("transaction_id", transaction_id)
        is_payment = keyword(type_cell) in PAYMENT_TYPES
        reference = reference_from(table.text("order_id", order_id, required=is_payment and not subject_id))
        at = table.time("settled", settled) if has_settled else table.time("time", time)
        amount = table.amount("amount", amount_cell)
        if not is_payment:
            kind = OTHER_TYPES.get(keyword(type_cell), Kind.OTHER)
            amount, own_id = amount if kind is Kind.OTHER else abs(amount), subject_id if kind is Kind.SWEEP else None
            yield SettlementLine(row, kind, subject_id, reference, amount, at, own_id=own_id)
            continue
        if amount <= 0:
            raise table.unreadable("amount", amount_cell)
        yield SettlementLine(row, Kind.PAYMENT, subject_id, reference, amount, at)
        if is_reversed:
            yield SettlementLine(row, Kind.PAYMENT_REVERSAL, subject_id, reference, amount, at)
        elif status in PARTLY_REFUNDED_STATUSES:
            yield SettlementLine(row, Kind.PARTIAL_REFUND, subject_id, reference, amount, at)
        if fee_idr := table.charge("fee", fee):
            yield SettlementLine(row, Kind.FEE, subject_id, reference, fee_idr, at)


def _read_statement(table: Table) -> Iterator[SettlementLine]:
    for reference_no, type_cell, side_cell, amount_cell, time, notes in table:
        side = keyword(side_cell)
        if side not in SIDE_SIGNS:
            raise table.unreadable("side", side_cell)
        kind, sign = STATEMENT_KINDS.get((keyword(type_cell), side), (Kind.OTHER, SIDE_SIGNS[side]))
        subject_id = table.text("reference_no", reference_no, required=kind in (Kind.PAYOUT, Kind.PAYOUT_RETURN))
        amount, at = sign * abs(table.amount("amount", amount_cell)), table.time("time", time)
        line = SettlementLine(table.row_number, kind, subject_id, table.text("notes", notes), amount, at)
        if kind in (Kind.FEE, Kind.TOP_UP):
            line = with_its_name(line, is_of_a_payout=keyword(type_cell) == "PAYOUT_FEE")
        yield line


TRANSACTIONS = Layout(
    columns={
        "order_id": "Order ID",
        "transaction_id": "Transaction ID",
        "status": "Transaction status|Status",
        "type": "Transaction type",
        "currency": "Currency",
        "amount": "Amount|Gross amount",
        "fee": "Mdr amount|MDR|Total fee|Fee",
        "time": "Transaction time|Date & time|Settlement time",
        "settled": "Settlement time",
    },
    optional=frozenset({"transaction_id", "type", "currency", "fee", "settled"}),
    default_zone=WIB,
    read=_read_transactions,
)
IRIS_STATEMENT = Layout(
    columns={
        "reference_no": "Reference no|Reference number",
        "type": "Type",
        "side": "Debit/Credit|Status",
        "amount": "Amount",
        "time": "Created at|Date",
        "notes": "Notes",
    },
    optional=frozenset({"notes"}),
    default_zone=UTC,
    read=_read_statement,
)
LAYOUTS = (TRANSACTIONS, IRIS_STATEMENT)
