"""A rehearsal and real money never share a key, a database or an MT5 server."""

import psycopg
import pytest
from click.testing import CliRunner

from app import cli, create_app
from cashier.core.settings import settings
from models.base import db
from tests.deploy.one_server import KEYS, new_rehearsal
from tests.support.sandbox import running_sandbox


def test_a_sandbox_with_a_seed_takes_the_fresh_keys_and_not_the_public_ones(app, monkeypatch):
    fresh = new_rehearsal()
    monkeypatch.setenv("SANDBOX_SEED", fresh["SANDBOX_SEED"])
    with running_sandbox() as sandbox:

        def working(**variables):
            report = CliRunner().invoke(cli, ["doctor"], env=sandbox.environment() | variables).stdout
            return [name for name in ("xendit", "midtrans") if f"{name}: payouts can draw" in report]

        assert working() == []
        assert working(REHEARSAL="true", **{name: fresh[name] for name in KEYS}) == ["xendit", "midtrans"]


def test_a_rehearsal_refuses_a_database_that_is_in_use(app):
    rehearsing = create_app(settings().model_copy(update={"rehearsal": True}), serves_api=False)
    with rehearsing.app_context(), pytest.raises(psycopg.OperationalError, match="not made for a rehearsal"):
        db.engine.raw_connection()


def test_a_rehearsals_mt5_password_is_refused_elsewhere_and_only_a_rehearsal_has_the_notice(world, administrator):
    password = new_rehearsal()["SANDBOX_MT5_PASSWORD"]
    page = administrator.submit(f"/admin/settings/servers/{world.server.id}", manager_password=password, expect=422)
    assert "This is a rehearsal's password" in page.words
    assert "No money here is real" not in page.words
