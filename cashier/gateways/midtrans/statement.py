"""The fees and top-ups in an Iris statement. No file that staff can upload has them."""

from collections import Counter, defaultdict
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


def read_lines(rows: Iterable[Any], since: datetime) -> Iterator[SettlementLine]:
    alike: Counter[str] = Counter()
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
            # A row with no payout gets an id from its contents and from its place among identical rows.
            said = f"{PAYOUT_BALANCE_PREFIX}{name}-{int(at.timestamp())}-{amount_idr:.0f}"
            alike[said] += 1
            subject_id = payout_id if payout_id and name == "payout fee" else f"{said}-{alike[said]}"
            yield SettlementLine(number, kind, subject_id, "", sign * amount_idr, at)
    for payout_id, amount_idr in refunded_idr.items():
        if payout_id in paid_idr and (fee_idr := amount_idr - paid_idr[payout_id]) > 0:
            yield SettlementLine(0, SettlementKind.FEE, payout_id, "", -fee_idr, refunded_at[payout_id])
