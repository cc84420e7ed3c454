"""Top-ups, sweeps and separate charges that both an API and a file show."""

from datetime import UTC, timedelta
from itertools import permutations

import pytest

from cashier.core.money import rupiah
from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.gateways.midtrans import Midtrans
from cashier.ledger import entries
from models.ledger import Book
from tests.reconciliation.test_settlement import IRIS_HEADER, charged
from tests.support.closing import OPENING_IDR, run_close

XENDIT_HEADER = "Status,Type,Amount,Total Fee,Total VAT,Reference,Product ID,Transaction ID,Created Date ISO\n"
MOVEMENTS = [("Topup", "credit", 1_000_000)] * 2 + [("Account validation fee", "debit", 500)] * 2


def xendit_row(kind, amount_idr, product_id, transaction_id, at):
    return f"SUCCESS,{kind},{amount_idr},0,0,,{product_id},{transaction_id},{at.isoformat()}\n"


@pytest.fixture
def at():
    return (now() - timedelta(minutes=5)).astimezone(UTC).replace(second=17, microsecond=0)


def iris_lists(world, monkeypatch, at, *, has_ids):
    rows = [
        {"reference_no": f"r{n}" if has_ids else None, "type": name, "status": side, "amount": f"{amount}.00"}
        | {"created_at": at.isoformat()}
        for n, (name, side, amount) in enumerate(MOVEMENTS)
    ]
    monkeypatch.setattr(Midtrans, "_statement", lambda *_: iter(rows))
    world.sandbox.set_balance("midtrans", OPENING_IDR + 1_999_000)


@pytest.mark.parametrize("file_has_ids", [True, False])
@pytest.mark.parametrize("api_has_ids", [True, False])
@pytest.mark.parametrize("is_file_first", [True, False])
def test_iris_movements_are_booked_once_and_equal_ones_stay_two(
    opened, reconciler, monkeypatch, at, is_file_first, api_has_ids, file_has_ids
):
    iris_lists(opened, monkeypatch, at, has_ids=api_has_ids)
    file = IRIS_HEADER + "".join(
        f"{f'r{n}' if file_has_ids else ''},{name},{side},{amount},{at:%F %R},saved without seconds\n"
        for n, (name, side, amount) in enumerate(MOVEMENTS)
    )
    sources = [run_close, lambda: reconciler.import_report(file)]
    for read in (sources[::-1] if is_file_first else sources) * 2:
        read()
        assert (opened.book(Book.TREASURY), charged(opened)) == (2_000_000, 1000)
    summary = run_close()
    assert (summary["unexplained_idr"], summary["held_idr"]) == ({}, str(2 * OPENING_IDR + 1_999_000))


def test_a_top_up_that_an_earlier_version_booked_from_a_file_is_not_booked_again(opened, monkeypatch, at):
    with transaction():
        entries.post("midtrans:r0", "top_up", rupiah(1_000_000), Book.PROVIDER, Book.TREASURY, provider="midtrans")
    iris_lists(opened, monkeypatch, at, has_ids=True)
    assert (run_close()["unexplained_idr"], opened.book(Book.TREASURY)) == ({}, 2_000_000)


@pytest.mark.parametrize("order", list(permutations(range(3))), ids=str)
def test_xendits_movements_are_booked_once_with_or_without_their_ids(world, reconciler, at, order):
    kinds = [("WITHDRAWAL", 700_000), ("TOPUP", 50_000), ("PROCESSING_FEE_DEDUCTION", 900)] * 2
    for ids in ([("p{}", "txn_{}"), ("p{}", ""), ("", "")][number] for number in order):
        rows = (xendit_row(*kind, *(each.format(n) for each in ids), at) for n, kind in enumerate(kinds))
        reconciler.import_report(XENDIT_HEADER + "".join(rows))
        assert (world.book(Book.TREASURY), charged(world)) == (-1_300_000, 1800)


def test_equal_movements_with_different_ids_stay_two_in_separate_files(world, reconciler, at):
    for transaction_id in ("", "txn_1", "txn_2", "txn_1", ""):
        reconciler.import_report(XENDIT_HEADER + xendit_row("TOPUP", 50_000, "", transaction_id, at))
    assert world.book(Book.TREASURY) == 100_000
