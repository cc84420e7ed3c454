from datetime import timedelta

import pytest

from cashier.core.times import now
from models.accounts import Account, AccountType, Keeper
from models.deposits import Deposit
from tests.support.browser import check_accessibility


def order(client, amount, method="qris", expect=200):
    checked = client.submit("/forex/deposit", "Continue", amount=amount, method=method)
    return client.submit(checked, "Confirm and pay", expect=expect)


@pytest.mark.parametrize("typed", ["5.000.000", "Rp 5.000.000,-", "5,000,000", "5jt"])
def test_the_limits_rate_and_result_are_shown_before_anything_is_ordered(world, sign_in, typed):
    words = sign_in(world.customer).submit("/forex/deposit", "Continue", amount=typed, method="qris").words
    for expected in (
        "You pay Rp 5,000,000",
        "Rp 10,000 to Rp 10,000,000",
        "USD 1 = Rp 16,000",
        "Will arrive USD 312.50",
    ):
        assert expected in words
    assert world.all(Deposit) == world.sandbox.orders() == []


@pytest.mark.parametrize("typed", ["5M", "5.00.000", "-5000", "1e7", "NaN", "9" * 40, "11jt"])
def test_a_bad_amount_is_refused_on_its_field_and_kept(world, sign_in, typed):
    page = sign_in(world.customer).submit("/forex/deposit", "Continue", amount=typed, method="qris", expect=422).page
    assert page.select_one("#amount-error").text.strip()
    assert page.select_one("[name=amount]")["value"] == typed


def test_a_va_page_shows_the_number_the_banks_steps_and_the_expiry(world, provider, sign_in):
    words = order(sign_in(world.customer), "2jt", "va-mandiri").words
    (deposit,) = world.all(Deposit)
    for expected in (deposit.code, deposit.biller_code or "", "Livin’ by Mandiri", "WIB", "Rp 2,000,000"):
        assert expected in words


def test_the_receipt_and_its_email_have_rupiah_rate_result_and_ticket(world, sign_in, sent_mail):
    deposit = world.deposit()
    world.make_all_due()
    page = sign_in(world.customer).visit(f"/forex/deposit/{deposit.reference}").words
    (mail,) = sent_mail(world.customer.email)
    for text in (page, " ".join(mail.text.split())):
        for expected in ("Rp 5,000,000", "Rp 16,000", "USD 312.50", str(world.deals()[0].ticket)):
            assert expected in text


def test_the_receipt_is_in_indonesian_formats_for_an_indonesian_reader(world, sign_in):
    words = sign_in(world.customer, "id").visit(f"/forex/deposit/{world.deposit().reference}").words
    assert "Dikreditkan" in words
    assert "Rp 5.000.000" in words
    assert "USD 312,50" in words


def test_an_underpaid_deposit_tells_the_customer_why_it_waits(world, sign_in, sent_mail):
    deposit = world.start_deposit(method="va-bni")
    world.pay(deposit.reference, 4_000_000)
    world.run_jobs()
    words = sign_in(world.customer).visit(f"/forex/deposit/{deposit.reference}").words
    assert "We received Rp 4,000,000, and this deposit was for Rp 5,000,000" in words
    assert "checking your payment" in sent_mail(world.customer.email)[0].subject


def test_an_expired_deposit_no_longer_shows_its_code(world, sign_in):
    deposit = world.change(world.start_deposit(method="va-bni"), expires_at=now() - timedelta(seconds=1))
    words = sign_in(world.customer).visit(f"/forex/deposit/{deposit.reference}").words
    assert "run out" in words
    assert deposit.code not in words


def test_an_account_without_a_login_warns_before_payment(world, sign_in):
    client = sign_in(world.new_account(keeper=Keeper.KASIR).customer)
    assert "cannot trade yet" in client.visit("/forex/deposit").words
    assert "cannot trade yet" in order(client, "100rb").words


def test_the_fixed_va_page_lists_what_arrived(world, sign_in):
    client = sign_in(world.customer)
    shown = client.submit("/forex/deposit/fixed", "Show my number", method="va-bca")
    world.pay(shown.path.rpartition("/")[2], 320_000)
    world.run_jobs()
    assert "You paid Rp 320,000 +USD 20.00 Credited" in client.visit(shown.path).words


def test_nobody_else_sees_a_deposit_or_pays_into_an_account(world, sign_in):
    deposit, stranger = world.start_deposit(), sign_in(world.new_account().customer)
    stranger.visit(f"/forex/deposit/{deposit.reference}", 404)
    stranger.visit(f"/forex/deposit/{deposit.reference}/qris.png", 404)
    stranger.visit(f"/forex/deposit?account={world.account.id}", 404)


@pytest.mark.parametrize("path", ["/forex/deposit", "/forex/deposit/fixed"])
def test_a_direct_post_cannot_deposit_to_demo(world, sign_in, path):
    demo = world.add(Account(customer=world.customer, type=AccountType.DEMO))
    fields = {"method": "va-bca", "amount": "1jt", "step": "confirm", "token": "t" * 20}
    assert "practice money" in sign_in(world.customer).forge(f"{path}?account={demo.id}", expect=422, **fields).words
    assert world.sandbox.orders() == []


def test_with_every_provider_down_the_form_says_so_and_works_on_the_next_try(world, sign_in):
    client = sign_in(world.customer)
    for name in ("xendit", "midtrans"):
        world.sandbox.switch(name, on=False)
    refused = order(client, "1jt", expect=503)
    assert "nothing was charged" in refused.words
    world.sandbox.switch("xendit", on=True)
    assert "Waiting for payment" in client.submit(client.submit(refused, "Continue"), "Confirm and pay").words


def test_the_history_pages_through_every_deposit_once(world, sign_in):
    references = [world.start_deposit(20_000).reference for _ in range(27)]
    client = sign_in(world.customer)
    first = client.visit("/forex/history").page
    second = client.visit(first.select_one("[rel=next]")["href"]).page
    assert [a["href"].rpartition("/")[2] for page in (first, second) for a in page.select("a.item")] == references[::-1]


@pytest.mark.parametrize("javascript", [True, False])
def test_the_payment_page_follows_the_payment_by_itself(world, browse, javascript):
    page = browse(world.customer, javascript=javascript)
    page.goto("/forex/deposit")
    page.fill("[name=amount]", "5.000.000")
    page.click("text=Continue")
    page.click("text=Confirm and pay")
    page.wait_for_selector("img.qr")
    if javascript:
        check_accessibility(page)
        sizes = "performance.getEntries().reduce((sum, entry) => sum + (entry.encodedBodySize || 0), 0)"
        assert 10_000 < page.evaluate(sizes) < 150_000
    with page.expect_download() as saving:
        page.click("text=Save the QR image")
    assert saving.value.suggested_filename.endswith(".png")

    world.sandbox.pay(page.url.rpartition("/")[2])
    world.run_jobs()
    if not javascript:
        assert page.locator("meta[http-equiv=refresh]").count() == 1
        page.reload()  # sooner than the refresh
    page.wait_for_selector("text=MT5 ticket")
    assert "USD\u00a0312.50" in page.inner_text("main")
