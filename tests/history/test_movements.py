"""What the history, the receipts and the mails say when money takes any path but the plain one."""

from datetime import timedelta
from decimal import Decimal

import pytest
from sqlalchemy import update

from cashier.accounts import adjustments
from cashier.core.periods import today
from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.deposits import fixed_vas
from cashier.history import movements
from cashier.history.movement_types import Kind, Status
from cashier.investments import requests as investing
from cashier.remedies import applying
from cashier.remedies.offers import Remedy
from cashier.withdrawals import approval, requests
from models.base import db
from models.deposits import Deposit
from models.withdrawals import Withdrawal
from tests.support import wallets
from tests.support.client import words_of
from tests.support.history import adjust, announce, remedy, to_wallet
from tests.support.withdrawals import approved, run_until_notified


@pytest.fixture
def trader(world, sign_in):
    return sign_in(world.customer)


def rows(client, url="/forex/history"):
    return [words_of(row) for row in client.visit(url).page.select("a.movement")]


def assert_rows(client, *expected, url="/forex/history"):
    """Each of `expected` is the phrases of one row, newest first."""
    found = rows(client, url)
    assert len(found) == len(expected), found
    for row, phrases in zip(found, expected, strict=True):
        assert all(phrase in row for phrase in phrases), (phrases, row)


def pay_short(world):
    deposit = world.start_deposit(1_000_000, method="va-permata")
    world.pay(deposit.reference, 400_000)
    world.run_jobs()
    return deposit


def test_a_second_payment_is_in_the_history_and_on_its_deposit_until_it_is_credited(world, trader):
    deposit = world.deposit(1_600_000)
    world.pay(deposit.reference, 800_000)
    world.run_jobs()
    second = ("Payment · BRI", deposit.reference, world.account.login, "Rp 800,000 Being checked")
    first = (deposit.reference, "You paid Rp 1,600,000", "+USD 100.00 Credited")
    assert_rows(trader, second, first)
    assert_rows(trader, second, url=f"/forex/deposit/{deposit.reference}")
    url = trader.visit("/forex/history").page.select_one("a.movement")["href"]
    assert trader.visit(url).page.select("[data-live-url]")

    remedy(world, Remedy.CREDIT)
    assert_rows(trader, ("You paid Rp 800,000", "+USD 50.00 Credited"), first)
    assert "accepted as a deposit" in trader.visit(url).words
    assert_rows(trader, ("+USD 50.00",), ("+USD 100.00",), url=url)


def test_a_short_payment_and_its_rest_show_what_was_paid(world, trader):
    deposit = pay_short(world)
    assert_rows(trader, ("Rp 400,000 Being checked",))
    world.pay(deposit.reference, 600_000)
    world.run_jobs()
    assert_rows(trader, ("Rp 600,000 Being checked",), ("Rp 400,000 Being checked",))


def test_a_payment_to_a_fixed_va_that_is_in_review_is_on_its_page(world, trader):
    va = fixed_vas.open_for(world.customer, world.account.id, "va-bri")
    world.pay(va.reference, 160_000)
    world.run_jobs()
    world.pay(va.reference, 500)
    world.run_jobs()
    for url in ("/forex/history", f"/forex/deposit/fixed/{va.reference}"):
        assert_rows(trader, ("Rp 500 Being checked",), ("+USD 10.00 Credited",), url=url)


def test_a_fixed_va_shows_the_new_refund_of_a_payment_that_many_others_have_followed(world, monkeypatch):
    monkeypatch.setattr(movements, "NEWEST_PAYMENTS", 1)
    va = fixed_vas.open_for(world.customer, world.account.id, "va-bri")
    for amount_idr in (500, 160_000):
        world.pay(va.reference, amount_idr)
        world.run_jobs()
    remedy(world, Remedy.REFUND)
    shown = movements.under_reference(world.customer.id, va.reference)
    assert [each.kind for each in shown] == [Kind.PAYMENT_REFUND, Kind.DEPOSIT, Kind.PAYMENT]


def test_a_refund_is_shown_and_mailed_as_a_refund(world, trader, sent_mail):
    deposit = pay_short(world)
    remedy(world, Remedy.REFUND)
    (refund,) = world.all(Withdrawal)
    approval.approve(refund.id, world.second_staff)
    world.run_until(lambda: refund.state == "paid")
    assert_rows(trader, ("Payment refund", f"For {deposit.reference} Rp 400,000 Paid"), ("Rp 400,000 Not credited",))
    assert len(rows(trader, f"/forex/deposit/{deposit.reference}")) == 2
    assert rows(trader, "/forex/history?kind=withdrawal") == []
    page = words_of(trader.visit(f"/forex/withdraw/{refund.reference}").page.main)
    mail = sent_mail(world.customer.email)[-1]
    assert "refunded your payment" in mail.subject
    for text in (page, mail.text.replace("/forex/withdraw", "")):
        assert deposit.reference in text
        assert not any(word in text.lower() for word in ("withdraw", "debited", "did not ask"))


def test_a_payment_given_to_another_customer_stays_in_the_payers_history(world, trader, sign_in):
    pay_short(world)
    other = world.new_account()
    url = trader.visit("/forex/history").page.select_one("a.movement")["href"]
    remedy(world, Remedy.PLACE, account=other)
    assert_rows(trader, ("Credited to another customer", "Rp 400,000 Not credited"))
    receiver = sign_in(other.customer)
    assert_rows(receiver, ("+USD 25.00 Credited",))
    receiver.visit(url, expect=404)


def test_a_cancelled_withdrawal_has_its_refund_and_a_refused_one_took_nothing(funded, trader):
    requests.cancel(funded.customer, funded.withdraw(59).reference)
    funded.run_jobs()
    funded.withdraw(400)
    assert_rows(
        trader,
        ("Nothing was debited USD 402.00 Rejected",),
        ("Withdrawal refund", "+USD 61.00 Completed"),
        ("Includes a fee of USD 2.00", "−USD 61.00 Cancelled"),
        url="/forex/history?kind=withdrawal",
    )


def test_a_failed_payout_has_its_refund(funded, trader):
    funded.sandbox.set_payouts("fail", delay_seconds=0)
    withdrawal = approved(funded, 59)
    run_until_notified(funded, lambda: withdrawal.refunded_at)
    assert_rows(trader, ("+USD 61.00 Completed",), ("−USD 61.00 Failed",), ("+USD 312.50",))


def test_a_cancelled_investment_shows_its_money_coming_back(funded, trader):
    investing.cancel(funded.customer, wallets.invest(funded, wallets.new_plan(funded)).reference)
    funded.run_jobs()
    back = ("Investment paid back", "+USD 100.00 Completed")
    assert_rows(trader, back, ("−USD 100.00 Cancelled",), url="/forex/history?kind=investment")


def test_a_move_to_the_wallet_is_a_transfer(funded, trader, sent_mail):
    move = to_wallet(funded, 50)
    approval.approve(move.id, funded.staff)
    funded.run_jobs()
    row = ("Account to wallet", f"{funded.account.login} → USD wallet", "Plus a fee of USD 2.00 USD 50.00 Completed")
    assert_rows(trader, row, url="/forex/history?kind=transfer")
    assert f"Transfer {move.reference}" in trader.visit(f"/forex/withdraw/{move.reference}").words
    subjects = [mail.subject.replace("\xa0", " ") for mail in sent_mail(funded.customer.email)]
    assert {"You asked to move USD 50.00 to your wallet", "USD 50.00 is in your wallet"} <= set(subjects)


@pytest.mark.parametrize(("change", "shown", "subject"), [(7, "+USD 7.00", "We added"), (-7, "−USD 7.00", "We took")])
def test_an_adjustment_is_listed_and_mailed_once_it_is_confirmed(funded, trader, sent_mail, change, shown, subject):
    by = funded.staff
    with transaction():
        proposal = adjustments.propose(funded.account, Decimal(change), "For staff only", by)
    assert rows(trader, "/forex/history?kind=adjustment") == []
    adjustments.confirm(proposal.id, funded.second_staff)
    funded.run_jobs()
    assert_rows(trader, (proposal.reference, f"{shown} Completed"), url="/forex/history?kind=adjustment")
    (mail,) = [mail for mail in sent_mail(funded.customer.email) if mail.subject.startswith(subject)]
    url = movements.recent(funded.customer.id, 1)[0].url
    assert url in mail.text
    assert "For staff only" not in mail.text + trader.visit(url).words


def test_a_reversal_is_owed_until_it_is_collected(world, trader):
    deposit = world.deposit(1_600_000)
    world.sandbox.set_trading(int(world.account.login), margin=90)
    applying.reverse_deposit(deposit.reference, "A mistake", world.staff)
    world.run_jobs()
    found = " | ".join(rows(trader))
    assert all(row in found for row in ("−USD 100.00 Owed", "+USD 100.00 Reversed", "Rp 1,600,000 Being checked"))


def test_a_providers_partial_refund_is_a_row_of_its_own(world, trader):
    world.use_provider("midtrans")
    deposit = world.deposit(1_600_000)
    (payment,) = world.sandbox.payments()
    world.sandbox.refund_payment(payment.id, 400_000, deliveries=0)
    announce(world, payment)
    part = ("Part of a deposit taken back", f"For {deposit.reference}", "−USD 25.00 Completed")
    assert_rows(trader, part, ("The provider refunded Rp 400,000", "+USD 100.00"))


def test_the_search_takes_a_reference_or_an_amount_as_people_type_them(funded, trader):
    withdrawal, (deposit,) = funded.withdraw(59), funded.all(Deposit)
    funded.deposit(account=funded.new_account())  # another customer's, of the same amount
    spaced = f" #{withdrawal.reference[:5].lower()}-{withdrawal.reference[5:]} "
    expected = {
        **dict.fromkeys((spaced, withdrawal.reference[:7], "59", "61.00", "−USD 61.00"), withdrawal),
        **dict.fromkeys(("5.000.000", "Rp 5,000,000", "5jt", "312,50"), deposit),
    }
    for typed, row in expected.items():
        found = trader.submit("/forex/history", ".filter-bar", q=typed).page.select("a.movement .code")
        assert [each.text for each in found] == [row.reference], typed
    for typed in ("%", "_", "58", "'", "9" * 60):
        assert "No transactions match" in trader.submit("/forex/history", ".filter-bar", q=typed).words


def test_the_dates_are_whole_days_in_wib(world, trader):
    deposit = world.start_deposit()
    world.change(deposit, created_at=now().replace(2026, 3, 9, 17, 0, 0, 0))  # midnight in Jakarta
    counts = {"last_day=2026-03-09": 0, "first_day=2026-03-10&last_day=2026-03-10": 1, f"first_day={today()}": 0}
    assert {query: len(rows(trader, f"/forex/history?{query}")) for query in counts} == counts
    for query in ("first_day=soon", "last_day=9999-12-31", "first_day=2026-03-10&last_day=2026-03-09"):
        assert trader.visit(f"/forex/history?{query}", expect=422).page.select(".field-error")


def test_an_expired_deposits_page_follows_a_late_payment_and_then_the_decision(world, browse):
    deposit = world.change(world.start_deposit(1_600_000, method="va-bri"), expires_at=now() - timedelta(minutes=1))
    page = browse(world.customer)
    page.goto(f"/forex/deposit/{deposit.reference}")
    page.wait_for_selector("text=The time to pay has run out")
    world.pay(deposit.reference)
    world.run_jobs()
    page.wait_for_selector("text=our staff are checking it")
    remedy(world, Remedy.CREDIT)
    page.wait_for_selector("text=Deposit receipt")


def test_every_page_that_waits_for_staff_updates_itself(funded, trader):
    transfer = wallets.announce(funded, 2_000_000)
    funded.new_destination(funded.customer, state="pending")
    withdrawal = funded.withdraw(10)
    paths = (f"bank-transfer/{transfer.reference}", f"withdraw/{withdrawal.reference}", "destinations", "history")
    assert [path for path in paths if not trader.visit(f"/forex/{path}").page.select("[data-live-url]")] == []


def changed(since=None, **filters):
    db.session.rollback()
    query, *keys = movements.changed_since(since, **filters)
    return movements.describe(db.session.execute(query.order_by(*keys)).all())


def test_a_change_of_status_is_found_by_its_time_and_a_lease_is_not(funded):
    withdrawal = funded.withdraw(10)
    before = changed()
    assert [each.kind for each in before] == [Kind.DEPOSIT, Kind.WITHDRAWAL]
    since = before[-1].updated_at + timedelta(microseconds=1)
    funded.change(withdrawal, due_at=now() + timedelta(days=1))
    assert changed(since) == []
    requests.cancel(funded.customer, withdrawal.reference)
    adjust(funded, 5)
    after = {each.kind: each for each in changed(since, customer_id=funded.customer.id)}
    assert after.keys() == {Kind.WITHDRAWAL, Kind.WITHDRAWAL_REFUND, Kind.ADJUSTMENT}
    assert (after[Kind.WITHDRAWAL].id, after[Kind.WITHDRAWAL].status) == (before[-1].id, Status.CANCELLED)


def test_an_order_that_ends_by_the_clock_is_among_the_changes_once(world):
    expired, abandoned, _payable = (world.start_deposit() for _ in range(3))
    transfer, began = wallets.announce(world, 2_000_000), now() - timedelta(hours=1)
    world.change(abandoned, state="issuing")
    world.change(abandoned, created_at=began, updated_at=began)
    for order in (expired, transfer):
        world.change(order, updated_at=began, expires_at=began + timedelta(minutes=30))
    since = now()
    world.run_jobs("ended_orders")
    assert {each.reference: each.status for each in changed(since)} == {
        expired.reference: Status.EXPIRED,
        transfer.reference: Status.EXPIRED,
        abandoned.reference: Status.FAILED,
    }
    since = now()
    world.run_jobs("ended_orders")
    assert changed(since) == []


def test_the_changes_stop_before_a_transaction_that_has_yet_to_commit(world):
    slow, other_account = world.start_deposit(), world.new_account()
    since = changed()[-1].updated_at + timedelta(microseconds=1)
    with db.engine.begin() as connection:
        connection.execute(update(Deposit).filter_by(id=slow.id).values(state="failed"))
        quick = world.start_deposit(account=other_account)
        assert changed(since) == []  # or a reader's cursor would pass the slow one
    assert [each.reference for each in changed(since)] == [slow.reference, quick.reference]
