"""A customer's corrections, closing, download and erasure."""

import io
import json
from datetime import date, timedelta
from zipfile import ZipFile

import pytest
from sqlalchemy import Boolean, DateTime, Enum, Integer, Numeric, select
from sqlalchemy.exc import IntegrityError

from cashier.accounts import balances
from cashier.bank_transfers import requests as bank_transfers
from cashier.controls import pauses
from cashier.controls.policy import levels, policy
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.customers import closing, corrections, download, erasure
from cashier.customers.personal_data import KEPT_TABLES, OTHER_TABLES, STORES
from cashier.deposits import fixed_vas
from cashier.history import notes
from cashier.users import verification
from cashier.withdrawals import approval, manual_payouts
from models.accounts import Account, AccountType, Problem
from models.api import ApiKey, ApiRequest
from models.base import Base, db
from models.destinations import Destination
from models.mail import Mail
from models.payments import Payment
from tests.support import wallets
from tests.support.people import PASSWORD
from tests.support.withdrawals import pay_by_hand

NIK, PHONE, NAME = "3171011708900001", "+6281234567890", "Contoh Rahasia"


def close(world):
    balances.ask_for_reading(world.account)
    world.run_jobs("balances")
    closing.close(world.customer.id, "They asked", world.staff)


def empty_the_account(world):
    withdrawal = world.withdraw("312.50")
    approval.approve(withdrawal.id, world.staff)
    world.run_until(lambda: withdrawal.state == "paid")
    return withdrawal


def test_a_name_change_takes_two_people_and_reaches_destinations_and_mt5(trading, sign_in, confirm_all):
    world, customer = trading, trading.customer
    destination = world.new_destination(customer, name_match="match")
    withdrawal = world.withdraw(10, destination=destination)
    typed = {"legal_name": "Contoh Baru", "phone": "0812 3456 7890", "reason": "New KTP"}
    sign_in(world.staff).submit(f"/admin/customers/{customer.id}/identity", **typed)
    assert "different person" in confirm_all(world.staff)
    assert customer.legal_name == "Contoh Satu"
    confirm_all()

    assert (customer.legal_name, customer.phone) == ("Contoh Baru", PHONE)
    assert (destination.state, destination.holder_name, destination.name_match) == ("pending", "Contoh Baru", None)
    with pytest.raises(Refused, match="not passed review"):
        approval.approve(withdrawal.id, world.staff)
    world.run_jobs("login_owners")
    assert world.sandbox.account(int(world.account.login)).name == "Contoh Baru"


def test_withdrawals_are_not_automatic_for_72_hours_after_a_correction(trading, confirm_all, monkeypatch):
    monkeypatch.setattr("cashier.withdrawals.automatic_approval.RECENT_DEPOSIT", timedelta())
    trading.set_denomination(automatic_approval_up_to=50)
    corrections.propose(trading.customer.id, "Contoh Satu", PHONE, "Called back", trading.staff)
    confirm_all()
    assert trading.withdraw(10).approved_at is None
    trading.change(trading.customer, identity_changed_at=now() - timedelta(hours=73))
    later = trading.withdraw(10)
    trading.run_until(lambda: later.approved_at)


def test_a_customer_with_money_or_something_open_is_not_closed(trading):
    with pytest.raises(Refused, match=r"312\.50"):
        close(trading)
    trading.withdraw("312.50")
    with pytest.raises(Refused, match="has not finished"):
        close(trading)
    assert (trading.customer.closed_at, trading.account.deleted_at) == (None, None)


def test_a_closed_customer_gets_no_new_account_and_a_late_payment_waits_in_review(trading, sign_in):
    world, customer = trading, trading.customer
    va = fixed_vas.open_for(customer, world.account.id, "va-bri")
    wallets.wallet_of(world)
    withdrawal = empty_the_account(world)
    close(world)
    world.pay(va.reference, 1_600_000)
    world.run_jobs()
    assert world.all(Payment)[-1].state == "suspense"
    assert [item.customer_id for item in world.open_items()] == [customer.id]

    client = sign_in(customer)
    for path in ("/forex/dashboard", "/forex/wallet", "/forex/deposit", "/forex/verification"):
        assert "Your account is closed" in client.visit(path).words
    assert withdrawal.reference in client.visit("/forex/history").words
    assert withdrawal.reference in client.visit(f"/forex/withdraw/{withdrawal.reference}").words
    assert closing.accounts_of(customer) == []
    with pytest.raises(IntegrityError, match="closed customer"):
        world.add(Account(customer_id=customer.id, type=AccountType.LIVE))


def test_a_payout_that_comes_back_after_closing_is_refunded_once_the_customer_is_reopened(trading):
    world, wallet = trading, wallets.wallet_of(trading)
    withdrawal = world.withdraw("312.50")
    manual_payouts.take(withdrawal.id, world.staff)
    pay_by_hand(world, withdrawal)
    close(world)
    with pytest.raises(Refused, match="Reopen them first"):
        manual_payouts.mark_failed(withdrawal.id, "It came back", world.staff)
    closing.reopen(world.customer.id, "A payout came back", world.staff)
    for person in (world.staff, world.second_staff):
        manual_payouts.mark_failed(withdrawal.id, "It came back", person)
    world.run_jobs()
    assert wallet.balance == withdrawal.gross


@pytest.fixture
def former(world, api, confirm_all):
    """A closed customer who has used most of Kasir."""
    customer = world.new_customer(verified=False)
    verification.keep_photos(customer, dict.fromkeys(verification.Photo, b"PRIVATE-IMAGE"))
    submitted = verification.submit(customer, verification.Identity(NAME, NIK, date(1990, 8, 17), PHONE))
    verification.approve(submitted.id, levels()[1].id, world.staff)
    world.account = world.new_account(world.change(customer, external_id="crm-secret-7"))
    world.add(
        ApiRequest(
            api_key_id=world.all(ApiKey)[0].id,
            idempotency_key="k",
            fingerprint="f",
            answer=json.dumps({"email": customer.email}),
        )
    )
    transfer = wallets.announce(world, 5_000_000)
    bank_transfers.submit_proof(customer, transfer.reference, b"PRIVATE-IMAGE", "")
    wallets.book(world, transfer)
    notes.add(f"{NAME} seems odd", world.staff, customer.id)
    withdrawal = empty_the_account(world)
    corrections.propose(customer.id, f"{NAME} Dua", None, f"{NAME} married", world.staff)
    confirm_all()
    world.run_jobs("events", "login_owners")
    close(world)
    return withdrawal


def test_the_download_has_the_customers_data_and_none_of_staffs(world, former, sign_in):
    client = sign_in(world.customer)
    assert "not your password" in client.submit("/profile/data", "Download your data", password="x", expect=422).words
    archive = ZipFile(io.BytesIO(client.submit("/profile/data", "Download your data", password=PASSWORD).data))
    text = archive.read("data.json").decode()
    data = json.loads(text)
    assert (data["users"][0]["external_id"], data["verifications"][0]["nik"]) == ("crm-secret-7", NIK)
    assert [row["reference"] for row in data["withdrawals"]] == [former.reference]
    assert archive.read(data["verifications"][0]["ktp_image"]) == b"PRIVATE-IMAGE"
    assert not any(secret in text for secret in ("seems odd", "argon2", "Trader#123", world.staff.email))


def test_the_download_has_nothing_about_a_stranger(world):
    def downloaded():
        with download.archive(world.customer) as file:
            data = json.loads(ZipFile(file).read("data.json"))
        (live,) = [row for row in data["accounts"] if row["id"] == world.account.id]
        return [row["bank_name"] for row in data["destinations"]], live["login"], live["mt5_balance"]

    world.new_destination(world.customer, bank_name="CONTOH SATU")
    world.change(world.account, mt5_balance=9000)
    names, login, balance = downloaded()
    assert (names, login, float(balance)) == (["CONTOH SATU"], world.account.login, 9000)

    world.change(world.all(Destination)[0], state="rejected", bank_name="ORANG LAIN")
    world.change(world.account, problem=Problem.UNCONFIRMED, active=False)
    assert downloaded() == ([None], None, None)


def test_a_session_from_a_sign_in_link_cannot_download(world, api, client):
    client.visit(api.post("/sign-in-links", {"customer_id": world.customer.id}, expect=201)["url"])
    assert client.visit("/forex/history").path == "/forex/history"
    assert client.visit("/profile/data").path == "/login"
    assert client.forge("/profile/data/download", password=PASSWORD, expect=302).location.startswith("/login")


def tables_with(marks):
    db.session.rollback()
    rows = {name: str(db.session.execute(select(table)).all()).lower() for name, table in Base.metadata.tables.items()}
    return {name for name, text in rows.items() if any(mark.lower() in text for mark in marks)}


def test_erasure_waits_takes_two_and_leaves_the_details_only_in_the_audit_trail(world, former, sign_in, confirm_all):
    customer, staff = world.customer, sign_in(world.staff)
    marks = [NAME, NIK, PHONE, customer.email, "crm-secret-7", "PRIVATE-IMAGE", f"'{former.destination.number}'"]
    assert policy().retention_years == 10
    with pytest.raises(Refused, match="retention period"):
        erasure.propose(customer.id, "They asked", world.staff)
    long_ago = now() - timedelta(days=3660)
    world.change(customer, closed_at=long_ago)
    world.change(former, finished_at=long_ago)
    world.change(world.all(Payment)[0], paid_at=long_ago - timedelta(days=1))
    pauses.pause(pauses.of_customer(customer.id), "Under investigation", world.staff)
    with pytest.raises(Refused, match="paused"):
        erasure.propose(customer.id, "They asked", world.staff)
    pauses.resume(pauses.of_customer(customer.id), world.staff)

    page = staff.submit(f"/admin/customers/{customer.id}/closing", "Propose the erasure", reason="They asked")
    assert "audit trail and bank statement lines" in page.words
    assert {"users", "api_requests", "notes", "proposals", "withdrawals", "bank_transfers", "events"} <= tables_with(
        marks
    )
    confirm_all()
    assert tables_with(marks) == {"audit_entries"}
    assert world.all(Mail, Mail.user_id == customer.id) == []
    for path in (f"customers/{customer.id}", "proposals?show=decided", f"withdrawals/{former.reference}", "audit"):
        staff.visit(f"/admin/{path}")
    with pytest.raises(Refused, match="erased"):
        closing.reopen(customer.id, "Back again", world.staff)


def test_every_table_and_column_is_declared_as_erased_or_kept():
    declared = [*(store.model.__tablename__ for store in STORES), *KEPT_TABLES.split(), *OTHER_TABLES.split()]
    assert sorted(declared) == sorted(Base.metadata.tables), "declare it in cashier/customers/personal_data.py"
    for name in OTHER_TABLES.split():
        assert "customer_id" not in Base.metadata.tables[name].c, name
    for store in (store for store in STORES if not store.is_deleted):
        impersonal = Boolean | DateTime | Enum | Integer | Numeric
        wordy = {column.name for column in store.model.__table__.c if not isinstance(column.type, impersonal)}
        assert wordy <= {*store.blanked, *store.scrubbed.split(), *store.kept.split()}, store.model
