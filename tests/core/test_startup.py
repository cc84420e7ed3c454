import json
import logging
import pkgutil
import signal
import subprocess
import sys
import time

import pytest
import requests
from cryptography.fernet import InvalidToken
from pydantic import SecretStr
from sqlalchemy import text

from app import exported
from cashier.cli.main import SUBCOMMANDS
from cashier.core import logs, startup
from cashier.core.settings import settings
from models.base import db
from sandbox.demo.servers import free_port

KASIR = [sys.executable, "-m", "app"]


def run(*arguments, environment):
    return subprocess.run([*KASIR, *arguments], env=environment, capture_output=True, text=True, timeout=60)


def test_help_needs_no_settings(app):
    result = run("--help", environment={"PYTHONPATH": app.root_path})
    assert (result.returncode, result.stderr) == (0, "")
    assert all(f"  {name} " in result.stdout for name in ("db", "demo", "web"))


def test_help_imports_nothing_of_the_app(app):
    result = run("--help", environment={"PYTHONPATH": app.root_path, "PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "flask" in imported
    assert not imported & {"admin", "jobs", "models", "pydantic", "redis", "sqlalchemy"}


def test_every_command_is_listed_under_its_own_name():
    listed = {name: pkgutil.resolve_name(subcommand.import_name) for name, subcommand in SUBCOMMANDS.items()}
    assert all(command.name == name for name, command in listed.items())
    assert {*exported("admin.commands", "command"), *exported("jobs", "command")} <= set(listed.values())


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("DATABASE_URL", "", "DATABASE_URL is not set"),
        ("DATABASE_URL", "mysql://kasir:hunter2@127.0.0.1/kasir", "DATABASE_URL must start with postgresql://"),
        ("REDIS_URL", "hunter2", "REDIS_URL must look like"),
        ("SECRET_KEY", "hunter2", "SECRET_KEY needs 32"),
        ("ENCRYPTION_KEYS", f"{'k' * 40},hunter2", "ENCRYPTION_KEYS needs 32"),
    ],
)
def test_a_bad_setting_is_named_without_its_value(app, monkeypatch, name, value, message):
    monkeypatch.setenv(name, value)
    with pytest.raises(startup.BadSettings, match=message) as raised:
        startup.load_settings()
    assert "hunter2" not in str(raised.value)


def test_a_command_without_its_settings_prints_one_line(environment):
    result = run("db", "upgrade", environment=environment | {"SECRET_KEY": ""})
    assert (result.returncode, result.stderr) == (1, "Error: Check the settings: SECRET_KEY is not set.\n")


def test_an_old_encryption_key_still_decrypts_behind_a_new_one(app):
    def cipher(keys):
        return startup.cipher(settings().model_copy(update={"encryption_keys": SecretStr(keys)}))

    old, new = "o" * 32, "n" * 32
    sealed = cipher(old).encrypt(b"secret")
    assert cipher(f"{new}, {old}").decrypt(sealed) == b"secret"
    with pytest.raises(InvalidToken):
        cipher(new).decrypt(sealed)


def test_database_sessions_are_in_utc_and_cannot_hold_locks_for_ever(app):
    names = ("timezone", "idle_in_transaction_session_timeout", "lock_timeout")
    assert [db.session.scalar(text(f"SHOW {name}")) for name in names] == ["UTC", "30s", "20s"]


def test_a_log_line_has_the_request_id_and_reference_and_no_secrets(app, capsys):
    logs.configure()
    with app.test_request_context(headers={"X-Request-Id": "request-1234"}):
        message = "redis://:hunter2@127.0.0.1/0 failed on /reset/eyJhbGciOiJIUzI1NiJ9.abcdef.ghijkl"
        logging.getLogger("test").warning(message, extra={"reference": "7K2M9QX4AB"})
    line = json.loads(capsys.readouterr().err)
    assert line["message"] == "redis://[hidden]@127.0.0.1/0 failed on /reset/[hidden]"
    assert (line["request_id"], line["reference"], line["level"]) == ("request-1234", "7K2M9QX4AB", "WARNING")


def test_a_row_that_postgresql_quotes_stays_out_of_the_log(capsys):
    logs.configure()
    logging.getLogger("test").error('Failing row contains (1, "hunter2", C:\\x).\nnext line')
    assert json.loads(capsys.readouterr().err)["message"] == "Failing row contains [hidden]\nnext line"


def test_the_web_server_answers_and_stops_cleanly_on_sigterm(environment):
    port = free_port()
    web = subprocess.Popen([*KASIR, "web"], env=environment | {"PORT": str(port)}, stderr=subprocess.PIPE, text=True)
    try:
        response = None
        while response is None and web.poll() is None:
            try:
                response = requests.get(f"http://127.0.0.1:{port}/nowhere", timeout=30)
            except requests.ConnectionError:
                time.sleep(0.1)
    finally:
        web.send_signal(signal.SIGTERM)
        log = web.communicate(timeout=30)[1]
    assert (response.status_code, web.returncode) == (404, 0)
    assert {json.loads(line)["level"] for line in log.splitlines()} <= {"INFO", "WARNING"}
