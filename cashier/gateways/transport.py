"""HTTP to outside services: keep-alive, verified TLS, bounded replies, and no retries, redirects or cookies."""

import math
import time
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from http import HTTPStatus
from io import BytesIO
from typing import IO, Any
from urllib.parse import quote, urlencode, urlsplit

from requests import PreparedRequest, RequestException, Response
from requests.adapters import HTTPAdapter
from urllib3 import Timeout
from urllib3.exceptions import HTTPError

from cashier.gateways.fields import parse_json
from cashier.gateways.provider import ProviderBusy, ProviderError, ProviderRefused
from cashier.gateways.settings import TransportSettings
from cashier.gateways.urls import check_url

MAX_REPLY_BYTES = 16 * 1024 * 1024
CHUNK_BYTES = 64 * 1024
DEFAULT_WAIT_SECONDS = 5.0
LONGEST_WAIT_SECONDS = 300.0
REFUSING_STATUSES = frozenset({400, 404, 422})

_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Limit the total time of this thread's calls inside the block. Each call's usual timeout still applies."""
    token = _deadline.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


class Transport:
    """An HTTP client that threads can share.

    It uses a bare adapter, which costs less per call than a Session and follows no redirect.
    """

    def __init__(self, settings: TransportSettings | None = None) -> None:
        settings = settings or TransportSettings()
        self._adapter = HTTPAdapter(pool_maxsize=32, max_retries=0)
        self._timeout_seconds = settings.timeout_seconds
        self._verify = str(settings.ca_file) if settings.ca_file else True
        self._proxies = {"https": settings.proxy_url.get_secret_value()} if settings.proxy_url else {}

    def send(
        self,
        method: str,
        url: str,
        into: IO[bytes],
        headers: Mapping[str, str] | None = None,
        body: str | None = None,
        max_bytes: int = MAX_REPLY_BYTES,
    ) -> Response:
        """Write the reply's body to `into`. Only the status and headers of the result can be read."""
        try:
            check_url(url)
        except ValueError as error:
            raise ProviderError(str(error)) from None
        request = PreparedRequest()
        try:
            request.prepare_method(method)
            request.prepare_url(url, None)
            request.prepare_headers({"User-Agent": "Kasir", **(headers or {})})
            request.prepare_body(body.encode() if body else None, None)
            with self._adapter.send(
                request, stream=True, timeout=self._timeout(), verify=self._verify, proxies=self._proxies
            ) as response:
                for chunk in response.iter_content(CHUNK_BYTES):
                    max_bytes -= len(chunk)
                    if max_bytes < 0:
                        raise ProviderError(f"{urlsplit(url).hostname} sent too large a reply")
                    into.write(chunk)
        except (RequestException, HTTPError) as error:
            # The library's own message quotes the address, which may be signed, and the proxy's address.
            raise ProviderError(f"no reply from {urlsplit(url).hostname}: {type(error).__name__}") from None
        return response

    def _timeout(self) -> Any:
        deadline = _deadline.get()
        left_seconds = None if deadline is None else max(deadline - time.monotonic(), 0.001)
        return Timeout(total=left_seconds, connect=self._timeout_seconds, read=self._timeout_seconds)


@dataclass(frozen=True)
class Reply:
    status: int
    body: Any  # None when it is not JSON

    @property
    def ok(self) -> bool:
        return HTTPStatus.OK <= self.status < HTTPStatus.MULTIPLE_CHOICES

    def field(self, name: str) -> str:
        return str(self.body.get(name) or "") if isinstance(self.body, dict) else ""


class JsonApi:
    """An API that takes its key as the user name of HTTP Basic."""

    def __init__(self, label: str, base_url: str, key: str, transport: Transport) -> None:
        self._label, self._base_url, self._transport = label, base_url, transport
        self._secrets = (key, b64encode(f"{key}:".encode()).decode())
        self._headers = {"Authorization": f"Basic {self._secrets[1]}", "Accept": "application/json"}

    def call(
        self,
        method: str,
        *path: str,
        query: Mapping[str, Any] | None = None,
        body: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """Call the API. Each part of the path is quoted as one segment, because ids come from webhooks."""
        if any(not segment.strip(".") for segment in path):
            return Reply(HTTPStatus.BAD_REQUEST, None)
        url = "/".join([self._base_url, *(quote(segment, safe="") for segment in path)])
        if query:
            url += "?" + urlencode(query, doseq=True)
        content_type = {"Content-Type": "application/json"} if method == "POST" else {}
        content = BytesIO()
        response = self._transport.send(
            method, url, content, {**self._headers, **content_type, **(headers or {})}, body
        )
        if response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
            raise ProviderBusy(_wait_seconds(response.headers))
        try:
            return Reply(response.status_code, parse_json(content.getvalue()))
        except ValueError:
            return Reply(response.status_code, None)

    def error(self, status: int, detail: str, *, refused: bool) -> ProviderError:
        for secret in filter(None, self._secrets):
            detail = detail.replace(secret, "[key]")
        printable = "".join(filter(str.isprintable, detail[:300]))
        return (ProviderRefused if refused else ProviderError)(f"{self._label} answered {status} {printable}".strip())


def _wait_seconds(headers: Mapping[str, str]) -> float:
    try:
        seconds = float(headers.get("Retry-After") or headers.get("Rate-Limit-Reset") or "")
    except ValueError:
        return DEFAULT_WAIT_SECONDS
    return min(max(seconds, 0), LONGEST_WAIT_SECONDS) if math.isfinite(seconds) else DEFAULT_WAIT_SECONDS
