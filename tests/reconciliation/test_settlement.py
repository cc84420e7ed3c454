import csv
import io
import random
from datetime import timedelta
from uuid import uuid4

import pytest

from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.deposits.payments import record
from cashier.gateways.provider import ProviderPayment
from cashier.ledger import checks
from cashier.reconciliation import settlement
from cashier.remedies.differences import shortfall_idr
from models.deposits import DepositState
from models.ledger import Book, Entry
from models.payments import Payment
from models.reconciliation import Run
from models.reviews import ReviewItem
from models.reviews import ReviewKind as Kind
from models.withdrawals import WithdrawalState
from tests.support.withdrawals import deliver_failure_notifications

IRIS_HEADER = "Reference no,Type,Debit/Credit,Amount,Created at,Notes\n"


def edited(report, edit):
    """`edit` takes the rows as dictionaries and gives the rows to keep."""
    rows, text = edit(list(csv.DictReader(io.StringIO(report)))), io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def without(reference):
    return lambda rows: [row for row in rows if reference not in row.values()]


def charged(world):
    return -world.book(Book.PROVIDER_FEES) - world.book(Book.VAT)


def owed(world):
    return sum(one.fee_idr + one.vat_idr for one in world.sandbox.payments() + world.sandbox.payouts())


def test_fees_are_booked_and_importing_twice_changes_nothing(world, provider, reconciler):
    world.deposit(), world.deposit(method="qris")
    reconciler.import_report(reconciler.export(provider))
    entries = len(world.all(Entry))
    assert charged(world) == owed(world) > 0
    reconciler.import_report(reconciler.export(provider))
    assert (len(world.all(Entry)), world.all(ReviewItem), list(checks.breaks())) == (entries, [], [])


def test_a_fee_is_booked_once_whichever_layout_brings_it(world, reconciler):
    world.use_provider("xendit")
    world.deposit()
    reconciler.import_report(reconciler.export("xendit/balance"))
    world.deposit()
    reconciler.pay_out(world.withdraw(100))
    reconciler.reconcile()
    for name in ("xendit/balance", "xendit/transactions"):
        reconciler.import_report(reconciler.export(name))
    assert (charged(world), world.all(ReviewItem)) == (owed(world), [])
    assert -world.book(Book.VAT) == sum(one.vat_idr for one in world.sandbox.payments() + world.sandbox.payouts()) > 0


def test_any_overlap_of_exports_books_the_same_fees(world, provider, reconciler):
    for _ in range(6):
        world.deposit(method="qris")
    report, dice = reconciler.export(provider), random.Random(7)
    for _ in range(5):
        reconciler.import_report(edited(report, lambda rows: dice.choices(rows, k=4)))
    reconciler.import_report(report)
    assert (charged(world), world.open_items()) == (owed(world), [])


def test_an_export_with_no_ids_books_the_same_fees_as_one_with_them(world, reconciler):
    world.use_provider("midtrans")
    world.deposit()
    world.pay(world.start_deposit().reference, deliveries=0)
    report = reconciler.export("midtrans")
    reconciler.import_report(edited(report, lambda rows: [row | {"Transaction ID": ""} for row in rows]))
    assert charged(world) == owed(world)
    reconciler.import_report(report)
    assert (charged(world), len(world.all(Payment)), world.all(ReviewItem)) == (owed(world), 2, [])


def test_a_dry_run_shows_the_differences_and_changes_nothing(world, provider, reconciler):
    world.pay(world.start_deposit().reference, deliveries=0)
    assert "To look into: 1 payment." in reconciler.import_report(reconciler.export(provider), "--dry-run")
    assert world.all(Entry) == world.all(Run) == []
    assert world.all(Payment) == []


def test_a_payment_missing_here_is_read_from_the_provider_and_credited(world, provider, reconciler):
    deposit = world.start_deposit()
    world.pay(deposit.reference, deliveries=0)
    reconciler.import_report(reconciler.export(provider))
    world.run_jobs("operations")
    assert (deposit.state, world.open_items()) == (DepositState.CREDITED, [])


def test_a_report_alone_credits_nothing(world, provider, reconciler):
    paid, unpaid = world.deposit(), world.start_deposit()
    payment_id = world.all(Payment)[0].payment_id
    forged = reconciler.export(provider).replace(paid.reference, unpaid.reference).replace(payment_id, str(uuid4()))
    for _ in range(2):
        reconciler.import_report(forged)
    assert (unpaid.state, reconciler.open_kinds()) == (DepositState.WAITING, [Kind.MISSING_IN_KASIR])


def test_a_different_amount_is_found_once_and_names_its_row(world, provider, reconciler):
    world.deposit()
    for _ in range(2):
        reconciler.import_report(reconciler.export(provider).replace("5000000", "4999999"))
    (item,) = world.open_items()
    assert (item.kind, item.customer_id) == (Kind.AMOUNT_DIFFERS, world.customer.id)
    assert item.evidence.items() >= {"amount_idr": 4_999_999, "expected_idr": 5_000_000, "row": 2}.items()


def test_a_different_fee_is_found_and_not_booked(world, reconciler):
    world.use_provider("xendit")
    world.deposit()
    report = reconciler.export("xendit")
    reconciler.import_report(report)
    reconciler.import_report(edited(report, lambda rows: [rows[0] | {"Total Fee": "99999"}]))
    assert (charged(world), reconciler.open_kinds()) == (owed(world), [Kind.AMOUNT_DIFFERS])
    assert shortfall_idr(world.open_items()[0]) == 99_999 - world.sandbox.payments()[0].fee_idr


def test_a_row_omitted_from_the_middle_is_found_until_a_report_has_it(world, provider, reconciler):
    deposits = [world.start_deposit(method="va-bri") for _ in range(3)]
    for minutes, deposit in enumerate(deposits):
        world.pay(deposit.reference, paid_at=now() - timedelta(minutes=3 - minutes))
    world.run_jobs()
    report = reconciler.export(provider)
    for _ in range(2):
        reconciler.import_report(edited(report, without(deposits[1].reference)))
    assert [(item.kind, item.reference) for item in world.open_items()] == [
        (Kind.MISSING_AT_PROVIDER, deposits[1].reference)
    ]
    reconciler.import_report(report)
    assert world.open_items() == []


def test_a_method_that_has_not_settled_and_the_edges_raise_nothing(world, provider, reconciler):
    deposits = [world.start_deposit(method=method) for method in ("va-bri", "va-bri", "qris", "va-bri", "va-bri")]
    for minutes, deposit in enumerate(deposits):
        world.pay(deposit.reference, paid_at=now() - timedelta(minutes=5 * (5 - minutes)))
    world.run_jobs()
    report = reconciler.export(provider)
    for absent in deposits[::2]:
        report = edited(report, without(absent.reference))
    assert "1 unreported_payment" in reconciler.import_report(report)
    assert world.all(ReviewItem) == []


def test_a_payment_that_the_provider_denies_is_found_in_the_fetched_report(world, reconciler):
    world.use_provider("xendit")
    record("xendit", [ProviderPayment(str(uuid4()), world.start_deposit().reference, 5_000_000, now())])
    reconciler.reconcile(), reconciler.reconcile()
    assert reconciler.open_kinds() == [Kind.MISSING_AT_PROVIDER]


def test_a_reversal_in_a_report_is_confirmed_and_undoes_the_deposit(world, provider, reconciler):
    deposit = world.deposit(method="va-permata")
    world.sandbox.reverse_payment(deposit.reference, deliveries=0)
    reconciler.import_report(reconciler.export(provider))
    assert (deposit.state, world.open_items()) == (DepositState.REVERSED, [])


def iris_row(payout, kind="Payout", side="Debit"):
    return f"{payout.payout_id},{kind},{side},{payout.amount_idr},{now():%Y-%m-%d %H:%M:%S},{payout.reference}\n"


def test_a_returned_transfer_is_confirmed_and_refunded(world, provider, reconciler):
    world.deposit()
    withdrawal = reconciler.pay_out(world.withdraw(100))
    world.sandbox.reverse_payout(withdrawal.reference)
    deliver_failure_notifications(world)
    iris = IRIS_HEADER + iris_row(withdrawal) + iris_row(withdrawal, "Refund", "Credit")
    reconciler.import_report(iris if provider == "midtrans" else reconciler.export(provider))
    assert (withdrawal.state, world.open_items()) == (WithdrawalState.RETURNED, [])


def test_a_report_alone_refunds_nothing(world, reconciler):
    world.use_provider("midtrans")
    world.deposit()
    withdrawal = reconciler.pay_out(world.withdraw(100))
    reconciler.import_report(IRIS_HEADER + iris_row(withdrawal, "Refund", "Credit"))
    assert (withdrawal.state, reconciler.open_kinds()) == (WithdrawalState.PAID, [Kind.UNEXPLAINED_LINE])


def test_top_ups_fees_without_ids_and_strange_rows_are_each_taken_once(world, reconciler):
    statement = IRIS_HEADER + (
        "t1,Topup,Credit,1000000,2027-01-02 03:00:00,\n"
        ",Account validation fee,Debit,500,2027-01-02 03:01:00,\n"
        ",Account validation fee,Debit,500,2027-01-02 03:01:00,\n"
        "a1,Adjustment,Debit,77,2027-01-02 03:02:00,\n"
        "p1,Payout,Debit,50000,2027-01-02 03:03:00,rent\n"
    )
    for _ in range(2):
        reconciler.import_report(statement)
    assert (world.book(Book.TREASURY), charged(world), world.book(Book.PROVIDER)) == (1_000_000, 1000, -999_000)
    assert reconciler.open_kinds() == [Kind.UNEXPLAINED_LINE, Kind.UNKNOWN_PAYOUT]


def test_an_unreadable_amount_names_its_row_and_nothing_is_booked(world, provider, reconciler):
    world.deposit(), world.deposit()
    report = edited(reconciler.export(provider), lambda rows: [rows[0], rows[1] | {"Amount": "5OOO"}])
    with pytest.raises(Refused, match=r"Row 3 .*5OOO.*Amount"):
        reconciler.import_report(report)
    assert (charged(world), world.all(Run)) == (0, [])


def test_a_report_of_another_merchant_is_refused_whole(world, provider, reconciler, monkeypatch):
    monkeypatch.setattr(settlement, "MOST_QUESTIONS", 1)
    for _ in range(2):
        world.pay(world.start_deposit().reference, deliveries=0)
    with pytest.raises(Refused, match="unknown to Kasir"):
        reconciler.import_report(reconciler.export(provider))
    assert world.all(Entry) == []
