"""Xendit: QRIS and virtual accounts, payouts, and settlement reports."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from http import HTTPStatus
from typing import IO, Self

from cashier.gateways.fields import (
    header,
    identifier,
    reading_reply,
    require_secret,
    to_json,
    webhook_object,
    webhook_text,
)
from cashier.gateways.headers import Rows
from cashier.gateways.provider import Notice, ProviderError, ProviderRefused, SettlementLine
from cashier.gateways.report_table import read_lines
from cashier.gateways.settings import TransportSettings
from cashier.gateways.transport import Transport
from cashier.gateways.xendit import reports
from cashier.gateways.xendit.api import LABEL, XenditApi, payout_id_from, timestamp
from cashier.gateways.xendit.payments import XenditPayments
from cashier.gateways.xendit.payouts import XenditPayouts
from cashier.gateways.xendit.settings import XenditSettings

MAX_REPORT_BYTES = 1024**3


class Xendit(XenditPayments, XenditPayouts):
    name = "xendit"
    label = LABEL
    sends_reports = True
    checks_names = False

    def __init__(self, settings: XenditSettings, transport: Transport) -> None:
        key = settings.api_key.get_secret_value()
        self._settings, self._transport = settings, transport
        self._api = XenditApi(LABEL, settings.url, key, transport)
        self.payout_banks = frozenset(settings.payout_routing)
        self.is_live = key.startswith("xnd_production_")

    @classmethod
    def from_environment(cls) -> Self | None:
        settings = XenditSettings.from_environment()
        return cls(settings, Transport(TransportSettings.from_environment())) if settings else None

    def read_webhook(self, headers: Mapping[str, str], body: bytes) -> Notice:
        require_secret(header(headers, "x-callback-token"), self._settings.callback_token.get_secret_value())
        envelope = webhook_object(body)
        event, data = webhook_text(envelope, "event") or "", envelope.get("data")
        if not isinstance(data, dict):
            return Notice("other", event)
        reference = webhook_text(data, "reference_id")
        if event.startswith("payment.") and (
            payment_id := (webhook_text(data, "payment_id") or "").removeprefix("py-")
        ):
            return Notice("payment", event, payment_id, reference, says_paid=event == "payment.capture")
        if event.startswith("v3_payout.") and (payout_id := webhook_text(data, "payout_id")):
            return Notice("payout", event, payout_id_from(payout_id), reference)
        return Notice("other", event, reference=reference)

    def request_report(self, since: datetime, until: datetime) -> str | None:
        order = {
            "type": "TRANSACTIONS",
            "report_version": "VERSION_2",
            "format": "CSV",
            "currency": "IDR",
            "filter": {"from": timestamp(since), "to": timestamp(until)},
        }
        with reading_reply(LABEL):
            return identifier(self._api.checked(self._api.call("POST", "reports", body=to_json(order)))["id"])

    def download_report(self, report_id: str, into: IO[bytes]) -> bool:
        report = self._api.checked(self._api.call("GET", "reports", report_id))
        if report.get("status") == "FAILED":
            raise ProviderRefused("Xendit could not prepare the report")
        if report.get("status") != "COMPLETED":
            return False
        # The link is signed and on another host, so it gets no key.
        status = self._transport.send("GET", str(report.get("url")), into, max_bytes=MAX_REPORT_BYTES).status_code
        if status != HTTPStatus.OK:
            raise ProviderError(f"the link to Xendit's report answered HTTP {status}")
        return True

    @staticmethod
    def read_report(rows: Rows) -> Iterator[SettlementLine]:
        return read_lines(rows, reports.LAYOUTS)
