"""Debits and the broker's own lines, and where else a line shows."""

from datetime import timedelta
from decimal import Decimal

import pytest

from cashier.bank import coverage, decisions, overdue
from cashier.core.money import rupiah
from cashier.core.periods import today
from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.ledger import checks, entries
from cashier.reconciliation import restore, schedule
from cashier.withdrawals import manual_payouts
from models.bank import BankRule, HouseClass, LineState
from models.ledger import Book
from models.reconciliation import RunKind, RunState
from models.reviews import ReviewKind as Kind
from tests.support import bank
from tests.support.withdrawals import approved, pay_by_hand


@pytest.fixture
def account(world):
    return bank.add_account(world, start_day=today() - timedelta(days=10))


@pytest.fixture
def payout(funded, account):
    withdrawal = approved(funded)
    pay_by_hand(funded, withdrawal)
    return withdrawal


def age(world, withdrawal):
    long_ago = now() - timedelta(days=6)
    world.change(withdrawal, sent_at=long_ago, finished_at=long_ago)


def test_a_payout_by_hand_is_matched_to_its_debit(world, payout):
    world.sandbox.bank_transfer(-payout.amount_idr, "Contoh Satu")
    age(world, payout)
    bank.run(world)
    (line,) = bank.lines(world)
    assert (line.state, line.movement, world.open_items()) == (LineState.MATCHED, payout.reference, [])


def test_a_debit_to_someone_else_is_not_the_payout_whatever_its_note_says(world, payout):
    world.sandbox.bank_transfer(-payout.amount_idr, "Orang Lain", note=payout.reference)
    bank.run(world)
    assert bank.item_kinds(world) == [Kind.UNEXPLAINED_DEBIT]
    age(world, payout)
    bank.run(world)
    assert bank.item_kinds(world) == [Kind.UNEXPLAINED_DEBIT, Kind.NOT_ON_STATEMENT]
    bank.decide(world, bank.lines(world)[0], "link", f"payout:{payout.reference}")
    assert world.open_items() == []


def test_a_refunded_payout_whose_money_left_opens_an_item_until_it_comes_back(world, payout):
    world.sandbox.bank_transfer(-payout.amount_idr, "Contoh Satu")
    bank.run(world)
    for person in (world.staff, world.second_staff):
        manual_payouts.mark_failed(payout.id, "Came back", person)
    bank.run(world)
    age(world, payout)
    bank.run(world)
    assert bank.item_kinds(world) == [Kind.PAID_AFTER_REFUND]
    world.sandbox.bank_transfer(payout.amount_idr, rail="bank", note=f"RETUR {payout.reference}")
    bank.run(world)
    assert world.open_items() == []


@pytest.mark.parametrize(("day", "expected"), [(6, 4), (4, 0), (5, 1)])
def test_two_working_days_leave_out_the_weekend(day, expected):
    monday = today().replace(2027, 1, 4)
    assert overdue.overdue_before(monday + timedelta(days=day - 4)) == monday + timedelta(days=expected - 4)


@pytest.mark.parametrize(("step", "amount_idr"), [("sweep", 50_000_000), ("top_up", -50_000_000)])
@pytest.mark.parametrize("report_comes_first", [True, False])
def test_a_sweep_or_top_up_is_matched_whichever_comes_first(world, account, step, amount_idr, report_comes_first):
    world.sandbox.bank_transfer(amount_idr, "PT Xendit", rail="bi_fast")
    if not report_comes_first:
        bank.run(world)
        assert len(world.open_items()) == 1
    with transaction():
        entries.post("xendit:row-1", step, rupiah(amount_idr), Book.TREASURY, Book.PROVIDER, provider="xendit")
    bank.run(world)
    assert (world.open_items(), world.book(Book.TREASURY), world.book(Book.SUSPENSE)) == ([], 0, 0)


def test_a_rule_takes_two_people_and_then_classifies_the_next_line(world, account, sign_in, confirm_all):
    def charge(amount_idr=30_000):
        world.sandbox.bank_transfer(-amount_idr, note="BIAYA ADM 01", rail="bank")
        bank.run(world)

    charge()
    staff, url = sign_in(world.staff), f"/admin/bank/lines/{bank.lines(world)[0].id}"
    staff.submit(url, "Classify it as the broker's own item", subject="charges", reason="Monthly", save_rule="y")
    assert (world.book(Book.BANK_CHARGES), world.all(BankRule)) == (-30_000, [])
    confirm_all()
    charge()
    charge(5_000_000)
    assert (world.book(Book.BANK_CHARGES), bank.item_kinds(world)) == (-60_000, [Kind.UNEXPLAINED_DEBIT])


def test_a_large_line_takes_two_people_and_can_be_undone(world, account):
    world.sandbox.bank_transfer(1_000_001, rail="bank", note="BUNGA", sen=25)
    bank.run(world)
    (line,) = bank.lines(world)
    assert decisions.takes_two(line, decisions.Action.CLASSIFY)
    bank.decide(world, line, "classify", HouseClass.OWN_MONEY)
    assert (world.book(Book.OWN_MONEY), world.book(Book.SUSPENSE), world.open_items()) == (1_000_001, 0, [])
    bank.decide(world, line, "reopen")
    assert (world.book(Book.OWN_MONEY), bank.item_kinds(world)) == (0, [Kind.UNNAMED_SENDER])
    bank.decide(world, line, "classify", HouseClass.INTEREST)
    assert (world.book(Book.BANK_INTEREST), coverage.book_and_statement(account).difference) == (
        Decimal("1000001.25"),
        0,
    )


def test_verify_finds_a_line_that_differs_from_the_book(world, account):
    world.sandbox.bank_transfer(-30_000, rail="bank", note="BIAYA ADM")
    bank.run(world)
    world.plants_breaks = True
    world.change(bank.lines(world)[0], amount=-3_000)
    assert [one.subject for one in checks.breaks()] == [account.provider, bank.lines(world)[0].reference]


def test_search_timelines_and_exports_show_lines(world, payout, sign_in):
    world.sandbox.bank_transfer(-payout.amount_idr, "Contoh Satu")
    world.sandbox.bank_transfer(7_654_321, "Orang Lain")
    bank.run(world)
    staff, (debit, credit) = sign_in(world.staff), bank.lines(world)
    found = staff.visit("/admin/search?q=7.654.321")
    assert (found.path, "ORANG LAIN" in found.words) == (f"/admin/movements/{credit.reference}", True)
    assert "TRSF E-BANKING DB" in staff.visit(f"/admin/movements/{payout.reference}").words
    rows = staff.get(f"/admin/exports?export=statement-lines&first_day={today()}&format=csv").text.splitlines()
    assert [(debit.reference in row, "In suspense" in row) for row in rows[1:]] == [(True, False), (False, True)]
    staff.visit("/admin/audit")


def test_the_restore_check_reads_the_feed_and_reports_a_forgotten_debit(world, account):
    world.sandbox.bank_transfer(-1_600_000, "Contoh Satu")
    parts = [part for part in restore.parts() if part[0] is RunKind.BANK]
    (run,) = schedule.complete(parts, now() - timedelta(hours=1), restoring=True)
    assert (run.state, run.found, bank.item_kinds(world)) == (RunState.DONE, 1, [Kind.UNEXPLAINED_DEBIT])
    world.sandbox.switch("bca", on=False)
    (run,) = schedule.complete(parts, now() - timedelta(hours=1), restoring=True)
    assert run.state is RunState.FAILED


def test_a_return_that_is_not_sent_in_two_working_days_opens_an_item_until_its_debit_comes(world, account):
    world.sandbox.bank_transfer(20_000_000, "Orang Lain")
    bank.run(world)
    (item,) = world.open_items()
    bank.decide(world, bank.lines(world)[0], "return")
    bank.run(world)
    assert world.open_items() == []
    world.change(item, resolved_at=now() - timedelta(days=6))
    bank.run(world)
    assert bank.item_kinds(world) == [Kind.NOT_ON_STATEMENT]
    world.sandbox.bank_transfer(-20_000_000, "Orang Lain")
    bank.run(world)
    assert world.open_items() == []
