"""Uploading, confirming and overlapping statement files, with and without the feed."""

import json
from collections import Counter
from datetime import timedelta
from decimal import Decimal
from io import BytesIO
from random import Random

import pytest
from click.testing import CliRunner

from app import cli
from cashier.bank import accounts, comparing, confirming, coverage, feed, health
from cashier.core.errors import Refused
from cashier.core.periods import start_of, today
from cashier.core.times import now
from models.alarms import Alarm, AlarmKind
from models.bank import LineState, Statement, StatementState
from models.deposits import Deposit
from models.ledger import Book, Entry
from models.reviews import ReviewKind as Kind
from sandbox.bank.files import FILES
from sandbox.settings import BANK_ACCOUNTS, BANK_OPENING_BALANCE
from tests.support import bank
from tests.support.settings import run_kasir

KOPRA = "mandiri-kopra.csv"


def ago(days):
    return today() - timedelta(days=days)


def send(world, amount_idr, days_ago, name="Orang Lain", bank="mandiri", **options):
    at = start_of(ago(days_ago)) + timedelta(hours=10) if days_ago else now()
    return world.sandbox.bank_transfer(amount_idr, name, bank=bank, at=at, **options)


@pytest.mark.parametrize("name", FILES)
def test_each_layout_credits_its_sure_match_only_after_a_second_person(world, name):
    its_bank = FILES[name][0]
    bank.add_account(world, its_bank)
    request = bank.request(world)
    send(world, int(request.amount), 0, "Contoh Satu", its_bank, note=request.reference)
    report = bank.upload(world, name)
    world.run_jobs("bank_lines", "operations")
    assert (report.new, bank.lines(world), world.all(Entry)) == (1, [], [])
    bank.confirm(world, report)
    assert (len(world.deals()), world.open_items()) == (1, [])
    assert (bank.upload(world, name).new, world.all(Statement)[-1].state) == (0, StatementState.COMPARED)


@pytest.mark.parametrize("seed", range(6))
def test_overlapping_files_and_the_feed_in_any_order_end_with_the_same_lines(world, seed, monkeypatch):
    monkeypatch.setattr(comparing, "LINES_AT_ONCE", 3)
    chance, days = Random(seed), 8
    its_bank = ("bca", "bca", "bca", "mandiri", "bri", "bni")[seed]
    names = [name for name, (of, _write) in FILES.items() if of == its_bank]
    account, truth, downloads = bank.add_account(world, its_bank, ago(days)), Counter(), []

    senders = Counter()

    def download(first, last):
        name = chance.choice(names)
        downloads.append((name, world.sandbox.bank_statement(name, ago(first), ago(last))))

    for day in range(days, 0, -1):
        for _ in range(chance.randint(1, 4)):
            amount_idr = chance.choice((1_000_000, 1_000_000, -1_000_000, 250_000))  # equal lines and equal balances
            sender = chance.choice(("ORANG LAIN", "SITI AMINAH"))
            send(world, amount_idr, day, sender, its_bank)
            senders[ago(day), sender] += amount_idr > 0
            truth[ago(day), amount_idr] += 1
            if chance.random() < 0.3 and "mt940" not in names[-1]:  # before the day has ended
                download(chance.randint(day, days), day)
    for first in range(days, 0, -2):
        download(min(days, first + chance.randint(0, 2)), max(1, first - chance.randint(1, 3)))
    if its_bank == "mandiri":  # MCM shows no balance, so another layout must give the opening one
        downloads.append((KOPRA, world.sandbox.bank_statement(KOPRA, ago(days), ago(days))))
    steps = downloads + chance.sample(downloads, 2) + [None] * (seed if its_bank == "bca" else 0)
    chance.shuffle(steps)
    for step in steps:
        if step:
            bank.confirm(world, bank.upload(world, step[0], content=step[1]))
        else:
            bank.run(world)

    lines = bank.lines(world)
    expected = [(*key, place) for key, count in truth.items() for place in range(1, count + 1)]
    assert sorted((line.day, line.amount, line.place) for line in lines) == sorted(expected)
    assert Counter((line.day, line.party.removeprefix("Sdr ")) for line in lines if line.amount > 0) == +senders
    assert {(line.state, line.vanished_at) for line in lines} <= {
        (LineState.PAYMENT, None),
        (LineState.UNEXPLAINED, None),
    }
    assert coverage.missing_days(account) == []
    if its_bank != "bni":
        assert coverage.book_and_statement(account).book == BANK_OPENING_BALANCE + sum(
            a * n for (_, a), n in truth.items()
        )
        assert coverage.book_and_statement(account).difference == 0


def test_staff_preview_upload_and_tick_a_file(world, sign_in):
    bank.add_account(world, "mandiri")
    send(world, int(bank.request(world).amount), 0, "Contoh Satu")
    send(world, 3_000_000, 0)
    first, second, content = sign_in(world.staff), sign_in(world.second_staff), world.sandbox.bank_statement(KOPRA)
    preview = first.submit("/admin/bank", "Preview only", file=(BytesIO(content), KOPRA))
    assert ("CONTOH SATU" in preview.words, world.all(Statement)) == (True, [])
    page = first.submit("/admin/bank", "Upload the statement", file=(BytesIO(content), KOPRA))
    assert "Nothing is booked yet" in page.words
    first.forge(f"{page.path}/confirm", ticked=["0", "1"], expect=403)
    assert "Credits not ticked: 1" in second.forge(f"{page.path}/confirm", ticked=["0"], expect=422).words
    assert bank.lines(world) == []
    second.forge(f"{page.path}/confirm", ticked=["0", "1"], expect=302)
    assert "Confirmed" in second.visit(page.path).words
    bank.run(world)
    assert (len(world.deals()), bank.item_kinds(world)) == (1, [Kind.UNREQUESTED_TRANSFER])
    assert "Agrees" in first.visit("/admin/bank").words


def test_a_second_persons_later_download_confirms_the_first(world):
    bank.add_account(world, "mandiri")
    send(world, 1_000_000, 1)
    first = bank.upload(world, KOPRA)
    assert bank.upload(world, KOPRA).statement_id == first.statement_id
    assert bank.lines(world) == []
    send(world, 2_000_000, 0)
    second = bank.upload(world, KOPRA, by=world.second_staff)
    assert (second.has_confirmed, second.is_waiting) == (True, True)
    assert [line.amount for line in bank.lines(world)] == [1_000_000]


def test_a_forged_sender_is_not_borne_out_by_the_true_file(world):
    bank.add_account(world, "mandiri")
    send(world, int(bank.request(world).amount), 0)
    bank.upload(world, KOPRA, content=world.sandbox.bank_statement(KOPRA).replace(b"ORANG LAIN", b"CONTOH SATU"))
    true = bank.upload(world, KOPRA, by=world.second_staff)
    assert (true.has_confirmed, bank.lines(world)) == (False, [])
    bank.upload(world, KOPRA, by=world.new_staff())
    bank.run(world)
    assert (world.deals(), bank.item_kinds(world)) == ([], [Kind.THIRD_PARTY])
    assert StatementState.WAITING not in [statement.state for statement in world.all(Statement)]


def test_a_pending_row_is_shown_and_counts_once_it_has_a_date(world, sign_in, monkeypatch):
    monkeypatch.setitem(world.app.extensions, "bank_feed", None)
    account = bank.add_account(world)
    sent = send(world, 1_234_567, 0, bank="bca", pending=True)
    bank.confirm(world, bank.upload(world, "bca-business.csv"))
    assert bank.lines(world) == []
    assert "1,234,567" in sign_in(world.staff).visit(f"/admin/bank/{account.id}").words
    world.sandbox.date_bank_line(sent.id)
    bank.confirm(world, bank.upload(world, "bca-personal.csv"))
    assert [line.amount for line in bank.lines(world)] == [1_234_567]


def test_missing_days_are_named_and_earlier_lines_book_nothing(world):
    account = bank.add_account(world, "mandiri")
    for day in (9, 6, 4, 2):
        send(world, day * 100_000, day)
    bank.confirm(world, bank.upload(world, KOPRA, ago(6), ago(6)))
    assert (account.start_day, account.opening_balance) == (ago(6), BANK_OPENING_BALANCE + 900_000)
    later = bank.upload(world, KOPRA, ago(2), ago(2))
    assert later.missing_days == [(ago(5), ago(3))]
    bank.confirm(world, later)
    health.check()
    assert [alarm.kind for alarm in world.all(Alarm)] == [AlarmKind.BANK_BOOK_DIFFERS]
    bank.confirm(world, bank.upload(world, KOPRA))
    health.check()
    assert (coverage.missing_days(account), world.all(Alarm, Alarm.cleared_at.is_(None))) == ([], [])
    assert [line.state for line in bank.lines(world) if line.day == ago(9)] == [LineState.EARLY]
    assert world.book(Book.SUSPENSE) == 1_200_000


def test_a_file_is_only_compared_with_the_feed_and_their_agreement_allows_automatic_crediting(
    world, sign_in, confirm_all
):
    account = bank.add_account(world, start_day=ago(3))
    send(world, 1_000_000, 2, bank="bca")
    bank.run(world)
    forged = send(world, 9_000_000, 2, bank="bca")
    report = bank.upload(world, "bca-business.csv")
    assert (report.new, report.differing_days, report.is_waiting) == (0, [ago(2)], False)
    assert Kind.STATEMENT_DIFFERS in bank.item_kinds(world)
    with pytest.raises(Refused, match="First upload a file"):
        accounts.change(account.id, {"credits_automatically": True}, "Go live", world.staff)

    world.sandbox.remove_bank_line(forged.id)
    bank.upload(world, "bca-business.csv")
    staff = sign_in(world.staff)
    staff.submit(f"/admin/bank/{account.id}", "Save", credits_automatically="y", reason="Go live")
    assert not account.credits_automatically
    confirm_all()
    assert account.credits_automatically
    accounts.change(account.id, {"credits_automatically": False}, "Stop", world.staff)
    assert (account.credits_automatically, len(bank.lines(world))) == (False, 1)


def test_adding_an_account_takes_two_once_there_is_money(world, sign_in, confirm_all):
    world.deposit()
    fields = {"bank": "bni", "number": "0000000005", "start_day": str(ago(1)), "opening_balance": "1.000.000,50"}
    sign_in(world.staff).submit("/admin/bank/new", "Add the account", reason="New account", **fields)
    assert accounts.all_accounts() == []
    confirm_all()
    assert world.book(Book.BANK_OPENING) == accounts.all_accounts()[0].opening_balance == Decimal("1000000.50")


def test_the_commands_add_an_account_and_import_a_file(world, tmp_path):
    send(world, 1_500_123, 1, bank="bni")
    send(world, -2_500, 1, bank="bni", rail="bank", note="BIAYA", sen=50)
    (file := tmp_path / "mutasi.csv").write_bytes(world.sandbox.bank_statement("bni.csv"))
    run_kasir("bank", "add", "bri", BANK_ACCOUNTS["bri"])
    assert "does not show its account" in run_kasir("bank", "import", str(file), expect=1)
    assert "cannot be for BRI" in run_kasir("bank", "import", str(file), "--account", BANK_ACCOUNTS["bri"], expect=1)
    run_kasir("bank", "add", "BNI", BANK_ACCOUNTS["bni"])

    def totals(*options):
        return json.loads(CliRunner().invoke(cli, ["bank", "import", str(file), *options]).stdout.splitlines()[-1])

    expected = {"lines": 2, "new": 2, "credits_idr": 1_500_123, "debits_idr": 2_500.5, "pending": 0}
    assert (totals("--dry-run"), world.all(Statement)) == (expected, [])
    assert (totals(), totals(), bank.lines(world)) == (expected, expected | {"new": 0}, [])
    assert bank.upload(world, "bni.csv").has_confirmed
    assert len(bank.lines(world)) == 2


def test_a_file_for_another_account_is_refused(world):
    accounts.add(accounts.Draft("mandiri", "1234567890123"), None)
    send(world, 1_000_000, 1)
    with pytest.raises(Refused, match=f"{BANK_ACCOUNTS['mandiri']} is not one of"):
        bank.upload(world, KOPRA)
    assert world.all(Statement) == []


def test_an_account_number_that_a_spreadsheet_has_rounded_must_still_fit(world):
    accounts.add(accounts.Draft("mandiri", "1234567890123"), None)
    send(world, 1_000_000, 1)
    content, number = world.sandbox.bank_statement(KOPRA), BANK_ACCOUNTS["mandiri"].encode()
    with pytest.raises(Refused, match="is not one of"):
        bank.upload(world, KOPRA, content=content.replace(number, b"1,37001E+12"))
    assert bank.upload(world, KOPRA, content=content.replace(number, b"1,23457E+12")).new == 1


def test_a_failing_feed_is_shown_raises_an_alarm_and_catches_up(world, sign_in):
    account = bank.add_account(world, start_day=ago(20), created_at=now() - timedelta(hours=1))
    send(world, 1_000_000, 15, bank="bca")
    world.sandbox.switch("bca", on=False)
    feed.read_all()
    health.check()
    assert "BCA answered 503" in sign_in(world.staff).visit("/admin/bank").words
    assert [alarm.kind for alarm in world.all(Alarm)] == [AlarmKind.BANK_FEED_FAILING]
    world.sandbox.switch("bca", on=True)
    bank.run(world)
    assert (account.feed_error, len(bank.lines(world))) == (None, 1)
    assert "BCA 0000000001 holds IDR 251,000,000.00" in run_kasir("doctor", expect=1)


def test_a_line_with_no_time_takes_the_rate_of_its_upload_and_not_of_its_confirmation(world):
    bank.add_account(world, "mandiri")
    request = world.change(bank.request(world), quote_expires_at=now() - timedelta(minutes=1))
    send(world, int(request.amount), 0, "Contoh Satu")
    world.set_rate(16_500)
    report = bank.upload(world, "mandiri-mcm.csv")
    world.set_rate(15_000)
    bank.confirm(world, report)
    assert [deposit.rate for deposit in world.all(Deposit)] == [16_500]


def test_a_file_with_too_many_credits_to_tick_needs_a_second_download(world, monkeypatch):
    monkeypatch.setattr(confirming, "MOST_TICKS", 1)
    bank.add_account(world, "mandiri")
    for amount_idr in (1_000_000, 2_000_000):
        send(world, amount_idr, 0)
    with pytest.raises(Refused, match="too many credits"):
        bank.confirm(world, bank.upload(world, KOPRA))
    assert bank.lines(world) == []
    assert bank.upload(world, KOPRA, by=world.second_staff).has_confirmed


@pytest.mark.parametrize("days_ago", [1, 2])
def test_whoever_ticks_a_copy_of_a_recorded_line_is_warned(world, sign_in, days_ago):
    bank.add_account(world, "mandiri")
    send(world, 5_000_000, 2)
    bank.confirm(world, bank.upload(world, KOPRA))
    send(world, 5_000_000, days_ago)
    send(world, 7_000_000, 1)
    page = sign_in(world.second_staff).visit(f"/admin/bank/statements/{bank.upload(world, KOPRA).statement_id}")
    assert page.words.count("Lines of this amount that Kasir has already: 1,") == page.words.count("has already") == 1
