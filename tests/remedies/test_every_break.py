"""Every kind of break is found once, explained, cleared from its page, and leaves the books agreeing."""

import csv
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from uuid import uuid4

import pytest
from sqlalchemy import select, text

from admin.commands import verify
from cashier.accounts import operations, reviews
from cashier.controls import review_labels
from cashier.core.times import now
from cashier.db.transactions import lock, transaction
from cashier.deposits import fixed_vas, suspense
from cashier.deposits.payments import record
from cashier.gateways.provider import PayoutRequest, ProviderPayment
from cashier.providers.routing import gateways
from cashier.remedies import applying
from cashier.remedies.offers import Remedy
from cashier.withdrawals import payout_in_doubt, requests
from models.accounts import Account, Keeper
from models.base import db
from models.ledger import Book
from models.operations import Flow, Operation
from models.payments import Payment
from models.proposals import Proposal
from models.reviews import LINE_KINDS, ReviewItem
from models.reviews import ReviewKind as Kind
from models.withdrawals import Withdrawal
from tests.support.withdrawals import approved, fault_on_send, settle

IRIS_HEADER = "Reference no,Type,Debit/Credit,Amount,Created at,Notes\n"
CREDIT, PLACE, REFUND = "Credit what was received", "Place on an account", "Refund to the bank"
WRITE_OFF, DISMISS, CORRECT = "Write off", "Close as explained", "Correct it in MT5"
ATTACH = "Attach a dealer's ticket"
BANK_KINDS = (
    *LINE_KINDS,
    Kind.UNREQUESTED_TRANSFER,
    Kind.UNNAMED_SENDER,
    Kind.THIRD_PARTY,
    Kind.CLOSED_REQUEST,
    Kind.MATCHED_TRANSFER,
    Kind.NOT_ON_STATEMENT,
    Kind.STATEMENT_DIFFERS,
)


@dataclass
class Break:
    shows: str  # on its page
    button: str
    balance: str  # of the account in the end
    fields: dict = field(default_factory=dict)
    report: str | None = None  # the file that shows it
    only_reported_idr: int = 0  # what that file says the provider holds beyond the sandbox's records
    beforehand: Callable | None = None  # what someone does outside Kasir first


CASES = []


def case(kind):
    def register(plant):
        CASES.append(pytest.param(kind, plant, id=plant.__name__))
        return plant

    return register


def paid(world, amount_idr=None, **options):
    deposit = world.start_deposit(method="va-bni")
    world.pay(deposit.reference, amount_idr, **options)
    return deposit


def login(world):
    return int(world.account.login)


def by_staff(world, remedy, **terms):
    (item,) = world.open_items()
    applying.apply(item.id, remedy, applying.Terms(**terms), "an earlier decision", world.staff)


def refund_a_short_payment(world):
    deposit, bank = paid(world, 4_000_000), world.new_destination(world.customer)
    world.run_jobs()
    by_staff(world, Remedy.REFUND, destination_id=bank.id)
    return deposit, world.all(Withdrawal)[0]


def send_unknown_payout(world, provider="xendit", reference="RENT"):
    gateway = gateways()[provider]
    body = gateway.payout_body(PayoutRequest(reference, 70_000, "bca", "1234567890", "Contoh Dua"))
    payout_id = gateway.send_payout("key", body).payout_id
    gateway.release_payout(payout_id)
    world.run_until(lambda: gateway.get_payout(payout_id).status == "paid")
    return payout_id


def iris_row(payout_id, kind, side, amount_idr):
    return f"{IRIS_HEADER}{payout_id},{kind},{side},{amount_idr},{now():%Y-%m-%d %H:%M:%S},\n"


def past_the_guards(statement):
    with transaction():
        db.session.execute(text("SET LOCAL session_replication_role = replica"))
        db.session.execute(text(statement))


@case(Kind.LATE_PAYMENT)
def late(world, _):
    paid(world, late=True)
    return Break("Pay before", CREDIT, "312.50")


@case(Kind.SHORT_PAYMENT)
def short(world, _):
    paid(world, 4_000_000)
    return Break("Amount received Rp 4,000,000 Amount expected Rp 5,000,000", CREDIT, "250")


@case(Kind.OVER_PAYMENT)
def over(world, _):
    paid(world, 8_000_000)
    return Break("Amount received Rp 8,000,000 Amount expected Rp 5,000,000", CREDIT, "500")


@case(Kind.SECOND_PAYMENT)
def second(world, _):
    world.pay(world.deposit().reference)
    return Break("Amount received Rp 5,000,000", CREDIT, "625")


@case(Kind.UNKNOWN_REFERENCE)
def unknown_reference(world, _):
    world.deposit()
    world.pay("NOBODYS", 1_600_000, provider="xendit", deliveries=0)
    return Break("Reference NOBODYS", PLACE, "412.50", {"customer": world.customer.email})


@case(Kind.ABANDONED_ORDER)
def abandoned(world, _):
    world.sandbox.add_fault("xendit", "/payment_requests", "drop_reply")
    paid(world, provider="xendit")
    return Break("Provider Xendit", CREDIT, "312.50")


@case(Kind.OTHER_BINDING)
def other_binding(world, _):
    paid(world)
    world.change(world.account, fixed_rate=10_000)
    return Break("Ordered as FIAT USD", CREDIT, "500")


@case(Kind.TOO_SMALL)
def too_small(world, _):
    world.pay(fixed_vas.open_for(world.customer, world.account.id, "va-bri").reference, 500)
    return Break("Amount received Rp 500", WRITE_OFF, "0")


@case(Kind.DEPOSIT_REVERSED)
def reversed_by_staff(world, _):
    world.new_destination(world.customer)
    applying.reverse_deposit(world.deposit().reference, "a stolen card", world.staff)
    return Break("Reason a stolen card", REFUND, "0")


@case(Kind.REFUND_UNDONE)
def refund_undone(world, _):
    requests.reject(refund_a_short_payment(world)[1].id, "wrong bank", world.second_staff)
    return Break("Amount received Rp 4,000,000", CREDIT, "250")


@case(Kind.OPERATION_REFUSED)
def refused_credit(world, _):
    world.sandbox.add_fault("mt5", "/trade/balance", "retcode_before", retcode=8)
    paid(world)
    return Break("The manager lacks the right", "Try again", "312.50")


@case(Kind.OPERATION_AMBIGUOUS)
def deal_under_another_reference(world, _):
    paid(world)
    world.run_jobs("payments")
    comment = operations.comment_for(Flow.DEPOSIT, "0123456789", world.all(Payment)[0].cause)
    ticket = world.sandbox.add_deal(login(world), "312.50", comment).ticket
    return Break(f"Ticket in question {ticket}", ATTACH, "312.50", {"ticket": ticket})


@case(Kind.DEBT_UNCOLLECTED)
def debt(world, _):
    deposit = world.deposit()
    world.sandbox.set_trading(login(world), profit=-100)
    world.sandbox.reverse_payment(deposit.reference)
    return Break("Not enough money", WRITE_OFF, "312.50")


@case(Kind.PAYOUT_IN_DOUBT)
def doubtful_code(world, _):
    world.deposit()
    world.sandbox.set_payouts("fail", delay_seconds=0, failure_code="UNKNOWN_BANK_NETWORK_ERROR")
    approved(world)
    world.run_until(world.open_items)
    return Break("the bank may still have paid", "It was not paid", "312.50")


@case(Kind.PAYOUT_IN_DOUBT)
def returned_to_a_deleted_account(world, reconciler):
    old = world.new_account(keeper=Keeper.KASIR)
    world.deposit(account=old)
    withdrawal = reconciler.pay_out(world.withdraw("312.50", account=old))
    world.change(old, deleted_at=now())
    world.account = world.new_account(old.customer)
    world.sandbox.reverse_payout(withdrawal.reference)
    return Break("has been deleted or rebound", "Refund to their present account", "312.50")


def paid_after_a_refund_by_staff(world):
    world.deposit()
    fault_on_send(world, "xendit", "drop_request")
    withdrawal = approved(world)
    world.run_jobs("payouts", rounds=1)
    world.change(withdrawal, replay_until=now() - timedelta(seconds=1))
    settle(world)
    world.change(withdrawal, calling_until=now())
    for person in (world.staff, world.second_staff):
        payout_in_doubt.resolve(withdrawal.reference, was_paid=False, by=person, reason="the provider shows nothing")
    gateways()["xendit"].send_payout(withdrawal.payout_key, withdrawal.payout_body)


@case(Kind.PAID_AFTER_REFUND)
def paid_after_refund(world, _):
    paid_after_a_refund_by_staff(world)
    world.run_until(world.open_items)
    return Break("The provider holds less than the ledger by Rp 1,600,000", WRITE_OFF, "312.50")


@case(Kind.UNKNOWN_PAYOUT)
def unknown_payout(world, _):
    world.deposit()
    send_unknown_payout(world)
    return Break("Amount in the report Rp 70,000", WRITE_OFF, "312.50")


@case(Kind.DUPLICATE_DEAL)
def duplicate(world, _):
    world.deposit()
    ticket = world.sandbox.add_deal(login(world), "312.50", world.all(Operation)[0].comment).ticket
    return Break(f"Ticket in question {ticket}", CORRECT, "312.50")


@case(Kind.MISSING_DEAL)
def deal_deleted_with_its_money(world, _):
    world.deposit()
    undone = world.sandbox.add_deal(login(world), "-312.50")
    for deal in world.deals():
        world.sandbox.delete_deal(deal.ticket)
    return Break(f"MT5 login {undone.login}", CORRECT, "312.50")


@case(Kind.MISSING_DEAL)
def deal_deleted_from_history_only(world, _):
    world.sandbox.delete_deal(world.deposit().ticket)
    return Break("Deleting a deal can leave its money", DISMISS, "312.50")


@case(Kind.STRAY_DEAL)
def stray_debit(world, _):
    world.deposit()
    world.sandbox.add_deal(login(world), -10, "WDR:0123456789-0123456789ABCDEF")
    return Break("Amount of the deal -10", WRITE_OFF, "302.50")


@case(Kind.REVERSED_AFTER_USE)
def reversed_after_its_refund(world, reconciler):
    deposit, refund = refund_a_short_payment(world)
    world.staff = world.second_staff  # who approves the refund
    reconciler.pay_out(refund)
    world.sandbox.reverse_payment(deposit.reference)
    return Break("Amount received Rp 4,000,000", DISMISS, "0")


@case(Kind.AMOUNT_DIFFERS)
def smaller_payment(world, reconciler):
    reference = world.start_deposit(method="va-bni").reference
    receipt = world.pay(reference, 4_999_000, deliveries=0)
    record("xendit", [ProviderPayment(receipt.payment_id, reference, 5_000_000, now())])
    return Break("Amount in Kasir Rp 5,000,000 Amount in the report Rp 4,999,000", WRITE_OFF, "312.50")


@case(Kind.AMOUNT_DIFFERS)
def larger_payout(world, reconciler):
    world.use_provider("midtrans")
    world.deposit()
    report = iris_row(reconciler.pay_out(world.withdraw(100)).payout_id, "Payout", "Debit", 1_601_000)
    return Break("the provider holds less by Rp 1,000", DISMISS, "212.50", report=report)


@case(Kind.AMOUNT_DIFFERS)
def larger_fee(world, reconciler):
    world.deposit()
    reconciler.import_report(report := reconciler.export("xendit"))
    (row,), edited = csv.DictReader(io.StringIO(report)), io.StringIO()
    row["Total Fee"] = world.sandbox.payments()[0].fee_idr + 700
    csv.writer(edited).writerows([row.keys(), row.values()])
    return Break("fee and VAT", WRITE_OFF, "312.50", report=edited.getvalue(), only_reported_idr=-700)


@case(Kind.MISSING_AT_PROVIDER)
def never_received(world, _):
    record("xendit", [ProviderPayment(str(uuid4()), world.start_deposit().reference, 5_000_000, now())])
    return Break("the provider holds less by Rp 5,000,000", "Reverse the payment", "0")


def reverse_by_mistake(world):
    with transaction():
        suspense.reverse_by_provider(lock(Payment, db.session.scalars(select(Payment.id)).one()))


@case(Kind.WRONG_REMEDY)
def reversed_by_mistake(world, _):
    world.deposit()
    reverse_by_mistake(world)
    return Break("The payment was reversed", "Undo it", "312.50")


@case(Kind.REVERSAL_UNDONE)
def reversal_of_a_short_payment_undone(world, reconciler):
    paid(world, 4_000_000)
    world.run_jobs()
    reverse_by_mistake(world)
    reconciler.reconcile()
    by_staff(world, Remedy.UNDO)
    applying.confirm(world.all(Proposal)[0].id, world.second_staff)
    return Break("Amount received Rp 4,000,000", CREDIT, "250")


@case(Kind.MISSING_IN_KASIR)
def unconfirmed_row(world, reconciler):
    world.deposit()
    report = reconciler.export("xendit").replace(world.all(Payment)[0].payment_id, str(uuid4()))
    return Break("Row of the report 2", DISMISS, "312.50", report=report)


@case(Kind.UNEXPLAINED_LINE)
def strange_debit(world, _):
    report = iris_row("a1", "Adjustment", "Debit", 77)
    return Break("less than the ledger by Rp 77", WRITE_OFF, "0", report=report, only_reported_idr=-77)


@case(Kind.UNEXPLAINED_LINE)
def strange_credit(world, _):
    report = iris_row("a1", "Adjustment", "Credit", 77)
    return Break("more than the ledger by Rp 77", WRITE_OFF, "0", report=report, only_reported_idr=77)


@case(Kind.UNEXPLAINED_LINE)
def unconfirmed_return(world, reconciler):
    world.use_provider("midtrans")
    world.deposit()
    report = iris_row(reconciler.pay_out(world.withdraw(100)).payout_id, "Refund", "Credit", 1_600_000)
    return Break("shows this payout as returned", DISMISS, "212.50", report=report)


@case(Kind.BOOKS_BROKEN)
def edited_balance(world, _):
    world.deposit()
    past_the_guards("UPDATE accounts SET balance = balance + 1")
    return Break(
        "Found, and expected 313.5",
        DISMISS,
        "312.50",
        beforehand=lambda: past_the_guards("UPDATE accounts SET balance = balance - 1"),
    )


def assert_all_agree(world, only_reported_idr=0):
    received = sum(one.amount_idr for one in world.sandbox.payments() if not one.reversed)
    sent = sum(one.amount_idr for one in world.sandbox.payouts() if one.status == "succeeded")
    before_charges = -sum(world.book(book) for book in (Book.PROVIDER, Book.PROVIDER_FEES, Book.VAT))
    assert before_charges == received - sent + only_reported_idr
    for account in world.all(Account, Account.keeper == Keeper.MT5, Account.customer_id.is_not(None)):
        traded = sum(deal.amount for deal in world.deals(account) if deal.action != 2)
        assert account.balance == world.sandbox.account(int(account.login)).balance - traded
    assert (world.book(Book.SUSPENSE), world.book(Book.TRANSIT, "USD")) == (0, 0)
    db.session.rollback()
    result = world.app.test_cli_runner().invoke(verify.command, catch_exceptions=False)
    assert result.exit_code == 0, result.output


@case(Kind.ACCOUNT_STOPPED)
def paid_while_deactivated(world, reconciler):
    deposit = world.start_deposit(method="va-bni")
    world.change(world.account, active=False)
    world.pay(deposit.reference)
    return Break("5,000,000", CREDIT, "312.50", beforehand=lambda: world.change(world.account, active=True))


def test_every_kind_has_a_case():
    """Items about an account or a restored withdrawal have their remedies on its page, and are tested with it."""
    elsewhere = {*reviews.KINDS, Kind.MAYBE_PAID_BY_HAND, *BANK_KINDS}
    assert {planted.values[0] for planted in CASES} == set(Kind) - elsewhere


@pytest.mark.parametrize("kind", BANK_KINDS)
def test_each_of_the_banks_kinds_is_in_the_banks_tests(kind):
    assert any(f"Kind.{kind.name}" in path.read_text() for path in (Path(__file__).parents[1] / "bank").glob("*.py"))


@pytest.mark.parametrize(("kind", "plant"), CASES)
def test_a_break_is_found_once_explained_and_cleared(world, reconciler, queue, kind, plant):
    def look():
        world.make_all_due()
        world.run_jobs(rounds=2)
        if planted.report:
            reconciler.import_report(planted.report)
        reconciler.reconcile()

    world.use_provider("xendit")
    planted = plant(world, reconciler)
    look(), look()
    assert reconciler.open_kinds() == [kind]
    items = len(world.all(ReviewItem))

    words = queue.first.visit(queue.url()).words
    for expected in (review_labels.title(kind), review_labels.explanation(kind), planted.shows):
        assert expected in words

    if planted.beforehand:
        planted.beforehand()
    queue.use(planted.button, **planted.fields)
    if world.all(Proposal, Proposal.state == "open"):
        queue.confirm()
    for refund in world.all(Withdrawal, Withdrawal.state == "held"):
        world.staff = world.second_staff
        reconciler.pay_out(refund)
    look()
    assert (world.open_items(), len(world.all(ReviewItem))) == ([], items)
    assert world.account.balance == Decimal(planted.balance)
    assert_all_agree(world, planted.only_reported_idr)
