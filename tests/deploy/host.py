"""A Heroku-like host on loopback: a router that ends TLS, a self-signed Redis, a slug, and dynos under honcho."""

import json
import re
import ssl
import subprocess
import sys
import threading
import uuid
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urljoin

import psutil
import requests
import trustme
from bs4 import BeautifulSoup

from sandbox.demo.child import Child
from sandbox.demo.programs import find_redis
from sandbox.demo.servers import HOST, free_port
from sandbox.demo.stack import is_listening

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
KILLED_AFTER_SECONDS = 30


@contextmanager
def router(authority, web_port):
    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            added = {"X-Forwarded-For": "203.0.113.7", "X-Forwarded-Proto": "https"}
            added["X-Request-Id"] = f"router-{uuid.uuid4()}"
            with closing(HTTPConnection(HOST, web_port, timeout=90)) as web, suppress(OSError):
                web.request(self.command, self.path, body, {**self.headers, **added})
                reply = web.getresponse()
                self.send_response_only(reply.status)
                for name, value in reply.getheaders():
                    if name.lower() not in ("transfer-encoding", "connection"):
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply.read())

        do_GET = do_POST = forward

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(HOST).configure_cert(context)
    with ThreadingHTTPServer((HOST, 0), Forward) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"https://{HOST}:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def self_signed_redis(folder, password):
    """Its certificate is from an authority that nobody trusts, and for another name."""
    port, pem = free_port(), folder / "redis.pem"
    trustme.CA().issue_cert("redis.example.com").private_key_and_cert_chain_pem.write_to_path(pem)
    options = {"bind": HOST, "port": 0, "tls-port": port, "tls-cert-file": pem, "tls-key-file": pem}
    options |= {"tls-auth-clients": "no", "requirepass": password, "save": '""'}
    (folder / "redis.conf").write_text("".join(f"{name} {value}\n" for name, value in options.items()))
    server = Child("Redis", [find_redis(), folder / "redis.conf"], folder / "redis.log", cwd=folder)
    try:
        server.wait_until(lambda: is_listening(port))
        yield f"rediss://:{password}@{HOST}:{port}"
    finally:
        server.reap()


def build_slug(slug):
    """The committed code, built in one folder and then moved. The build hook's script stands in for pip."""
    build = slug.with_name("build")
    subprocess.run(["git", "clone", "--quiet", ROOT, build], check=True)
    subprocess.run([sys.executable, "translations/catalogues.py"], cwd=build, check=True)
    build.rename(slug)


class Dynos:
    """One honcho for each process type: a shared one would kill the rest five seconds after the first had stopped."""

    def __init__(self, slug, environment, log_folder):
        self.slug, self.log_folder = slug, log_folder
        self.environment = {**environment, "PATH": f"{BIN}:/usr/bin:/bin", "PYTHONPATH": str(slug)}
        self.running = {}

    def start(self, name):
        command = [BIN / "honcho", "--no-colour", "start", name]
        self.running[name] = Child(name, command, self.log_folder / f"{name}.dyno", cwd=self.slug, env=self.environment)

    def release(self):
        self.start("release")
        self.running.pop("release").finish()

    def run(self, *arguments, **changes):
        options = {"cwd": self.slug, "env": self.environment | changes, "capture_output": True, "text": True}
        return subprocess.run([BIN / "kasir", *arguments], timeout=120, **options)

    def _processes(self):
        family = (psutil.Process(dyno.process.pid).children(recursive=True) for dyno in self.running.values())
        return [
            child for children in family for child in children if not any("honcho" in w for w in child.cmdline()[:2])
        ]

    def terminate(self):
        """SIGTERM to every process, as Heroku sends it. Gives each type's exit status; None is too late."""
        processes = self._processes()
        for process in processes:
            if process.name() != "sh":  # honcho's shell would report the signal as its own death
                process.terminate()
        _, late = psutil.wait_procs(processes, KILLED_AFTER_SECONDS)
        statuses = {name: None if late else dyno.process.wait(30) for name, dyno in self.running.items()}
        for process in late:
            process.kill()
        self.kill()
        return statuses

    def kill(self):
        while self.running:
            dyno = self.running.popitem()[1]
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(dyno.process.pid).children(recursive=True):
                    child.kill()
            dyno.reap()

    def log(self):
        return "".join(path.read_text() for path in sorted(self.log_folder.glob("*.dyno")))

    def log_lines(self):
        """What Kasir wrote, without honcho's prefix. Each line has to be JSON."""
        return [json.loads(line) for line in re.findall(r"^\S+ \w+\.1 +\| (.*)$", self.log(), re.MULTILINE)]


class Visitor:
    def __init__(self, url, authority_file):
        self.url, self.session = url, requests.Session()
        self.session.verify, self.session.trust_env = str(authority_file), False

    def get(self, path):
        return self.session.get(self.url + path, timeout=90)

    def submit(self, page, **fields):
        """Post the page's main form, with its hidden fields."""
        form = BeautifulSoup(page.text, "html.parser").select_one("main form[method=post]")
        hidden = {field["name"]: field.get("value", "") for field in form.select("input[type=hidden]")}
        return self.session.post(urljoin(page.url, form.get("action", "")), hidden | fields, timeout=90)

    def order(self, amount):
        choice = {"amount": amount, "method": "qris"}
        confirmation = self.submit(self.get("/forex/deposit"), **choice)
        return self.submit(confirmation, **choice, step="confirm").url.rpartition("/")[2]

    def is_healthy(self):
        with suppress(requests.ConnectionError):
            return self.get("/healthz").ok
        return False
