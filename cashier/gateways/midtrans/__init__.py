"""Midtrans: QRIS and virtual accounts, Iris payouts, and uploaded settlement files."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from hashlib import sha512
from typing import IO, Self

from cashier.gateways.fields import header, require_secret, webhook_object, webhook_text
from cashier.gateways.headers import Rows
from cashier.gateways.midtrans import payments, payouts, reports
from cashier.gateways.midtrans.settings import MidtransSettings
from cashier.gateways.provider import ForgedWebhook, Notice, ProviderRefused, SettlementLine
from cashier.gateways.report_table import read_lines
from cashier.gateways.settings import TransportSettings
from cashier.gateways.transport import JsonApi, Transport

SIGNED_FIELDS = ("order_id", "status_code", "gross_amount")


class Midtrans(payments.MidtransPayments, payouts.MidtransPayouts):
    name = "midtrans"
    label = payments.LABEL
    sends_reports = False

    def __init__(self, settings: MidtransSettings, transport: Transport) -> None:
        server_key, creator_key = settings.server_key.get_secret_value(), settings.iris_creator_key.get_secret_value()
        approver_key = settings.iris_approver_key.get_secret_value()
        self._settings, self._transport = settings, transport
        self._core = JsonApi(payments.LABEL, settings.url, server_key, transport)
        self._creator = JsonApi(payouts.LABEL, settings.iris_url, creator_key, transport)
        self._approver = JsonApi(payouts.LABEL, settings.iris_url, approver_key, transport)
        self.methods = payments.offered_methods(settings.reusable_va_banks)
        self.payout_banks = frozenset(settings.iris_bank_codes if creator_key else ())
        self.checks_names = bool(self.payout_banks)
        self.is_live = not server_key.startswith("SB-") and ".sandbox." not in settings.url

    @classmethod
    def from_environment(cls) -> Self | None:
        settings = MidtransSettings.from_environment()
        return cls(settings, Transport(TransportSettings.from_environment())) if settings else None

    def read_webhook(self, headers: Mapping[str, str], body: bytes) -> Notice:
        if (signature := header(headers, "iris-signature")) is not None:
            return self._read_payout_notification(signature, body)
        content = webhook_object(body)
        self._require_signature(content)
        status, payment_id = webhook_text(content, "transaction_status") or "", webhook_text(content, "transaction_id")
        reference = payments.reference_from(webhook_text(content, "order_id") or "") or None
        if payment_id is None:
            return Notice("other", status, reference=reference)
        return Notice("payment", status, payment_id, reference, says_paid=status == "settlement")

    def _require_signature(self, content: Mapping[str, object]) -> None:
        """Check a notification's signature. An amount that is a JSON number may have been signed with its decimals."""
        order_id, code, amount = (content.get(name) for name in SIGNED_FIELDS)
        if not isinstance(order_id, str) or type(code) not in (str, int) or type(amount) not in (str, int, Decimal):
            raise ForgedWebhook
        key = self._settings.server_key.get_secret_value()
        for text in [amount] if isinstance(amount, str) else [amount, f"{str(amount).removesuffix('.0')}.00"]:
            with suppress(ForgedWebhook):
                signed = f"{order_id}{code}{text}{key}".encode(errors="replace")
                return require_secret(content.get("signature_key"), sha512(signed).hexdigest())
        raise ForgedWebhook

    def _read_payout_notification(self, signature: str, body: bytes) -> Notice:
        merchant_key = self._settings.iris_merchant_key.get_secret_value()
        if not merchant_key:  # anyone could sign with an empty key
            raise ForgedWebhook
        require_secret(signature, sha512(body + merchant_key.encode()).hexdigest())
        content = webhook_object(body)
        payout_id, status = webhook_text(content, "reference_no"), webhook_text(content, "status") or ""
        failure_code = webhook_text(content, "error_code") if status == "failed" else None
        return Notice("payout" if payout_id else "other", status, payout_id, failure_code=failure_code)

    def request_report(self, since: datetime, until: datetime) -> str | None:
        """Return None, because Midtrans' reports can only be exported from its dashboard."""
        return None

    def download_report(self, report_id: str, into: IO[bytes]) -> bool:
        raise ProviderRefused("Midtrans' reports can only be uploaded")

    @staticmethod
    def read_report(rows: Rows) -> Iterator[SettlementLine]:
        return read_lines(rows, reports.LAYOUTS)
