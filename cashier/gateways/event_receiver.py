"""Posting an event to one of the broker's endpoints, signed by the Standard Webhooks scheme.

Staff type the address, so this does not use `transport`: it has to check the IP address that it connects to, and to
stop a reply that trickles in. It uses no proxy, and follows no redirect.
"""

import hmac
import socket
import ssl
import threading
import time
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import StrEnum, auto
from functools import cache
from http.client import HTTPConnection, HTTPException
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from cashier.gateways.urls import check_url, is_loopback

SECRET_PREFIX = "whsec_"
TIMEOUT_SECONDS = 10.0  # for a whole attempt
MOST_REPLY_BYTES = 16 * 1024
GLOBAL_IPV6 = ip_network("2000::/3")  # this leaves out mapped IPv4 addresses and NAT64
# Python counts these as global: protocol assignments, Azure's platform address, and 6to4, which wraps any IPv4 address.
NOT_PUBLIC = [ip_network(network) for network in ("192.0.0.0/24", "168.63.129.16/32", "2002::/16")]


class Failure(StrEnum):
    ADDRESS_REFUSED = auto()
    UNKNOWN_HOST = auto()
    NO_CONNECTION = auto()
    CERTIFICATE = auto()
    TIMEOUT = auto()
    BAD_REPLY = auto()


class NoAnswer(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure)
        self.failure = failure


def is_public(ip: str) -> bool:
    address = ip_address(ip)
    is_unicast = address in GLOBAL_IPV6 if address.version == 6 else not address.is_multicast
    return address.is_global and is_unicast and not any(address in network for network in NOT_PUBLIC)


def _is_allowed(ip: str, allows_loopback: bool) -> bool:
    return is_public(ip) or (allows_loopback and is_loopback(ip))


def is_acceptable_url(url: str, *, allows_loopback: bool) -> bool:
    """Check the address's text. The IP address that its host name resolves to is checked at each connection."""
    try:
        check_url(url)
        host = urlsplit(url).hostname or ""
        host.encode("idna")  # refuses an empty or overlong label
    except ValueError:
        return False
    if not url.isascii() or "#" in url:
        return False
    if is_loopback(host):
        return allows_loopback
    try:
        return is_public(host)
    except ValueError:
        return True  # the host is a name, not an IP address


def signed_headers(event_id: str, body: bytes, secrets: Sequence[str]) -> dict[str, str]:
    timestamp = str(int(time.time()))
    content = f"{event_id}.{timestamp}.".encode() + body
    digests = (hmac.digest(b64decode(secret.removeprefix(SECRET_PREFIX)), content, "sha256") for secret in secrets)
    signatures = " ".join(f"v1,{b64encode(digest).decode()}" for digest in digests)
    return {"webhook-id": event_id, "webhook-timestamp": timestamp, "webhook-signature": signatures}


@cache
def tls_context() -> ssl.SSLContext:
    return ssl.create_default_context()


class Receiver:
    """One endpoint. Its connection is kept between events, until `close`."""

    def __init__(self, url: str, secrets: Sequence[str], *, allows_loopback: bool) -> None:
        self._url, self._secrets, self._allows_loopback = url, secrets, allows_loopback
        self._http: HTTPConnection | None = None

    def post(self, event_id: str, body: str) -> int:
        """Return the HTTP status, or raise `NoAnswer`."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        try:
            self._http = self._http or self._connect(deadline)
            with _cut_off_at(deadline, self._http.sock):
                status = self._exchange(self._http, event_id, body.encode())
        except (OSError, HTTPException, ValueError) as error:
            self.close()
            raise NoAnswer(Failure.TIMEOUT if time.monotonic() >= deadline else _failure_of(error)) from None
        if time.monotonic() >= deadline:  # a reply that was cut off after its status line looks complete
            self.close()
            raise NoAnswer(Failure.TIMEOUT)
        return status

    def close(self) -> None:
        if self._http:
            self._http.close()
        self._http = None

    def _connect(self, deadline: float) -> HTTPConnection:
        if not is_acceptable_url(self._url, allows_loopback=self._allows_loopback):
            raise NoAnswer(Failure.ADDRESS_REFUSED)
        parts = urlsplit(self._url)
        host, is_https = parts.hostname or "", parts.scheme == "https"
        port = parts.port or (443 if is_https else 80)
        # The name is looked up once, and only those addresses are connected to, so it cannot change after the check.
        ips = [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        if not all(_is_allowed(ip, self._allows_loopback) for ip in ips):
            raise NoAnswer(Failure.ADDRESS_REFUSED)
        connection = _first_to_connect(ips, port, deadline)
        connection.settimeout(TIMEOUT_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if is_https:
            with _cut_off_at(deadline, connection):
                connection = tls_context().wrap_socket(connection, server_hostname=host)
        http = HTTPConnection(host, port)
        http.sock, http.auto_open = connection, 0  # it must never connect by itself, unchecked
        return http

    def _exchange(self, http: HTTPConnection, event_id: str, body: bytes) -> int:
        parts = urlsplit(self._url)
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        headers = {"Host": parts.netloc, "User-Agent": "Kasir", "Content-Type": "application/json"}
        http.request("POST", target, body, headers | signed_headers(event_id, body, self._secrets))
        with http.getresponse() as reply:
            # Only the status counts. A short body is read so that the connection can be used again.
            is_reusable = False
            if not reply.will_close and reply.length is not None and reply.length <= MOST_REPLY_BYTES:
                with suppress(OSError, HTTPException):
                    reply.read()
                    is_reusable = True
            if not is_reusable:
                self.close()
            return reply.status


def _first_to_connect(ips: Sequence[str], port: int, deadline: float) -> socket.socket:
    for tried, ip in enumerate(ips):
        share_seconds = max(deadline - time.monotonic(), 0.001) / (len(ips) - tried)
        with suppress(OSError):
            return socket.create_connection((ip, port), share_seconds)
    raise NoAnswer(Failure.NO_CONNECTION)


@contextmanager
def _cut_off_at(deadline: float, connection: socket.socket) -> Iterator[None]:
    """Shut the connection at the deadline. A socket's own timeout starts again with every byte that arrives."""
    with socket.fromfd(connection.fileno(), connection.family, connection.type) as duplicate:

        def cut() -> None:
            with suppress(OSError):
                duplicate.shutdown(socket.SHUT_RDWR)

        timer = threading.Timer(deadline - time.monotonic(), cut)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()


def _failure_of(error: Exception) -> Failure:
    if isinstance(error, socket.gaierror):
        return Failure.UNKNOWN_HOST
    if isinstance(error, ssl.SSLCertVerificationError):
        return Failure.CERTIFICATE
    return Failure.NO_CONNECTION if isinstance(error, OSError) else Failure.BAD_REPLY
