from decimal import Decimal

import pytest

from cashier.accounts import balances
from cashier.controls import pauses
from cashier.core.references import new_token
from cashier.core.times import now
from models.accounts import Account, AccountType, Keeper
from models.destinations import DestinationState
from models.users import StaffRole
from models.withdrawals import Withdrawal
from models.withdrawals import WithdrawalState as State
from tests.support.browser import check_accessibility
from tests.support.withdrawals import approved, assert_paid_once, assert_refunded_once, settle
from tests.support.world import PASSWORD


@pytest.fixture
def trader(funded, sign_in):
    funded.new_destination(funded.customer)
    return sign_in(funded.customer)


def review(trader, amount="100", url="/forex/withdraw", **options):
    return trader.submit(url, "Review withdrawal", amount=amount, **options)


def test_the_form_offers_the_lesser_of_balance_and_free_margin(funded, trader):
    funded.sandbox.set_trading(int(funded.account.login), margin=200)
    trader.visit("/forex/withdraw")
    balances.read_due(funded.server.id)
    words = trader.visit("/forex/withdraw").words
    assert all(fact in words for fact in ("USD 112.50", "USD 2.00", "Rp 16,000", "USD 5,000.00", "USD 50,000.00"))
    assert "only USD 112.50 is available" in review(trader, "111", expect=422).words


def test_a_double_tap_on_confirm_makes_one_withdrawal(funded, trader):
    confirmation = review(trader, "300,00")
    assert "USD 302.00" in confirmation.words
    assert "Rp 4,800,000" in confirmation.words
    paths = {trader.submit(confirmation, "Confirm withdrawal", password=PASSWORD).path for _ in range(2)}
    (withdrawal,) = funded.all(Withdrawal)
    assert paths == {f"/forex/withdraw/{withdrawal.reference}"}


@pytest.mark.parametrize("password", ["wrong", ""])
def test_a_wrong_password_withdraws_nothing_and_loses_nothing_typed(funded, trader, password):
    refused = trader.submit(review(trader), "Confirm withdrawal", password=password, expect=422)
    assert "not your password" in refused.words
    assert (
        trader.visit(refused.page.find("a", string="Change the details")["href"]).page.select_one("#amount")["value"]
        == "100"
    )
    assert not funded.all(Withdrawal)


@pytest.mark.parametrize("amount", ["", "0", "-5", "abc", "0.50", "1e400", "NaN", "9" * 40, "6000"])
def test_a_bad_amount_is_explained_on_its_field(trader, amount):
    assert review(trader, amount, expect=422).page.select("#amount-error")


def test_a_direct_post_cannot_use_demo_or_what_is_another_customers(funded, trader):
    demo = funded.add(Account(customer=funded.customer, type=AccountType.DEMO, balance=10_000))
    other = funded.new_account(keeper=Keeper.KASIR)
    own, theirs = funded.new_destination(funded.customer), funded.new_destination(other.customer)

    def post(account, destination, expect):
        fields = {"amount": "10", "destination": destination.id, "password": PASSWORD, "token": new_token()}
        return trader.forge(f"/forex/withdraw?account={account.id}", expect=expect, **fields).words

    assert "practice money" in post(demo, own, 422)
    assert "saved destinations" in post(funded.account, theirs, 422)
    post(other, own, 404)
    assert not funded.all(Withdrawal)


def test_nobody_else_sees_or_cancels_a_withdrawal(funded, sign_in):
    withdrawal = funded.withdraw(100)
    stranger = sign_in(funded.new_customer(verified=False))
    stranger.visit(f"/forex/withdraw/{withdrawal.reference}", expect=404)
    stranger.forge(f"/forex/withdraw/{withdrawal.reference}/cancel", expect=404)
    assert "no LIVE account or wallet" in stranger.visit("/forex/withdraw").words


def test_money_goes_to_the_wallet_and_leaves_it_after_its_denomination_is_disabled(funded, trader, sign_in):
    wallet = funded.add(Account(customer=funded.customer, type=AccountType.WALLET, denomination="FIAT USD"))
    staff = sign_in(funded.staff)

    def withdraw(url, amount):
        shown = trader.submit(review(trader, amount, url), "Confirm withdrawal", password=PASSWORD)
        funded.run_jobs()
        staff.submit(shown.path.replace("/forex/withdraw", "/admin/withdrawals"), "Approve withdrawal")
        funded.run_until(lambda: funded.all(Withdrawal)[-1].state is State.PAID)

    withdraw(f"/forex/withdraw?wallet={wallet.id}", "100")
    assert (wallet.balance, funded.account.balance, funded.sandbox.payouts()) == (100, Decimal("210.50"), [])
    funded.set_denomination(enabled=False, daily_cap=None, monthly_cap=None)
    withdraw(f"/forex/withdraw?account={wallet.id}", "98")
    assert (wallet.balance, funded.sandbox.payouts()[0].amount_idr) == (0, 1_568_000)


def test_a_cancel_is_refunded_and_the_timeline_says_so(funded, trader):
    withdrawal = funded.withdraw(100)
    path = f"/forex/withdraw/{withdrawal.reference}"
    assert "Refunding in full" in trader.submit(path, "Yes, cancel it").words
    assert_refunded_once(funded, withdrawal, State.CANCELLED)
    finished = trader.visit(path)
    assert "Refunded in full" in finished.words
    assert not finished.page.select("[data-live-url]")


def test_a_debit_that_mt5_refuses_is_explained(funded, trader):
    words = trader.visit(f"/forex/withdraw/{funded.withdraw(400).reference}").words
    assert "not have enough free funds" in words
    assert "Nothing was debited" in words


def test_a_bulk_decision_reports_each_outcome_and_the_customer_reads_the_reason(funded, trader, sign_in, sent_mail):
    funded.set_denomination(daily_cap=150)
    first, second = funded.withdraw(100), funded.withdraw(100)
    staff = sign_in(funded.staff)
    queue = staff.submit("/admin/withdrawals", "Approve selected", references=[first.reference, second.reference])
    assert f"{first.reference}: Approved." in queue.words
    assert f"{second.reference}: That passes the 24-hour cap" in queue.words
    assert all(fact in queue.words for fact in ("Over the cap", "Rp 5,000,000 (1", "Cap left: USD 48.00"))
    no_reason = staff.submit(queue, "Reject selected", references=[second.reference], expect=422)
    staff.submit(no_reason, "Reject selected", reason="<b>Over</b> the cap")
    assert "<b>Over</b> the cap" in trader.visit(f"/forex/withdraw/{second.reference}").words
    (mail,) = [mail for mail in sent_mail(funded.customer.email) if second.reference in mail.subject]
    assert "rejected" in mail.subject
    assert "<b>Over</b> the cap" in mail.text


def test_support_can_look_and_cannot_decide(funded, sign_in):
    withdrawal = funded.withdraw(100)
    support = sign_in(funded.new_staff(StaffRole.SUPPORT))
    assert "Approve withdrawal" not in support.visit(f"/admin/withdrawals/{withdrawal.reference}").words
    support.forge(f"/admin/withdrawals/{withdrawal.reference}/approve", expect=403)
    support.forge("/admin/withdrawals", action="approve", references=withdrawal.reference, expect=403)


@pytest.mark.parametrize("cause", ["balance", "pause", "destination"])
def test_staff_see_why_an_approved_payout_waits_and_it_goes_when_the_cause_ends(funded, sign_in, cause):
    withdrawal = approved(funded)

    def block(is_on):
        if cause == "balance":
            for name in ("xendit", "midtrans"):
                funded.sandbox.set_balance(name, 0 if is_on else 10**9)
        elif cause == "destination":
            funded.change(withdrawal.destination, state=DestinationState("pending" if is_on else "approved"))
        elif is_on:
            pauses.pause(pauses.PAYOUTS, "a drill", None)
        else:
            pauses.resume(pauses.PAYOUTS, None)

    block(True)
    settle(funded)
    why = {"balance": "Provider balance low", "pause": "Stopped by a pause", "destination": "Destination not approved"}
    for path in ("/admin/withdrawals?state=approved", f"/admin/withdrawals/{withdrawal.reference}"):
        assert why[cause] in sign_in(funded.staff).visit(path).words
    assert not funded.sandbox.payouts()
    block(False)
    assert_paid_once(funded, withdrawal)


def test_a_payout_taken_by_hand_is_kept_from_the_worker_and_needs_its_own_reference(funded, sign_in, confirm_all):
    staff = sign_in(funded.staff)
    first, second = funded.withdraw(100), funded.withdraw(50)
    pages = [staff.submit(f"/admin/withdrawals/{w.reference}", "Approve and pay by hand") for w in (first, second)]
    settle(funded)
    sign_in(funded.second_staff).forge(f"{pages[0].path}/take", expect=409)
    staff.submit(pages[0], "Mark as paid", bank_reference="ft-2701 0001")
    confirm_all()
    assert first.reference in staff.submit(pages[1], "Mark as paid", bank_reference="FT27010001", expect=409).words
    staff.submit(pages[1], "Not paid: refund it", reason="The account is closed")
    confirm_all()
    settle(funded)
    assert (first.state, second.state, funded.account.balance) == (State.PAID, State.FAILED, Decimal("210.50"))
    assert not funded.sandbox.payouts()


@pytest.mark.parametrize("javascript", [True, False])
def test_a_trader_adds_a_bank_and_withdraws_in_a_browser(funded, browse, javascript):
    funded.sandbox.set_holder_names({"0123456789": "Contoh Satu"})
    funded.change(funded.customer, credentials_changed_at=now())
    phone, staff = browse(funded.customer, javascript=javascript), browse(funded.staff, "desktop", javascript)

    def press(page, name, role="button"):
        if javascript:
            check_accessibility(page)
        with page.expect_navigation():
            page.get_by_role(role, name=name).click()

    phone.goto("/forex/withdraw")
    press(phone, "Add a destination", "link")
    phone.select_option("[name=bank]", "bca")
    phone.fill("[name=number]", "012-345 6789")
    press(phone, "Add destination")
    funded.run_jobs("destinations")
    phone.goto("/forex/withdraw")
    phone.fill("[name=amount]", "100")
    press(phone, "Review withdrawal")
    phone.fill("[name=password]", PASSWORD)
    press(phone, "Confirm withdrawal")
    funded.run_jobs()
    (withdrawal,) = funded.all(Withdrawal)

    staff.goto("/admin/destinations")
    press(staff, "BCA", "link")
    press(staff, "Approve destination")
    staff.goto("/admin/withdrawals")
    assert staff.get_by_text("Sign-in changed lately").is_visible()
    press(staff, withdrawal.reference, "link")
    assert staff.get_by_text("a destination that you approved alone").is_visible()
    press(staff, "Approve withdrawal")
    colleague = browse(funded.second_staff, javascript=javascript)
    colleague.goto("/admin/proposals")
    colleague.check("[name=references]")
    press(colleague, "Confirm selected")
    assert_paid_once(funded, withdrawal)

    if not javascript:
        phone.reload()
    phone.get_by_text("Money delivered").wait_for()
    assert funded.sandbox.payouts()[0].account_number == "0123456789"
    if javascript:
        check_accessibility(phone)
