"""What Xendit holds for the broker: its balance, and the payments that have not settled into it yet."""

import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from cashier.gateways.fields import decimal_amount, moment, optional_identifier, reading_reply
from cashier.gateways.provider import Holdings, ProviderBusy, ProviderError, UnsettledPayment
from cashier.gateways.xendit.api import LABEL, XenditApi, payment_id_from, payout_id_from, timestamp

LONGEST_SETTLEMENT = timedelta(days=21)
# Listing stops after this long a run of transactions with nothing unsettled in it, once it has read some pages.
SETTLED_RUN, FEWEST_PAGES = timedelta(days=3), 20
# Confirming payments shares the rate limit, so a long list takes at most half of it.
UNPACED_PAGES, PAGE_SECONDS = 200, 0.2
LONGEST_LISTING_SECONDS = 1200


def read(api: XenditApi, at: datetime, since: datetime) -> Holdings:
    query = {"account_type": "CASH", "currency": "IDR", "at_timestamp": timestamp(at)}
    unsettled, charges_idr, oldest_unsettled = [], {}, at
    with reading_reply(LABEL):
        balance_idr = decimal_amount(api.checked(api.call("GET", "balance", query=query))["balance"])
        for number, rows in enumerate(_pages(api, at), start=1):
            for row in rows:
                is_payment = row["type"] == "PAYMENT"
                if row["status"] != "SUCCESS" and (is_payment or row["status"] != "PENDING"):
                    continue
                net_idr = decimal_amount(row["net_amount"])
                if moment(row["created"]) >= since:
                    subject_id = (payment_id_from if is_payment else payout_id_from)(row["product_id"])
                    charges_idr[subject_id] = abs(net_idr - decimal_amount(row["amount"]))
                if is_payment and _was_unsettled(row, at):
                    unsettled.append(UnsettledPayment(optional_identifier(row.get("reference_id")) or "", net_idr))
                    oldest_unsettled = moment(row["created"])
            if rows and number >= FEWEST_PAGES and moment(rows[-1]["created"]) < oldest_unsettled - SETTLED_RUN:
                break
    return Holdings(balance_idr, unsettled, charges_idr)


def _was_unsettled(row: Any, at: datetime) -> bool:
    """Return True if the payment was unsettled at `at`.

    Settlement changes `updated`, so a payment that settled while the list was being read is still counted.
    """
    return bool(row.get("settlement_status") == "PENDING" or moment(row["updated"]) > at)


def _pages(api: XenditApi, at: datetime) -> Iterator[list[Any]]:
    """Yield pages of the payments and payouts up to a moment, newest first."""
    filters = {
        "types": ["PAYMENT", "DISBURSEMENT"],
        "created[gte]": timestamp(at - LONGEST_SETTLEMENT),
        "created[lte]": timestamp(at),
    }
    cursor, pages, deadline = None, 0, time.monotonic() + LONGEST_LISTING_SECONDS
    while time.monotonic() < deadline:
        try:
            rows, cursor = api.transaction_page(filters, cursor)
        except ProviderBusy as busy:
            time.sleep(min(max(busy.retry_after_seconds, 1), 60))
            continue
        yield rows
        if cursor is None:
            return
        if (pages := pages + 1) > UNPACED_PAGES:
            time.sleep(PAGE_SECONDS)
    raise ProviderError(f"{LABEL}'s recent transactions took too long to list")
