"""A stranger's guesses do not lock the owner out, and neither does a lost phone."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from cashier.core.settings import settings
from models.base import db
from models.recovery_codes import RecoveryCode
from tests.support.people import PASSWORD, fresh_code, link_in, new_customer, new_staff
from tests.web.test_sign_in import EMAIL, NEW_PASSWORD, enrol, events, log_in, set_password


def guess_until_throttled(client, email=EMAIL):
    statuses = [log_in(client, email, "a wrong password", expect=None).status_code for _ in range(11)]
    assert statuses == [422] * 10 + [429]


def sign_in_and_out(client, user):
    page = log_in(client, user.email)
    if user.is_staff:
        client.submit(page, code=fresh_code(user))
    client.forge("/logout")


@pytest.fixture
def limits(app):
    settings().rate_limits = True


@pytest.mark.parametrize("new_user", [new_customer, new_staff])
def test_the_owners_browser_gets_in_while_a_stranger_is_throttled(limits, new_client, new_user):
    user, owner, stranger = new_user(), new_client(), new_client()
    sign_in_and_out(owner, user)
    guess_until_throttled(stranger, user.email)
    for _ in range(20):  # and the allowance of the address that they share
        log_in(stranger, user.email, expect=429)
    page = log_in(owner, user.email)
    assert (owner.submit(page, code=fresh_code(user)) if user.is_staff else page).path == "/profile"
    log_in(stranger, user.email, expect=429)


def test_a_known_browser_is_throttled_by_itself(limits, new_client):
    user, shared_computer = new_customer(), new_client()
    sign_in_and_out(shared_computer, user)
    guess_until_throttled(shared_computer)
    assert log_in(new_client()).path == "/profile"


def test_a_browser_that_is_known_for_one_account_earns_no_guesses_at_another(limits, new_client):
    victim, stranger = new_customer(), new_client()
    sign_in_and_out(stranger, new_customer("other@example.com"))
    guess_until_throttled(new_client(), victim.email)
    stranger.forge("/language", language="en")
    assert "reset your password" in log_in(stranger, victim.email, expect=429).words


def test_a_password_reset_lifts_the_throttle_and_voids_the_old_browsers(limits, new_client, sent_mail):
    user, old_browser, mail_app = new_customer(), new_client(), new_client()
    sign_in_and_out(old_browser, user)
    guess_until_throttled(new_client())
    mail_app.submit("/reset", email=EMAIL)
    set_password(mail_app, link_in(sent_mail(EMAIL)[-1]))
    assert log_in(new_client(), password=NEW_PASSWORD).path == "/profile"

    guess_until_throttled(new_client())
    log_in(old_browser, password=NEW_PASSWORD, expect=429)
    assert log_in(mail_app, password=NEW_PASSWORD).path == "/profile"


def create_codes(client):
    page = client.submit("/mf-recovery-codes", "Create new codes")
    return [item.text for item in page.page.select("#recovery-codes li")]


def recovery_page(client, user):
    asked = log_in(client, user.email)
    return client.visit(asked.page.select_one("a[href^='/mf-recovery']")["href"])


@pytest.fixture
def staff_codes(new_client):
    staff, client = new_staff(), new_client()
    client.forge("/language", language="en")
    client.submit(log_in(client, staff.email), code=fresh_code(staff))
    return staff, client, create_codes(client)


def test_a_recovery_code_signs_staff_in_once_and_is_audited_and_announced(staff_codes, new_client, sent_mail):
    staff, first, codes = staff_codes
    stored = " ".join(db.session.scalars(select(RecoveryCode.digest))).upper()
    shown_again = first.visit("/mf-recovery-codes?show_codes=1", expect=None).words
    assert len(set(codes)) == 10
    assert not [code for code in codes if code.replace("-", "") in stored or code in shown_again]

    client, again = new_client(), new_client()
    assert client.submit(recovery_page(client, staff), code=f" {codes[0].lower().replace('-', ' ')}").path == "/profile"
    assert client.visit("/admin/withdrawals").path == "/admin/withdrawals"
    assert "Unused codes: 9" in client.visit("/profile").words
    assert "wrong or already used" in again.submit(recovery_page(again, staff), code=codes[0], expect=422).words
    assert [event for event in events() if "recovery" in event] == ["recovery_codes_created", "recovery_code_used"]
    assert "A recovery code was used to sign in" in [mail.subject for mail in sent_mail(staff.email)]


def test_two_requests_cannot_spend_one_code(staff_codes, new_client):
    staff, _, codes = staff_codes
    clients = [new_client() for _ in range(3)]
    pages = [recovery_page(client, staff) for client in clients]
    with ThreadPoolExecutor() as pool:
        answers = pool.map(lambda client, page: client.submit(page, code=codes[0], expect=None), clients, pages)
        assert sorted(answer.status_code for answer in answers) == [200, 422, 422]


@pytest.mark.parametrize("change", [create_codes, lambda client: enrol(client, "/tf-setup")])
def test_new_codes_or_a_new_authenticator_void_the_old_codes(staff_codes, new_client, change):
    staff, first, codes = staff_codes
    change(first)
    client = new_client()
    client.submit(recovery_page(client, staff), code=codes[0], expect=422)
    assert f"Unused codes: {10 if change is create_codes else 0}" in first.visit("/profile").words


def test_a_recovery_code_needs_the_password_and_shares_the_limit_on_codes(staff_codes, limits, new_client):
    staff, _, codes = staff_codes
    client = new_client()
    client.forge("/mf-recovery", code=codes[0], expect=None)
    assert client.visit("/profile").path == "/login"

    asked = client.submit("/login", email=staff.email, password=PASSWORD)
    page = client.visit("/mf-recovery")
    statuses = [client.submit(each, code="1", expect=None).status_code for each in [asked, page] * 6]
    assert statuses == [422] * 10 + [429] * 2


def test_codes_need_two_step_verification(client):
    new_customer()
    client.forge("/language", language="en")
    log_in(client)
    assert "Turn on two-step verification first" in client.forge("/mf-recovery-codes", expect=409).words
