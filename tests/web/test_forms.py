import io
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from flask_babel import force_locale

from cashier.core.money import Money
from cashier.core.times import now
from cashier.web import filters
from tests.support.people import new_customer

URL = "/samples/components"


@pytest.fixture
def trader(sign_in):
    return sign_in(new_customer())


def value_of(response, name):
    return response.page.select_one(f"main [name={name}]")["value"]


def test_a_refusal_lands_on_its_field_and_keeps_what_was_typed_and_the_token(trader):
    shown = trader.visit(URL)
    refused = trader.submit(shown, "Send", amount="<b>lots", note=" hello ", expect=422)
    assert "not an amount" in refused.page.select_one("#amount-error").text
    assert value_of(refused, "amount") == "<b>lots"
    accepted = trader.submit(refused, "Send", amount="5jt").json
    assert accepted == {"amount": 5_000_000, "note": "hello", "token": value_of(shown, "token")}
    assert value_of(trader.visit(URL), "token") != accepted["token"]


def test_a_refusal_without_a_field_is_shown_above_the_form_with_its_own_status(trader):
    refused = trader.submit(URL, "Send", amount="5jt", note="pause", expect=409)
    assert "Deposits are paused." in refused.page.select_one("form .notice").text


@pytest.mark.parametrize("token", [None, "", "short", "x" * 400, "é" * 20])
def test_a_money_form_without_its_token_is_refused_and_can_then_be_sent(trader, token):
    refused = trader.submit(URL, "Send", amount="5jt", token=token, expect=422)
    assert trader.submit(refused, "Send").json["amount"] == 5_000_000


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"amount": "  "}, "Bagian ini wajib diisi."),
        ({"amount": (io.BytesIO(b"1"), "a.txt")}, "Bagian ini wajib diisi."),
        ({"amount": "1" * 301}, "paling banyak 300 karakter"),
        ({"note": "x" * 2001}, "paling banyak 2000 karakter"),
        ({"count": "9" * 30}, "Angka ini terlalu besar."),
        ({"count": "1e3"}, "Masukkan bilangan bulat."),
        ({"method": "cash"}, "Pilih salah satu"),
    ],
)
def test_a_bad_field_gets_its_message_in_indonesian(sign_in, fields, message):
    trader = sign_in(new_customer(), "id")
    assert message in trader.submit(URL, "Send", **{"amount": "5jt", **fields}, expect=422).words


def test_an_uncaught_refusal_is_a_page_with_its_message_and_a_way_back(trader):
    refused = trader.submit(URL, "Reject", reason="<no>", expect=409)
    assert "Too late to say <no>" in refused.words
    assert refused.page.select_one("main a")["href"] == f"http://localhost{URL}"
    assert "Reason: This field is required." in trader.submit(URL, "Reject", expect=422).words
    assert "500 characters" in trader.submit(URL, "Reject", reason="x" * 501, expect=422).words


def test_a_table_labels_its_cells_for_a_phone(trader):
    cells = trader.visit(URL).page.select("tbody td")
    assert [cell["data-label"] for cell in cells] == ["", "Email", "Joined", "Balance", "State", ""]


@pytest.mark.parametrize(
    ("name", "arguments", "indonesian", "english"),
    [
        ("money", [Money(Decimal("1234.5"), "USD")], "USD 1.234,50", "USD 1,234.50"),
        ("money", ["0.00000001", "SPOT BTC"], "BTC 0,00000001", "BTC 0.00000001"),
        ("money", [None, "USD"], "–", "–"),
        ("rupiah", ["5000000"], "Rp 5.000.000", "Rp 5,000,000"),
        ("number", [Decimal("16250.50000000")], "16.250,5", "16,250.5"),
        ("number", [1200, 0], "1.200", "1,200"),
        ("wib", ["2027-05-01 18:30:00+00:00"], "2 Mei 2027, 01.30 WIB", "2 May 2027, 01:30 WIB"),
        ("wib_date", [datetime(2026, 12, 31, 17, tzinfo=UTC)], "1 Jan 2027", "1 Jan 2027"),
        ("wib_date", [date(2027, 8, 17)], "17 Agu 2027", "17 Aug 2027"),
    ],
)
def test_amounts_and_times_are_written_in_the_readers_way(app, name, arguments, indonesian, english):
    for language, expected in (("id", indonesian), ("en", english)):
        with force_locale(language):
            assert filters.FILTERS[name](*arguments).replace("\u00a0", " ") == expected


def test_a_time_can_be_told_as_its_age(app):
    with force_locale("id"):
        assert filters.ago(now() - timedelta(hours=3)) == "3 jam yang lalu"
