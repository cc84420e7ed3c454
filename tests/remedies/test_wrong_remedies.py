"""Remedies ask the provider first, and one that later proves wrong comes back with a way to undo it."""

import importlib
from datetime import timedelta
from decimal import Decimal

import pytest
from sqlalchemy import text

from cashier.controls import review_items
from cashier.core.times import now
from cashier.db.transactions import lock, transaction
from cashier.deposits import suspense, write_offs
from cashier.history import provider_refresh
from models.accounts import Blocker
from models.base import db
from models.ledger import Book
from models.payments import Payment
from models.reconciliation import Run
from models.reviews import ReviewItem
from models.reviews import ReviewKind as Kind
from tests.reconciliation.test_settlement import edited, without
from tests.remedies.test_every_break import DISMISS, WRITE_OFF, assert_all_agree
from tests.support.withdrawals import approved, settle

REVERSE, UNDO = "Reverse the payment", "Undo it"
ALL_THREE = Decimal("937.50")


@pytest.fixture
def omitted(world, provider, reconciler):
    """The middle one of three deposits, which an uploaded report lacks."""
    deposits = [world.start_deposit(method="va-permata") for _ in range(3)]
    for minutes, deposit in enumerate(deposits):
        world.pay(deposit.reference, paid_at=now() - timedelta(minutes=3 - minutes))
    world.run_jobs()
    reconciler.import_report(edited(reconciler.export(provider), without(deposits[1].reference)))
    assert reconciler.open_kinds() == [Kind.MISSING_AT_PROVIDER]
    return deposits[1]


def agree(queue, button, kind=None):
    queue.use(button, kind)
    queue.confirm(kind)


def settle_while_the_provider_denies_it(world, queue, deposit, button):
    world.sandbox.hide_payment(deposit.reference)
    agree(queue, button)
    world.sandbox.hide_payment(deposit.reference, hidden=False)


def upgrade(statement):
    with transaction():
        db.session.execute(text(getattr(importlib.import_module("migrations.versions.0005_providers"), statement)))


def refusal(queue, remedy):
    return queue.first.forge(f"{queue.url()}/{remedy}", reason="not in the file", expect=409).words


def test_a_payment_that_the_provider_confirms_is_neither_reversed_nor_written_off(world, queue, omitted):
    for remedy in ("never_received", "write_off"):
        assert "only the report lacks it" in refusal(queue, remedy)
    agree(queue, DISMISS)
    assert (world.account.balance, world.open_items()) == (ALL_THREE, [])


def test_nothing_is_reversed_while_the_provider_does_not_answer(world, provider, queue, omitted):
    world.sandbox.switch(provider, on=False)
    assert "did not answer" in refusal(queue, "never_received")


def test_the_provider_is_asked_again_for_the_second_person(world, queue, omitted):
    world.sandbox.hide_payment(omitted.reference)
    queue.use(REVERSE)
    world.sandbox.hide_payment(omitted.reference, hidden=False)
    queue.second.submit(queue.second.visit(queue.url()), "Confirm", expect=409)
    assert omitted.state == "credited"


def test_a_payment_that_the_provider_denies_is_not_explained_away(world, provider, reconciler, queue, omitted):
    complete = reconciler.export(provider)
    world.sandbox.hide_payment(omitted.reference)
    assert "would leave the books wrong" in refusal(queue, "dismiss")
    reconciler.import_report(complete)
    assert reconciler.open_kinds() == [Kind.MISSING_AT_PROVIDER]


@pytest.mark.parametrize("button", [REVERSE, WRITE_OFF])
def test_a_complete_report_reopens_the_remedy_and_undoing_puts_all_right(
    world, provider, reconciler, queue, omitted, button
):
    settle_while_the_provider_denies_it(world, queue, omitted, button)
    world.set_rate(17_000)
    assert "1 for review" in reconciler.import_report(reconciler.export(provider))
    assert "1 found before and still open" in reconciler.import_report(reconciler.export(provider))
    assert "books say that it is gone" in provider_refresh.ask_again(omitted.reference, world.staff)
    assert reconciler.open_kinds() == [Kind.WRONG_REMEDY]
    assert "still confirms" in refusal(queue, "dismiss")
    agree(queue, UNDO)
    reconciler.import_report(reconciler.export(provider))
    assert (world.account.balance, world.book(Book.WRITE_OFFS), world.open_items()) == (ALL_THREE, 0, [])
    assert_all_agree(world)


@pytest.mark.parametrize("button", [REVERSE, WRITE_OFF])
@pytest.mark.parametrize("is_reopened_first", [False, True])
def test_a_later_reversal_by_the_provider_is_booked_once(
    world, provider, reconciler, queue, omitted, button, is_reopened_first
):
    settle_while_the_provider_denies_it(world, queue, omitted, button)
    if is_reopened_first:
        reconciler.import_report(reconciler.export(provider))
    world.sandbox.reverse_payment(omitted.reference, deliveries=0)
    reconciler.import_report(reconciler.export(provider))
    world.run_jobs()
    assert (world.account.balance, world.book(Book.WRITE_OFFS), world.open_items()) == (625, 0, [])
    assert_all_agree(world)


def test_the_upgrade_takes_back_a_loss_that_was_booked_twice(world, queue, omitted, monkeypatch):
    settle_while_the_provider_denies_it(world, queue, omitted, WRITE_OFF)
    world.sandbox.reverse_payment(omitted.reference, deliveries=0)
    with monkeypatch.context() as as_before, transaction():
        as_before.setattr(write_offs, "of_payment", lambda _: [])
        suspense.reverse_by_provider(lock(Payment, omitted.payment_id))
    upgrade("UNDO_WRITE_OFFS_OF_REVERSALS")
    world.run_jobs()
    assert_all_agree(world)


def test_a_customer_who_kept_the_money_is_not_credited_again(world, provider, reconciler, queue, omitted):
    world.sandbox.set_trading(int(world.account.login), profit=-900)
    settle_while_the_provider_denies_it(world, queue, omitted, REVERSE)
    agree(queue, WRITE_OFF)  # the debt
    reconciler.import_report(reconciler.export(provider))
    agree(queue, UNDO)
    assert (world.account.balance, reconciler.open_kinds()) == (ALL_THREE, [Kind.REVERSAL_UNDONE])


def test_an_amount_that_only_the_file_gives_is_not_written_off(world, provider, reconciler, queue):
    world.deposit()
    reconciler.import_report(reconciler.export(provider).replace("5000000", "4000000"))
    assert "does not confirm the report's amount" in refusal(queue, "write_off")


@pytest.fixture
def omitted_payout(world, reconciler):
    """A paid withdrawal, which a report lacked."""
    world.use_provider("xendit")
    world.deposit()
    withdrawal = reconciler.pay_out(world.withdraw(100))
    evidence = {"provider": "xendit", "payout_id": withdrawal.payout_id, "amount_idr": 1_600_000}
    cause = f"xendit:{withdrawal.payout_id}"
    world.add(ReviewItem(kind=Kind.MISSING_AT_PROVIDER, cause=cause, reference=withdrawal.reference, evidence=evidence))
    return withdrawal


def write_off_while_the_provider_denies_it(queue):
    with pytest.MonkeyPatch.context() as denying:
        denying.setattr("cashier.remedies.provider_checks._ask", lambda _: None)
        agree(queue, WRITE_OFF)


def test_a_payout_that_was_written_off_as_missing_is_reopened_by_its_row(world, reconciler, queue, omitted_payout):
    assert "only the report lacks it" in refusal(queue, "write_off")
    write_off_while_the_provider_denies_it(queue)
    reconciler.import_report(reconciler.export("xendit"))
    agree(queue, UNDO)
    assert (world.book(Book.WRITE_OFFS), world.open_items()) == (0, [])


@pytest.mark.parametrize("is_reopened_first", [False, True])
def test_a_payout_that_was_written_off_and_then_comes_back_is_booked_once(
    world, reconciler, queue, omitted_payout, is_reopened_first
):
    write_off_while_the_provider_denies_it(queue)
    if is_reopened_first:
        reconciler.import_report(reconciler.export("xendit"))
    world.sandbox.finish_payout(omitted_payout.payout_id, "reversed")
    settle(world)
    assert (omitted_payout.state, world.book(Book.WRITE_OFFS), world.open_items()) == ("returned", 0, [])


def test_the_upgrade_takes_back_the_write_off_of_a_payout_that_came_back(world, queue, omitted_payout, monkeypatch):
    write_off_while_the_provider_denies_it(queue)
    world.sandbox.finish_payout(omitted_payout.payout_id, "reversed")
    monkeypatch.setattr(write_offs, "undo", lambda *_: None)
    settle(world)
    assert world.book(Book.WRITE_OFFS) == 1_600_000
    upgrade("UNDO_WRITE_OFFS_OF_REVERSALS")
    assert (world.book(Book.WRITE_OFFS), world.book(Book.PROVIDER)) == (0, -5_000_000)


def test_a_remedy_that_learns_of_a_payouts_return_refunds_the_customer(world, queue, omitted_payout):
    world.change(omitted_payout, due_at=None)  # it is no longer watched
    world.sandbox.finish_payout(omitted_payout.payout_id, "reversed", webhooks="lost")
    agree(queue, DISMISS)
    assert (omitted_payout.state, world.account.balance) == ("returned", Decimal("312.50"))


def test_a_remedy_that_learns_of_a_reversal_does_not_say_that_the_provider_has_the_payment(world, queue, omitted):
    world.sandbox.reverse_payment(omitted.reference, deliveries=0)
    assert "Kasir has now booked that" in refusal(queue, "never_received")
    assert omitted.state == "reversed"


def test_undoing_leaves_the_rupiah_in_suspense_when_the_account_is_stopped(world, provider, reconciler, queue, omitted):
    settle_while_the_provider_denies_it(world, queue, omitted, REVERSE)
    world.change(world.account, blocker=Blocker.OWNER)
    reconciler.import_report(reconciler.export(provider))
    agree(queue, UNDO)
    assert (world.book(Book.SUSPENSE), reconciler.open_kinds()) == (5_000_000, [Kind.REVERSAL_UNDONE])


def test_the_upgrade_finds_an_old_partial_refund_that_took_a_whole_deposit(world, reconciler, queue):
    world.use_provider("midtrans")
    deposit = world.deposit(10_000_000)
    world.sandbox.refund_payment(deposit.reference, 50_000, deliveries=0)
    with transaction():  # as earlier versions booked it, over 30 days ago
        payment = lock(Payment, deposit.payment_id)
        suspense.reverse_by_provider(payment)
        review_items.open_for_payment(Kind.AMOUNT_DIFFERS, payment, error="partial_refund")
        db.session.execute(text("UPDATE order_watches SET due_at = NULL"))
    upgrade("POLL_PARTLY_REFUNDED_ORDERS")
    world.run_jobs()
    agree(queue, UNDO, Kind.WRONG_REMEDY)
    assert (world.account.balance, -world.book(Book.PROVIDER)) == (Decimal("621.87"), 9_950_000)


def test_a_missing_payment_shows_no_amount_at_the_provider(queue, omitted):
    words = queue.first.visit(queue.url()).words
    assert "Amount in Kasir Rp 5,000,000" in words and "Amount at the provider" not in words


def test_a_repeated_upload_lists_the_differences_that_are_still_open(world, provider, reconciler, queue, omitted):
    reconciler.import_report(edited(reconciler.export(provider), without(omitted.reference)))
    words = queue.first.visit(f"/admin/reconciliation/{world.all(Run)[-1].id}").words
    assert "1 found before, still open" in words and omitted.reference in words and "Nothing to review" not in words


def test_an_unconfirmed_row_says_that_its_fee_was_booked(world, reconciler, queue):
    world.use_provider("xendit")
    deposit = world.start_deposit(method="va-bri")
    world.pay(deposit.reference, deliveries=0)
    report = reconciler.export("xendit")
    world.sandbox.hide_payment(deposit.reference)
    reconciler.import_report(report)
    words = queue.first.visit(queue.url()).words
    assert "Fee and VAT booked from the report Rp 4,440" in words and "nothing was booked" not in words


def test_a_payout_in_doubt_shows_what_to_ask_the_provider(world, queue):
    world.use_provider("xendit")
    world.deposit()
    world.sandbox.set_payouts("fail", delay_seconds=0, failure_code="UNKNOWN_BANK_NETWORK_ERROR")
    withdrawal = approved(world)
    world.run_until(world.open_items)
    words = queue.first.visit(queue.url()).words
    for expected in ("Provider Xendit", withdrawal.payout_id, "Rp 1,600,000", f"BCA {withdrawal.destination.number}"):
        assert expected in words
    assert "Rp 1,600,000" in queue.first.visit("/admin/review").words
