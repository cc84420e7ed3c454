"""Withdrawals, through Iris: one key creates a payout, and another approves it."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from http import HTTPStatus
from typing import Any

from cashier.gateways.fields import (
    MALFORMED,
    WIB,
    decimal_amount,
    identifier,
    moment,
    name_words,
    optional_identifier,
    parse_json,
    reading_reply,
    to_json,
    whole_rupiah,
)
from cashier.gateways.midtrans import statement
from cashier.gateways.midtrans.settings import MidtransSettings
from cashier.gateways.provider import (
    Holdings,
    PayoutRequest,
    PayoutStatus,
    ProviderError,
    ProviderPayout,
    ProviderRefused,
    UnreadablePayout,
)
from cashier.gateways.transport import REFUSING_STATUSES, JsonApi, Reply

LABEL = "Midtrans Iris"
STATUSES = {
    "queued": PayoutStatus.UNRELEASED,
    "completed": PayoutStatus.PAID,
    "rejected": PayoutStatus.FAILED,
    "failed": PayoutStatus.DOUBTFUL,  # until the code is known, which only the notification gives
}
# Not 005 to 007 (bank timeout, reference clash, already processed), under which the bank may have paid.
CERTAIN_FAILURE_CODES = frozenset(f"{code:03}" for code in (*range(1, 5), *range(8, 16)))
NO_FUNDS_CODE = "016"
STATEMENT_DAYS = 28  # a call covers a month at most
CLOCK_TOLERANCE = timedelta(minutes=5)


class MidtransPayouts:
    _creator: JsonApi
    _approver: JsonApi
    _settings: MidtransSettings
    payout_banks: frozenset[str]

    def payout_body(self, request: PayoutRequest) -> str:
        if request.bank not in self.payout_banks:
            raise ProviderRefused(f"Midtrans has no route to {request.bank}")
        payout = {
            "beneficiary_name": " ".join(name_words(request.holder_name)),
            "beneficiary_account": request.account_number.removeprefix("+"),
            "beneficiary_bank": self._settings.iris_bank_codes[request.bank],
            "amount": str(request.amount_idr),
            "notes": request.reference,  # Iris has no field for a reference of ours
        }
        return to_json({"payouts": [payout]})

    def send_payout(self, key: str, body: str) -> ProviderPayout:
        """Create the payout. A replay repeats the first answer, so its status can be out of date."""
        reply = self._creator.call("POST", "payouts", body=body, headers={"X-Idempotency-Key": key})
        with reading_reply(LABEL):
            (created,) = _checked(self._creator, reply)["payouts"]
            return _read_payout({"amount": _payout_in(body)["amount"], **created})

    def release_payout(self, payout_id: str) -> None:
        reply = self._approver.call("POST", "payouts", "approve", body=to_json({"reference_nos": [payout_id]}))
        # Approving twice is an error, so the payout's own status decides.
        if not reply.ok and self.get_payout(payout_id).status is PayoutStatus.UNRELEASED:
            raise self._approver.error(reply.status, _error_detail(reply), refused=False)

    def get_payout(self, payout_id: str) -> ProviderPayout:
        with reading_reply(LABEL):
            return self._noted_payout(payout_id)[1]

    def find_payout(self, reference: str, body: str, since: datetime) -> ProviderPayout | None:
        with reading_reply(LABEL):
            amount_idr = whole_rupiah(_payout_in(body)["amount"])
            account_ending = _payout_in(body)["beneficiary_account"][-6:]  # Iris pads and re-prefixes numbers
            candidates = set()
            for row in self._statement(since - CLOCK_TOLERANCE):
                with suppress(*MALFORMED):
                    if (
                        _is_payout_since(row, since - CLOCK_TOLERANCE)
                        and abs(decimal_amount(row["amount"])) == amount_idr
                        and row["beneficiary_account"].endswith(account_ending)
                    ):
                        candidates.add(identifier(row["reference_no"]))
            found = [answer for notes, answer in map(self._noted_payout, candidates) if notes == reference]
        if len(found) > 1:
            raise ProviderError(f"Midtrans has {len(found)} payouts under {reference}")
        return found[0] if found else None

    def list_payouts(self, since: datetime) -> Iterator[tuple[str, ProviderPayout | UnreadablePayout]]:
        listed = set()
        for row in self._statement(since):
            payout_id = "unknown"
            try:
                payout_id = optional_identifier(row.get("reference_no")) or payout_id  # a top-up has none
                if _is_payout_since(row, since) and payout_id not in listed:
                    listed.add(payout_id)
                    yield self._noted_payout(payout_id)
            except (*MALFORMED, ProviderRefused):
                yield "", UnreadablePayout(payout_id)

    def failure_status(self, failure_code: str | None) -> PayoutStatus:
        if failure_code == NO_FUNDS_CODE:
            return PayoutStatus.UNFUNDED
        return PayoutStatus.FAILED if failure_code in CERTAIN_FAILURE_CODES else PayoutStatus.DOUBTFUL

    def account_name(self, bank: str, account_number: str) -> str | None:
        if bank not in self.payout_banks:
            return None
        query = {"bank": self._settings.iris_bank_codes[bank], "account": account_number}
        reply = self._creator.call("GET", "account_validation", query=query)
        with reading_reply(LABEL):
            if reply.ok:
                return identifier(reply.body["account_name"])
        errors = reply.body.get("errors") if isinstance(reply.body, dict) else None
        no_such_account = reply.status == HTTPStatus.BAD_REQUEST and isinstance(errors, dict) and "account" in errors
        raise self._creator.error(reply.status, _error_detail(reply), refused=no_such_account)

    def balance_idr(self) -> int:
        if not self.payout_banks:
            return 0
        with reading_reply(LABEL):
            return int(decimal_amount(_checked(self._creator, self._creator.call("GET", "balance"))["balance"]))

    def read_holdings(self, at: datetime, since: datetime) -> Holdings:
        """Read the Iris balance and statement. Midtrans has no call for what it still holds of the payments."""
        if not self.payout_banks:
            return Holdings(None, None)
        balance_idr = Decimal(self.balance_idr())
        with reading_reply(LABEL):
            return Holdings(balance_idr, None, lines=list(statement.read_lines(self._statement(since), since)))

    def _noted_payout(self, payout_id: str) -> tuple[str, ProviderPayout]:
        payout = _checked(self._creator, self._creator.call("GET", "payouts", payout_id))
        return optional_identifier(payout.get("notes")) or "", _read_payout(payout)

    def _statement(self, since: datetime) -> Iterator[Any]:
        # Iris does not say in which zone its days begin, so the period covers both.
        first_day, today = since.astimezone(UTC).date(), datetime.now(WIB).date()
        while self.payout_banks and first_day <= today:
            last_day = min(first_day + timedelta(days=STATEMENT_DAYS - 1), today)
            reply = self._creator.call("GET", "statements", query={"from_date": first_day, "to_date": last_day})
            if not isinstance(rows := _checked(self._creator, reply), list):
                raise ProviderError(f"{LABEL} sent a statement that cannot be read")
            yield from rows
            first_day = last_day + timedelta(days=1)


def _is_payout_since(row: Any, since: datetime) -> bool:
    return row["type"].lower() == "payout" and moment(row["created_at"]) >= since.replace(microsecond=0)


def _payout_in(body: str) -> Any:
    return parse_json(body.encode())["payouts"][0]


def _error_detail(reply: Reply) -> str:
    return f"{reply.field('error_message')} {reply.field('errors')}"


def _checked(api: JsonApi, reply: Reply) -> Any:
    if reply.ok and reply.body is not None:
        return reply.body
    detail = _error_detail(reply)
    # A clash of keys may come with any status, and means that a payout does exist.
    is_clash = any(word in detail.lower() for word in ("idempotency", "duplicate"))
    refused = reply.status in REFUSING_STATUSES and bool(reply.field("errors")) and not is_clash
    raise api.error(reply.status, detail, refused=refused)


def _read_payout(payout: Any) -> ProviderPayout:
    status = STATUSES.get(payout["status"], PayoutStatus.IN_FLIGHT)
    return ProviderPayout(identifier(payout["reference_no"]), status, whole_rupiah(payout["amount"]))
