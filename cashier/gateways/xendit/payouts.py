"""Withdrawals, through Payouts v3."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from cashier.gateways.fields import decimal_amount, optional_identifier, reading_reply, to_json, whole_rupiah
from cashier.gateways.provider import PayoutRequest, PayoutStatus, ProviderError, ProviderPayout, ProviderRefused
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
}
DOUBTFUL_CODE = "UNKNOWN_BANK_NETWORK_ERROR"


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
        """Xendit's payouts leave without approval."""

    def get_payout(self, payout_id: str) -> ProviderPayout:
        return _read_payout(self._api.checked(self._api.call("GET", "v3", "payouts", payout_id, headers=VERSION)))

    def find_payout(self, reference: str, body: str, since: datetime) -> ProviderPayout | None:
        with reading_reply(LABEL):
            rows = self._api.transactions({"types": "DISBURSEMENT", "reference_id": reference})
            payout_ids = {payout_id_from(row["product_id"]) for row in rows if row["reference_id"] == reference}
        if len(payout_ids) > 1:
            raise ProviderError(f"Xendit has {len(payout_ids)} payouts under {reference}")
        return self.get_payout(payout_ids.pop()) if payout_ids else None

    def list_payouts(self, since: datetime) -> Iterator[tuple[str, ProviderPayout]]:
        for row in self._api.transactions({"types": "DISBURSEMENT", "created[gte]": timestamp(since)}):
            with reading_reply(LABEL):
                status = STATUSES.get(row["status"], PayoutStatus.IN_FLIGHT)
                report = ProviderPayout(payout_id_from(row["product_id"]), status, whole_rupiah(row["amount"]))
                reference = optional_identifier(row.get("reference_id")) or ""
            # The list has no failure code, and the code decides whether the failure is certain.
            yield reference, self.get_payout(report.payout_id) if status is PayoutStatus.FAILED else report

    def account_name(self, bank: str, account_number: str) -> str | None:
        """Xendit has no name inquiry."""
        return None

    def balance_idr(self) -> int:
        reply = self._api.call("GET", "balance", query={"account_type": "CASH", "currency": "IDR"})
        with reading_reply(LABEL):
            return int(decimal_amount(self._api.checked(reply)["balance"]))


def _account_number(request: PayoutRequest, routing_type: str) -> str:
    number = request.account_number
    if routing_type == "WALLET" and number.startswith(("62", "+62")):
        return "0" + number.removeprefix("+").removeprefix("62")
    return f"0{number}" if request.bank == "bri" and len(number) == 14 else number


def _read_payout(payout: Any) -> ProviderPayout:
    with reading_reply(LABEL):
        status = STATUSES.get(payout["status"], PayoutStatus.IN_FLIGHT)
        code = optional_identifier(payout.get("failure_code"))
        if status is PayoutStatus.FAILED and code == DOUBTFUL_CODE:
            status = PayoutStatus.DOUBTFUL
        amount_idr = whole_rupiah(payout["destination_amount"])
        return ProviderPayout(payout_id_from(payout["payout_id"]), status, amount_idr, code)
