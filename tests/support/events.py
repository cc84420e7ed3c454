"""Endpoints on loopback, and the events that have been published."""

import json
import socketserver
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

import pytest

from models.events import EventEndpoint, OutgoingEvent
from sandbox.settings import EVENT_SECRET


def add_endpoint(world, url=None, name="CRM"):
    return world.add(
        EventEndpoint(name=name, url=url or f"{world.sandbox.url}/events", secret=EVENT_SECRET, active=True)
    )


def published(world, prefix=""):
    world.run_jobs("events", rounds=1)
    rows = sorted(world.all(OutgoingEvent, OutgoingEvent.position.is_not(None)), key=lambda row: row.position)
    return [json.loads(row.body) for row in rows if row.type.startswith(prefix)]


def deliver(world):
    world.run_jobs("events", "event_deliveries", rounds=1)


@pytest.fixture
def receiver():
    """`receiver(reply)` starts a server on loopback, where `reply(handler)` writes each answer."""
    servers = []

    def start(reply, tls=None):
        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                self.body = self.rfile.read(int(self.headers["Content-Length"]))
                server.paths.append(self.path)
                with suppress(OSError):
                    reply(self)

        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        server.daemon_threads, server.paths, server.port = True, [], server.server_address[1]
        server.url = f"http://127.0.0.1:{server.port}/hook"
        server.handle_error = lambda *_: None  # Kasir hangs up on some of these
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def answer(status, headers=""):
    return lambda handler: handler.wfile.write(f"HTTP/1.1 {status} X\r\n{headers}Content-Length: 0\r\n\r\n".encode())
