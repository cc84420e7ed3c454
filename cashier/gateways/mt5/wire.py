"""One signed-in socket. MT5 binds the sign-in to the socket, so nothing here reopens it or repeats a request."""

import json
import secrets
import select
import ssl
import time
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from cashier.gateways.mt5.errors import Mt5Error, NotSent, Rejected, SignInRefused
from cashier.gateways.mt5.passwords import answer_challenge
from cashier.gateways.urls import check_url

MAX_REPLY_BYTES = 32 * 1024 * 1024
HANG_UP_SECONDS = 180  # the server drops a connection that has been silent this long
MAX_SILENCE_SECONDS = 120
HANDSHAKE_SECONDS = 9  # the server allows 10
REFUSED_SIGN_IN_CODES = frozenset(range(1000, 1035)) - {1018}  # 1018 only says that the server is busy
ESCAPES = str.maketrans({character: "\\" + character for character in "=|\\\n"})
HEADERS = {"Connection": "keep-alive", "Content-Type": "application/x-www-form-urlencoded"}  # for JSON bodies too
# Servers differ in how they capitalise keys.
DECODER = json.JSONDecoder(
    parse_float=Decimal, object_pairs_hook=lambda pairs: {key.lower(): value for key, value in pairs}
)


@dataclass(frozen=True)
class Endpoint:
    url: str
    manager_login: str
    password: str = field(repr=False)
    ca_pem: str | None = field(default=None, repr=False)
    proxy_url: str | None = field(default=None, repr=False)
    timeout_seconds: float = 20


class _Forbidden(NotSent):
    """HTTP 403."""


class Wire:
    """One connection to MT5. Two threads must not use it at once."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        # Operators give the address with or without /api, which each command's path starts with.
        self._path_prefix = urlsplit(endpoint.url).path.rstrip("/").removesuffix("/api")
        self._http: HTTPConnection | None = None
        self._last_written_at = 0.0

    @property
    def silent_seconds(self) -> float:
        return time.monotonic() - self._last_written_at

    def is_usable(self) -> bool:
        if self._http is None or self._http.sock is None or self.silent_seconds > MAX_SILENCE_SECONDS:
            return False
        # The server never sends unasked, so anything to read between commands means that it has hung up.
        poller = select.poll()
        poller.register(self._http.sock, select.POLLIN)
        return not poller.poll(0)

    def close(self) -> None:
        if self._http is not None:
            self._http.close()
            self._http = None

    def open(self) -> None:
        """Connect and sign in, or raise NotSent."""
        self.close()
        try:
            self._http = _unconnected(self._endpoint)
            self._http.connect()  # which sets TCP_NODELAY
            self._sign_in()
        except (Mt5Error, OSError, HTTPException, ValueError) as error:
            self.close()
            if isinstance(error, SignInRefused):
                raise
            if isinstance(error, _Forbidden):  # at the first step, as for an unknown manager or a barred address
                raise SignInRefused("MT5 refused the manager's login or this address") from None
            if isinstance(error, Rejected) and error.retcode in REFUSED_SIGN_IN_CODES:
                raise SignInRefused(f"MT5 refused the manager's sign-in with code {error.retcode}") from None
            raise NotSent(f"could not sign in to MT5: {_describe(error)}") from None

    def obeys_before_sign_in(self) -> bool:
        """Return True if the server answers a command before sign-in.

        Kasir relies on HTTP 403 to mean that a command had no effect.
        """
        self.close()
        try:
            self._http = _unconnected(self._endpoint)
            self._http.connect()
            self._exchange("GET", _target("time/server", {}))
        except _Forbidden:
            return False
        except OSError as error:
            raise NotSent(f"could not connect to MT5: {error}") from None
        finally:
            self.close()
        return True

    def _sign_in(self) -> None:
        password, our_challenge = self._endpoint.password, secrets.token_bytes(16)
        started_at = time.monotonic()
        greeting = {"version": 3000, "agent": "Kasir", "login": self._endpoint.manager_login, "type": "manager"}
        challenge = bytes.fromhex(str(self._exchange("GET", _target("auth/start", greeting)).get("srv_rand")))
        proof = {"srv_rand_answer": answer_challenge(password, challenge), "cli_rand": our_challenge.hex()}
        try:
            reply = self._exchange("GET", _target("auth/answer", proof))
        except _Forbidden:
            if time.monotonic() - started_at > HANDSHAKE_SECONDS:
                raise NotSent("the handshake took too long") from None
            raise SignInRefused("MT5 refused the manager's login or API password") from None
        if str(reply.get("cli_rand_answer")).lower() != answer_challenge(password, our_challenge):
            raise SignInRefused("the server could not prove that it knows the API password")

    def command(
        self,
        method: str,
        name: str,
        query: Mapping[str, object],
        body: Mapping[str, object] | None = None,
        deadline: float | None = None,
    ) -> Any:
        """Send the command once and return the reply's `answer`, with its keys in lower case."""
        target, content = _target(name, query), json.dumps(body).encode() if body else None
        if not self.is_usable():
            self.close()
            raise NotSent("the connection to MT5 is closed")
        if deadline is not None and time.monotonic() >= deadline:
            raise NotSent("the deadline passed before sending")
        return self._exchange(method, target, content).get("answer")

    def _exchange(self, method: str, target: str, content: bytes | None = None) -> dict[str, Any]:
        try:
            reply = self._round_trip(method, target, content)
            retcode = int(str(reply["retcode"]).split()[0])
        except BaseException as error:
            self.close()  # otherwise a late reply would be read as the next command's
            if isinstance(error, Exception) and not isinstance(error, Mt5Error):
                raise Mt5Error(f"no usable reply from MT5: {_describe(error)}") from None
            raise
        if retcode:
            raise Rejected(retcode)
        return dict(reply)

    def _round_trip(self, method: str, target: str, content: bytes | None) -> Any:
        if self._http is None:
            raise NotSent("the connection to MT5 is closed")
        self._last_written_at = time.monotonic()
        self._http.request(method, self._path_prefix + target, content, HEADERS)
        with self._http.getresponse() as response:
            if response.status == HTTPStatus.FORBIDDEN:
                raise _Forbidden("MT5 answered HTTP 403")
            if response.status != HTTPStatus.OK:
                raise Mt5Error(f"MT5 answered HTTP {response.status}")
            text = response.read(MAX_REPLY_BYTES + 1)
            if len(text) > MAX_REPLY_BYTES or response.length:
                raise Mt5Error("MT5's reply is too large or was cut short")
        return DECODER.decode(text.decode(errors="replace"))


def _target(name: str, query: Mapping[str, object]) -> str:
    pairs = "&".join(f"{key}={quote(str(value).translate(ESCAPES), safe=',')}" for key, value in query.items())
    return f"/api/{name}?{pairs}" if pairs else f"/api/{name}"


def _describe(error: BaseException) -> str:
    """Describe an error safely. An unexpected error is only named, because its text may quote the request or reply."""
    return str(error) if isinstance(error, Mt5Error | OSError) else type(error).__name__


def _unconnected(endpoint: Endpoint) -> HTTPConnection:
    try:
        check_url(endpoint.url)
    except ValueError as error:
        raise NotSent(str(error)) from None
    server = urlsplit(endpoint.url)
    host, port = server.hostname or "", server.port or (443 if server.scheme == "https" else 80)
    connection: HTTPConnection
    if server.scheme == "http":
        connection = HTTPConnection(host, port, timeout=endpoint.timeout_seconds)  # loopback, so never by proxy
    else:
        context = ssl.create_default_context(cadata=endpoint.ca_pem or None)
        proxy = urlsplit(endpoint.proxy_url or "")
        if endpoint.proxy_url and (proxy.scheme != "http" or not proxy.hostname):
            raise NotSent("the proxy's address must look like http://host:port")
        first_hop = (proxy.hostname, proxy.port or 80) if proxy.hostname else (host, port)
        connection = HTTPSConnection(*first_hop, timeout=endpoint.timeout_seconds, context=context)
        if proxy.hostname:
            credentials = b64encode(unquote(f"{proxy.username}:{proxy.password or ''}").encode()).decode()
            connection.set_tunnel(host, port, {"Proxy-Authorization": f"Basic {credentials}"} if proxy.username else {})
    connection.auto_open = 0
    return connection
