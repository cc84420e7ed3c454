from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cashier.core.errors import Refused
from cashier.parsing.amounts import TOO_LARGE, read_amount, read_rate, read_rupiah, spell_amount

seeded = settings(derandomize=True, deadline=None)


@pytest.mark.parametrize(
    "text",
    [
        "5000000",
        "5.000.000",
        "Rp 5.000.000,-",
        "Rp. 5.000.000,00",
        "Rp.5.000.000",
        "IDR 5,000,000.00",
        "5,000,000",
        "5 000 000",
        "5jt",
        "5 Juta",
        "5000rb",
        "5000K",
        "0,005 miliar",
        "5 juta rupiah",
        "\u202aRp\xa05.000.000\u202c ",
    ],
)
def test_five_million_rupiah_is_read_however_it_is_typed(text):
    assert read_rupiah(text) == 5_000_000


@pytest.mark.parametrize(
    ("text", "rupiah"),
    [("10.000", 10_000), ("10,000", 10_000), ("10.000,00", 10_000), ("1,5 juta", 1_500_000), ("1.25jt", 1_250_000)],
)
def test_a_mark_is_read_by_the_digits_after_it(text, rupiah):
    assert read_rupiah(text) == rupiah


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "Enter an amount"),
        ("5M", "million or a billion"),
        ("1.500jt", "Type 1500 for thousands, or 1.5 for decimals"),
        ("5.000.00", "groups of three"),
        ("50 00", "groups of three"),
        ("5,000.000", "no decimals"),
        ("5000.000", "no decimals"),
        ("50.0000", "no decimals"),
        ("10.000,50", "no decimals"),
        ("1,00000000000000000000000000000001jt", "no decimals"),
        ("$100", "in IDR, not USD"),
        ("5\x000", "cannot be shown"),
        ("NaN", "not an amount"),
        ("1e6", "not an amount"),
        ("5²", "not an amount"),
        ("-5000", "negative"),
        ("Rp -5000", "negative"),
        ("0", "more than zero"),
        ("9" * 40, "too large"),
        ("9" * 4000, "too long"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_doubtful_rupiah_amount_is_refused_with_the_reason(text, reason):
    with pytest.raises(Refused, match=reason):
        read_rupiah(text)


@pytest.mark.parametrize(
    ("text", "value"), [("1.000", "1000"), ("$1,000.5", "1000.5"), ("1.000,50 usd", "1000.5"), ("$.5", "0.5")]
)
def test_dollars_take_either_decimal_mark(text, value):
    assert read_amount(text, "USD", 2) == Decimal(value)


@pytest.mark.parametrize(
    ("text", "currency", "places", "reason"),
    [("1.000", "BTC", 8, "two ways"), ("0.123456789", "BTC", 8, "at most 8"), ("0.125", "USD", 2, "at most 2")],
)
def test_decimals_are_neither_guessed_nor_rounded(text, currency, places, reason):
    with pytest.raises(Refused, match=reason):
        read_amount(text, currency, places)


@pytest.mark.parametrize(("text", "rate"), [("16.500", "16500"), ("16,500.50", "16500.5"), ("16500,5", "16500.5")])
def test_a_rate_is_read_in_either_spelling(text, rate):
    assert read_rate(text) == Decimal(rate)


@seeded
@given(st.integers(1, TOO_LARGE - 1), st.sampled_from([".", ",", " ", ""]), st.sampled_from(["{}", "Rp {},-"]))
def test_grouped_rupiah_read_back(rupiah, separator, form):
    assert read_rupiah(form.format(f"{rupiah:,}".replace(",", separator))) == rupiah


@seeded
@given(st.integers(-(10**6), 10**6) | st.integers(1 - TOO_LARGE, TOO_LARGE - 1), st.integers(0, 8))
def test_a_spelled_amount_reads_back_exactly(units, places):
    amount = Decimal(units).scaleb(-places).quantize(Decimal("1e-8"))
    assert read_amount(spell_amount(amount), "XYZ", places, allow_zero=True, allow_negative=True) == amount
    if amount > 0:
        assert read_rate(spell_amount(amount)) == amount


@seeded
@given(st.text() | st.text("0159.,- Rpjtk"))
def test_any_text_is_refused_or_is_a_sane_amount(text):
    with suppress(Refused):
        assert 0 < read_rupiah(text) < TOO_LARGE
