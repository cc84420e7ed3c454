"""Xendit's transactions report (versions 0 to 2), its Detailed Transactions report and its balance history."""

import re
from collections.abc import Iterator
from datetime import UTC
from functools import lru_cache

from cashier.gateways.provider import SettlementKind as Kind
from cashier.gateways.provider import SettlementLine
from cashier.gateways.report_table import EMPTY_CELLS, ZERO, Layout, Table, keyword
from cashier.gateways.xendit.api import payout_id_from

KINDS = {
    "PAYMENT": Kind.PAYMENT,
    "DISBURSEMENT": Kind.PAYOUT,
    "PAYOUT": Kind.PAYOUT,
    "TOPUP": Kind.TOP_UP,
    "TOP_UP": Kind.TOP_UP,
    "WITHDRAWAL": Kind.SWEEP,
    "PROCESSING_FEE_DEDUCTION": Kind.FEE,
}
REVERSALS = {Kind.PAYMENT: Kind.PAYMENT_REVERSAL, Kind.PAYOUT: Kind.PAYOUT_RETURN}
MONEY_IN_KINDS = frozenset({Kind.PAYMENT, Kind.TOP_UP})
SEPARATE_KINDS = frozenset({Kind.TOP_UP, Kind.SWEEP, Kind.FEE})  # they belong to no payment or payout
MONEY_OUT_ENDINGS = ("REFUND", "CHARGEBACK", "DEDUCT", "DEDUCTION", "_OUT", "PAYOUT", "DISBURSEMENT", "REMITTANCE")
# A refund has a row of its own, so the payment's row still counts in full.
PAID_STATUSES = ("SUCCESS", "SUCCESSFUL", "SUCCEEDED", "COMPLETED", "REFUND_PENDING", "PARTIALLY_REFUNDED", "REFUNDED")
IS_REVERSED = dict.fromkeys(PAID_STATUSES, False) | {"REVERSED": True, "VOIDED": True}
IS_BILLED = {"DIRECT": False, "INDIRECT": True, "": None, "N_A": None}
TYPE_SUFFIXES = re.compile("(_(FEE|VAT|REVERSAL))+$")
UNPAID_STATUSES = frozenset({"PENDING", "FAILED", "EXPIRED", "CANCELED", "CANCELLED"})
CHARGE_LINES = {"FEE": Kind.FEE, "VAT": Kind.VAT}
IS_CREDIT = {"CREDIT": True, "DEBIT": False}


@lru_cache(256)
def _kind(type_cell: str) -> Kind:
    """Return the kind of movement that a row belongs to. `QR_CODE_PAYMENT Fee` belongs to a payment."""
    name = TYPE_SUFFIXES.sub("", keyword(type_cell))
    return Kind.PAYMENT if name.endswith("_PAYMENT") else KINDS.get(name, Kind.OTHER)


def _ids(table: Table, kind: Kind, product_id: str, transaction_id: str) -> tuple[str, str]:
    """Return the id that names the movement in every layout, and the row's Transaction ID."""
    row_id = table.text("transaction_id", transaction_id).removeprefix("txn_")
    if kind is Kind.PAYMENT:
        payment_id = table.text("product_id", product_id, required=True).removeprefix("py-")
        return row_id if payment_id.startswith("pr-") else payment_id, row_id  # a reusable VA's payments share that id
    if kind is Kind.PAYOUT:
        return payout_id_from(table.text("product_id", product_id, required=True)), row_id
    return row_id or table.text("product_id", product_id), row_id


def _is_billed(table: Table, deduction: str, net_cell: str, amount_cell: str) -> bool | None:
    """Return whether a row's charges are billed monthly, or None if the row does not say.

    Without the optional column, a net amount that equals the gross amount means that they are billed.
    """
    if keyword(deduction) not in IS_BILLED:
        raise table.unreadable("deduction", deduction)
    is_billed = IS_BILLED[keyword(deduction)]
    return True if is_billed is None and net_cell.strip() == amount_cell.strip() else is_billed


def _read_transactions(table: Table) -> Iterator[SettlementLine]:
    for cells in table:
        status, type_cell, currency, amount_cell, fee, vat, reference, product_id, txn_id, time, zone = cells[:11]
        paid, net, deduction, *taxes = cells[11:]
        is_reversed = IS_REVERSED.get(keyword(status))
        if is_reversed is None and keyword(status) not in UNPAID_STATUSES:
            raise table.unreadable("status", status)
        if is_reversed is None or not table.is_rupiah(currency):
            continue
        if not (type_name := keyword(type_cell)):
            raise table.unreadable("type", type_cell)
        kind, row = _kind(type_cell), table.row_number
        subject_id, row_id = _ids(table, kind, product_id, txn_id)
        reference = table.text("reference", reference)
        at = table.time("time", time, zone) if paid.strip() in EMPTY_CELLS else table.time("paid", paid, zone)
        amount = table.amount("amount", amount_cell)
        if kind is Kind.PAYMENT and amount <= 0:
            raise table.unreadable("amount", amount_cell)
        if kind is not Kind.OTHER:
            amount = abs(amount)
        elif type_name.endswith(MONEY_OUT_ENDINGS):
            amount = -abs(amount)
        own_id = row_id if kind in SEPARATE_KINDS else None
        yield SettlementLine(row, kind, subject_id, reference, amount, at, row_id, own_id=own_id)
        if is_reversed and kind in REVERSALS:
            yield SettlementLine(row, REVERSALS[kind], subject_id, reference, amount, at, row_id)
        elif is_reversed:
            yield SettlementLine(row, kind, subject_id, reference, -amount, at, row_id, own_id=own_id)
        fee_idr, vat_idr = table.charge("fee", fee), table.charge("vat", vat)
        if kind is Kind.PAYMENT and is_reversed and keyword(status) == "VOIDED":
            yield SettlementLine(row, Kind.CHARGES_CANCELLED, subject_id, reference, ZERO, at, row_id)
        elif fee_idr or vat_idr:
            is_billed = _is_billed(table, deduction, net, amount_cell)
            if fee_idr:
                yield SettlementLine(row, Kind.FEE, subject_id, reference, fee_idr, at, row_id, is_billed)
            if vat_idr:
                yield SettlementLine(row, Kind.VAT, subject_id, reference, vat_idr, at, row_id, is_billed)
        if not EMPTY_CELLS.issuperset(taxes):
            withheld_idr = table.charge("own_tax", taxes[0]) + table.charge("third_party_tax", taxes[1])
            if withheld_idr:
                yield SettlementLine(row, Kind.OTHER, f"{subject_id}-wht", reference, -withheld_idr, at)


def _read_balance_history(table: Table) -> Iterator[SettlementLine]:
    for type_cell, line_cell, currency, amount_cell, side, reference, product_id, txn_id, time, zone in table:
        if not table.is_rupiah(currency):
            continue
        is_credit = IS_CREDIT.get(keyword(side))
        if is_credit is None:
            raise table.unreadable("side", side)
        kind = _kind(type_cell)
        subject_id, row_id = _ids(table, kind, product_id, txn_id)
        amount = abs(table.amount("amount", amount_cell))
        line_type = keyword(line_cell).removesuffix("_REVERSAL")
        own_id = row_id if kind in SEPARATE_KINDS and line_type == "TRANSACTION" else None
        if line_type != "TRANSACTION":
            kind = CHARGE_LINES.get(line_type, Kind.OTHER)
            if kind is Kind.OTHER:
                subject_id, row_id = f"{subject_id}-{line_type.lower()}", ""
        # The side, not the label, says which way the money went.
        if is_credit != (kind in MONEY_IN_KINDS or kind is Kind.OTHER):
            kind, amount = (REVERSALS[kind], amount) if kind in REVERSALS else (kind, -amount)
        reference, at = table.text("reference", reference), table.time("time", time, zone)
        is_billed = False if line_type in CHARGE_LINES else None  # a charge in the balance history came off the balance
        if amount:
            yield SettlementLine(table.row_number, kind, subject_id, reference, amount, at, row_id, is_billed, own_id)


TRANSACTIONS = Layout(
    columns={
        "status": "Status",
        "type": "Type|Transaction Type",
        "currency": "Currency",
        "amount": "Amount",
        "fee": "Total Fee|Total Fee Amount|Fee",
        "vat": "Total VAT|Total VAT Amount|VAT",
        "reference": "Reference|Reference ID",
        "product_id": "Product ID|Payment ID",
        "transaction_id": "Transaction ID",
        "time": "Timestamp - Created|Created Date ISO|Created Date|Payment Date|Request Time|Payment Time",
        "zone": "Timezone",
        "paid": "Payment Time",
        "net": "Net Amount",
        "deduction": "Transaction Fee Deduction Type",
        "own_tax": "Xendit WHT",
        "third_party_tax": "3rd Party WHT",
    },
    optional=frozenset(
        {"currency", "transaction_id", "zone", "paid", "net", "deduction", "own_tax", "third_party_tax"}
    ),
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
