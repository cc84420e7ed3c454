from contextlib import suppress
from datetime import date
from functools import partial

import pytest
from babel.dates import format_date
from hypothesis import given, settings
from hypothesis import strategies as st

from cashier.core.errors import Refused
from cashier.gateways.midtrans.settings import IRIS_BANK_CODES
from cashier.gateways.xendit.settings import XenditSettings
from cashier.parsing.banks import BANKS, read_account_number, read_bank
from cashier.parsing.identity import read_birth_date, read_email, read_legal_name, read_nik, read_phone
from cashier.parsing.leverage import read_leverage

seeded = settings(derandomize=True, deadline=None)
bca, bni, gopay = (partial(read_account_number, key) for key in ("bca", "bni", "gopay"))


@pytest.mark.parametrize(
    ("read", "spellings", "value"),
    [
        (read_legal_name, ["Contoh", " Contoh\u200b "], "Contoh"),
        (read_legal_name, ["H.  Contoh Ma’ruf, S.E."], "H. Contoh Ma'ruf, S.E."),
        (read_nik, ["3171 0157 0890 0001", "'3171015708900001", "31.7101.570890.0001"], "3171015708900001"),
        (read_birth_date, ["7/8/1990", "07081990", "7 Agt 1990", "JAKARTA, 07-08-1990"], date(1990, 8, 7)),
        (read_birth_date, ["1990-08-07 00:00:00", "August 7, 1990"], date(1990, 8, 7)),
        (read_phone, ["0812-3456-7890", "(+62) 812 3456 7890", "6281234567890"], "+6281234567890"),
        (read_phone, ["81234567890", "+62081234567890", "\u202a+62 812-3456-7890\u202c"], "+6281234567890"),
        (read_email, [" Trader@Example.com", "Demo Trader <trader@example.com>"], "trader@example.com"),
        (read_bank, ["bca", "Bank BCA", "PT. Bank Central Asia, Tbk (BCA)", "014", "14", "014 - BCA"], BANKS["bca"]),
        (bca, ["0012345678", "001-234-5678", "014 0012345678"], "0012345678"),
        (gopay, ["+62 812 3456 7890", "0812.3456.7890"], "081234567890"),
        (read_leverage, ["100", "1:100", "1 : 100", "100:1", "02:40:00", "2:40", "0.111111111"], 100),
        (read_leverage, ["1:50", "01:50:00"], 50),
        (read_leverage, ["1:2.000", "34:20:00", "1,430555556"], 2000),
    ],
)
def test_every_usual_spelling_gives_the_same_value(read, spellings, value):
    assert [read(text) for text in spellings] == [value] * len(spellings)


@pytest.mark.parametrize(
    ("read", "text", "reason"),
    [
        (read_legal_name, " ", "full name"),
        (read_legal_name, "Contoh 2", "“2”"),
        (read_legal_name, "-Contoh", "“-”"),
        (read_nik, "317101570890000", "this has 15"),
        (read_nik, "3,17102E+15", "rounded"),
        (read_birth_date, "33102", "spreadsheet"),
        (read_birth_date, "17-08", "four-digit year"),
        (read_birth_date, "08/17/1990", "day comes first"),
        (read_birth_date, "17-08-2990", "Check the year"),
        (read_phone, "0812", "not a phone number"),
        (read_email, "trader@example", "not an email"),
        (read_bank, "BCA Syariah", "not a supported bank"),
        (read_bank, "BCA (Syariah)", "not a supported bank"),
        (bca, "0140012345678", "has 10 digits, and this has 13"),
        (bca, "OO12345678", "digits only"),
        (bni, "123", "6 to 20"),
        (gopay, "021 2345 6789", "mobile number"),
        (read_leverage, "2.5", "whole number"),
        (read_leverage, "1:0", "whole number"),
    ],
)
def test_a_wrong_value_is_refused_with_the_reason(read, text, reason):
    with pytest.raises(Refused, match=reason):
        read(text)


def test_every_bank_is_found_by_its_label():
    assert [read_bank(bank.label) for bank in BANKS.values()] == list(BANKS.values())


@seeded
@given(
    st.dates(date(1900, 1, 1), date(2020, 1, 1)),
    st.sampled_from(["d/M/yyyy", "ddMMyyyy", "d MMMM yyyy", "dd-MMM-yyyy", "yyyy-MM-dd"]),
    st.sampled_from(["id", "en"]),
)
def test_a_formatted_birth_date_reads_back(born, pattern, locale):
    assert read_birth_date(format_date(born, pattern, locale)) == born


@seeded
@given(st.text("0123456789", min_size=10, max_size=10), st.sampled_from(" .-"))
def test_an_account_number_keeps_every_digit(number, separator):
    assert bca(separator.join([number[:3], number[3:6], number[6:]])) == number


@pytest.mark.parametrize(
    "read", [read_legal_name, read_nik, read_birth_date, read_phone, read_email, bni, read_leverage]
)
@seeded
@given(text=st.text() | st.text('0128+-:./ @a<>"', max_size=18))
def test_any_text_is_refused_or_gives_a_value_that_reads_as_itself(read, text):
    value = None
    with suppress(Refused):
        value = read(text)
    assert value is None or read(str(value)) == value


@pytest.mark.parametrize(
    "text",
    ['="3171015708900001"', "`3171015708900001", "NIK: 3171015708900001", "No. KTP 3171 0157 0890 0001"],
)
def test_a_nik_is_read_without_its_label_or_its_mark_of_text(text):
    assert read_nik(text) == "3171015708900001"


@pytest.mark.parametrize(
    "text",
    ["17-Aug-90", "17/08/90", "19900817", "1990-08-17T00:00:00.000Z", "1990-08-16T17:00:00Z", "1990-08-17 00:00:00+07"],
)
def test_a_birth_date_is_read_as_spreadsheets_and_databases_export_it(text):
    assert read_birth_date(text) == date(1990, 8, 17)


def test_a_two_digit_year_does_not_make_a_child_a_centenarian():
    assert read_birth_date("17/08/15") == date(2015, 8, 17)


@pytest.mark.parametrize(("text", "name"), [("’Aisyah Putri", "'Aisyah Putri"), ("'Budi Santoso", "Budi Santoso")])
def test_a_name_may_start_with_an_apostrophe(text, name):
    assert read_legal_name(text) == name


def test_a_phone_number_may_have_non_breaking_hyphens():
    assert read_phone("+62\u00a0812\u20113456\u20117890") == "+6281234567890"


@pytest.mark.parametrize(
    ("text", "leverage"),
    [("02.40", 100), ("2.40.00", 100), ("06.00", 300), ("5:40:00 PM", 1000), ("34.20.00", 2000), ("100.00", 100)],
)
def test_leverage_is_recovered_from_the_time_that_a_spreadsheet_made_of_it(text, leverage):
    assert read_leverage(text) == leverage


@pytest.mark.parametrize(
    ("text", "key"),
    [("PT Bank Jago Tbk", "jago"), ("SeaBank", "seabank"), ("Bank BJB", "bjb"), ("BPD Jawa Timur", "jatim")],
)
def test_digital_and_regional_banks_are_known(text, key):
    assert read_bank(text).key == key


def test_both_providers_have_a_route_to_every_bank():
    banks = {bank.key for bank in BANKS.values() if not bank.is_wallet}
    assert banks <= XenditSettings.model_fields["payout_routing"].default.keys() & IRIS_BANK_CODES.keys()
