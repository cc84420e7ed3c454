"""Private servers for each test process, started when a test first needs them.

Fixtures in any module of tests/support are loaded too.
"""

import os
import pkgutil
import secrets
from pathlib import Path

import pytest
from flask_migrate import upgrade
from limits.storage import RedisStorage
from limits.strategies import FixedWindowRateLimiter

from app import create_app
from cashier.web.rate_limits import limiter
from models.base import db
from sandbox.demo.servers import HOST, Postgres, Redis
from translations.catalogues import FOLDER, LOCALES, compile_catalogues

SUPPORT = Path(__file__).parent / "support"
pytest.register_assert_rewrite("tests.support")
pytest_plugins = [f"tests.support.{module.name}" for module in pkgutil.iter_modules([str(SUPPORT)])]

INHERITED_VARIABLES = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "LD_LIBRARY_PATH")
QUICK_SETTINGS = {
    "RATE_LIMITS": "false",
    "CLOCK_SECONDS": "0.2",
    "RETRY_SECONDS": "0.05",
    "WEB_CONCURRENCY": "1",
}


def pytest_sessionstart():
    compiled = [FOLDER / locale / "LC_MESSAGES" / "messages.mo" for locale in LOCALES]
    edited_at = max(path.stat().st_mtime for path in FOLDER.glob("*/*.po"))
    if not all(path.exists() and path.stat().st_mtime > edited_at for path in compiled):
        compile_catalogues()


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres"), durable=False) as server:
        yield server


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def kasir_settings(postgres_server, redis_server, sandbox_server):
    return {
        **sandbox_server.environment(),
        "DATABASE_URL": postgres_server.create_database("kasir"),
        "REDIS_URL": redis_server.url,
        "SECRET_KEY": secrets.token_hex(32),
        "ENCRYPTION_KEYS": secrets.token_hex(32),
        "HOST": HOST,
        "BASE_URL": "http://localhost",
        "MAIL_FROM": "kasir@example.com",
        **QUICK_SETTINGS,
    }


@pytest.fixture(scope="session")
def migrated_app(kasir_settings):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in kasir_settings.items():
            patch.setenv(name, value)
        app = create_app()
    app.testing = True
    app.extensions["security"].pwd_context.update(argon2__memory_cost=8, argon2__rounds=1)
    with app.app_context():
        upgrade()
    yield app
    with app.app_context():
        db.engine.dispose()


def reset_limiter(app):
    """Every app in a process shares one limiter. It counts in the newest app's Redis, and in memory after an outage."""
    limiter._storage = RedisStorage("redis://", connection_pool=app.extensions["redis"].connection_pool)
    limiter._limiter = FixedWindowRateLimiter(limiter._storage)
    limiter._storage_dead = False
    limiter._fallback_storage.reset()


@pytest.fixture
def app(migrated_app, database_snapshot, kasir_settings, sandbox, monkeypatch):
    """The app, with its context pushed, on a freshly migrated database. Changes to settings() last for one test."""
    for name, value in kasir_settings.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setitem(migrated_app.extensions, "settings", migrated_app.extensions["settings"].model_copy())
    database_snapshot.restore()
    migrated_app.extensions["redis"].flushall()
    reset_limiter(migrated_app)
    with migrated_app.app_context():
        yield migrated_app


@pytest.fixture
def environment(app, kasir_settings):
    """For a real child process, such as `python -m app worker`, on the same servers as `app`."""
    inherited = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
    return {**inherited, "PYTHONPATH": app.root_path, "PYTHONUNBUFFERED": "1", **kasir_settings}
