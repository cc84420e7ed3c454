"""A TLS front and a CONNECT proxy, both on loopback, in front of the sandbox."""

import select
import socket
import socketserver
import ssl
import threading
from contextlib import ExitStack, suppress
from dataclasses import replace
from email.message import EmailMessage

import pytest
import trustme
from aiosmtpd.controller import Controller

from cashier.gateways import smtp
from cashier.gateways.mt5 import Connection, NotSent
from cashier.gateways.provider import ProviderError
from cashier.gateways.xendit import Xendit

HOST = "127.0.0.1"
PROXY_CREDENTIALS = "Basic a2FzaXI6cEBzcw=="  # kasir:p@ss


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def ca_file(authority, tmp_path):
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return tmp_path / "ca.pem"


def server_context(authority, name=HOST):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(context)
    return context


def relay(client, port):
    with client, socket.create_connection((HOST, port)) as server:
        while ready := select.select([client, server], [], [], 10)[0]:
            if not (data := ready[0].recv(65536)):
                return
            (server if ready[0] is client else client).sendall(data)


@pytest.fixture
def listen():
    with ExitStack() as stack:

        def listen(handle):
            def quietly(client, *_):
                with suppress(OSError):
                    handle(client)

            server = stack.enter_context(socketserver.ThreadingTCPServer((HOST, 0), quietly))
            server.daemon_threads = True
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return server.server_address[1]

        yield listen


@pytest.fixture
def tls_front(listen, authority, outside_port):
    def tls_front(name=HOST):
        context = server_context(authority, name)
        return listen(lambda client: relay(context.wrap_socket(client, server_side=True), outside_port))

    return tls_front


@pytest.fixture(params=["mt5", "provider"])
def call_over_tls(request, endpoint, configure):
    def call_mt5(port, ca_file=None, proxy_url=None):
        changes = {"url": f"https://{HOST}:{port}", "ca_pem": ca_file and ca_file.read_text(), "proxy_url": proxy_url}
        with Connection(replace(endpoint, **changes)) as connection:
            return connection.server_time()

    def call_provider(port, ca_file=None, proxy_url=None):
        configure(XENDIT_URL=f"https://{HOST}:{port}/xendit")
        configure(PROVIDER_CA_FILE=ca_file or "", PROVIDER_PROXY_URL=proxy_url or "")
        return Xendit.from_environment().balance_idr()

    return call_mt5 if request.param == "mt5" else call_provider


def test_a_private_authority_is_trusted_only_when_it_is_set(call_over_tls, tls_front, ca_file):
    port = tls_front()
    assert call_over_tls(port, ca_file) > 0
    with pytest.raises((NotSent, ProviderError), match="SSL"):
        call_over_tls(port)


def test_a_certificate_for_another_name_is_refused(call_over_tls, tls_front, ca_file):
    with pytest.raises((NotSent, ProviderError), match="SSL"):
        call_over_tls(tls_front("other.example.com"), ca_file)


def test_calls_go_through_the_proxy_whose_password_stays_out_of_errors(call_over_tls, tls_front, listen, ca_file):
    port, tunnels = tls_front(), []

    def tunnel(client):
        with client.makefile(newline="") as lines:
            request = "".join(iter(lambda: lines.readline().strip("\r\n"), ""))
        if PROXY_CREDENTIALS not in request:
            client.sendall(b"HTTP/1.1 407 Who are you\r\n\r\n")
            return
        tunnels.append(request.split()[:2])
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        relay(client, port)

    proxy = f"{HOST}:{listen(tunnel)}"
    assert call_over_tls(port, ca_file, f"http://kasir:p%40ss@{proxy}") > 0
    assert tunnels == [["CONNECT", f"{HOST}:{port}"]]
    with pytest.raises((NotSent, ProviderError)) as raised:
        call_over_tls(port, ca_file, f"http://kasir:mistyped@{proxy}")
    assert "mistyped" not in str(raised.value)


class Inbox:
    def __init__(self):
        self.recipients = []

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return {"gone@example.com": "550 No such user", "full@example.com": "452 Later"}.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.recipients += envelope.rcpt_tos
        return "250 OK"


@pytest.fixture
def mail_server():
    with ExitStack() as stack:

        def mail_server(**options):
            with socket.create_server((HOST, 0)) as probe:
                port = probe.getsockname()[1]
            controller = Controller(Inbox(), hostname=HOST, port=port, **options)
            controller.start()
            stack.callback(controller.stop)
            return f"{HOST}:{port}", controller.handler

        yield mail_server


def letter(to):
    message = EmailMessage()
    message["From"], message["To"] = "kasir@example.com", to
    return message


def test_only_a_permanent_refusal_gives_up_on_a_recipient(mail_server):
    address, inbox = mail_server()
    with smtp.mail_sender(f"smtp://{address}") as send:
        with pytest.raises(smtp.RecipientRefused):
            send(letter("gone@example.com"))
        with pytest.raises(smtp.MailError) as raised:
            send(letter("full@example.com"))
        send(letter("trader@example.com"))
    assert type(raised.value) is smtp.MailError
    assert inbox.recipients == ["trader@example.com"]


@pytest.mark.parametrize(("scheme", "option"), [("smtp", "tls_context"), ("smtps", "ssl_context")])
def test_mail_to_another_host_needs_verified_tls(mail_server, authority, ca_file, monkeypatch, scheme, option):
    monkeypatch.setattr(smtp, "is_loopback", lambda host: False)
    address, inbox = mail_server(**{option: server_context(authority)})
    for untrusted in (address, mail_server()[0]):
        with pytest.raises(smtp.MailError), smtp.mail_sender(f"{scheme}://{untrusted}"):
            pass

    monkeypatch.setenv("SSL_CERT_FILE", str(ca_file))
    with smtp.mail_sender(f"{scheme}://{address}") as send:
        send(letter("trader@example.com"))
    assert inbox.recipients == ["trader@example.com"]
