"""Files that must not pass in silence."""

from io import BytesIO

import pytest

from cashier.account_admin import pool_import
from cashier.client_import import planning
from cashier.core.errors import Refused
from cashier.core.times import now
from models.accounts import Account
from models.destinations import Destination
from models.reviews import ReviewItem
from models.users import User
from tests.support.moving_in import NIK, client_row

BANK = {"Bank": "BCA", "Bank account": "0123456789"}


def test_a_strangers_name_is_found_under_its_indonesian_heading(world, mover):
    output = mover.load(client_row(**BANK, Nama_Pemilik_Rekening="Demo Trader"), exit_code=1)
    assert "Row 2, Bank holder: This bank account is not in the customer's name" in output


def test_the_command_says_how_each_column_was_read_and_which_rates_are_unlisted(world, mover):
    output = mover.load(client_row(Fix_Rate="12.345", Cabang="Bandung"))
    assert "“Fix Rate” as Fixed rate" in output
    assert "Columns ignored: “Cabang”" in output
    assert "not one of the listed rates: Rp 12.345/USD. Logins: 1" in output.replace("\xa0", " ").replace(",", ".")
    assert [account.fixed_rate for account in world.all(Account)] == [12_345]


@pytest.mark.parametrize("heading", ["Nama di Buku Tabungan", "Beneficiary", "Kurs Akun", "NIK Nasabah"])
def test_an_unknown_heading_that_may_matter_stops_the_file(world, mover, heading):
    mover.load(client_row(**BANK) | {heading: "x"}, exit_code=1)
    assert world.all(User) == []


def test_a_similar_holder_is_a_remark_and_the_account_waits_for_review(world, mover):
    assert "only similar" in mover.load(client_row(**BANK, Bank_holder="CONTOH SATU PUTRA"))
    (bank,) = world.all(Destination)
    assert (bank.state, bank.name_match, bank.name_reason) == ("pending", "review", "more_words")


@pytest.mark.parametrize(
    ("cells", "remark"),
    [
        ({"NIK": NIK, "Birth date": "18-08-1990"}, "not the one inside the NIK"),
        ({"Birth date": f"17-08-{now().year - 10}"}, "under 18"),
        ({"NIK": "3171011708900010"}, "may have rounded it"),
        ({"Bank": "Bank Antah Berantah", "Bank account": "0123456789"}, "does not know its bank"),
    ],
)
def test_a_doubtful_client_is_imported_with_a_remark(world, mover, cells, remark):
    assert remark in mover.load(client_row() | cells)
    assert (len(world.all(Account)), world.all(Destination)) == (1, [])


def test_a_sound_client_at_a_digital_bank_has_no_remark(world, mover):
    row = client_row(NIK=f'="{NIK}"', Birth_date="17-Aug-90", Phone="-", Bank="Bank Jago", Bank_account="100200300400")
    assert "Row " not in mover.load(row | {"Leverage": "02.40"})
    assert [(bank.bank, bank.state, bank.approved_by_id) for bank in world.all(Destination)] == [
        ("jago", "approved", None)
    ]
    assert [account.leverage for account in world.all(Account)] == [100]


def test_another_customers_nik_is_a_remark(world, mover):
    mover.load(client_row(NIK=NIK))
    assert "has the same NIK. satu@example.com" in mover.load(client_row("dua@example.com", 7002, NIK=NIK))


def test_a_bank_account_for_a_customer_who_is_already_in_kasir_is_a_remark(world, mover):
    mover.load(client_row())
    assert "already in Kasir gets this bank account. BCA ••6789" in mover.load(client_row(**BANK))


def test_one_sound_nik_does_not_hide_the_rounded_ones(world, mover):
    rounded = [client_row(f"c{n}@example.com", None, NIK=f"31710117089000{n}0") for n in range(1, 6)]
    output = mover.load(client_row(NIK=NIK), *rounded, exit_code=1)
    assert (output.count("NIK: A spreadsheet has rounded"), "Row 2," in output) == (5, False)


def test_a_login_that_another_customer_once_had_is_an_error(world, mover):
    mover.load(client_row())
    world.change(world.all(Account)[0], login="7009")
    assert "Another customer has had this login" in mover.load(client_row("dua@example.com"), exit_code=1)


def pool(text):
    return pool_import.preview(BytesIO(text.encode()))


@pytest.mark.parametrize("password", ["#NAME?", "1.23457E+11", "1,23457E+11", "#VALUE!"])
def test_the_pool_refuses_a_password_that_a_spreadsheet_destroyed(world, password):
    (fault,) = pool(f"Login;Server;Type;Password\n7001;Kasir-Live;LIVE;{password}").faults.found
    assert (fault.row, fault.column, "spreadsheet" in fault.message.lower()) == (2, "Password", True)


def test_the_pool_never_takes_the_investor_password_for_the_trading_password(world):
    found = pool("Login,Server,Type,Password (Investor),Master\n7001,Kasir-Live,LIVE,Lihat#123,Rahasia#123")
    assert [login.password for login in found.logins] == ["Rahasia#123"]
    assert found.file_columns[3:] == [("Password (Investor)", None), ("Master", "Password")]
    with pytest.raises(Refused, match="Password"):
        pool("Login,Server,Type,Password (Investor)\n7001,Kasir-Live,LIVE,Lihat#123")


def test_an_imported_login_in_another_persons_name_goes_to_review(world, mover):
    world.sandbox.add_logins([7001], balance=250, name="Demo Trader")
    mover.load(client_row())
    world.run_jobs("logins")
    assert [item.evidence["doubts"] for item in world.all(ReviewItem)] == [["other_name"]]


def test_rows_are_compared_across_the_batches_in_which_they_are_planned(world, mover, monkeypatch):
    monkeypatch.setattr(planning, "CLIENTS_AT_ONCE", 1)
    first, second = client_row(NIK=NIK), client_row("dua@example.com", 7002, NIK=NIK)
    assert "NIK. satu@example.com" in mover.load(first, second)
    world.change(mover.customer(), email="baru@example.com")
    assert "Row 2 is the same customer" in mover.load(first, client_row("baru@example.com", None), exit_code=1)
