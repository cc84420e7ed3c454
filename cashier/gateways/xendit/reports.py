"""Xendit's transactions report (versions 0 to 2) and its balance history."""

from collections.abc import Iterator
from datetime import UTC

from cashier.gateways.provider import SettlementKind as Kind
from cashier.gateways.provider import SettlementLine
from cashier.gateways.report_table import EMPTY_CELLS, Layout, Table, keyword
from cashier.gateways.xendit.api import payout_id_from

KINDS = {
    "PAYMENT": Kind.PAYMENT,
    "QR_CODE_PAYMENT": Kind.PAYMENT,
    "VA_PAYMENT": Kind.PAYMENT,
    "DISBURSEMENT": Kind.PAYOUT,
    "PAYOUT": Kind.PAYOUT,
    "TOPUP": Kind.TOP_UP,
    "TOP_UP": Kind.TOP_UP,
    "WITHDRAWAL": Kind.SWEEP,
    "PROCESSING_FEE_DEDUCTION": Kind.FEE,
}
REVERSALS = {Kind.PAYMENT: Kind.PAYMENT_REVERSAL, Kind.PAYOUT: Kind.PAYOUT_RETURN}
MONEY_IN_KINDS = frozenset({Kind.PAYMENT, Kind.TOP_UP})
MONEY_OUT_ENDINGS = ("REFUND", "CHARGEBACK", "DEDUCT", "DEDUCTION", "_OUT", "PAYOUT", "DISBURSEMENT", "REMITTANCE")
IS_REVERSED = {"SUCCESS": False, "SUCCEEDED": False, "COMPLETED": False, "REVERSED": True, "VOIDED": True}
UNPAID_STATUSES = frozenset({"PENDING", "FAILED", "EXPIRED", "CANCELED", "CANCELLED"})
CHARGE_LINES = {"FEE": Kind.FEE, "VAT": Kind.VAT}
IS_CREDIT = {"CREDIT": True, "DEBIT": False}


def _subject_id(table: Table, kind: Kind, product_id: str, transaction_id: str) -> str:
    if kind is Kind.PAYMENT:
        return table.text("product_id", product_id, required=True).removeprefix("py-")
    if kind is Kind.PAYOUT:
        return payout_id_from(table.text("product_id", product_id, required=True))
    own_id = table.text("transaction_id", transaction_id).removeprefix("txn_")
    return own_id or table.text("product_id", product_id)


def _read_transactions(table: Table) -> Iterator[SettlementLine]:
    for status, type_cell, currency, amount_cell, fee, vat, reference, product_id, own_id, time, zone, *taxes in table:
        is_reversed = IS_REVERSED.get(keyword(status))
        if is_reversed is None and keyword(status) not in UNPAID_STATUSES:
            raise table.unreadable("status", status)
        if is_reversed is None or not table.is_rupiah(currency):
            continue
        if not (type_name := keyword(type_cell)):
            raise table.unreadable("type", type_cell)
        kind, row = KINDS.get(type_name, Kind.OTHER), table.row_number
        subject_id = _subject_id(table, kind, product_id, own_id)
        reference, at = table.text("reference", reference), table.time("time", time, zone)
        amount = table.amount("amount", amount_cell)
        if kind is Kind.PAYMENT and amount <= 0:
            raise table.unreadable("amount", amount_cell)
        if kind is not Kind.OTHER:
            amount = abs(amount)
        elif type_name.endswith(MONEY_OUT_ENDINGS):
            amount = -abs(amount)
        yield SettlementLine(row, kind, subject_id, reference, amount, at)
        if is_reversed and kind in REVERSALS:
            yield SettlementLine(row, REVERSALS[kind], subject_id, reference, amount, at)
        elif is_reversed:
            yield SettlementLine(row, kind, subject_id, reference, -amount, at)
        if fee_idr := table.charge("fee", fee):
            yield SettlementLine(row, Kind.FEE, subject_id, reference, fee_idr, at)
        if vat_idr := table.charge("vat", vat):
            yield SettlementLine(row, Kind.VAT, subject_id, reference, vat_idr, at)
        if not EMPTY_CELLS.issuperset(taxes):
            withheld_idr = table.charge("own_tax", taxes[0]) + table.charge("third_party_tax", taxes[1])
            if withheld_idr:
                yield SettlementLine(row, Kind.OTHER, f"{subject_id}-wht", reference, -withheld_idr, at)


def _read_balance_history(table: Table) -> Iterator[SettlementLine]:
    for type_cell, line_cell, currency, amount_cell, side, reference, product_id, own_id, time, zone in table:
        if not table.is_rupiah(currency):
            continue
        is_credit = IS_CREDIT.get(keyword(side))
        if is_credit is None:
            raise table.unreadable("side", side)
        kind = KINDS.get(keyword(type_cell).removesuffix("_REVERSAL"), Kind.OTHER)
        subject_id = _subject_id(table, kind, product_id, own_id)
        amount = abs(table.amount("amount", amount_cell))
        line_type = keyword(line_cell).removesuffix("_REVERSAL")
        if line_type != "TRANSACTION":
            kind = CHARGE_LINES.get(line_type, Kind.OTHER)
            if kind is Kind.OTHER:
                subject_id += f"-{line_type.lower()}"
        # The side, not the label, says which way the money went.
        if is_credit != (kind in MONEY_IN_KINDS or kind is Kind.OTHER):
            kind, amount = (REVERSALS[kind], amount) if kind in REVERSALS else (kind, -amount)
        reference, at = table.text("reference", reference), table.time("time", time, zone)
        if amount:
            yield SettlementLine(table.row_number, kind, subject_id, reference, amount, at)


TRANSACTIONS = Layout(
    columns={
        "status": "Status",
        "type": "Type|Transaction Type",
        "currency": "Currency",
        "amount": "Amount",
        "fee": "Total Fee|Fee",
        "vat": "Total VAT|VAT",
        "reference": "Reference|Reference ID",
        "product_id": "Product ID|Payment ID",
        "transaction_id": "Transaction ID",
        "time": "Timestamp - Created|Created Date ISO|Created Date|Payment Date",
        "zone": "Timezone",
        "own_tax": "Xendit WHT",
        "third_party_tax": "3rd Party WHT",
    },
    optional=frozenset({"currency", "transaction_id", "zone", "own_tax", "third_party_tax"}),
    default_zone=UTC,
    read=_read_transactions,
)
BALANCE_HISTORY = Layout(
    columns={
        "type": "Transaction Type|Type",
        "line_type": "Line Type",
        "currency": "Currency",
        "amount": "Amount",
        "side": "Debit or Credit|Debit/Credit",
        "reference": "Reference|Reference ID",
        "product_id": "Product ID|Payment ID",
        "transaction_id": "Transaction ID",
        "time": "Created Date ISO|Created Date",
        "zone": "Time Zone",
    },
    optional=frozenset({"currency", "transaction_id", "zone"}),
    default_zone=UTC,
    read=_read_balance_history,
)
LAYOUTS = (BALANCE_HISTORY, TRANSACTIONS)
