"""Providers' fees and VAT: each booked once, for its own payment and day, against the right book."""

import importlib
from datetime import timedelta

import pytest
from sqlalchemy import text

from cashier.core.money import rupiah
from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.ledger import entries
from cashier.reconciliation import steps
from models.base import db
from models.ledger import Book, Entry
from models.payments import Payment
from models.reconciliation import Run, RunKind
from tests.reconciliation.test_settlement import charged, edited, owed

LAYOUTS = ("xendit/transactions", "xendit/detailed", "xendit/balance")


@pytest.fixture(autouse=True)
def xendit(world):
    world.use_provider("xendit")
    world.sandbox.configure(instant_settlement=True)


def charge_entries(world):
    return world.all(Entry, Entry.debit.in_((Book.PROVIDER_FEES, Book.VAT)))


def book_under_the_transaction_id(world, reconciler):
    """Book a payment's charges as earlier versions did from a balance history: in a lump, keyed by Transaction ID."""
    (paid,) = world.sandbox.payments()
    with transaction():
        remember = "INSERT INTO settlement_subjects VALUES (CAST(md5(:name) AS uuid), :fee, :vat)"
        db.session.execute(
            text(remember), {"name": f"xendit:{paid.transaction_id}", "fee": paid.fee_idr, "vat": paid.vat_idr}
        )
        entries.post("settlement:0", "fees", rupiah(paid.fee_idr), Book.PROVIDER_FEES, Book.PROVIDER, provider="xendit")
        entries.post("settlement:0", "vat", rupiah(paid.vat_idr), Book.VAT, Book.PROVIDER, provider="xendit")


@pytest.mark.parametrize("layouts", [LAYOUTS, LAYOUTS[::-1]])
def test_a_fee_is_booked_once_from_every_layout_in_any_order(world, reconciler, layouts):
    world.deposit(1_000_000, method="qris")
    assert "QR_CODE_PAYMENT Fee" in reconciler.export("xendit/balance")
    for layout in layouts:
        reconciler.import_report(reconciler.export(layout))
        assert (-world.book(Book.PROVIDER_FEES), -world.book(Book.VAT), world.open_items()) == (6300, 693, [])


def test_a_way_to_pay_that_kasir_has_not_seen_books_its_fee_once_too(world, reconciler):
    world.deposit(1_000_000, method="qris")
    reconciler.import_report(reconciler.export("xendit"))
    reconciler.import_report(reconciler.export("xendit/balance").replace("QR_CODE_PAYMENT", "EWALLET_PAYMENT"))
    assert (charged(world), world.open_items()) == (6993, [])


def test_a_fee_that_was_booked_twice_is_found_after_the_upgrade_and_taken_back(world, reconciler):
    world.deposit(1_000_000, method="qris")
    reconciler.import_report(reconciler.export("xendit/balance"))
    book_under_the_transaction_id(world, reconciler)
    assert charged(world) == 2 * 6993
    with transaction():
        db.session.execute(text(importlib.import_module("migrations.versions.0005_providers").CHECK_UPLOADED_FEES))
    while steps.advance_due():
        pass
    (run,) = world.all(Run, Run.kind == RunKind.DOUBLE_FEES)
    assert (run.state, float(run.progress["doubled_idr"]), charged(world)) == ("done", 6993, 6993)
    for layout in LAYOUTS:
        reconciler.import_report(reconciler.export(layout))
    assert (charged(world), -world.book(Book.PROVIDER)) == (6993, 1_000_000 - 6993)


def test_a_fee_that_is_booked_only_under_the_transaction_id_is_not_booked_again(world, reconciler):
    world.deposit(1_000_000, method="qris")
    book_under_the_transaction_id(world, reconciler)
    for layout in LAYOUTS:
        reconciler.import_report(reconciler.export(layout))
    assert (charged(world), world.open_items()) == (6993, [])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_fee_belongs_to_its_payment_and_is_dated_with_it(world, reconciler, layout):
    for days in (40, 3):
        world.pay(world.start_deposit(method="va-bri").reference, paid_at=now() - timedelta(days=days))
    world.run_jobs()
    settled_today = {"Created Date ISO": now().isoformat()} if layout == "xendit/balance" else {}
    reconciler.import_report(edited(reconciler.export(layout), lambda rows: [row | settled_today for row in rows]))
    booked = {(entry.cause, entry.amount, f"{entry.backdated_to:%F %R}") for entry in charge_entries(world)}
    assert booked == {
        (payment.key, amount_idr, f"{payment.paid_at:%F %R}")
        for payment in world.all(Payment)
        for amount_idr in (4000, 440)
    }


def test_a_payouts_fee_belongs_to_that_payout(world, reconciler):
    world.deposit()
    withdrawal = reconciler.pay_out(world.withdraw(100))
    reconciler.import_report(reconciler.export("xendit/detailed"))
    (sent,) = world.sandbox.payouts()
    its_own = [entry.amount for entry in charge_entries(world) if entry.cause == f"xendit:{withdrawal.payout_id}"]
    assert (sorted(its_own), world.open_items()) == ([sent.vat_idr, sent.fee_idr], [])


def test_fees_that_are_billed_monthly_are_owed_and_leave_the_balance_whole(world, reconciler):
    world.sandbox.configure(xendit_fee_deduction="INDIRECT")
    world.deposit()
    reconciler.reconcile()  # the fetched report lacks the optional column
    for layout in LAYOUTS:
        reconciler.import_report(reconciler.export(layout))
        assert (-world.book(Book.PROVIDER), world.book(Book.PROVIDER_BILLS)) == (5_000_000, 4440)
    assert charged(world) == owed(world)


def test_a_report_that_says_billed_monthly_corrects_an_earlier_one_that_did_not_say(world, reconciler):
    world.sandbox.configure(xendit_fee_deduction="INDIRECT")
    world.deposit()
    report, silent = reconciler.export("xendit"), {"Transaction Fee Deduction Type": "", "Net Amount": "4995560"}
    unclear = edited(report, lambda rows: [row | silent for row in rows])
    for content in (unclear, report, unclear, report):
        reconciler.import_report(content)
    assert (-world.book(Book.PROVIDER), world.book(Book.PROVIDER_BILLS), charged(world)) == (5_000_000, 4440, 4440)


def test_a_payment_that_is_voided_before_it_settles_costs_no_fee(world, reconciler):
    world.sandbox.configure(instant_settlement=False)
    deposit = world.deposit(method="qris")
    reconciler.import_report(reconciler.export("xendit"))
    world.sandbox.reverse_payment(deposit.reference)
    for layout in LAYOUTS:
        reconciler.import_report(reconciler.export(layout))
    assert (charged(world), world.book(Book.PROVIDER), deposit.state) == (0, 0, "reversed")


def test_an_older_report_books_no_fee_for_a_payment_that_is_known_to_be_voided(world, reconciler):
    world.sandbox.configure(instant_settlement=False)
    deposit = world.deposit(method="qris")
    older = reconciler.export("xendit")
    world.sandbox.reverse_payment(deposit.reference)
    for content in (reconciler.export("xendit"), older, reconciler.export("xendit"), older):
        reconciler.import_report(content)
        assert (charged(world), world.book(Book.PROVIDER)) == (0, 0)
