"""BCA's balance and statement calls, in the SNAP standard. Nothing here can move money."""

import hashlib
import hmac
import secrets
import time
from base64 import b64encode
from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta
from decimal import Decimal
from http import HTTPStatus
from io import BytesIO
from typing import Any, Self
from urllib.parse import urlsplit

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from pydantic import SecretStr, field_validator
from pydantic_settings import SettingsConfigDict

from cashier.gateways.bank.parties import party_in
from cashier.gateways.bank.statement import BankLine, BankStatement
from cashier.gateways.fields import WIB, decimal_amount, identifier, moment, parse_json, reading_reply, to_json
from cashier.gateways.provider import ProviderError
from cashier.gateways.settings import BaseUrl, GatewaySettings
from cashier.gateways.transport import Reply, Transport

BANK = "bca"
LABEL = "BCA"
PREFIX = "/openapi/v1.0"
CHANNEL_ID = "95051"
MOST_LINES = 9_000  # in one reply, and there is no paging
DAYS_KEPT = 31
TOKEN_MARGIN_SECONDS = 60
# BCA may still add a line to a day while its end-of-day run lasts.
END_OF_DAY_RUN = timedelta(hours=3)
SIGNS = {"CREDIT": 1, "DEBIT": -1}


class DaysTooLong(ProviderError):
    def __init__(self, days: list[date]) -> None:
        listed = ", ".join(map(str, days))
        super().__init__(f"{listed} has more lines than BCA sends in one reply. Upload that day as a file")
        self.days = days


def _private_key(pem: str) -> RSAPrivateKey:
    """Parse an RSA key. A host's settings page often keeps a PEM on one line, with `\\n` for its line breaks."""
    try:
        key = load_pem_private_key(pem.replace("\\n", "\n").encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise ValueError("must be an RSA private key in PEM form, with no passphrase")
    return key


class BcaSettings(GatewaySettings):
    model_config = SettingsConfigDict(env_prefix="BCA_")

    url: BaseUrl
    """The address that BCA gives you, without `/openapi`."""
    client_id: str
    """The SNAP client's id."""
    client_secret: SecretStr
    """The SNAP client's secret."""
    private_key: SecretStr
    r"""The RSA key in PEM form whose public half BCA holds. Its line breaks may be written as `\n`."""
    partner_id: str
    """The KlikBCA Bisnis corporate id."""
    accounts: str = ""
    """The account numbers that these credentials can read, with commas. Without it, every BCA account is read."""

    @field_validator("private_key")
    @classmethod
    def _be_rsa(cls, pem: SecretStr) -> SecretStr:
        _private_key(pem.get_secret_value())
        return pem


class BcaFeed:
    """Every method raises ProviderError unless the bank gave a complete answer that adds up."""

    def __init__(self, settings: BcaSettings, transport: Transport) -> None:
        self._settings, self._transport = settings, transport
        self._key = _private_key(settings.private_key.get_secret_value())
        self._numbers = set(settings.accounts.replace(",", " ").split())
        self._token, self._token_until = "", 0.0

    @classmethod
    def from_environment(cls) -> Self | None:
        settings = BcaSettings.from_environment()
        return cls(settings, Transport()) if settings else None

    def reads(self, bank: str, number: str) -> bool:
        return bank == BANK and (not self._numbers or number in self._numbers)

    def balance(self, number: str) -> Decimal:
        body = self._call("balance-inquiry", accountNo=number)
        with reading_reply(LABEL):
            infos = body["accountInfos"]  # BCA's table says an array, and its sample shows an object
            return _rupiah((infos[0] if isinstance(infos, list) else infos)["amount"])

    def statements(self, number: str, first_day: date, last_day: date) -> Iterator[BankStatement]:
        """Yield those days, oldest first: as one statement, or as several if they hold too many lines for a reply.

        A day that alone holds too many is left out. DaysTooLong is raised once all the others have been yielded.
        """
        too_long: list[date] = []
        yield from self._in_halves(number, first_day, last_day, too_long)
        if too_long:
            raise DaysTooLong(too_long)

    def _in_halves(self, number: str, first_day: date, last_day: date, too_long: list[date]) -> Iterator[BankStatement]:
        asked_at = datetime.now(WIB)
        body = self._call(
            "bank-statement",
            accountNo=number,
            fromDateTime=f"{first_day}T00:00:00+07:00",
            toDateTime=f"{last_day}T00:00:00+07:00",
        )
        with reading_reply(LABEL):
            details = body.get("detailData") or []
            statement = _statement(body, details, first_day, last_day, asked_at) if len(details) < MOST_LINES else None
        if statement:
            yield statement
        elif first_day == last_day:
            too_long.append(first_day)
        else:
            middle = first_day + (last_day - first_day) // 2
            yield from self._in_halves(number, first_day, middle, too_long)
            yield from self._in_halves(number, middle + timedelta(days=1), last_day, too_long)

    def _call(self, service: str, **fields: str) -> dict[str, Any]:
        reply = self._signed_call(service, fields)
        if reply.status == HTTPStatus.UNAUTHORIZED:  # the bank may have dropped the token early
            self._token_until = 0
            reply = self._signed_call(service, fields)
        return _successful(reply)

    def _signed_call(self, service: str, fields: Mapping[str, str]) -> Reply:
        token, timestamp, external_id = self._access_token(), _timestamp(), str(10**23 + secrets.randbelow(10**23))
        url, body = f"{self._settings.url}{PREFIX}/{service}", to_json({"partnerReferenceNo": external_id, **fields})
        secret = self._settings.client_secret.get_secret_value()
        headers = {
            "Authorization": f"Bearer {token}",
            "X-TIMESTAMP": timestamp,
            "X-SIGNATURE": request_signature(secret, urlsplit(url).path, token, body, timestamp),
            "X-PARTNER-ID": self._settings.partner_id,
            "X-EXTERNAL-ID": external_id,
            "CHANNEL-ID": CHANNEL_ID,
        }
        return self._post(url, headers, body)

    def _access_token(self) -> str:
        if time.monotonic() >= self._token_until:
            client_id, timestamp = self._settings.client_id, _timestamp()
            signature = self._key.sign(f"{client_id}|{timestamp}".encode(), PKCS1v15(), SHA256())
            headers = {
                "X-CLIENT-KEY": client_id,
                "X-TIMESTAMP": timestamp,
                "X-SIGNATURE": b64encode(signature).decode(),
            }
            url = f"{self._settings.url}{PREFIX}/access-token/b2b"
            body = _successful(self._post(url, headers, to_json({"grantType": "client_credentials"})))
            with reading_reply(LABEL):
                self._token = identifier(body["accessToken"])
                self._token_until = time.monotonic() + int(body["expiresIn"]) - TOKEN_MARGIN_SECONDS
        return self._token

    def _post(self, url: str, headers: Mapping[str, str], body: str) -> Reply:
        content = BytesIO()
        response = self._transport.send("POST", url, content, {**headers, "Content-Type": "application/json"}, body)
        try:
            return Reply(response.status_code, parse_json(content.getvalue()))
        except ValueError:
            return Reply(response.status_code, None)


def request_signature(secret: str, path: str, token: str, body: str, timestamp: str) -> str:
    """Sign a POST. `body` must be the minified JSON that is sent."""
    signed = f"POST:{path}:{token}:{hashlib.sha256(body.encode()).hexdigest()}:{timestamp}"
    return b64encode(hmac.digest(secret.encode(), signed.encode(), "sha512")).decode()


def _timestamp() -> str:
    return datetime.now(WIB).isoformat(timespec="seconds")


def _successful(reply: Reply) -> dict[str, Any]:
    if reply.status != HTTPStatus.OK or not reply.field("responseCode").startswith("200"):
        detail = f"{reply.field('responseCode')} {reply.field('responseMessage')}"[:200]
        raise ProviderError(f"{LABEL} answered {reply.status} {''.join(filter(str.isprintable, detail))}".strip())
    return dict(reply.body)


def _rupiah(money: Mapping[str, Any]) -> Decimal:
    if money.get("currency", "IDR") != "IDR":
        raise ValueError("not rupiah")
    return decimal_amount(money["value"])


def _line(detail: Mapping[str, Any]) -> BankLine:
    at = moment(detail["transactionDate"], WIB).astimezone(WIB)
    amount = abs(_rupiah(detail["amount"])) * SIGNS[detail["type"].upper()]
    remark = str(detail.get("remark") or "").replace("\0", "").strip()
    has_time = (at.hour, at.minute, at.second) != (0, 0, 0)
    return BankLine(at.date(), amount, at if has_time else None, remark, *party_in(BANK, remark, is_credit=amount > 0))


def _statement(
    body: Mapping[str, Any], details: list[Any], first_day: date, last_day: date, asked_at: datetime
) -> BankStatement:
    lines = sorted((line for line in map(_line, reversed(details)) if line.amount), key=lambda line: line.day)
    (balances,) = body["balance"]
    opening, closing = (_rupiah(balances[name]) for name in ("startingBalance", "endingBalance"))
    for name, sign in (("totalCreditEntries", 1), ("totalDebitEntries", -1)):
        amounts = [abs(line.amount) for line in lines if line.amount * sign > 0]
        if (int(body[name]["numberOfEntries"]), _rupiah(body[name]["amount"])) != (len(amounts), sum(amounts)):
            raise ProviderError(f"{LABEL} sent a statement whose lines do not match its {name}")
    if opening + sum(line.amount for line in lines) != closing:
        raise ProviderError(f"{LABEL} sent a statement whose lines do not lead to its ending balance")
    # A request that ends on a holiday also returns the lines up to the next working day. Keep those lines only when the
    # request reaches today. Otherwise the next request covers them.
    if lines and last_day >= asked_at.date():
        last_day = max(last_day, lines[-1].day)
    opening += sum(line.amount for line in lines if line.day < first_day)
    whole_through = min(last_day, (asked_at - END_OF_DAY_RUN).date() - timedelta(days=1))
    asked_for = [line for line in lines if first_day <= line.day <= last_day]
    return BankStatement(first_day, last_day, whole_through, opening, asked_for)
