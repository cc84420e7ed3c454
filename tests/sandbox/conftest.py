"""One sandbox for these tests, a listener for its webhooks, and plain clients that owe nothing to the gateways."""

import http.client
import json
import queue
import threading
from hashlib import md5
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import quote, urlencode

import pytest
import requests

from sandbox import settings
from tests.support.sandbox import running_sandbox


class Listener(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        self.server.heard.put(SimpleNamespace(path=self.path, headers=self.headers, raw=raw, body=json.loads(raw)))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Mt5:
    """One TCP connection that never reopens."""

    def __init__(self, url):
        self.connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=20)
        self.connection.connect()
        self.connection.auto_open = 0

    def send(self, command, body=None, **query):
        self.connection.request(
            "POST", f"/api/{command}?{urlencode(query, quote_via=quote)}", body and json.dumps(body)
        )

    def receive(self):
        reply = self.connection.getresponse()
        raw = reply.read()
        return json.loads(raw) if reply.status == 200 else reply.status

    def __call__(self, command, body=None, **query):
        self.send(command, body, **query)
        return self.receive()

    def sign_in(self, password=settings.MT5_PASSWORD):
        challenge = self("auth/start", version=484, agent="test", login=1000, type="manager")["srv_rand"]
        secret = md5(md5(password.encode("utf-16-le")).digest() + b"WebAPI").digest()
        answer = md5(secret + bytes.fromhex(challenge)).hexdigest()
        return self("auth/answer", srv_rand_answer=answer, cli_rand="4db98fec17aab4dc5a240bdc659e8395")


@pytest.fixture(scope="session")
def standins_process():
    with running_sandbox("--staff-totp", "staff@example.com=GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ") as control:
        yield control


@pytest.fixture
def standins(standins_process):
    standins_process.reset()
    standins_process.set_kasir_url(None)
    return standins_process


@pytest.fixture
def listener(standins):
    with ThreadingHTTPServer(("127.0.0.1", 0), Listener) as server:
        server.heard, server.statuses = queue.Queue(), []
        server.next = lambda: server.heard.get(timeout=20)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        standins.set_kasir_url(f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


@pytest.fixture
def connect_to_mt5(standins):
    opened = []

    def connect(url=standins.url):
        opened.append(Mt5(url))
        return opened[-1]

    yield connect
    for client in opened:
        client.connection.close()


@pytest.fixture
def manager(connect_to_mt5):
    client = connect_to_mt5()
    client.sign_in()
    return client


@pytest.fixture
def call(standins):
    """Call a provider with the right key: POST when there is a body, else GET."""
    keys = {
        "xendit": settings.XENDIT_API_KEY,
        "midtrans": settings.MIDTRANS_SERVER_KEY,
        "iris": settings.IRIS_CREATOR_KEY,
    }

    def send(path, body=None, *, key=None, headers=None, params=None):
        version = {"api-version": "2025-09-01" if "payouts" in path else "2024-11-11"}
        return requests.request(
            "GET" if body is None else "POST",
            standins.url + path,
            json=body,
            params=params,
            auth=(key or keys[path.split("/")[1]], ""),
            headers=version | (headers or {}),
            timeout=20,
        )

    return send


@pytest.fixture
def xendit_order(call):
    def create(reference="dep-1", **changes):
        body = {"reference_id": reference, "type": "PAY", "country": "ID", "currency": "IDR"}
        return call("/xendit/v3/payment_requests", body | {"request_amount": 750_000, "channel_code": "QRIS"} | changes)

    return create


@pytest.fixture
def xendit_payout(call):
    def create(key="key-1", amount=3_000_000):
        account = {
            "currency": "IDR",
            "account_country": "ID",
            "account_holder_name": "Contoh Satu",
            "account_number": "0123456789",
            "routing_type_1": "SWIFT",
            "routing_value_1": "CENAIDJA",
        }
        person = {"type": "INDIVIDUAL", "given_name": "Contoh", "surname": "Satu", "relationship": "CUSTOMER"}
        body = {
            "reference_id": "wd-1",
            "source_of_fund": "INVESTMENT",
            "purpose_code": "OTHER",
            "payout_details": {"source_currency": "IDR", "destination_currency": "IDR", "destination_amount": amount},
            "recipient": person | {"address": {"country": "ID"}, "account_details": account},
        }
        return call("/xendit/v3/payouts", body, headers={"idempotency-key": key})

    return create
