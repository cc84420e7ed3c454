import json
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
import requests
from sqlalchemy import text
from sqlalchemy.exc import SQLAlchemyError

from cashier.db.transactions import transaction
from cashier.gateways.fields import MAX_WEBHOOK_BYTES
from cashier.providers import webhooks
from cashier.providers.webhooks import GroupCommit
from models.base import db
from models.providers import ProviderEvent
from tests.support.world import wait_until


@pytest.fixture
def post(world, client):
    webhook = world.sandbox.pay("ANY", 50_000, deliveries=0, provider="xendit").webhook
    return lambda headers=webhook.headers: client.application.test_client().post(
        "/webhooks/xendit", data=webhook.body, headers=headers
    )


def test_a_flood_is_refused_and_forged_webhooks_do_not_count_towards_it(world, post, monkeypatch):
    monkeypatch.setattr(webhooks, "MOST_IN_A_WINDOW", 2)
    monkeypatch.setattr(webhooks, "WINDOW_SECONDS", 10**9)
    assert [post({"x-callback-token": "wrong"}).status_code for _ in range(3)] == [401] * 3
    assert [post().status_code for _ in range(3)] == [200, 200, 429]
    assert len(world.all(ProviderEvent)) == 2


def test_a_webhook_that_cannot_be_stored_gets_503(world, post):
    def alter(change):
        with transaction():
            db.session.execute(text(f"ALTER TABLE provider_events {change}"))

    alter("ADD CONSTRAINT is_full CHECK (false)")
    try:
        assert post().status_code == 503
    finally:
        alter("DROP CONSTRAINT is_full")
    assert (post().status_code, len(world.all(ProviderEvent))) == (200, 1)


@pytest.mark.parametrize("error", [SQLAlchemyError, RuntimeError])
def test_any_failure_gets_503_and_a_log_line_with_the_request_id(world, client, monkeypatch, capsys, error):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(webhooks, "store", fail)
    response = client.application.test_client().post("/webhooks/xendit", headers={"X-Request-Id": "request-1234"})
    line = json.loads(capsys.readouterr().err.splitlines()[-1])
    assert (response.status_code, line["level"], line.get("request_id")) == (503, "ERROR", "request-1234")


def test_the_real_server_reads_a_chunked_webhook_up_to_the_limit(world, processes):
    webhook = world.sandbox.pay("ANY", 50_000, deliveries=0, provider="xendit").webhook
    processes.start_web()

    def post_in_chunks(size):
        body = webhook.body.ljust(size).encode()
        chunks = (body[start : start + 1000] for start in range(0, size, 1000))
        return requests.post(f"{processes.url}/webhooks/xendit", data=chunks, headers=webhook.headers, timeout=30)

    assert [post_in_chunks(MAX_WEBHOOK_BYTES + more).status_code for more in (0, 1)] == [200, 413]
    assert len(world.all(ProviderEvent)) == 1


def test_those_that_wait_share_one_write_and_all_hear_of_its_failure(app):
    groups, may_finish = [], Event()

    def write(items):
        groups.append(sorted(items))
        may_finish.wait(30)
        if len(items) > 1:
            raise OSError("disk full")

    group_commit = GroupCommit(write)
    with ThreadPoolExecutor(4) as threads:
        first = threads.submit(group_commit.commit, 0)
        wait_until(lambda: groups)
        others = [threads.submit(group_commit.commit, item) for item in (1, 2, 3)]
        wait_until(lambda: len(group_commit._items) == 3)
        assert not any(future.done() for future in (first, *others))
        may_finish.set()
    assert (groups, first.result()) == ([[0], [1, 2, 3]], None)
    assert [type(future.exception()) for future in others] == [OSError] * 3
