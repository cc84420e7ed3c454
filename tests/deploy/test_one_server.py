"""The route in deploy-on-one-server.md and rehearse.md, from an empty database to a restored backup."""

import os
import re
import secrets
import sys
import time
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urljoin

import psycopg
import pytest
from bs4 import BeautifulSoup
from passlib.totp import TOTP

from sandbox.control import SandboxControl
from sandbox.demo.seed.people import placeholder_image
from sandbox.demo.servers import HOST, Redis
from sandbox.demo.stack import is_listening
from tests.deploy.host import Visitor
from tests.deploy.one_server import DEPLOY, OneServer
from tests.support.people import PASSWORD, link_in

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="the route is for Linux")]

THREE = ("kasir-web", "kasir-worker", "kasir-clock")
SEPARATE_WORKERS = ("kasir-worker@payments", "kasir-worker@money", "kasir-worker@background")
CUSTOMER = "trader@example.com"
IDENTITY = {"legal_name": "Demo Trader", "nik": "3171010101900099", "birth_date": "01-01-1990", "phone": "081200000099"}


@pytest.fixture
def server(tmp_path, postgres_server, redis_url):
    """It is stopped before its Redis."""
    installed = OneServer(tmp_path / "root", postgres_server)
    yield installed
    installed.kill()
    print(installed.log()[-12000:])


@pytest.fixture
def databases(postgres_server):
    """Two empty databases, whose owner is no superuser."""
    owner, password = f"kasir_{secrets.token_hex(4)}", secrets.token_hex(16)
    with psycopg.connect(postgres_server.url, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {owner} LOGIN PASSWORD '{password}'")
        for name in (owner, f"{owner}_rehearsal"):
            connection.execute(f"CREATE DATABASE {name} OWNER {owner}")
    live = f"postgresql://{owner}:{password}@{HOST}:{postgres_server.port}/{owner}"
    return SimpleNamespace(live=live, rehearsal=f"{live}_rehearsal")


@pytest.fixture
def redis_url(tmp_path):
    with Redis(tmp_path) as redis:
        yield redis.url


def wait_until(condition, seconds):
    """Ask slowly, because the rate limits are on."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.5)
    return result


def fill_in_settings(server, **values):
    text = server.localised((DEPLOY / "kasir.env").read_text())
    for name, value in values.items():
        text, count = re.subn(f"(?m)^{name}=.*", f"{name}='{value}'", text)
        assert count == 1
    (server.root / "etc/kasir/kasir.env").write_text(text)


def press(visitor, page, button, files=None, **fields):
    """Post the form that has this button, with the values that it shows."""
    buttons = BeautifulSoup(page.text, "html.parser").select("main form [type=submit]")
    (pressed,) = [each for each in buttons if button in (each.text or each["value"])]
    form = pressed.find_parent("form")
    inputs = form.select("input[name]:not([type=file], [type=radio], [type=checkbox]), input[checked]")
    shown = {each["name"]: each.get("value", "") for each in [*inputs, pressed] if each.get("name")}
    for select in form.select("select"):
        shown[select["name"]] = (select.select_one("[selected]") or select.option)["value"]
    return visitor.session.post(urljoin(page.url, form.get("action", "")), shown | fields, files=files, timeout=90)


def words(page):
    return " ".join(BeautifulSoup(page.text, "html.parser").main.text.split())


def new_visitor(server):
    visitor = Visitor(server.url, server.authority_file)
    visitor.session.headers["Accept-Language"] = "en"
    return visitor


def first_administrator(server):
    invitation = server.shell("kasir staff add you@example.com --role administrator --show-link")
    staff = new_visitor(server)
    invited = staff.session.get(re.search(r"https://\S+", invitation)[0])
    staff.submit(invited, password=PASSWORD, password_confirm=PASSWORD)
    enrolling = staff.submit(staff.get("/login"), email="you@example.com", password=PASSWORD)
    new_key = staff.submit(enrolling, setup="authenticator")
    key = re.search(r"([A-Z2-7]{4}[- ]){7}[A-Z2-7]{4}", new_key.text)[0]
    staff.submit(new_key, code=TOTP(key).generate().token)
    language = BeautifulSoup(staff.get("/admin").text, "html.parser").select_one("#language-form")
    token = language.select_one("[name=csrf_token]")["value"]
    staff.session.post(server.url + language["action"], {"csrf_token": token, "language": "en"})
    return staff


def connect_mt5(staff, address, password):
    details = {"name": "Rehearsal", "api_url": address, "manager_login": "1000", "next_login": "700000"}
    details |= {"live_pool_target": "2", "live_pool_group": "real\\std"}
    details |= {"demo_pool_target": "2", "demo_pool_group": "demo\\std"}
    form = staff.get("/admin/settings/servers/new")
    assert "connects only to the sandbox" in words(press(staff, form, "Save", **details, manager_password="Real#123"))
    assert press(staff, form, "Save", **details, manager_password=password).ok
    assert press(staff, staff.get("/admin/settings/servers/1/groups/new"), "Save").ok


def verified_customer(server, sandbox, staff):
    customer = new_visitor(server)
    customer.submit(customer.get("/register"), email=CUSTOMER, password=PASSWORD)
    customer.session.get(link_in(wait_until(lambda: sandbox.mail(CUSTOMER), 90)[0]))
    customer.submit(customer.get("/login"), email=CUSTOMER, password=PASSWORD)
    # Larger than nginx's default limit, as a phone's photo is.
    photos = {name: ("photo.jpg", placeholder_image(name) + bytes(2_000_000)) for name in ("ktp", "selfie")}
    sent = press(customer, customer.get("/forex/verification"), "Send for verification", photos, **IDENTITY)
    assert sent.ok, words(sent)
    approved = press(staff, staff.get("/admin/verifications/1"), "Approve identity")
    assert approved.ok, words(approved)
    return customer


def deposit(customer, sandbox):
    reference = customer.order("5.000.000")
    assert sandbox.pay(reference).webhook_statuses == [200]
    wait_until(lambda: any(reference in deal.comment for deal in sandbox.deals()), 90)
    wait_for_receipt(customer, reference)
    return reference


def wait_for_receipt(customer, reference):
    wait_until(lambda: "Deposit receipt" in customer.get(f"/forex/deposit/{reference}").text, 60)


def reconcile_after_restore(server, database_url):
    """Production waits five minutes for MT5's history. Interrupt that wait, age the pause, and run it again."""
    with psycopg.connect(database_url, autocommit=True) as connection:
        server.spawn("reconcile", "kasir reconcile --restored")
        aged = "UPDATE pauses SET created_at = created_at - interval '5 minutes' WHERE scope = 'restore'"
        wait_until(lambda: "Waiting" in server.log(), 60)
        server.running.pop("reconcile").reap()
        assert connection.execute(aged).rowcount == 1
    return server.shell("kasir reconcile")


def test_a_rehearsal_on_one_server_takes_deposits_is_restored_and_cannot_go_live(server, databases, redis_url):
    own_secrets = {name: secrets.token_hex(32) for name in ("SECRET_KEY", "ENCRYPTION_KEYS", "METRICS_TOKEN")}
    own = {"DATABASE_URL": databases.live, "REDIS_URL": redis_url, **own_secrets}
    fill_in_settings(server, **own)
    make_keys = "/opt/kasir/venv/bin/python -m sandbox.rehearsal --port 8900 --smtp-port 8925"
    server.shell(f"{make_keys} > /etc/kasir/rehearsal.env")
    server.shell("""echo "DATABASE_URL='$URL'" >> /etc/kasir/rehearsal.env""", URL=databases.rehearsal)
    server.shell("kasir db upgrade")
    server.start("kasir-sandbox", *THREE)
    wait_until(lambda: is_listening(server.ports[8000]), 120)
    server.start_nginx()
    wait_until(new_visitor(server).is_healthy, 120)
    staff = first_administrator(server)
    assert "No money here is real" in words(staff.get("/admin/setup"))
    overview = staff.get("/admin")
    assert (overview.status_code, overview.history) == (200, [])
    assert overview.headers["Strict-Transport-Security"]
    plain = staff.session.get(f"http://localhost:{server.ports[80]}/login", allow_redirects=False)
    assert plain.headers["Location"] == "https://localhost/login"

    assert is_listening(server.ports[8900])
    with closing(SandboxControl(f"http://{HOST}:{server.ports[8900]}")) as sandbox:
        connect_mt5(staff, f"{sandbox.url}/api", server.variables()["SANDBOX_MT5_PASSWORD"])
        customer = verified_customer(server, sandbox, staff)
        wait_until(lambda: len(set(re.findall(r"7000\d\d", words(customer.get("/"))))) == 2, 90)
        first = deposit(customer, sandbox)
        doctor = server.shell("kasir doctor --test-chat")
        print(doctor)
        assert "this is a rehearsal" in doctor
        assert "the webhook took a test message" in doctor

        server.start("kasir-backup")
        server.running.pop("kasir-backup").finish()
        (dump,) = (server.root / "var/backups/kasir").iterdir()
        assert dump.stat().st_mode & 0o077 == 0
        after_backup = deposit(customer, sandbox)
        assert server.stop(*THREE) == [0, 0, 0]

        restore = 'pg_restore --clean --if-exists --no-owner --single-transaction --dbname "$URL" "$DUMP"'
        server.shell(restore, URL=databases.rehearsal, DUMP=str(dump))
        assert "The gap is covered" in reconcile_after_restore(server, databases.rehearsal)
        server.start("kasir-web", "kasir-clock", *SEPARATE_WORKERS)
        wait_until(customer.is_healthy, 120)
        for reference in (first, after_backup):
            wait_for_receipt(customer, reference)
        assert [deal.comment[4:14] for deal in sandbox.deals() if "DEP:" in deal.comment] == [first, after_backup]
    assert server.stop("kasir-web", "kasir-clock", *SEPARATE_WORKERS) == [0] * 5
    assert " /reset " in server.log()
    assert "/reset/" not in server.log()

    # Going live: the rehearsal's settings go, and real keys come.
    (server.root / "etc/kasir/rehearsal.env").unlink()
    real = {"XENDIT_API_KEY": f"xnd_production_{secrets.token_hex(16)}", "XENDIT_CALLBACK_TOKEN": secrets.token_hex(16)}
    fill_in_settings(server, **own, **real, SMTP_URL=f"smtp://{HOST}:{server.ports[8925]}")
    server.shell("kasir db upgrade")
    server.shell(restore, URL=databases.live, DUMP=str(dump))
    assert "made-up money" in server.shell("kasir db upgrade", expect=1)


def test_systemd_accepts_the_units(server):
    units = [file.name.replace("@.", "@money.") for file in server.units.iterdir() if file.is_file()]
    verify = f'SYSTEMD_UNIT_PATH="$UNITS:" systemd-analyze verify --recursive-errors=no {" ".join(units)}'
    assert server.shell(verify, UNITS=str(server.units)) == ""
    common = server.units / "kasir-.service.d/common.conf"
    common.write_text(common.read_text().replace("KillMode=mixed", "KillMode=typo"))
    assert "typo" in server.shell(f"{verify} || true", UNITS=str(server.units))  # so it reads the shared lines too


def test_nginx_admits_kasirs_largest_upload(app):
    megabytes = int(re.search(r"client_max_body_size (\d+)m", (DEPLOY / "nginx.conf").read_text())[1])
    assert max(getattr(view, "body_limit_bytes", 0) for view in app.view_functions.values()) < megabytes * 2**20


def test_a_backup_removes_only_its_own_old_dumps_and_only_after_it_is_copied(server, databases):
    folder, name = server.root / "var/backups/kasir", databases.live.rpartition("/")[2]
    old, recent, others = (folder / f"{stem}Z.dump" for stem in (f"{name}-1", f"{name}-2", f"{name}_rehearsal-1"))
    for file, days in ((old, 32), (recent, 29), (others, 32)):
        file.touch()
        os.utime(file, (time.time() - days * 86400,) * 2)
    backup = "kasir-backup /var/backups/kasir"
    server.shell(backup, expect=2, DATABASE_URL=f"{databases.live}_missing")
    assert set(folder.iterdir()) == {old, recent, others}
    server.shell(backup, expect=1, DATABASE_URL=databases.live, BACKUP_COPY_COMMAND="false")
    assert old.exists()
    server.shell(backup, DATABASE_URL=databases.live, BACKUP_COPY_COMMAND=f'cp "$1" {server.root}/copy')
    assert (old.exists(), recent.exists(), others.exists()) == (False, True, True)
    assert (server.root / "copy").read_bytes().startswith(b"PGDMP")
