from decimal import Decimal

import pytest
from click.testing import CliRunner
from cryptography.fernet import Fernet

from app import cli
from cashier.doctor.findings import Result
from cashier.doctor.mt5_server import GroupSetup, judge_clock, judge_group
from cashier.doctor.mt5_test_login import PREFIX
from cashier.gateways.mt5 import Mt5Group
from cashier.monitoring import heartbeats
from models.accounts import Account, AccountType
from models.base import db
from models.operations import Flow
from models.policy import FIAT_USD
from models.servers import Group, Server
from sandbox.demo.servers import HOST, free_port


@pytest.fixture
def doctor(world):
    """Runs the command beside beating processes. Keywords change the environment."""

    def doctor(*arguments, beating=heartbeats.PROCESSES, **settings):
        for process in beating:
            heartbeats.beat(process)
        db.session.rollback()
        result = CliRunner().invoke(cli, ["doctor", *map(str, arguments)], env=settings, catch_exceptions=False)
        print(result.stdout)
        result.failures = [line[6:] for line in result.stdout.splitlines() if line.startswith("FAIL")]
        result.failed = {line.partition(":")[0] for line in result.failures}
        assert result.exit_code == bool(result.failures)
        return result

    return doctor


def test_a_sound_install_passes_and_no_money_moves(world, doctor):
    world.change(world.server, rate_symbol="USDIDR")
    world.new_account()
    result = doctor()
    assert result.failures == []
    for expected in ("every migration is applied", "UTC+3", "can read accounts", "USDIDR was", "midtrans: payouts can"):
        assert expected in result.stdout
    assert world.sandbox.deals() == world.sandbox.orders() == world.sandbox.payouts() == world.sandbox.mail() == []


def test_it_keeps_going_past_bad_settings_and_says_how_to_mend_each_failure(world, doctor):
    world.sandbox.switch("jisdor", on=False)
    world.add(Group(server_id=world.server.id, name="real\\cent", denomination=FIAT_USD, multiplier=1))
    world.add(Group(server_id=world.server.id, name="real\\typo", denomination=FIAT_USD))
    result = doctor(
        SECRET_KEY="",
        PORT="x",
        MIDTRANS_SERVER_KEY="hunter2",
        SMTP_URL=f"smtp://kasir:hunter2@{HOST}:{free_port()}",
        beating=["payments", "money", "background"],
    )
    assert result.failed == {"settings", "processes", "mail", "jisdor", "midtrans", "mt5 Kasir-Live"}
    for expected in ("clock is not running", "multiplier 100", "real\\typo is unknown", "ok    xendit"):
        assert expected in result.stdout
    assert "hunter2" not in result.output


def test_without_its_database_and_redis_it_still_tries_the_providers(doctor):
    port = free_port()
    result = doctor(DATABASE_URL=f"postgres://kasir:hunter2@{HOST}:{port}/kasir", REDIS_URL=f"redis://{HOST}:{port}")
    assert result.failed == {"database", "redis"}
    assert "ok    xendit" in result.stdout
    assert "hunter2" not in result.output


def test_an_empty_database_is_told_to_migrate(doctor, postgres_server):
    result = doctor(DATABASE_URL=postgres_server.create_database("never_migrated"))
    assert result.failures == ["migrations: migrations are waiting"]


def test_too_many_connections_for_the_database_fail(doctor):
    assert doctor(WEB_CONCURRENCY="40").failed == {"database"}


def test_a_refused_password_a_lost_key_and_a_missing_right_are_told_apart(world, doctor):
    assert "cannot be decrypted" in doctor(ENCRYPTION_KEYS=Fernet.generate_key().decode()).failures[0]
    world.sandbox.add_fault("mt5", "/deal/get_batch", "retcode_before", retcode=8)
    assert "code 8" in doctor().failures[0]
    world.change(world.server, manager_password="Wrong#123")
    assert "refused the manager" in doctor().failures[0]


def test_a_test_login_is_tried_and_left_as_it_was(world, doctor):
    (login,) = world.sandbox.add_logins(1, balance=7)
    earlier = len(world.sandbox.deals(login))
    world.sandbox.configure(mt5_history_lag_seconds=0.5, mt5_lower_case_keys=True, mt5_empty_history_retcode=13)
    result = doctor("--test-login", login)
    assert result.failures == []
    assert "history lag on a second connection is" in result.stdout
    posted = world.sandbox.deals(login)[earlier:]
    assert [deal.amount for deal in posted] == [1, -1]
    assert all(deal.comment.startswith(PREFIX) and len(deal.comment) == 31 for deal in posted)
    assert not PREFIX.startswith(tuple(Flow))


def test_history_that_lags_past_the_quiet_period_fails_and_the_money_is_still_taken_back(world, doctor):
    (login,) = world.sandbox.add_logins(1)
    world.sandbox.configure(mt5_history_lag_seconds=600)
    result = doctor("--test-login", login, MT5_QUIET_SECONDS="180.5")
    assert ["history lag" in failure for failure in result.failures] == [True, True]
    assert world.sandbox.account(login).balance == 0


@pytest.mark.parametrize(("effect", "amounts"), [("drop_reply", [1, -1]), ("retcode_before", [])])
def test_a_posting_that_goes_wrong_fails_and_leaves_no_money_behind(world, doctor, effect, amounts):
    (login,) = world.sandbox.add_logins(1)
    world.sandbox.add_fault("mt5", "/trade/balance", effect, retcode=8)
    assert doctor("--test-login", login).failed == {"mt5 Kasir-Live"}
    assert [deal.amount for deal in world.sandbox.deals(login)] == amounts


def test_nothing_is_posted_on_a_login_that_is_or_could_be_someones(world, doctor):
    pooled, traded = world.sandbox.add_logins(2)
    world.add(Account(type=AccountType.LIVE, server_id=world.server.id, login=str(pooled), mt_version=5))
    world.sandbox.set_trading(traded, margin=5)
    assert "belongs to a customer" in doctor("--test-login", f"0{world.account.login}").failures[0]
    assert "is in the pool" in doctor("--test-login", pooled).failures[0]
    assert "open positions" in doctor("--test-login", traded).failures[0]
    assert world.sandbox.deals() == []


def test_with_two_servers_the_test_login_needs_one_named(world, doctor):
    credentials = {name: getattr(world.server, name) for name in ("api_url", "manager_login", "manager_password")}
    world.add(Group(server=Server(name="Kasir-Demo", **credentials), name="demo\\std", denomination=FIAT_USD))
    (login,) = world.sandbox.add_logins(1)
    assert doctor("--test-login", login).failed == {"test login"}
    assert world.sandbox.deals() == []
    assert doctor("--test-login", login, "--server", "kasir-demo").failures == []
    assert [deal.amount for deal in world.sandbox.deals()] == [Decimal(1), Decimal(-1)]


@pytest.mark.parametrize(
    ("currency", "digits", "multiplier", "result"),
    [
        ("USD", 2, 1, Result.OK),
        ("USC", 0, 100, Result.OK),
        ("USD", 2, 100, Result.WARNING),
        ("USD", 2, 10, Result.FAILED),
        ("USC", 2, 1, Result.FAILED),
        ("IDR", 2, 1, Result.FAILED),
        ("USD", 0, 1, Result.FAILED),
    ],
)
def test_a_dollar_group_is_judged_by_currency_multiplier_and_digits(currency, digits, multiplier, result):
    assert judge_group(GroupSetup("real", "USD", 2, multiplier), Mt5Group(currency, digits)).result is result


@pytest.mark.parametrize(
    ("offset_seconds", "result"), [(10_801, Result.OK), (11_100, Result.WARNING), (86_400, Result.FAILED)]
)
def test_a_servers_clock_may_be_in_any_zone_but_must_not_drift(offset_seconds, result):
    assert judge_clock(offset_seconds).result is result


def test_it_warns_when_no_provider_can_check_a_name(doctor):
    iris = dict.fromkeys((f"MIDTRANS_IRIS_{role}_KEY" for role in ("CREATOR", "APPROVER", "MERCHANT")), "")
    assert "ok    name check" in doctor().stdout
    assert "warn  name check: no provider here can ask a bank" in doctor(**iris).stdout


def test_it_asks_for_a_chat_channel_and_posts_there_only_when_told_to(world, doctor):
    assert "warn  chat: alarms go only by mail" in doctor(CHAT_WEBHOOK_URL="").stdout
    assert doctor("--test-chat", CHAT_WEBHOOK_URL="").failed == {"chat"}
    assert (doctor().failed, world.sandbox.chat()) == (set(), [])
    assert doctor("--test-chat").failed == set()
    assert len(world.sandbox.chat()) == 1
    world.sandbox.switch("chat", on=False)
    assert doctor("--test-chat").failures == ["chat: the check stopped: the chat webhook answered HTTP 503"]
