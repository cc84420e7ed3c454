"""A refused MT5 sign-in is retried slowly, and health comes from the connections that carry the money."""

import time

import pytest
from click.testing import CliRunner
from flask.testing import FlaskClient

from app import cli
from cashier.gateways.mt5 import Connection, SignInRefused
from cashier.gateways.mt5 import pool as pool_module
from cashier.monitoring import heartbeats
from cashier.providers.mt5_servers import pool_for
from models.alarms import Alarm, AlarmKind
from models.deposits import DepositState
from tests.support.world import wait_until


@pytest.fixture
def health(app, world):
    def health():
        world.run_jobs("probes", rounds=1)
        for process in heartbeats.PROCESSES:
            heartbeats.beat(process)
        answer = FlaskClient(app, app.response_class).get("/healthz")
        return answer.status_code, answer.json["money"]

    return health


def alarms(world):
    return world.all(Alarm, Alarm.kind == AlarmKind.MT5_DOWN, Alarm.cleared_at.is_(None))


def refuse_sign_ins(sandbox, count):
    fault_id = sandbox.add_fault("mt5", "auth/answer", "error_before", status=403, count=count)
    return lambda: next(fault.fired for fault in sandbox.faults() if fault.id == fault_id)


def test_every_health_report_shows_that_the_money_workers_sign_in_was_refused(world, sandbox, health, sign_in):
    pool_for(world.server.id).call(Connection.ping)  # the other connection works throughout
    refuse_sign_ins(sandbox, 1)
    assert health() == (503, "waiting")
    assert len(alarms(world)) == 1
    assert "Down" in sign_in(world.staff).visit("/admin").page.select("#systems .item")[-1].text
    doctor = CliRunner().invoke(cli, ["doctor"], catch_exceptions=False)
    assert (doctor.exit_code, "the money worker is not connected" in doctor.stdout) == (1, True)


def test_money_moves_again_by_itself_after_one_refusal(world, sandbox, health, monkeypatch):
    monkeypatch.setattr(pool_module, "FIRST_REFUSAL_SECONDS", 0.3)
    refusals = refuse_sign_ins(sandbox, 1)
    deposit = world.deposit()
    world.run_until(lambda: deposit.state is DepositState.CREDITED)
    assert (refusals(), health(), alarms(world), len(world.deals())) == (1, (200, "moving"), [], 1)


def test_all_pools_share_one_retry_in_five_minutes(world, sandbox, monkeypatch):
    monkeypatch.setattr(pool_module, "FIRST_REFUSAL_SECONDS", 0.05)
    monkeypatch.setattr(pool_module, "TURN_POLL_SECONDS", 0.05)
    refusals = refuse_sign_ins(sandbox, 1000)
    pools = [pool_for(world.server.id), pool_for(world.server.id, for_money=True)]
    wait_until(lambda: refusals() == 3)  # each pool's first try, and one retry
    time.sleep(0.5)
    for pool in pools:
        with pytest.raises(SignInRefused):
            pool.call(Connection.ping)
    assert refusals() == 3


def test_healthz_does_not_say_moving_while_mt5_is_down(world, sandbox, health):
    assert health() == (200, "moving")
    sandbox.switch("mt5", on=False)
    assert health() == (503, "waiting")
    sandbox.switch("mt5", on=True)
    wait_until(lambda: health() == (200, "moving"))
