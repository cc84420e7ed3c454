"""Money in: from a transfer at the sandbox's bank to MT5, or to suspense."""

from datetime import timedelta
from decimal import Decimal

import pytest

from cashier.bank import booking as line_booking
from cashier.bank import coverage, decisions, feed, suggestions
from cashier.bank_transfers import booking, requests
from cashier.core.errors import Refused
from cashier.core.periods import today
from cashier.core.times import now
from cashier.remedies import applying
from cashier.remedies.offers import Remedy, offered
from models.audit import AuditEntry
from models.bank import LineState
from models.deposits import Deposit, DepositState
from models.ledger import Book
from models.payments import Payment, PaymentState
from models.policy import FIAT_IDR
from models.reviews import ReviewKind as Kind
from sandbox.settings import BANK_OPENING_BALANCE
from tests.support import bank
from tests.support.wallets import at_once

NAME = "Contoh Satu"


@pytest.fixture
def account(world):
    return bank.add_account(world, start_day=today() - timedelta(days=3), credits_automatically=True)


def credited(world):
    return [deal.amount for deal in world.deals()]


def dollars(amount_idr):
    return Decimal(int(amount_idr) * 100 // 16_000) / 100


def test_a_sure_match_from_the_feed_reaches_mt5_once_with_no_staff(world, account, sign_in):
    customer = sign_in(world.customer)
    page = customer.submit("/forex/bank-transfer", amount="20 juta")
    (request,) = world.all(requests.BankTransfer)
    assert 20_000_000 < request.amount < 20_001_000
    for shown in (account.number, f"{request.amount:,.0f}", "16,000", f"{dollars(request.amount):,.2f}"):
        assert shown in page.words
    world.sandbox.bank_transfer(int(request.amount), NAME, note="deposit forex")
    for _ in range(2):
        bank.run(world)
    assert credited(world) == [dollars(request.amount)]
    assert world.open_items() == []
    assert customer.visit(page.path).path == f"/forex/deposit/{request.reference}"
    balances = coverage.book_and_statement(account)
    assert balances.book == balances.statement == account.balance == BANK_OPENING_BALANCE + request.amount
    assert -world.book(Book.PROVIDER) == balances.book


def test_racing_feeds_and_workers_credit_once(world, account):
    request, account_id = bank.request(world), account.id
    world.sandbox.bank_transfer(int(request.amount), NAME)
    at_once(world, *[lambda: (feed.read(account_id), line_booking.book_due())] * 4)
    bank.run(world)
    assert (len(bank.lines(world)), credited(world)) == (1, [dollars(request.amount)])


@pytest.mark.parametrize(
    ("sender", "options", "kind"),
    [
        ("Orang Lain", {}, Kind.THIRD_PARTY),
        ("Orang Lain", {"note": "CONTOH SATU"}, Kind.THIRD_PARTY),
        ("Ahmad Contoh Satu", {}, Kind.THIRD_PARTY),
        (NAME, {"rail": "cash"}, Kind.UNNAMED_SENDER),
        (NAME, {"rail": "switching"}, Kind.UNNAMED_SENDER),
    ],
)
def test_money_that_is_not_shown_to_be_the_customers_takes_two_people(world, account, sender, options, kind):
    request = bank.request(world)
    world.sandbox.bank_transfer(int(request.amount), sender, **options)
    bank.run(world)
    (item,), (line,) = world.open_items(), bank.lines(world)
    assert (item.kind, credited(world)) == (kind, [])
    assert Remedy.CREDIT not in offered(item)
    assert [(hint.customer, hint.is_sender) for hint in suggestions.customers_for(line)] == [(world.customer, False)]
    choice = decisions.Choice(decisions.Action.CREDIT_REQUEST, request.reference)
    proposal = decisions.decide(line.id, choice, "Slip seen", world.staff)
    with pytest.raises(Refused, match="second"):
        decisions.confirm(proposal.id, world.staff)
    decisions.confirm(proposal.id, world.second_staff)
    bank.run(world)
    assert (credited(world), world.open_items()) == ([dollars(request.amount)], [])

    applying.reverse_deposit(request.reference, "Not theirs after all", world.staff)
    world.run_jobs()
    assert Remedy.CREDIT not in offered(world.open_items()[0])


def test_a_strangers_transfer_does_not_use_up_the_request(world, account):
    request = bank.request(world)
    for sender in ("Orang Lain", NAME, NAME):
        world.sandbox.bank_transfer(int(request.amount), sender)
    bank.run(world)
    assert bank.item_kinds(world) == [Kind.THIRD_PARTY, Kind.SECOND_PAYMENT]
    assert credited(world) == [dollars(request.amount)]


def test_a_wrong_amount_waits_and_one_person_credits_the_customers_own_money(world, account):
    request = bank.request(world)
    world.sandbox.bank_transfer(20_000_000, NAME, note=request.reference)
    bank.run(world)
    (item,) = world.open_items()
    assert (item.kind, credited(world)) == (Kind.SHORT_PAYMENT, [])
    assert applying.apply(item.id, Remedy.CREDIT, applying.Terms(), "Left the code out", world.staff).name == "DONE"
    world.run_jobs()
    assert credited(world) == [1250]


def test_money_with_no_request_suggests_its_likely_customer(world, account, sign_in):
    world.account, world.new_customer(name="Siti Aminah")
    world.sandbox.bank_transfer(7_000_000, NAME, rail="bi_fast")
    bank.run(world)
    (item,) = world.open_items()
    page = sign_in(world.staff).visit(f"/admin/review/{item.id}")
    assert item.kind is Kind.UNREQUESTED_TRANSFER
    assert world.customer.email in page.words
    assert "Siti" not in page.words


@pytest.mark.parametrize("closing", ["cancelled", "expired"])
def test_a_transfer_for_a_closed_request_waits(world, account, closing):
    request = bank.request(world)
    if closing == "cancelled":
        requests.cancel(world.customer, request.reference)
    else:
        world.change(request, expires_at=now() - timedelta(minutes=1))
    world.sandbox.bank_transfer(int(request.amount), NAME)
    bank.run(world)
    assert (bank.item_kinds(world), credited(world)) == ([Kind.CLOSED_REQUEST], [])


def test_a_name_cut_at_the_rails_limit_still_counts(world, account):
    theirs = world.new_account(world.new_customer(name="Contoh Nama Yang Sangat Panjang"))
    request = bank.request(world, account=theirs)
    world.sandbox.bank_transfer(int(request.amount), theirs.customer.legal_name, note=request.reference)
    bank.run(world)
    assert len(world.deals(theirs)) == 1


def test_the_feed_credits_nothing_by_itself_until_that_is_turned_on(world):
    bank.add_account(world)
    world.sandbox.bank_transfer(int(bank.request(world).amount), NAME)
    bank.run(world)
    assert (bank.item_kinds(world), credited(world)) == ([Kind.MATCHED_TRANSFER], [])


def test_a_coded_amount_is_given_to_one_request_at_a_time(world, account, monkeypatch):
    monkeypatch.setattr(requests.codes, "CODE_RANGES", (range(1, 3), range(1_001, 1_002)))
    made = [bank.request(world) for _ in range(3)]
    assert sorted(request.unique_code for request in made) == [1, 2, 1_001]
    world.change(made[0], expires_at=now() - timedelta(days=6))
    with pytest.raises(Refused, match="different one"):
        bank.request(world)
    world.change(made[0], expires_at=now() - timedelta(days=8))
    assert bank.request(world).unique_code == made[0].unique_code


def test_returned_money_cannot_be_credited_and_its_debit_is_matched(world, account):
    world.sandbox.bank_transfer(20_000_000, "Orang Lain")
    bank.run(world)
    (line,) = bank.lines(world)
    bank.decide(world, line, "return")
    assert (world.open_items(), world.book(Book.BANK_RETURNS), world.book(Book.SUSPENSE)) == ([], 20_000_000, 0)
    world.sandbox.bank_transfer(-20_000_000, "Orang Lain", note=line.reference)
    bank.run(world)
    assert (world.open_items(), world.book(Book.BANK_RETURNS), decisions.offered(line)) == ([], 0, [])


def test_a_line_for_a_stopped_account_waits_until_the_account_is_back(world, account):
    own, other = bank.request(world), bank.request(world, 8_000_000)
    world.change(world.account, active=False)
    world.sandbox.bank_transfer(int(own.amount), NAME)
    world.sandbox.bank_transfer(8_000_000, rail="cash")
    bank.run(world)
    assert bank.item_kinds(world) == [Kind.ACCOUNT_STOPPED, Kind.UNNAMED_SENDER]
    item, cash = world.open_items()[0], bank.lines(world)[1]
    with pytest.raises(Refused, match="deactivated"):
        applying.apply(item.id, Remedy.CREDIT, applying.Terms(), "Theirs", world.staff)
    with pytest.raises(Refused, match="deactivated"):
        decisions.decide(
            cash.id, decisions.Choice(decisions.Action.CREDIT_REQUEST, other.reference), "Slip", world.staff
        )
    assert (credited(world), world.book(Book.SUSPENSE)) == ([], own.amount + 8_000_000)

    world.change(world.account, active=True)
    applying.apply(item.id, Remedy.CREDIT, applying.Terms(), "Theirs", world.staff)
    bank.decide(world, cash, "credit_request", other.reference)
    assert (sorted(credited(world)), world.open_items()) == ([500, dollars(own.amount)], [])


def recorded_by_hand(world, days_ago=0):
    world.set_denomination(FIAT_IDR, deposit_instructions="BCA 000-000-0001")
    request = bank.request(world, 16_000_000)
    proposal = booking.record(request.id, request.amount, now() - timedelta(days=days_ago), "FT0001", NAME, world.staff)
    booking.confirm(proposal.id, world.second_staff)
    world.run_jobs()
    return request


def test_a_transfer_recorded_by_hand_is_linked_to_its_line_and_not_credited_again(world):
    request = recorded_by_hand(world)
    assert bank.add_account(world, credits_automatically=True).takes_deposits
    world.sandbox.bank_transfer(16_000_000, NAME)
    world.sandbox.bank_transfer(16_000_000, NAME)
    bank.run(world)
    first, second = bank.lines(world)
    assert (first.state, first.movement, second.state) == (LineState.MATCHED, request.reference, LineState.PAYMENT)
    assert (credited(world), bank.item_kinds(world)) == ([1000], [Kind.UNREQUESTED_TRANSFER])
    assert -world.book(Book.PROVIDER) == BANK_OPENING_BALANCE + 32_000_000


@pytest.mark.parametrize(("action", "payments"), [("link", 1), ("separate", 2)])
def test_a_nameless_line_like_one_recorded_by_hand_cannot_be_placed_until_staff_tell_them_apart(
    world, action, payments
):
    recorded_by_hand(world)
    bank.add_account(world)
    world.sandbox.bank_transfer(16_000_000, rail="cash")
    bank.run(world)
    assert (bank.item_kinds(world), len(world.all(Payment))) == ([Kind.MAYBE_RECORDED_BY_HAND], 1)
    bank.decide(world, bank.lines(world)[0], action, "transfer:FT0001" if action == "link" else "")
    assert (len(world.all(Payment)), len(world.open_items())) == (payments, payments - 1)


def test_a_new_transfer_is_not_taken_for_one_that_was_recorded_before_the_start_day(world):
    recorded_by_hand(world, days_ago=3)
    bank.add_account(world, start_day=today())
    world.sandbox.bank_transfer(16_000_000, NAME)
    bank.run(world)
    assert bank.item_kinds(world) == [Kind.MAYBE_RECORDED_BY_HAND]


def test_a_line_that_names_a_transfer_typed_in_with_the_wrong_day_is_not_a_second_payment(world):
    request = recorded_by_hand(world, days_ago=20)
    bank.add_account(world, start_day=today() - timedelta(days=25))
    world.sandbox.bank_transfer(16_000_000, NAME, note=request.reference)
    bank.run(world)
    assert (bank.item_kinds(world), len(world.all(Payment))) == ([Kind.MAYBE_RECORDED_BY_HAND], 1)


def test_from_the_start_day_a_transfer_cannot_be_typed_in(world, account):
    request = bank.request(world)
    with pytest.raises(Refused, match="Choose the transfer's line"):
        booking.record(request.id, request.amount, now(), "FT0002", NAME, world.staff)
    assert booking.record(request.id, request.amount, now() - timedelta(days=5), "FT0002", NAME, world.staff)


def test_written_instructions_carry_over_until_their_account_is_added(world):
    world.set_denomination(FIAT_IDR, deposit_instructions="Bank Lain 999-888-7776")
    earlier = bank.request(world, 16_000_000)
    assert not bank.add_account(world, credits_automatically=True).takes_deposits
    assert (bank.request(world).instructions, earlier.unique_code) == ("Bank Lain 999-888-7776", None)
    world.sandbox.bank_transfer(16_000_000, NAME, note=earlier.reference)
    bank.run(world)
    (item,) = world.open_items()
    assert (item.kind, offered(item)[0]) == (Kind.MATCHED_TRANSFER, Remedy.CREDIT)


def test_a_line_that_the_bank_moves_to_another_day_is_not_credited_twice(world, account):
    request = world.change(bank.request(world), created_at=now() - timedelta(days=2))
    sent = world.sandbox.bank_transfer(int(request.amount), NAME, at=now() - timedelta(days=1))
    bank.run(world)
    world.sandbox.date_bank_line(sent.id)
    bank.run(world)
    assert (bank.item_kinds(world), len(world.all(Payment))) == ([Kind.LINE_IN_DOUBT], 1)
    bank.decide(world, bank.lines(world)[1], "same_line")
    bank.run(world)
    assert (world.open_items(), coverage.book_and_statement(account).difference, len(credited(world))) == ([], 0, 1)


def test_a_line_that_the_bank_takes_back_is_reversed_by_two_people(world, account):
    request = bank.request(world)
    sent = world.sandbox.bank_transfer(int(request.amount), NAME)
    bank.run(world)
    world.sandbox.remove_bank_line(sent.id)
    bank.run(world)
    assert (bank.item_kinds(world), coverage.book_and_statement(account).difference) == (
        [Kind.LINE_VANISHED],
        -request.amount,
    )
    bank.decide(world, bank.lines(world)[0], "reverse")
    assert (world.all(Deposit)[0].state, world.all(Payment)[0].state) == (DepositState.REVERSED, PaymentState.REVERSED)
    reversals = world.all(AuditEntry, AuditEntry.event.in_(("deposits.reversed", "payments.reversed")))
    assert [entry.actor for entry in reversals] == [world.second_staff] * 2
    assert (sum(credited(world)), world.open_items(), coverage.book_and_statement(account).difference) == (0, [], 0)

    world.sandbox.bank_transfer(int(request.amount), NAME)
    bank.run(world)
    bank.decide(world, bank.lines(world)[0], "separate")
    assert (bank.item_kinds(world), coverage.book_and_statement(account).difference) == ([Kind.SECOND_PAYMENT], 0)
