"""Finding a movement by what a customer can quote, or by narrowing a list."""

from datetime import timedelta

import pytest

from cashier.bank_transfers import requests as bank_transfers
from cashier.core.periods import today
from cashier.core.times import now
from cashier.history import search
from cashier.remedies import applying
from cashier.remedies.offers import Remedy
from cashier.withdrawals import approval, requests
from models.bank_transfers import BANK_TRANSFER_METHOD
from models.payments import Payment, PaymentState
from tests.support import wallets


def found(typed):
    return set(search.find(typed).references)


def listed(client, url, *rows):
    words = client.visit(url).words
    return [row for row in rows if row.reference in words]


def test_a_waiting_bank_transfer_is_found_by_its_amount_and_the_id_that_the_customer_gave(world):
    transfer = wallets.announce(world, 23_400_000)
    bank_transfers.submit_proof(world.customer, transfer.reference, b"a photo", "ft-2701/88a")
    for typed in ("23.400.000", "Rp 23,400,000", "ft-2701/88a", "FT 2701 88A", "FT270188A"):
        assert found(typed) == {transfer.reference}, typed


def test_a_reference_is_found_with_punctuation_and_in_any_case(world):
    transfer = wallets.announce(world, 8_000_000)
    wallets.book(world, transfer, bank_reference="FT-0001/ab")
    reference = world.deposit().reference
    payment_id = world.all(Payment)[-1].payment_id
    for typed in (f"{reference[:5]}.{reference[5:]}".lower(), f"({reference}).", f"#{reference},", payment_id.upper()):
        assert found(typed) == {reference}, typed
    assert found("ft-0001/AB") == {transfer.reference}
    assert found("-/-") == set()


def test_a_written_off_payment_is_found_by_its_amount_and_its_reference(world, confirm_all):
    world.pay("Inv-2027-x1", 1_234_000, provider="xendit")
    world.run_jobs()
    applying.apply(world.open_items()[0].id, Remedy.WRITE_OFF, applying.Terms(), "Nobody claimed it", world.staff)
    confirm_all()
    assert world.all(Payment)[0].state is PaymentState.WRITTEN_OFF
    assert found("1.234.000") == found("INV 2027 X1") == {"Inv-2027-x1"}


def test_an_old_deposit_is_found_by_its_dollars(world, monkeypatch):
    monkeypatch.setattr(search, "RECENT_DEPOSITS", 1)
    old = world.deposit(5_000_000)
    world.deposit(1_600_000)
    assert found("312.50") == found("USD 312.50") == {old.reference}


def test_deposits_are_narrowed_by_ending_day_method_and_provider(world, sign_in):
    world.use_provider("xendit")
    credited, expired = world.deposit(method="va-bri"), world.start_deposit()
    world.use_provider("midtrans")
    waiting = world.start_deposit()
    world.change(expired, expires_at=now() - timedelta(minutes=1))
    world.change(credited, created_at=now() - timedelta(days=3))
    staff, yesterday = sign_in(world.staff), today() - timedelta(days=1)
    transfer = wallets.announce(world, 2_000_000)
    wallets.book(world, transfer)
    assert listed(staff, f"/admin/deposits?method={BANK_TRANSFER_METHOD}&provider=bank", transfer) == [transfer]
    for query, expected in {
        "": [credited, expired, waiting],
        "state=waiting": [waiting],
        "state=expired": [expired],
        "state=credited": [credited],
        "method=qris": [expired, waiting],
        "provider=xendit": [credited, expired],
        "provider=bank": [],
        f"last_day={yesterday}": [credited],
        f"first_day={yesterday:%d-%m-%Y}&provider=xendit": [expired],
    }.items():
        assert listed(staff, f"/admin/deposits?{query}", credited, expired, waiting) == expected, query

    tabs = staff.visit("/admin/deposits?method=qris").page.select(".tabs a")
    assert all("method=qris" in tab["href"] for tab in tabs)
    mistake = staff.visit("/admin/deposits?first_day=soon", expect=422).words
    assert "Enter a date" in mistake
    assert credited.reference not in mistake


def test_withdrawals_have_a_tab_for_each_ending_and_the_same_filters(world, sign_in):
    world.use_provider("xendit")
    world.deposit()
    rows = paid, rejected, cancelled = [world.withdraw(amount) for amount in (10, 20, 30)]
    approval.approve(paid.id, world.staff)
    requests.reject(rejected.id, "Not today", world.staff)
    requests.cancel(world.customer, cancelled.reference)
    world.run_until(lambda: paid.state == "paid")
    staff = sign_in(world.staff)
    tabs = {tab.text: tab["href"] for tab in staff.visit("/admin/withdrawals").page.select(".tabs a")}
    endings = {
        "Paid": [paid],
        "Rejected": [rejected],
        "Cancelled": [cancelled],
        "Failed": [],
        "Returned by the bank": [],
    }
    assert {name: listed(staff, tabs[name], *rows) for name in endings} == endings
    for query, expected in {"provider=xendit": [paid], "method=bank": rows, "method=wallet": []}.items():
        assert listed(staff, f"{tabs['All']}&{query}", *rows) == expected, query


@pytest.mark.parametrize(
    ("query", "is_listed"), [("method=FIAT+IDR", True), ("method=SPOT+BTC", False), ("last_day=2020-01-01", False)]
)
def test_bank_transfers_have_a_tab_for_each_ending_and_filters(world, sign_in, query, is_listed):
    cancelled, waiting = wallets.announce(world, 2_000_000), wallets.announce(world, 3_000_000)
    bank_transfers.cancel(world.customer, cancelled.reference)
    shown = listed(sign_in(world.staff), f"/admin/bank-transfers?show=cancelled&{query}", cancelled, waiting)
    assert shown == ([cancelled] if is_listed else [])
