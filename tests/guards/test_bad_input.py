"""Bad values in every form field, path and query.

Each field meets those in ALWAYS and a seeded share of the rest. EVERY_VALUE=1 sends all, and takes several minutes.
"""

import os
import random
from urllib.parse import quote, urlencode

import pytest

from tests.guards.forms import Upload, every_form, submit

MARKUP = "\"'></textarea><kasir-probe>{{ 1337*3 }}"
NUMBERS = [
    "NaN",
    "-Infinity",
    "1e400",
    "1e-400",
    "-1",
    "0",
    "0.0000000000000000001",
    "2147483648",
    "9" * 19,
    "9" * 290,
    "²",
    "٣",
]
DATES = ["0001-01-01", "9999-12-31", "2027-02-30", "0001-01-01T00:00", "9999-12-31T23:59", "0001-01", "9999-12"]
TEXTS = [
    "",
    " ",
    "a\0b",
    "x" * 299,
    "9" * 5000,
    "%_\\",
    "%(a)s {0}",
    "a\r\nBcc: b@example.com",
    "\u202e😀İ",
    "http://[",
    MARKUP,
]
LONE_SURROGATE = b"\xed\xa0\x80"
BAD_VALUES = [*NUMBERS, *DATES, *TEXTS, LONE_SURROGATE, ["1", "x"], []]
BAD_UPLOADS = [Upload(b""), Upload(b"\xff\xd8\xff\0"), Upload(b"PK\x03\x04", MARKUP), "not a file", []]
QUERY_NAMES = ["account", "wallet", "customer", "payer", "q", "kind", "show", "state", "next", "after", "before"]
QUERY_NAMES += ["movements_after", "waiting_after"]
SHARE = len(BAD_VALUES) if os.environ.get("EVERY_VALUE") else 3
ALWAYS = ["", "9" * 19, "\u202e😀İ"]


@pytest.fixture
def senders(scene, sender, monkeypatch):
    monkeypatch.setitem(scene.world.app.config, "PROPAGATE_EXCEPTIONS", False)
    senders = {user: sender(user) for user in {scene.reader_of(address) for address in scene.addresses()}}
    scene.save()
    yield senders
    scene.restore()


def fault_in(response):
    if response.status_code >= 500:
        return response.status
    if response.mimetype == "text/html" and ("<kasir-probe" in response.text or "probe&gt;4011" in response.text):
        return "markup was not kept as text"
    if response.status_code >= 400 and not response.data:
        return "refused without a reason"
    return None


def share_of(values, seed, count=SHARE):
    return random.Random(seed).sample(values, min(count, len(values)))


def test_no_value_in_any_field_of_any_form_is_a_server_error(scene, senders):
    faults, forms = [], every_form(scene, senders)
    assert sum(len(form.fields) for form in forms) > 200
    for form in forms:
        for name, good in form.fields.items():
            bad = BAD_UPLOADS if isinstance(good, Upload) else [*BAD_VALUES, Upload(b"x")]
            # An image costs a process, and is no part of another field's test.
            lighter = {
                other: []
                for other, value in form.fields.items()
                if isinstance(value, Upload) and value.name.endswith("png")
            }
            for value in bad if isinstance(good, Upload) else ALWAYS + share_of(bad, f"{form.endpoint} {name}"):
                if form.method == "GET" and isinstance(value, Upload):
                    continue
                response = submit(senders, form, **lighter | {name: value})
                if fault := fault_in(response):
                    faults.append(f"{form.method} {form.url} with {name}={value!r:.40}: {fault}")
                if form.method == "POST" and response.status_code == 302:
                    scene.restore()
    assert not faults, "\n".join(faults)


def test_no_value_in_a_path_or_a_query_is_a_server_error(scene, senders):
    faults, values = [], [value for value in BAD_VALUES if value and not isinstance(value, list)]
    for address in scene.addresses():
        sender = senders[scene.reader_of(address)]
        urls = [
            "/".join([*parts[:place], quote(value, safe=""), *parts[place + 1 :]])
            for parts in [address.path.split("/")]
            for place, pattern in enumerate(address.rule.split("/"))
            if pattern.startswith("<") and not pattern.startswith("<any")
            for value in [str(2**63 - 1), *share_of(values, str(address), SHARE // 2)]
        ]
        if address.method == "GET" and address.rule != "/healthz":
            pairs = [(name, value) for name in QUERY_NAMES for value in values]
            urls += [f"{address.path}?{urlencode([pair])}" for pair in share_of(pairs, address.path, SHARE)]
            # All at once, without the names whose refusal would hide the rest.
            urls += [
                f"{address.path}?{urlencode(dict.fromkeys(QUERY_NAMES[:8], value))}"
                for value in ["9" * 19, *share_of(values, address.path, SHARE // 2)]
            ]
        for url in urls:
            fields = {"csrf_token": sender.csrf_token, "reason": "A reason", "text": "A note"}
            if fault := fault_in(sender.send(address.method, url, data=fields if address.method == "POST" else None)):
                faults.append(f"{address.method} {url:.150}: {fault}")
    assert not faults, "\n".join(faults)


def test_markup_that_was_stored_stays_text_on_every_page(scene, senders):
    ends_a_session = ("security.", "access.", "staff.")
    for form in every_form(scene, senders):
        typed = [name for name, value in form.fields.items() if value in ("Sample", "A reason")]
        if typed and form.method == "POST" and not form.endpoint.startswith(ends_a_session):
            assert not fault_in(submit(senders, form, **dict.fromkeys(typed, MARKUP))), form.url
    scene.world.change(scene.owner, legal_name=MARKUP)
    scene.world.change(scene.world.server, name=MARKUP)
    scene.world.change(scene.bank, holder_name=MARKUP)
    showing = 0
    for address in scene.addresses("GET"):
        if address.rule != "/healthz":
            response = senders[scene.reader_of(address)].send("GET", address.path)
            assert not fault_in(response), address
            showing += b"&lt;kasir-probe&gt;" in response.data
    assert showing > 10
