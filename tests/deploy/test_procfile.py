"""The committed Procfile as production runs it. Commit first: this clones the repository."""

import secrets
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import trustme
from sqlalchemy import select

from cashier.db.enqueue import connect_redis
from cashier.db.transactions import transaction
from models.base import db
from models.deposits import Deposit, DepositState
from sandbox.demo.servers import HOST, free_port
from sandbox.demo.stack import PROCESS_TYPES
from sandbox.settings import MT5_PASSWORD
from tests.deploy.host import ROOT, Dynos, Visitor, build_slug, router, self_signed_redis
from tests.support.people import PASSWORD, link_in
from tests.support.sandbox import running_sandbox
from tests.support.world import World, wait_until

pytestmark = pytest.mark.slow

BASE_URL = "https://kasir.example.com"  # only ever read: every request goes to the router on loopback
STOPPED_CLEANLY = dict.fromkeys(PROCESS_TYPES, 0)

pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout to clone")


@pytest.fixture
def production(app, kasir_settings, tmp_path, monkeypatch):
    keys = {
        "XENDIT_API_KEY": f"xnd_development_{secrets.token_hex(16)}",
        "XENDIT_CALLBACK_TOKEN": secrets.token_hex(16),
    }
    authority, authority_file, port = trustme.CA(), tmp_path / "authority.pem", free_port()
    authority.cert_pem.write_to_path(authority_file)
    # Production refuses every key that the sandbox takes, so this sandbox is patched. It trusts the router too.
    (tmp_path / "sitecustomize.py").write_text(f"import sandbox.settings\nvars(sandbox.settings).update({keys})\n")
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{ROOT}")
    monkeypatch.setenv("SSL_CERT_FILE", str(authority_file))
    with ExitStack() as stack:
        url = stack.enter_context(router(authority, port))
        sandbox = stack.enter_context(running_sandbox("--kasir-url", url))
        environment = {
            **keys,
            **{name: sandbox.environment()[name] for name in ("XENDIT_URL", "JISDOR_URL", "SMTP_URL")},
            **{name: kasir_settings[name] for name in ("SECRET_KEY", "ENCRYPTION_KEYS", "MAIL_FROM", "HOST")},
            "DATABASE_URL": kasir_settings["DATABASE_URL"].replace("postgresql://", "postgres://"),
            "REDIS_URL": stack.enter_context(self_signed_redis(tmp_path, secrets.token_hex(16))),
            "REDIS_VERIFY_TLS": "false",
            "BASE_URL": BASE_URL,
            "PORT": str(port),
            # Far longer than a platform waits, so that no timeout does the stopping.
            "MT5_TIMEOUT_SECONDS": "150",
            "PROVIDER_TIMEOUT_SECONDS": "150",
        }
        dynos = Dynos(tmp_path / "app", environment, tmp_path)
        stack.callback(lambda: print(dynos.log()[-8000:]))
        stack.callback(sandbox.release, drop=True)
        stack.callback(dynos.kill)
        yield SimpleNamespace(dynos=dynos, world=World(app, sandbox), visitor=Visitor(url, authority_file))


def deploy(dynos, visitor):
    shutil.rmtree(dynos.slug, ignore_errors=True)
    build_slug(dynos.slug)
    dynos.release()
    for name in PROCESS_TYPES:
        dynos.start(name)
    wait_until(visitor.is_healthy, 180)


def test_the_procfile_takes_deposits_stops_in_time_and_loses_nothing_with_its_disk(production):
    dynos, world, visitor = production.dynos, production.world, production.visitor
    sandbox, email = world.sandbox, world.customer.email

    def state_of(reference):
        with transaction():
            return db.session.scalar(select(Deposit.state).filter_by(reference=reference))

    deploy(dynos, visitor)
    login = visitor.get("/login")
    assert "Kata sandi" in login.text  # the compiled translations moved with the slug
    assert login.headers["Strict-Transport-Security"].startswith("max-age=")
    assert [(cookie.name, cookie.secure) for cookie in visitor.session.cookies] == [("__Host-kasir", True)]

    visitor.submit(visitor.get("/reset"), email=email)
    link = link_in(wait_until(lambda: sandbox.mail(email), 90)[0])
    assert link.startswith(f"{BASE_URL}/reset/")
    assert visitor.get(urlsplit(link).path).ok
    assert visitor.submit(visitor.get("/login"), email=email, password=PASSWORD).url.startswith(f"{visitor.url}/forex")

    first = visitor.order("5.000.000")
    assert sandbox.pay(first).webhook_statuses == [200]
    wait_until(lambda: state_of(first) is DepositState.CREDITED, 90)
    with connect_redis(f"{dynos.environment['REDIS_URL']}?ssl_cert_reqs=none", 30) as redis:
        assert redis.keys("LIMITS*"), "the limiter counts in Redis, not in its fallback"

    # MT5 books a second deposit and never answers, while the provider hangs on a third order.
    second = visitor.order("1.000.000")
    sandbox.add_fault("mt5", "/trade/balance", "hold_reply")
    sandbox.add_fault("xendit", "/payment_requests", "hold_request", method="POST")
    sandbox.pay(second)
    with ThreadPoolExecutor() as background:
        background.submit(visitor.order, "2.000.000")
        sandbox.wait_until_held(2, timeout_seconds=90)
        assert dynos.terminate() == STOPPED_CLEANLY
    sandbox.release(drop=True)
    assert state_of(second) is not DepositState.CREDITED
    written = subprocess.check_output(["git", "status", "--porcelain", "--ignored"], cwd=dynos.slug, text=True)
    assert [line for line in written.splitlines() if "__pycache__" not in line and "translations/" not in line] == []

    deploy(dynos, visitor)
    world.make_all_due()
    wait_until(lambda: state_of(second) is DepositState.CREDITED, 90)
    assert [deal.comment.partition("-")[0] for deal in world.deals()] == [f"DEP:{first}", f"DEP:{second}"]
    assert str(world.deals()[1].ticket) in visitor.get(f"/forex/deposit/{second}").text  # still signed in

    db.session.rollback()  # the database ends a transaction that idles
    doctor = dynos.run("doctor", REDIS_VERIFY_TLS="")
    assert [line for line in doctor.stdout.splitlines() if line.startswith("FAIL")] == [
        "FAIL  redis: its certificate is not trusted"
    ]
    assert "API password is a sample" in doctor.stdout
    assert dynos.terminate() == STOPPED_CLEANLY

    lines = dynos.log_lines()
    of_first = [line for line in lines if line.get("reference") == first]
    assert "deposits.credited" in [line["message"] for line in of_first]
    assert any(line.get("request_id", "").startswith("router-") for line in of_first)
    assert any("certificate is not verified" in line["message"] for line in lines)
    hidden = [value for name, value in dynos.environment.items() if name.endswith(("_KEY", "_KEYS", "_TOKEN"))]
    hidden += [urlsplit(dynos.environment[name]).password for name in ("DATABASE_URL", "REDIS_URL")]
    hidden += [
        PASSWORD,
        MT5_PASSWORD,
        link.rpartition("/")[2],
        visitor.session.cookies.get("__Host-kasir", domain=HOST),
    ]
    assert [secret for secret in hidden if secret in dynos.log() + doctor.stdout + doctor.stderr] == []
