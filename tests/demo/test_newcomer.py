"""One run of the real demo, used through Chromium as a newcomer would use it."""

import subprocess
from contextlib import closing
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from sandbox.control import SandboxControl
from sandbox.demo.seed.people import placeholder_image
from sandbox.demo.stack import KASIR, SOURCE_FOLDER, inherited_environment
from tests.demo.running import query, running_demo
from tests.support.browser import type_sign_in
from tests.support.people import PASSWORD

pytestmark = pytest.mark.slow

PATIENCE_MS = 240_000
NEWCOMER = "newcomer@example.com"
FIVE_MILLION_IN_USD = Decimal("301.52")  # at 16,500 and a spread of 0.5%


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with running_demo(tmp_path_factory.mktemp("demo")) as settings:
        yield settings


@pytest.fixture(scope="module")
def outside(demo):
    with closing(SandboxControl(demo["DEMO_SANDBOX_URL"])) as control:
        yield control


@pytest.fixture
def bank(demo, open_browser):
    """The sandbox's own page."""
    return open_browser(demo["DEMO_SANDBOX_URL"], "desktop")


@pytest.fixture
def trader(demo, open_browser):
    page = open_browser(demo["BASE_URL"])
    sign_in_in_english(page, demo["DEMO_CUSTOMER_EMAIL"], demo["DEMO_PASSWORD"])
    return page


def press(scope, name):
    page = getattr(scope, "page", scope)
    with page.expect_navigation():
        scope.get_by_role("button", name=name, exact=True).click()


def sign_in_in_english(page, *credentials):
    """The seeded people read Indonesian, unless another language is chosen on the way in."""
    page.goto("/login")
    press(page, "Bahasa Indonesia")
    press(page, "English")
    type_sign_in(page, *credentials)


def start_qris_deposit(page):
    page.goto("/forex/deposit")
    page.fill("[name=amount]", "5.000.000")
    page.check("[name=method][value=qris]")
    press(page, "Continue")
    press(page, "Confirm and pay")
    expect(page.locator("img.qr")).to_be_visible()
    return page.url.rpartition("/")[2]


def press_in_row(bank, section, row_text, button):
    bank.goto("/")
    press(bank.locator(f"#{section} li", has_text=row_text).first, button)


def assert_credited_once(page, outside, reference, login):
    expect(page.locator("h1")).to_have_text("Deposit receipt", timeout=PATIENCE_MS)
    (deal,) = [deal for deal in outside.deals() if reference in deal.comment]
    assert (deal.login, deal.amount) == (int(login), FIVE_MILLION_IN_USD)
    expect(page.locator("main")).to_contain_text(str(deal.ticket))


def kasir(demo, *words):
    environment = inherited_environment() | demo
    return subprocess.run([*KASIR, *words], env=environment, cwd=SOURCE_FOLDER, capture_output=True, text=True)


def test_the_seeded_month_is_varied_and_holds_only_the_trouble_that_was_planted(demo, outside):
    for words in (["verify"], ["reconcile"]):
        result = kasir(demo, *words)
        assert result.returncode == 0, result.stdout + result.stderr
    assert sorted(query(demo, "SELECT kind, resolved_at IS NULL FROM review_items")) == [
        ("late_payment", True),
        ("matched_transfer", False),
        ("short_payment", False),
        ("short_payment", True),
        *[("unexplained_debit", False)] * 3,
        ("unknown_reference", True),
        *[("unnamed_sender", False)] * 2,
        ("unrequested_transfer", True),
    ]
    assert query(demo, "SELECT kind, cleared_at IS NULL FROM alarms") == [("dealer_deals", False)]
    assert query(demo, "SELECT scope FROM pauses") == []
    assert query(demo, "SELECT count(*) >= 29 FROM daily_totals WHERE payments > 0") == [(True,)]
    for table, states in {
        "withdrawals": {"paid", "failed", "cancelled", "held"},
        "investments": {"active", "completed"},
        "operations": {"done"},
    }.items():
        assert {state for (state,) in query(demo, f"SELECT state FROM {table}")} == states
    caps_in_use = (
        f"SELECT monthly_anchor > now() - interval '30 days' FROM accounts WHERE login = '{demo['DEMO_MT5_LOGIN']}'"
    )
    assert query(demo, caps_in_use) == [(False,)]
    told = [recipient for mail in outside.mail() for recipient in mail.recipients if recipient != NEWCOMER]
    assert sorted(told) == [demo["DEMO_STAFF_EMAIL"], demo["DEMO_SECOND_STAFF_EMAIL"]]


def test_a_newcomer_registers_is_verified_and_sees_five_million_rupiah_credited_once(demo, outside, bank, open_browser):
    phone, staff = open_browser(demo["BASE_URL"]), open_browser(demo["BASE_URL"], "desktop")
    phone.goto("/register")
    phone.fill("[name=email]", NEWCOMER)
    phone.fill("[name=password]", PASSWORD)
    phone.check("[name=accepts]")
    press(phone, "Register")
    link = bank.locator("#mail li", has_text=NEWCOMER).locator("a[href*='/confirm/']")
    for _ in range(PATIENCE_MS // 500):
        bank.goto("/")
        if link.count():
            break
        bank.wait_for_timeout(500)
    phone.goto(link.get_attribute("href"))
    type_sign_in(phone, NEWCOMER)
    its_accounts = f"customer_id = (SELECT id FROM users WHERE email = '{NEWCOMER}') AND active"
    logins = dict(query(demo, f"SELECT type, login FROM accounts WHERE {its_accounts}"))
    for account_type in ("DEMO", "LIVE"):
        expect(phone.locator("main")).to_contain_text(logins[account_type])

    phone.goto("/forex/verification")
    typed = {
        "legal_name": "Contoh Baru",
        "nik": "3171010101900099",
        "birth_date": "01-01-1990",
        "phone": "081200000099",
    }
    for name, text in typed.items():
        phone.fill(f"[name={name}]", text)
    for name in ("ktp", "selfie"):
        photo = {"name": f"{name}.jpg", "mimeType": "image/jpeg", "buffer": placeholder_image(name)}
        phone.set_input_files(f"[name={name}]", photo)
    press(phone, "Send for verification")

    bank.goto("/")
    next_code = bank.locator("#codes li", has_text=demo["DEMO_STAFF_EMAIL"]).inner_text().split()[-1]
    sign_in_in_english(staff, demo["DEMO_STAFF_EMAIL"], demo["DEMO_PASSWORD"], next_code)
    staff.goto("/admin/verifications")
    staff.get_by_role("link", name="Contoh Baru").click()
    press(staff, "Approve identity")

    reference = start_qris_deposit(phone)
    press_in_row(bank, "orders", reference, "Pay")
    assert_credited_once(phone, outside, reference, logins["LIVE"])
    assert outside.account(int(logins["LIVE"])).balance == FIVE_MILLION_IN_USD

    bank.fill("#holder [name=name]", "Contoh Baru")
    press(bank, "Use this name")
    assert outside.configure().default_holder_name == "CONTOH BARU"


def test_a_payment_whose_webhook_is_lost_is_credited_without_help(demo, outside, bank, trader):
    reference = start_qris_deposit(trader)
    press_in_row(bank, "orders", reference, "Pay, lose the webhook")
    assert_credited_once(trader, outside, reference, demo["DEMO_MT5_LOGIN"])
    assert query(demo, f"SELECT id FROM provider_events WHERE reference = '{reference}' AND says_paid") == []


@pytest.mark.parametrize(("off", "other"), [("Xendit", "midtrans"), ("Midtrans", "xendit")])
def test_deposits_go_on_with_either_provider_switched_off(demo, outside, bank, trader, off, other):
    press_in_row(bank, "trouble", off, "Switch off")
    try:
        reference = start_qris_deposit(trader)
        press_in_row(bank, "orders", reference, "Pay")
        assert_credited_once(trader, outside, reference, demo["DEMO_MT5_LOGIN"])
        assert [payment.provider for payment in outside.payments(reference)] == [other]
    finally:
        press_in_row(bank, "trouble", off, "Switch on")
