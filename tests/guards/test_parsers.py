"""Fuzzing what reads MT5 replies, JISDOR, cursors and searches. Other parsers are fuzzed beside their own tests."""

from contextlib import suppress
from datetime import date
from decimal import Decimal
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import select
from werkzeug.exceptions import BadRequest

from cashier.core.errors import Refused
from cashier.gateways import jisdor
from cashier.gateways.fields import MALFORMED
from cashier.gateways.mt5 import records
from cashier.gateways.transport import Transport
from cashier.history import search
from cashier.parsing.text import loose_key
from cashier.web.paging import paginate
from models.base import db
from models.users import User

seeded = settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
ODD_NUMBERS = st.sampled_from(["NaN", "sNaN", "-Infinity", "1e400", "0", "-1", "", " ", "1,5", "9" * 19, "٣", "²"])
JSON_VALUES = st.one_of(
    st.none(), st.booleans(), st.integers(), st.decimals(), st.text(), ODD_NUMBERS, st.just([]), st.just({})
)
MT5_ANSWER = {
    **dict.fromkeys(["deal", "login", "action", "time", "leverage", "rights", "datetime", "currencydigits"], "2"),
    **dict.fromkeys(["profit", "balance", "credit", "margin", "marginfree", "equity", "bid", "ask"], "10.50"),
    **dict.fromkeys(["comment", "group", "name", "currency"], "USD"),
}
JISDOR_FIELDS = {"mts": "USD", "nil": "1.00", "jual": "16000.00", "tgl": "2027-01-04T00:00:00+07:00"}


@pytest.mark.parametrize(
    "read",
    [
        records.Deal.read,
        records.Mt5User.read,
        records.Mt5Account.read,
        records.Mt5Group.read,
        lambda answer: records.Quote.read_first([answer]),
    ],
)
@seeded
@given(changes=st.dictionaries(st.sampled_from(sorted(MT5_ANSWER)), JSON_VALUES, max_size=2))
def test_any_mt5_answer_is_malformed_or_has_exact_finite_values_of_the_right_types(read, changes):
    assert read(MT5_ANSWER)
    try:
        record = read(MT5_ANSWER | changes)
    except MALFORMED:
        return
    for name, kind in type(record).__annotations__.items():
        value = getattr(record, name)
        assert type(value) is kind and (kind is not Decimal or value.is_finite())


@seeded
@given(
    changes=st.dictionaries(
        st.sampled_from(sorted(JISDOR_FIELDS)), st.text() | ODD_NUMBERS | st.dates().map(str), max_size=2
    ),
    position=st.integers(0, 250),
    damage=st.just(b"") | st.binary(max_size=3),
)
def test_any_jisdor_reply_is_an_error_or_a_positive_rate_that_is_not_from_the_future(
    monkeypatch, changes, position, damage
):
    fields = "".join(
        f"<{name}_subkursasing>{value}</{name}_subkursasing>" for name, value in (JISDOR_FIELDS | changes).items()
    )
    reply, today = f"<DataSet><Table>{fields}</Table></DataSet>".encode(), date(2027, 1, 5)

    def answer(self, method, url, into, *rest):
        into.write(reply[:position] + damage + reply[position:])
        return SimpleNamespace(status_code=200)

    monkeypatch.setattr(Transport, "send", answer)
    if not changes and not damage:
        assert jisdor.latest_rate("http://localhost", today) == (date(2027, 1, 4), 16000)
    with suppress(jisdor.RateSourceError):
        if found := jisdor.latest_rate("http://localhost", today):
            assert found[0] <= today and found[1].is_finite() and found[1] > 0


NUMBERS = st.integers(-(2**64), 2**64).map(str) | st.integers(-(10**17), 10**18).map(str) | ODD_NUMBERS


@seeded
@given(cursor=st.text() | st.tuples(NUMBERS, NUMBERS).map("_".join), direction=st.sampled_from(["after", "before"]))
def test_any_cursor_is_a_bad_request_or_a_page_of_what_is_there(app, world, cursor, direction):
    only_user = world.customer
    with app.test_request_context(query_string={direction: cursor}), suppress(BadRequest):
        assert list(paginate(select(User), User.created_at, User.id)) in ([], [only_user])


@seeded
@given(
    typed=st.text(st.characters())
    | st.lists(NUMBERS | st.sampled_from([*"%_\\'#+.,:@-", "Rp", "USD", "juta", "DEP:"]), max_size=4).map("".join)
)
def test_any_search_is_refused_or_finds_nobody_who_was_not_named(world, typed):
    bystander = world.customer
    names = [
        bystander.email,
        bystander.legal_name,
        *bystander.legal_name.split(),
        world.account.login,
        str(bystander.id),
    ]
    with suppress(Refused):
        is_found = bystander in search.find(typed).customers
        key = loose_key(typed).lstrip("0")
        assert not is_found or (key and any(loose_key(name).startswith(key) for name in names))
    assert bystander in search.find(bystander.email).customers  # finding nobody must not pass
    db.session.rollback()
