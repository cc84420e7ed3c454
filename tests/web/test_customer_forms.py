"""The forms that move a customer's money: what they say beforehand, and what the browser's buttons do to them."""

from datetime import timedelta
from decimal import Decimal

import pytest

from cashier.accounts import balances
from cashier.controls import pauses
from cashier.core.times import now
from cashier.web.filters import wib
from cashier.withdrawals import approval, caps
from models.accounts import Account, AccountType
from models.base import db
from models.deposits import Deposit
from models.withdrawals import Withdrawal
from tests.support import wallets
from tests.support.browser import SPLIT_AMOUNTS
from tests.support.client import words_of
from tests.support.world import PASSWORD


@pytest.fixture
def trader(funded, sign_in):
    funded.new_destination(funded.customer)
    return sign_in(funded.customer)


def read_mt5(world, seconds_ago=0):
    balances.ask_for_reading(world.account)
    balances.read_due(world.server.id)
    db.session.add(world.account)  # the job detached it
    read_at = now() - timedelta(seconds=seconds_ago)
    world.change(world.account, mt5_read_at=read_at, moved_at=read_at - timedelta(seconds=1))


@pytest.mark.parametrize(("rate", "shown"), [(12_500, "Will arrive USD 80.00"), (None, "waiting for a fresh exchange")])
def test_a_rate_that_changes_during_the_review_is_shown_before_anything_is_ordered(world, sign_in, rate, shown):
    client = sign_in(world.customer)
    review = client.submit("/forex/deposit", "Continue", amount="1.000.000")
    world.set_rate(rate)
    again = client.submit(review, "Confirm and pay")
    assert "The exchange rate has changed" in again.words
    assert (shown in again.words, world.all(Deposit)) == (True, [])
    client.submit(again, "Confirm and pay")
    assert [deposit.rate for deposit in world.all(Deposit)] == [rate]


def test_an_expired_quote_is_no_longer_shown(world, sign_in):
    deposit, client = world.start_deposit(method="va-bri"), sign_in(world.customer)
    assert "Will arrive" in client.visit(f"/forex/deposit/{deposit.reference}").words
    world.change(deposit, quote_expires_at=now() - timedelta(seconds=1))
    words = client.visit(f"/forex/deposit/{deposit.reference}").words
    assert "The quoted rate ran out" in words
    assert not any(stale in words for stale in ("Will arrive", "16,000", "This rate holds"))


def test_the_form_counts_waiting_requests_and_says_when_this_one_could_be_paid(funded, trader):
    funded.deposit(100_000_000)
    approval.approve(funded.withdraw("300.50").id, funded.staff)
    for _ in range(2):
        assert caps.held_back_until(funded.withdraw(1_898)) is None
    read_mt5(funded)
    form = trader.visit("/forex/withdraw")
    assert "Waiting for approval USD 3,800.00 Left of the 24-hour cap USD 897.50" in form.words
    assert "cannot be paid before" not in trader.submit(form, amount="895.50").words
    warning = f"cannot be paid before {wib(funded.account.daily_anchor + caps.DAY)}".replace("\xa0", " ")
    review = trader.submit(form, amount="1898")
    assert warning in review.words
    assert warning in trader.submit(review, "Confirm withdrawal", password=PASSWORD).words


@pytest.mark.parametrize(
    ("ahead", "days"), [([], None), ([40], None), ([41], 1), ([100, 100], 2), ([100, 100, 50], 30), ([101], None)]
)
def test_waiting_amounts_fill_one_window_after_another(world, monkeypatch, ahead, days):
    start = now()
    monkeypatch.setattr(caps, "now", lambda: start)
    world.set_denomination(daily_cap=100, monthly_cap=300)
    found = caps.room_from(world.account, [Decimal(each) for each in ahead], Decimal(60))
    assert found == (start + timedelta(days=days) if days else None)


def test_the_form_checks_funds_however_old_the_reading_is(funded, trader):
    read_mt5(funded, seconds_ago=60)
    refused = trader.submit("/forex/withdraw", amount="400", expect=422)
    assert "only USD 312.50 was available" in refused.words


def read_as_the_worker_would(account):
    balances.read_due(account.server_id)
    db.session.add(account)


def test_the_form_waits_for_a_new_reading(funded, trader, monkeypatch):
    read_mt5(funded, seconds_ago=60)
    form = trader.visit("/forex/withdraw")
    funded.sandbox.add_deal(int(funded.account.login), 200, "Profit")
    monkeypatch.setattr(balances, "ask_for_reading", read_as_the_worker_would)
    assert "Confirm your withdrawal" in trader.submit(form, amount="400").words


def test_a_request_is_mailed_and_so_is_the_reason_for_a_refused_debit(funded, sent_mail):
    withdrawal = funded.withdraw(400)
    requested, rejected = [mail for mail in sent_mail(funded.customer.email) if withdrawal.reference in mail.text]
    assert (requested.subject.split()[:4], "If this was not you" in requested.text) == (
        ["You", "asked", "to", "withdraw"],
        True,
    )
    assert all(words in rejected.text for words in ("did not have enough free funds", "Nothing was debited"))


@pytest.mark.parametrize("javascript", [True, False])
def test_back_from_a_payment_page_sends_nothing_again(world, browse, javascript):
    page = browse(world.customer, javascript=javascript)
    page.goto("/forex/deposit")
    page.fill("[name=amount]", "500.000")
    page.click("text=Continue")
    page.click("text=Confirm and pay")
    page.wait_for_selector("img.qr")
    page.go_back()
    page.wait_for_selector("text=You have already confirmed that request")
    assert len(world.all(Deposit)) == 1


def test_back_from_a_withdrawal_sends_nothing_again_even_after_a_wrong_password(funded, browse):
    funded.new_destination(funded.customer)
    read_mt5(funded)
    page = browse(funded.customer)
    page.goto("/forex/withdraw")
    page.fill("[name=amount]", "50")
    page.click("text=Review withdrawal")
    for password, answer in (("wrong", "not your password"), (PASSWORD, "Debiting the balance")):
        page.fill("[name=password]", password)
        page.click("text=Confirm withdrawal")
        page.wait_for_selector(f"text={answer}")
    page.go_back()
    page.wait_for_selector("text=You have already confirmed that request")
    assert len(funded.all(Withdrawal)) == 1


def test_a_reviews_address_is_only_for_its_customer_and_holds_no_password(funded, trader, sign_in):
    review = trader.submit("/forex/deposit", "Continue", amount="500.000")
    assert review.request.method == "GET"
    assert trader.visit(review.page.find("a", string="Change amount or method")["href"]).page.select(
        "[value='500.000']"
    )
    for client, url in (
        (sign_in(funded.new_account().customer), review.request.url),
        (trader, "/forex/deposit?review=x"),
    ):
        assert client.visit(url).page.h1.text == "Make a deposit"


def test_a_providers_failure_is_the_first_thing_on_the_form(world, sign_in):
    client = sign_in(world.customer)
    review = client.submit("/forex/deposit", "Continue", amount="500.000")
    for name in ("xendit", "midtrans"):
        world.sandbox.switch(name, on=False)
    form = client.submit(review, "Confirm and pay", expect=503).page.select_one("main form")
    assert words_of(form).startswith("We could not get payment instructions")


def test_a_pause_is_shown_in_place_of_the_form(funded, trader):
    urls = (
        "/forex/deposit",
        "/forex/deposit/fixed",
        "/forex/withdraw",
        f"/forex/transfer?wallet={wallets.wallet_of(funded).id}",
    )
    pauses.pause(pauses.PAYOUTS, "Maintenance", funded.staff)
    assert "Payouts to banks are paused" in trader.visit("/forex/withdraw").words
    assert all(trader.visit(url).page.select("main form") for url in urls)
    pauses.pause(pauses.of_customer(funded.customer.id), "Checking", funded.staff)
    for url in urls:
        shown = trader.visit(url)
        assert ("This is paused for now" in shown.words, shown.page.select("main form")) == (True, []), url


def test_a_method_whose_maximum_is_below_the_minimum_is_not_offered(world, sign_in):
    world.set_policy(minimum_deposit_idr=15_000_000)
    shown = sign_in(world.customer).visit("/forex/deposit")
    assert ("QRIS" in shown.words, "Rp 15,000,000 to" in shown.words) == (False, True)


def test_the_amounts_example_can_be_typed_on_a_keypad(world, sign_in):
    assert (
        sign_in(world.customer, "id").visit("/forex/deposit").page.select_one("#amount-hint").text == "Contoh: 500.000."
    )


def test_cancelling_and_removing_take_a_second_tap(funded, trader):
    urls = (
        f"/forex/withdraw/{funded.withdraw(10).reference}",
        f"/forex/investments/{wallets.invest(funded, wallets.new_plan(funded)).reference}",
        f"/forex/bank-transfer/{wallets.announce(funded, 2_000_000).reference}",
        "/forex/destinations",
    )
    for url in urls:
        forms = trader.visit(url).page.select("form[action$='/cancel'], form[action$='/remove']")
        assert forms, url
        assert all(not form.find_parent("details", class_="confirm").has_attr("open") for form in forms)


def test_wallets_and_levels_have_plain_translated_names(funded, sign_in):
    client = sign_in(funded.customer, "id")
    wallet = client.visit("/forex/wallet").words
    assert ("Dompet USD" in wallet, "FIAT" in wallet + client.visit("/forex/withdraw").words) == (True, False)
    assert "Verified" not in client.visit("/forex/verification").words


LABELS_TOUCH = """() => {
    const boxes = [...document.querySelectorAll(".tab-bar span")].map((label) => label.getBoundingClientRect());
    return boxes.some((box, place) => box.right > (boxes[place + 1]?.left ?? innerWidth + 2) - 2);
}"""


@pytest.mark.parametrize("language", ["id", "en"])
def test_small_screens_and_large_text_keep_the_menu_apart_and_amounts_whole(funded, browse, language):
    wallets.new_plan(funded)
    for _ in range(2):
        funded.deposit(100_000_000)
    funded.new_destination(funded.customer)
    read_mt5(funded)
    funded.add(Account(customer=funded.customer, type=AccountType.DEMO, balance=10_000))
    short = funded.start_deposit(1_000_000, method="va-permata")
    funded.pay(short.reference, 400_000)
    funded.run_jobs("payments")
    page = browse(funded.customer, language=language)
    page.set_viewport_size({"width": 320, "height": 640})
    for path in ("dashboard", "history", "withdraw", "wallet", "deposit", f"deposit/{short.reference}"):
        page.goto(f"/forex/{path}")
        for size in ("100%", "200%"):
            page.evaluate("size => document.documentElement.style.fontSize = size", size)
            sideways = page.evaluate("document.documentElement.scrollWidth > innerWidth")
            assert (page.evaluate(LABELS_TOUCH), page.evaluate(SPLIT_AMOUNTS), sideways) == (False, [], False), (
                path,
                size,
            )
