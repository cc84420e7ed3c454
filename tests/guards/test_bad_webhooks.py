"""Webhooks that arrive together share one INSERT, so whatever gets that far must be storable."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from cashier.gateways.fields import MAX_WEBHOOK_BYTES, MAX_WEBHOOK_DEPTH
from models.providers import ProviderEvent

UNSTORABLE = ['"a\\u0000b"', '"\\ud800"', f'"{"x" * 3000}"']
WRONG_TYPES = ["null", "true", "-1", "1e400", "1e99999999999999999999", "NaN", "9" * 5000, "[]", "{}", '""', '"😀"']


@pytest.fixture
def webhook(world, provider):
    return world.pay(world.start_deposit().reference, deliveries=0).webhook


def post(app, webhook, body):
    return app.test_client().post(f"/webhooks/{webhook.provider}", data=body, headers=webhook.headers)


def with_extra(webhook, value):
    return f'{webhook.body.rstrip()[:-1]}, "extra": {value}}}'


def with_each_field_as(webhook, value):
    content = json.loads(webhook.body)
    changed = [content | {name: "HOLE"} for name in content]
    changed += [content | {"data": content["data"] | {name: "HOLE"}} for name in content.get("data", ())]
    return [json.dumps(each).replace('"HOLE"', value) for each in changed]


def test_the_limits_of_size_and_nesting_are_exact(app, world, webhook):
    def nested(depth):
        return with_extra(webhook, "[" * (depth - 1) + "]" * (depth - 1))

    statuses = {
        webhook.body.ljust(MAX_WEBHOOK_BYTES): 200,
        webhook.body.ljust(MAX_WEBHOOK_BYTES + 1): 413,
        nested(MAX_WEBHOOK_DEPTH): 200,
        nested(MAX_WEBHOOK_DEPTH + 1): 400,
        nested(30_000): 400,
    }
    assert [post(app, webhook, body).status_code for body in statuses] == list(statuses.values())
    assert len(world.all(ProviderEvent)) == 2


def test_a_body_that_is_no_json_object_is_refused_with_a_reason(app, world, webhook):
    for body in (
        b"",
        b"[]",
        b"7",
        b"\xff\xfe",
        b"\0",
        webhook.body[:-9],
        webhook.body.encode("utf-16"),
        b'{"a": "\xed\xa0\x80"}',
    ):
        response = post(app, webhook, body)
        assert (response.status_code, response.text) == (400, "the body is not a readable JSON object")
    assert world.all(ProviderEvent) == []


def test_bad_fields_are_stored_or_refused_and_never_fail_the_webhooks_beside_them(app, world, webhook):
    bad = [body for value in UNSTORABLE + WRONG_TYPES for body in with_each_field_as(webhook, value)]
    bodies = [each for body in bad for each in (body, webhook.body)]
    with ThreadPoolExecutor(8) as pool:
        statuses = [response.status_code for response in pool.map(lambda body: post(app, webhook, body), bodies)]
    assert set(statuses[1::2]) == {200}
    assert {200, 400} <= set(statuses[::2]) <= {200, 400, 401}
    assert len(world.all(ProviderEvent)) == statuses.count(200)
