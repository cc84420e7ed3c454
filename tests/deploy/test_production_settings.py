import json
import os
import re
import secrets
import subprocess
from pathlib import Path

import pytest

from cashier.core import settings_checks, startup
from cashier.core.settings import Settings
from cashier.db.enqueue import WORKER_PROCESSES
from cashier.doctor.infrastructure import most_database_connections
from cashier.gateways.settings import GatewaySettings
from sandbox.demo.stack import PROCESS_TYPES, RELEASE
from sandbox.settings import kasir_environment
from tests.deploy.one_server import KEYS, new_rehearsal

ROOT = Path(__file__).parents[2]
FIELDS = {
    f"{kind.model_config['env_prefix']}{name}".upper(): field
    for kind in (Settings, *GatewaySettings.__subclasses__())
    for name, field in kind.model_fields.items()
}
SANDBOX = kasir_environment("http://127.0.0.1:8900", 8925)
APP_JSON = json.loads((ROOT / "app.json").read_text())


@pytest.fixture
def load(monkeypatch):
    """Loads a sound production's settings, with these changes."""
    sound = {
        "DATABASE_URL": "postgres://kasir:hunter2@127.0.0.1:5432/kasir",
        "REDIS_URL": "rediss://:hunter2@127.0.0.1:6380",
        "BASE_URL": "https://kasir.example.com",
        "SECRET_KEY": secrets.token_hex(32),
        "ENCRYPTION_KEYS": secrets.token_hex(32),
        "SMTP_URL": "smtp://kasir:hunter2@127.0.0.1:587",
        "MAIL_FROM": "kasir@example.com",
        "XENDIT_API_KEY": f"xnd_production_{secrets.token_hex(16)}",
        "XENDIT_CALLBACK_TOKEN": secrets.token_hex(16),
    }

    def load(**changes):
        for name in FIELDS.keys() & os.environ.keys():
            monkeypatch.delenv(name)
        for name, value in (sound | changes).items():
            monkeypatch.setenv(name, value)
        return startup.load_settings()

    return load


def procfile(**variables):
    """Each process's command, as a shell expands it."""
    script = "".join(f"echo {line}\n" for line in (ROOT / "Procfile").read_text().splitlines())
    expanded = subprocess.check_output(["/bin/sh", "-c", script], env=variables, text=True)
    return dict(line.split(": ") for line in expanded.splitlines())


def refusal(load, **changes):
    with pytest.raises(startup.BadSettings) as raised:
        load(**changes)
    assert "hunter2" not in str(raised.value)
    return str(raised.value)


def test_sound_settings_start_as_production_with_herokus_address_forms(load):
    settings = load()
    assert settings.is_production
    assert settings.database_url.startswith("postgresql+psycopg://")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("BASE_URL", ""),
        ("BASE_URL", "http://kasir.example.com"),
        ("BASE_URL", "http://localhost.example.com"),
        ("BASE_URL", "http://0.0.0.0:8000"),
        ("BASE_URL", "http://kasir.example.com\\@localhost"),
        ("SECRET_KEY", "a" * 64),
        ("SECRET_KEY", "abcdefghij" * 4),
        ("SECRET_KEY", "please-change-me-before-going-live-hunter2"),
        ("ENCRYPTION_KEYS", "k" * 40),
        ("METRICS_TOKEN", "hunter2"),
        ("XENDIT_CALLBACK_TOKEN", "hunter2"),
        ("XENDIT_CALLBACK_TOKEN", ""),
        ("SMTP_URL", ""),
        ("SMTP_URL", "smtp://kasir:hunter2/x@127.0.0.1"),
        ("DATABASE_URL", "postgres://kasir:x@127.0.0.1:hunter2/kasir"),
        ("MAIL_FROM", ""),
        ("RATE_LIMITS", "off"),
        ("MT5_QUIET_SECONDS", "239"),
        ("MT5_QUIET_SECONDS", "nan"),
        ("PROVIDER_TIMEOUT_SECONDS", "soon"),
    ],
)
def test_production_refuses_an_unsafe_setting_by_name(load, name, value):
    assert name in refusal(load, **{name: value})


def test_production_refuses_each_of_the_sandboxs_credentials(load):
    # BCA_PRIVATE_KEY signs nothing that BCA would accept without the client secret, which is refused.
    credentials = {name for name in SANDBOX if name.endswith(("_KEY", "_TOKEN", "_SECRET"))} - {"BCA_PRIVATE_KEY"}
    message = refusal(load, **SANDBOX)
    assert len(credentials) == 7
    assert all(f"{name} is the sandbox's public one" in message for name in credentials)


def test_every_problem_is_named_at_once_and_no_base_url_means_production(load):
    missing = dict.fromkeys(["BASE_URL", "DATABASE_URL", "SMTP_URL", "XENDIT_API_KEY", "XENDIT_CALLBACK_TOKEN"], "")
    message = refusal(load, **missing, SECRET_KEY="a" * 40, PORT="x", RATE_LIMITS="0", MT5_QUIET_SECONDS="5")
    named = [line.split()[1] for line in message.splitlines()[1:]]
    assert sorted(named) == [
        *("BASE_URL", "DATABASE_URL", "MT5_QUIET_SECONDS", "No", "PORT", "RATE_LIMITS", "SECRET_KEY", "SMTP_URL")
    ]
    assert "No payment provider" in message


@pytest.mark.parametrize("base_url", ["http://127.0.0.1:8000", "http://localhost", "http://[::1]:8000/"])
def test_on_this_machine_the_sandbox_and_short_times_are_allowed(load, base_url):
    assert not load(**SANDBOX, BASE_URL=base_url, RATE_LIMITS="off", MT5_QUIET_SECONDS="1").is_production


def test_a_weak_encryption_key_may_stay_behind_a_strong_one_until_it_is_retired(load):
    assert len(load(ENCRYPTION_KEYS=f"{secrets.token_hex(32)},{'k' * 32}").all_encryption_keys) == 2


def test_redis_is_verified_unless_told_otherwise_and_then_the_log_says_so(load, caplog):
    startup.announce_exceptions(load())
    assert not caplog.records
    for changes in ({"REDIS_VERIFY_TLS": "false"}, {"REDIS_URL": "rediss://127.0.0.1?ssl_cert_reqs=none"}):
        caplog.clear()
        startup.announce_exceptions(load(**changes))
        assert "not verified" in caplog.text
    assert load(REDIS_VERIFY_TLS="false", REDIS_URL="redis://127.0.0.1").redis_url == "redis://127.0.0.1"


def test_the_demo_runs_the_procfiles_processes():
    assert procfile() == {
        name: " ".join(["kasir", *words]) for name, words in {"release": RELEASE, **PROCESS_TYPES}.items()
    }


def test_one_variable_gives_the_procfiles_worker_every_job():
    assert procfile(WORKER_JOBS="payments money background")["worker"].split() == ["kasir", "worker", *WORKER_PROCESSES]


def test_app_json_runs_every_process_and_its_variables_are_enough_to_start(load):
    assert {name: dynos["quantity"] for name, dynos in APP_JSON["formation"].items()} == dict.fromkeys(PROCESS_TYPES, 1)
    assert APP_JSON["env"].keys() <= FIELDS.keys()
    required = set(re.findall(r"- ([A-Z_]+) ", refusal(load, **dict.fromkeys(FIELDS, ""))))
    from_add_ons = {"DATABASE_URL", "REDIS_URL"}
    assert from_add_ons | {"SECRET_KEY", "ENCRYPTION_KEYS", "BASE_URL"} <= required <= {*APP_JSON["env"], *from_add_ons}
    fixed = {name: entry["value"] for name, entry in APP_JSON["env"].items() if "value" in entry}
    settings = load(**fixed)
    assert settings.redis_is_unverified
    assert f"| {most_database_connections(settings)} |" in (ROOT / "docs/reference/processes.md").read_text()


def test_the_shortest_quiet_period_starts(load):
    assert load(MT5_QUIET_SECONDS=str(settings_checks.SHORTEST_QUIET_SECONDS)).mt5_quiet_seconds == 240


def test_each_rehearsal_has_fresh_keys_that_start_with_productions_safeguards(load):
    first, second = new_rehearsal(), new_rehearsal()
    assert all(first[name] != second[name] for name in (*KEYS, "SANDBOX_MT5_PASSWORD", "SECRET_KEY"))
    assert load(**first, BASE_URL="https://localhost").is_production
    unsafe = {"BASE_URL": "http://localhost", "RATE_LIMITS": "off", "MT5_QUIET_SECONDS": "1"}
    message = refusal(load, **first, **unsafe)
    assert all(name in message for name in unsafe)


@pytest.mark.parametrize("base_url", ["https://kasir.example.com", "http://localhost"])
def test_only_a_rehearsal_takes_its_keys(load, base_url):
    message = refusal(load, **new_rehearsal() | {"REHEARSAL": "", "BASE_URL": base_url})
    assert all(f"{name} is a rehearsal's key" in message for name in KEYS)


@pytest.mark.parametrize("name", KEYS)
def test_a_rehearsal_takes_no_other_key(load, name):
    for key in (secrets.token_hex(16), kasir_environment("", 0)[name]):
        assert f"{name} is not a rehearsal's key" in refusal(load, **new_rehearsal() | {name: key})
