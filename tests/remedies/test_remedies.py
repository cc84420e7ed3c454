"""Each remedy from its page, clicked twice. The `world` fixture checks the books afterwards."""

from datetime import timedelta
from decimal import Decimal

import pytest

from cashier.controls import review_items
from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.operation_runner.outcomes import Outcome, Result, record
from cashier.remedies.offers import Remedy, offered
from cashier.withdrawals import approval, requests
from models.deposits import Debt, DebtState, Deposit, DepositState
from models.ledger import Book
from models.operations import Operation
from models.reviews import ReviewKind
from models.users import StaffRole
from models.withdrawals import Withdrawal, WithdrawalState
from tests.support.browser import check_accessibility
from tests.support.withdrawals import run_until_notified

BALANCE = "/trade/balance"


@pytest.fixture
def short(world):
    deposit = world.start_deposit(method="va-bni")
    world.pay(deposit.reference, 4_000_000)
    world.run_jobs()
    return deposit


def test_the_queue_gives_the_reason_and_the_item_its_evidence(world, queue, short):
    assert "Paid too little Contoh Satu" in queue.first.visit("/admin/review").words
    words = queue.first.visit(queue.url()).words
    assert "Amount received Rp 4,000,000 Amount expected Rp 5,000,000" in words


@pytest.mark.parametrize(("rate", "amount"), [("16.000", "250"), ("", "250"), ("16,200", "246.91")])
def test_credit_what_was_received(world, queue, short, rate, amount):
    queue.use("Credit what was received", rate=rate)
    assert (short.state, short.amount_idr) == (DepositState.CREDITED, 4_000_000)
    assert ([deal.amount for deal in world.deals()], world.open_items()) == ([Decimal(amount)], [])


@pytest.mark.parametrize(
    ("rate", "words"), [("14.000", "second person"), ("10.000", "implausible"), ("16", "implausible")]
)
def test_one_person_cannot_credit_at_a_far_rate(world, queue, short, rate, words):
    assert words in queue.first.submit(queue.url(), "Credit what was received", rate=rate, reason="x", expect=422).words
    assert world.deals() == []


def test_placing_on_another_account_takes_two_people(world, queue):
    world.pay("NOBODYS", 1_600_000, provider="xendit")
    world.run_jobs()
    queue.use("Place on an account", customer=world.account.login)
    assert world.deals() == []
    queue.first.forge(f"{queue.url()}/proposals/1/confirm", expect=403)
    queue.confirm()
    assert ([deal.amount for deal in world.deals()], world.open_items(), world.book(Book.SUSPENSE)) == ([100], [], 0)


def test_a_refund_is_paid_to_the_reviewed_bank_after_approval(world, queue, short):
    world.new_destination(world.customer)
    queue.use("Refund to the bank")
    (refund,) = world.all(Withdrawal)
    approval.approve(refund.id, world.second_staff)
    world.run_until(lambda: refund.state is WithdrawalState.PAID)
    assert [payout.amount_idr for payout in world.sandbox.payouts()] == [4_000_000]
    assert (short.state, world.book(Book.PROVIDER), world.open_items()) == (DepositState.CLOSED, 0, [])


def test_a_rejected_refund_comes_back_to_the_queue(world, queue):
    world.new_destination(world.customer)
    world.pay("NOBODYS", 1_600_000, provider="xendit")
    world.run_jobs()
    found = queue.first.submit(queue.url(), "Find their banks", payer=world.customer.email.upper())
    queue.first.submit(found, "Refund to the bank", reason="their receipt")
    requests.reject(world.all(Withdrawal)[0].id, "not theirs", world.second_staff)
    assert [item.kind for item in world.open_items()] == [ReviewKind.REFUND_UNDONE]
    assert world.book(Book.SUSPENSE) == 1_600_000


def test_a_write_off_takes_two_people_and_can_be_declined(world, queue, short):
    queue.use("Write off")
    queue.second.submit(queue.url(), "Decline")
    assert world.book(Book.SUSPENSE) == 4_000_000
    queue.use("Write off")
    queue.confirm()
    assert (world.book(Book.WRITE_OFFS), world.open_items()) == (4_000_000, [])


def test_a_credited_deposit_is_reversed_and_its_money_placed_elsewhere(world, queue):
    deposit, other = world.deposit(), world.new_account()
    page = queue.first.visit(f"/admin/deposits/{deposit.reference}/reverse")
    for _ in range(2):
        queue.first.submit(page, "Reverse this deposit", reason="wrong customer")
    world.run_jobs()
    queue.use("Place on an account", customer=other.customer.email)
    queue.confirm()
    assert [deal.amount for deal in world.deals()] == [Decimal("312.5"), Decimal("-312.5")]
    assert ([deal.amount for deal in world.deals(other)], world.open_items()) == ([Decimal("312.5")], [])


def test_a_debt_that_the_account_cannot_cover_is_written_off(world, queue):
    deposit = world.deposit()
    world.sandbox.set_trading(int(world.account.login), profit=-100)
    queue.first.submit(f"/admin/deposits/{deposit.reference}/reverse", "Reverse this deposit", reason="chargeback")
    world.run_jobs()
    queue.use("Write off", ReviewKind.DEBT_UNCOLLECTED)
    queue.confirm(ReviewKind.DEBT_UNCOLLECTED)
    assert [debt.state for debt in world.all(Debt)] == [DebtState.WRITTEN_OFF]
    assert world.book(Book.WRITE_OFFS, "USD") == Decimal("-312.5")


@pytest.mark.parametrize("is_written_off", [False, True])
def test_one_person_cannot_use_a_payment_again_while_the_customer_keeps_its_first_credit(world, queue, is_written_off):
    deposit, bank = world.deposit(), world.new_destination(world.customer)
    world.sandbox.set_trading(int(world.account.login), profit=-100)
    queue.first.submit(f"/admin/deposits/{deposit.reference}/reverse", "Reverse this deposit", reason="a mistake")
    world.run_jobs()
    if is_written_off:
        queue.use("Write off", ReviewKind.DEBT_UNCOLLECTED)
        queue.confirm(ReviewKind.DEBT_UNCOLLECTED)
    url = queue.url(ReviewKind.DEPOSIT_REVERSED)
    queue.first.forge(f"{url}/credit", reason="again", expect=409)
    queue.first.forge(f"{url}/refund", reason="again", destination=bank.id, expect=409)
    world.run_jobs()
    assert ([deal.amount for deal in world.deals()], world.all(Withdrawal)) == ([Decimal("312.5"), -100], [])


def test_one_person_can_credit_a_reversed_deposit_again_once_it_is_collected(world, queue):
    deposit = world.deposit()
    queue.first.submit(f"/admin/deposits/{deposit.reference}/reverse", "Reverse this deposit", reason="a mistake")
    world.run_jobs()
    queue.use("Credit what was received")
    assert world.account.balance == sum(deal.amount for deal in world.deals()) == Decimal("312.5")


def test_a_deal_from_before_the_movement_cannot_be_attached(world, queue):
    old = world.sandbox.add_deal(int(world.account.login), "312.50", "by hand", booked_at=now() - timedelta(days=3))
    world.sandbox.add_fault("mt5", BALANCE, "retcode_before", retcode=8)
    deposit = world.deposit()
    queue.first.submit(queue.url(), "Attach a dealer's ticket", ticket=old.ticket, reason="x", expect=409)
    world.run_jobs()
    assert deposit.state is DepositState.PAID


def test_a_deal_that_its_operation_has_yet_to_find_cannot_be_corrected(world):
    world.pay(world.start_deposit().reference)
    world.run_jobs("payments")
    (operation,) = world.all(Operation)
    ticket = world.sandbox.add_deal(int(operation.login), "312.50", operation.comment).ticket
    with transaction():
        review_items.open_for_operation(ReviewKind.STRAY_DEAL, operation, ticket, ticket=ticket)
    assert [offered(item) for item in world.open_items()] == [[Remedy.DISMISS]]


def test_a_refused_credit_is_tried_again(world, queue):
    world.sandbox.add_fault("mt5", BALANCE, "retcode_before", retcode=8, count=2)
    deposit = world.deposit()
    assert "The manager lacks the right" in queue.first.visit(queue.url()).words
    for _ in range(2):
        queue.use("Try again")
    assert (deposit.state, len(world.deals()), world.open_items()) == (DepositState.CREDITED, 1, [])


def test_only_a_matching_unclaimed_ticket_can_be_attached(world, queue):
    earlier = world.deposit()
    world.sandbox.add_fault("mt5", BALANCE, "retcode_before", retcode=8)
    deposit, login = world.deposit(), int(world.account.login)
    wrong, right = (world.sandbox.add_deal(login, amount, "by hand").ticket for amount in ("300", "312.50"))
    for ticket, status in ((wrong, 422), (999, 422), (earlier.ticket, 409)):
        queue.first.submit(queue.url(), "Attach a dealer's ticket", ticket=ticket, reason="x", expect=status)
    queue.use("Attach a dealer's ticket", ticket=right)
    assert (deposit.state, deposit.ticket, len(world.deals())) == (DepositState.CREDITED, right, 3)


@pytest.mark.parametrize(("button", "balance"), [("Correct it in MT5", "312.5"), ("Write off", "625")])
def test_a_duplicate_deal_ends_with_mt5_and_the_ledger_agreeing(world, queue, button, balance):
    world.deposit()
    (operation,) = world.all(Operation)
    twin = world.sandbox.add_deal(int(operation.login), "312.50", operation.comment)
    record([Outcome(operation.id, 1, Result.BOOKED, [twin.ticket])])
    queue.use(button)
    queue.confirm()
    assert world.account.balance == sum(deal.amount for deal in world.deals()) == Decimal(balance)
    assert world.open_items() == []


@pytest.mark.parametrize(("button", "state"), [("It was paid", "paid"), ("It was not paid", "failed")])
def test_a_payout_in_doubt_is_settled_by_a_person(world, queue, button, state):
    world.use_provider("midtrans")
    world.sandbox.set_payouts("fail", delay_seconds=0, failure_code="005")
    world.deposit()
    withdrawal = world.withdraw(100)
    approval.approve(withdrawal.id, world.staff)
    run_until_notified(world, world.open_items)
    queue.use(button)
    queue.confirm()
    assert (withdrawal.state, world.open_items()) == (state, [])
    assert world.account.balance == Decimal("212.5" if state == "paid" else "312.5")


def test_a_remedy_for_an_item_that_a_colleague_has_settled_is_not_reported_as_proposed(world, queue, short):
    stale = queue.second.visit(queue.url())
    queue.use("Credit what was received")
    words = queue.second.submit(stale, "Write off", reason="Nobody claims it").words
    assert "had been settled already" in words and "Proposed" not in words


def test_support_reads_an_item_and_cannot_settle_it(world, queue, sign_in, short):
    support = sign_in(world.new_staff(StaffRole.SUPPORT))
    assert "Finance staff can settle" in support.visit(queue.url()).words
    support.forge(f"{queue.url()}/credit", reason="x", expect=403)


def test_the_pages_are_accessible(world, queue, browse, short):
    for size in ("phone", "desktop"):
        page = browse(world.staff, size)
        for url in ("/admin/review", queue.url(), "/admin/deposits?state=review"):
            page.goto(url)
            assert short.reference in page.inner_text("main")
            check_accessibility(page)


def test_a_misplaced_payment_is_refunded_to_its_payer_once_reversed(world, queue, short):
    payers_bank, other = world.new_destination(world.customer), world.new_account()
    world.new_destination(other.customer)
    queue.use("Place on an account", customer=other.login)
    queue.confirm()
    (misplaced,) = world.all(Deposit, Deposit.account_id == other.id)
    queue.first.submit(f"/admin/deposits/{misplaced.reference}/reverse", "Reverse this deposit", reason="not theirs")
    world.run_jobs()
    queue.use("Refund to the bank")
    assert [refund.destination_id for refund in world.all(Withdrawal)] == [payers_bank.id]
