"""The address guard, and the bounds on a reply. Every name here resolves to loopback, without a lookup."""

import socket
import ssl
import time

import pytest
import trustme

from cashier.gateways import event_receiver
from cashier.gateways.event_receiver import Failure, NoAnswer, Receiver, is_acceptable_url, is_public
from sandbox.settings import EVENT_SECRET
from tests.support.events import answer


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    asked = []

    def resolve(host, port, *_, **__):
        asked.append(host)
        return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", ("127.0.0.1", port))]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return asked


def post(url, allows_loopback=True):
    target = Receiver(url, [EVENT_SECRET], allows_loopback=allows_loopback)
    try:
        return target.post("evt_1", "{}")
    except NoAnswer as error:
        return error.failure
    finally:
        target.close()


def test_only_public_unicast_addresses_are_public():
    """A pure function: nothing is connected to."""
    others = """0.0.0.0 127.0.0.2 10.1.2.3 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 192.0.0.100 198.18.0.1
        224.0.1.1 255.255.255.255 :: ::1 fe80::1 fd00::1 ff0e::1 ::ffff:127.0.0.1 64:ff9b::7f00:1
        2002:7f00:1:: 2001::1"""
    assert [ip for ip in others.split() if is_public(ip)] == []
    assert is_public("93.184.216.34") and is_public("2606:2800:220:1::1")


def test_production_takes_only_plain_https_addresses_that_may_be_public(lookups):
    refused = """http://crm.test/ http://127.0.0.1/ https://localhost/ https://[::1]/ https://10.0.0.1/ ftp://crm.test/
        https://user:word@crm.test/ https://crm.test/#x https://crm..test/ https://crm.test:99999/
        https://crm.test/é x"""
    assert [url for url in refused.split() if is_acceptable_url(url, allows_loopback=False)] == []
    assert is_acceptable_url("https://crm.test:8443/kasir?v=1", allows_loopback=False)
    assert lookups == []


@pytest.fixture
def https(receiver, monkeypatch):
    authority, served, trusting = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("crm.test").configure_cert(served)
    authority.configure_trust(trusting)
    monkeypatch.setattr(event_receiver, "tls_context", lambda: trusting)
    return receiver(answer(204), served)


def test_a_name_that_leads_to_this_machine_is_refused_in_production_when_connecting(https):
    url = f"https://crm.test:{https.port}/hook?v=1"
    assert (post(url, allows_loopback=False), https.paths) == (Failure.ADDRESS_REFUSED, [])
    assert (post(url), https.paths) == (204, ["/hook?v=1"])


def test_the_name_is_looked_up_once_and_the_checked_address_is_connected_to(https, lookups):
    post(f"https://crm.test:{https.port}/")
    assert lookups == ["crm.test", "127.0.0.1"]


def test_the_certificate_must_be_the_names(https):
    assert (post(f"https://other.test:{https.port}/"), https.paths) == (Failure.CERTIFICATE, [])


def test_a_redirect_is_not_followed(receiver):
    elsewhere = receiver(answer(200))
    assert (post(receiver(answer(307, f"Location: {elsewhere.url}\r\n")).url), elsewhere.paths) == (307, [])


def endless(start, piece, pause_seconds=0.0):
    def reply(handler):
        handler.wfile.write(start)
        while True:
            handler.wfile.write(piece)
            time.sleep(pause_seconds)

    return reply


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (lambda handler: handler.rfile.read(), Failure.TIMEOUT),
        (endless(b"HTTP/1.1 200 OK\r\nX-Slow: ", b"x", 0.05), Failure.TIMEOUT),
        (endless(b"HTTP/1.1 200 OK\r\nContent-Length: 9000\r\n\r\n", b"x", 0.05), Failure.TIMEOUT),
        (endless(b"HTTP/1.1 200 OK\r\n", b"X-More: x\r\n"), Failure.BAD_REPLY),
        (endless(b"HTTP/1.1 200 OK\r\n\r\n", b"x" * 9000), 200),
        (endless(b"HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n", b"x" * 9000), 200),
        (lambda handler: handler.wfile.write(b"hello\r\n"), Failure.BAD_REPLY),
    ],
)
def test_no_reply_is_read_for_ever(receiver, monkeypatch, reply, outcome):
    monkeypatch.setattr(event_receiver, "TIMEOUT_SECONDS", 0.3 if outcome is Failure.TIMEOUT else 10)
    assert post(receiver(reply).url) == outcome
