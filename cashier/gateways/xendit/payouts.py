"""Withdrawals, through Payouts v3."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from cashier.gateways.fields import MALFORMED, decimal_amount, optional_identifier, reading_reply, to_json, whole_rupiah
from cashier.gateways.provider import (
    Holdings,
    PayoutRequest,
    PayoutStatus,
    ProviderError,
    ProviderPayout,
    ProviderRefused,
    UnreadablePayout,
)
from cashier.gateways.xendit import holdings
from cashier.gateways.xendit.api import LABEL, XenditApi, payout_id_from, timestamp
from cashier.gateways.xendit.settings import XenditSettings

VERSION = {"api-version": "2025-09-01"}
MAX_NAME_PART_LENGTH = 50
STATUSES = {
    "SUCCEEDED": PayoutStatus.PAID,
    "SUCCESS": PayoutStatus.PAID,  # the transaction list's spelling
    "REVERSED": PayoutStatus.RETURNED,
    "FAILED": PayoutStatus.FAILED,
    "REJECTED": PayoutStatus.FAILED,
    "COMPLIANCE_REJECTED": PayoutStatus.FAILED,
    "CANCELLED": PayoutStatus.FAILED,
    "VOIDED": PayoutStatus.FAILED,  # the transaction list's word for cancelled
}
FAILURES = {"UNKNOWN_BANK_NETWORK_ERROR": PayoutStatus.DOUBTFUL, "INSUFFICIENT_BALANCE": PayoutStatus.UNFUNDED}
OLDER_API_ID = re.compile("po-[0-9a-f]{24}|disb-.*")  # as payout_id_from spells them. Payouts v3 cannot read these


class XenditPayouts:
    _api: XenditApi
    _settings: XenditSettings

    def payout_body(self, request: PayoutRequest) -> str:
        settings = self._settings
        if request.bank not in settings.payout_routing:
            raise ProviderRefused(f"Xendit has no route to {request.bank}")
        routing_type, routing_value = settings.payout_routing[request.bank]
        # Xendit demands both names, so a single name is given twice, as on a visa form.
        given_names, _, surname = " ".join(request.holder_name.split()).rpartition(" ")
        recipient = {
            "type": "INDIVIDUAL",
            "given_name": (given_names or surname)[:MAX_NAME_PART_LENGTH],
            "surname": surname[:MAX_NAME_PART_LENGTH],
            "relationship": "CUSTOMER",
            "address": {"country": "ID", "city": settings.payout_city, "street_line_1": settings.payout_street},
            "account_details": {
                "currency": "IDR",
                "account_country": "ID",
                "account_holder_name": request.holder_name,
                "account_number": _account_number(request, routing_type),
                "routing_type_1": routing_type,
                "routing_value_1": routing_value,
            },
        }
        details = {"source_currency": "IDR", "destination_currency": "IDR", "destination_amount": request.amount_idr}
        return to_json(
            {
                "reference_id": request.reference,
                "description": request.reference,
                "source_of_fund": settings.payout_source_of_fund,
                "purpose_code": settings.payout_purpose_code,
                "payout_details": details,
                "recipient": recipient,
            }
        )

    def send_payout(self, key: str, body: str) -> ProviderPayout:
        reply = self._api.call("POST", "v3", "payouts", body=body, headers={**VERSION, "idempotency-key": key})
        return _read_payout(self._api.checked(reply))

    def release_payout(self, payout_id: str) -> None:
        """Do nothing, because Xendit sends a payout without approval."""

    def get_payout(self, payout_id: str) -> ProviderPayout:
        return _read_payout(self._api.checked(self._api.call("GET", "v3", "payouts", payout_id, headers=VERSION)))

    def find_payout(self, reference: str, body: str, since: datetime) -> ProviderPayout | None:
        rows = map(_read_row, self._api.transactions({"types": "DISBURSEMENT", "reference_id": reference}))
        payout_ids = {
            answer.payout_id
            for listed_as, answer in rows
            if listed_as == reference and not OLDER_API_ID.fullmatch(answer.payout_id)
        }
        if len(payout_ids) > 1:
            raise ProviderError(f"Xendit has {len(payout_ids)} payouts under {reference}")
        return self.get_payout(payout_ids.pop()) if payout_ids else None

    def list_payouts(self, since: datetime) -> Iterator[tuple[str, ProviderPayout | UnreadablePayout]]:
        for row in self._api.transactions({"types": "DISBURSEMENT", "created[gte]": timestamp(since)}):
            reference, answer = _read_row(row)
            has_failed = isinstance(answer, ProviderPayout) and answer.status is PayoutStatus.FAILED
            if not (has_failed and OLDER_API_ID.fullmatch(answer.payout_id)):  # not Kasir's, and it moved no money
                yield reference, answer

    def failure_status(self, failure_code: str | None) -> PayoutStatus:
        return FAILURES.get(failure_code or "", PayoutStatus.FAILED)

    def account_name(self, bank: str, account_number: str) -> str | None:
        """Return None, because Xendit has no name inquiry."""
        return None

    def read_holdings(self, at: datetime, since: datetime) -> Holdings:
        return holdings.read(self._api, at, since)

    def balance_idr(self) -> int:
        reply = self._api.call("GET", "balance", query={"account_type": "CASH", "currency": "IDR"})
        with reading_reply(LABEL):
            return int(decimal_amount(self._api.checked(reply)["balance"]))


def _account_number(request: PayoutRequest, routing_type: str) -> str:
    number = request.account_number
    if routing_type == "WALLET" and number.startswith(("62", "+62")):
        return "0" + number.removeprefix("+").removeprefix("62")
    return f"0{number}" if request.bank == "bri" and len(number) == 14 else number


def _read_row(row: Any) -> tuple[str, ProviderPayout | UnreadablePayout]:
    """Read a row of the transaction list, as far as it can be read."""
    payout_id, reference = "unknown", ""
    try:
        payout_id = payout_id_from(row.get("product_id") or row["id"])
        reference = optional_identifier(row.get("reference_id")) or ""
        status = STATUSES.get(row["status"], PayoutStatus.IN_FLIGHT)
        return reference, ProviderPayout(payout_id_from(row["product_id"]), status, whole_rupiah(row["amount"]))
    except MALFORMED:
        return reference, UnreadablePayout(payout_id)


def _read_payout(payout: Any) -> ProviderPayout:
    with reading_reply(LABEL):
        status = STATUSES.get(payout["status"], PayoutStatus.IN_FLIGHT)
        code = optional_identifier(payout.get("failure_code"))
        if status is PayoutStatus.FAILED:
            status = FAILURES.get(code or "", status)
        amount_idr = whole_rupiah(payout["destination_amount"])
        return ProviderPayout(payout_id_from(payout["payout_id"]), status, amount_idr, code)
