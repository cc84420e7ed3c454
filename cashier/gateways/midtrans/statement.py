"""The fees and top-ups in an Iris statement, as its API gives them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any

from cashier.gateways.fields import WIB, decimal_amount, moment, optional_identifier
from cashier.gateways.provider import PAYOUT_BALANCE_PREFIX, SettlementKind, SettlementLine

# Each type's kind of line, and the sign of its amount.
KINDS = {
    "payout fee": (SettlementKind.FEE, 1),
    "account validation fee": (SettlementKind.FEE, 1),
    "topup": (SettlementKind.TOP_UP, 1),
    "topup reversal": (SettlementKind.TOP_UP, -1),
}


def with_its_name(line: SettlementLine, *, is_of_a_payout: bool) -> SettlementLine:
    """Name a fee or top-up in the same way, whether the API or a file brought it."""
    if not (is_of_a_payout and line.subject_id):
        line.own_id = line.row_id = line.subject_id
        line.subject_id = f"{PAYOUT_BALANCE_PREFIX}{line.subject_id}"
    return line


def read_lines(rows: Iterable[Any], since: datetime) -> Iterator[SettlementLine]:
    paid_idr: dict[str, Decimal] = {}
    refunded_idr: dict[str, Decimal] = defaultdict(Decimal)
    refunded_at: dict[str, datetime] = {}
    for number, row in enumerate(rows, start=1):
        at, name = moment(row["created_at"], WIB), row["type"].lower()
        amount_idr, payout_id = abs(decimal_amount(row["amount"])), optional_identifier(row.get("reference_no"))
        if at < since or not amount_idr:
            continue
        if payout_id and name == "payout":
            paid_idr[payout_id] = amount_idr
        elif payout_id and name == "refund":
            refunded_idr[payout_id] += amount_idr
            refunded_at[payout_id] = at
        elif name in KINDS:
            kind, sign = KINDS[name]
            if kind is SettlementKind.FEE and str(row.get("status")).lower() == "credit":
                sign = -1
            line = SettlementLine(number, kind, payout_id or "", "", sign * amount_idr, at)
            yield with_its_name(line, is_of_a_payout=name == "payout fee")
    for payout_id, amount_idr in refunded_idr.items():
        if payout_id in paid_idr and (fee_idr := amount_idr - paid_idr[payout_id]) > 0:
            yield SettlementLine(0, SettlementKind.FEE, payout_id, "", -fee_idr, refunded_at[payout_id])
