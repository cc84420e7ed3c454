from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from passlib.totp import TOTP
from sqlalchemy import select

from app import cli
from cashier.core.errors import Refused
from cashier.core.settings import settings
from cashier.mail.outbox import set_password_link
from cashier.users import staff
from cashier.users.credentials import password_is_right
from cashier.users.invitations import add_staff
from models.audit import AuditEntry
from models.base import db
from models.mail import Mail
from models.users import StaffRole, User
from tests.support.people import PASSWORD, fresh_code, link_in, new_customer, new_staff

EMAIL, NEW_PASSWORD = "trader@example.com", "kata sandi yang baru"
LOGIN = "/login?next=/profile"


def log_in(client, email=EMAIL, password=PASSWORD, expect=200):
    return client.submit(LOGIN, email=email, password=password, expect=expect)


def set_password(client, link):
    return client.submit(link, password=NEW_PASSWORD, password_confirm=NEW_PASSWORD)


def enrol(client, where):
    shown = client.submit(where, "[value=authenticator]")
    totp = TOTP(key=shown.page.select_one("#authenticator-key [data-copy]")["data-copy"])
    client.submit(shown, code=totp.generate().token, follow_redirects=False, expect=302)
    return totp


def events():
    return db.session.scalars(select(AuditEntry.event).order_by(AuditEntry.id)).all()


def test_a_trader_registers_confirms_and_signs_in_whatever_the_case_of_their_address(client, sent_mail):
    assert "One more step" in client.submit("/register", email=" Trader@Example.COM ", password=PASSWORD).words
    assert "Confirm your email address first" in log_in(client, expect=422).words
    (mail,) = sent_mail(EMAIL)
    assert mail.subject == "Confirm your email address"
    assert "is confirmed" in client.visit(link_in(mail)).words
    assert log_in(client, "TRADER@example.com").path == "/profile"
    assert events() == ["registered", "signed_in"]
    assert client.submit("/profile", "Sign out").path == client.visit("/profile").path == "/login"


def test_a_double_tap_on_register_makes_one_user(new_client):
    clients = [new_client() for _ in range(4)]
    pages = [client.visit("/register") for client in clients]
    with ThreadPoolExecutor() as pool:
        answers = pool.map(lambda client, page: client.submit(page, email=EMAIL, password=PASSWORD), clients, pages)
        assert [answer.path for answer in answers] == ["/login"] * 4
    assert db.session.scalars(select(User.email)).all() == [EMAIL]


def test_a_short_password_or_a_bad_address_is_explained(client):
    response = client.submit("/register", email="trader@", password="short", expect=422)
    words = response.words
    assert response.page.select_one("#password-error").text == "Use at least 10 characters."
    assert "This is not an email address" in words
    assert words.count("Use at least 10 characters") == 1


@pytest.mark.parametrize("text", ["", " ", "x" * 5000, "\ufdfa" * 300, "%s{0}<b>\r\n", "a@" + "b." * 2000 + "id"])
def test_no_text_in_any_field_of_a_sign_in_form_is_a_server_error(client, sign_in, text):
    user = new_customer()
    public = ["/login", "/register", "/reset", "/confirm", set_password_link(user)]
    private = ["/change", "/change-email", "/verify"]
    for visitor, urls in ((client, public), (sign_in(user), private)):
        for url in urls:
            page = visitor.visit(url)
            names = [control["name"] for control in page.page.select("main input:not([type=hidden])")]
            for name in names:
                usual = {each: EMAIL if each == "email" else "another password" for each in names}
                assert visitor.submit(page, **usual | {name: text}, expect=None).status_code in (200, 422)
    assert not password_is_right(user, text)


def test_no_answer_tells_whether_an_address_has_an_account(new_client):
    new_customer()

    def answers(email):
        client = new_client()
        pages = [
            log_in(client, email, "a wrong password", expect=422),
            client.submit("/reset", email=email),
            client.submit("/confirm", email=email),
            client.submit("/register", email=email, password=PASSWORD),
        ]
        return [page.words.replace(email, "") for page in pages]

    assert answers(EMAIL) == answers("nobody@example.com")


def test_whoever_registered_someone_elses_address_is_locked_out_by_its_owner(new_client, sent_mail):
    stranger, owner = new_client(), new_client()
    stranger.submit("/register", email=EMAIL, password=PASSWORD)
    owner.submit("/register", email=EMAIL, password=NEW_PASSWORD)
    set_password(owner, link_in(sent_mail(EMAIL)[-1]))
    assert log_in(owner, password=NEW_PASSWORD).path == "/profile"
    log_in(stranger, expect=422)


def test_a_reset_link_ignores_the_host_header_is_stored_encrypted_and_works_once(client, sign_in, sent_mail):
    user = new_customer()
    elsewhere = sign_in(user)
    settings().base_url = "https://kasir.example.com"
    client.environ_base["HTTP_X_FORWARDED_PROTO"] = elsewhere.environ_base["HTTP_X_FORWARDED_PROTO"] = "https"
    client.submit("/reset", email=EMAIL)
    row = db.session.scalars(select(Mail)).one()
    assert (row.context, "/reset/" in row.secret_context) == ({}, True)
    origin, _, token = link_in(sent_mail()[0]).partition("/reset/")
    assert origin == "https://kasir.example.com"
    assert db.session.scalar(select(Mail.secret_context)) is None

    set_password(client, f"/reset/{token}")
    assert "already been used" in client.visit(f"/reset/{token}").words
    assert elsewhere.visit("/profile").path == "/login"
    assert (password_is_right(user, NEW_PASSWORD), password_is_right(user, PASSWORD)) == (True, False)
    assert user.credentials_changed_at


def test_changing_the_password_ends_other_sessions_and_is_recorded(sign_in, sent_mail):
    user = new_customer()
    here, elsewhere = sign_in(user), sign_in(user)
    new = {"new_password": NEW_PASSWORD, "new_password_confirm": NEW_PASSWORD}
    assert "not your current password" in here.submit("/change", password="wrong", **new, expect=422).words
    assert here.submit("/change", password=PASSWORD, **new).path == "/profile"
    assert elsewhere.visit("/profile").path == "/login"
    assert user.credentials_changed_at
    assert events() == ["registered", "password_changed"]
    assert [mail.subject for mail in sent_mail(EMAIL)] == ["Your password was changed"]


def test_changing_the_address_needs_the_password_and_the_new_mailbox_and_tells_the_old_one(sign_in, sent_mail):
    user = new_customer()
    client = sign_in(user)
    with client.session_transaction() as session:
        session["fs_paa"] -= 3600
    asked = client.visit("/change-email")
    assert asked.path == "/verify"
    client.submit(client.submit(asked, password=PASSWORD), email="New@example.com")
    assert user.email == EMAIL
    assert client.visit(link_in(sent_mail("new@example.com")[0])).path == "/login"
    assert (user.email, bool(user.credentials_changed_at), events()[-1]) == ("new@example.com", True, "email_changed")
    assert [mail.subject for mail in sent_mail(EMAIL)] == ["Your email address was changed"]


def test_staff_need_a_code_and_a_code_works_once(new_client):
    user = new_staff()
    code, first, second = fresh_code(user), new_client(), new_client()
    asked = log_in(first, user.email)
    assert first.get("/profile").status_code == 302
    assert first.submit(asked, code=f"{code[:3]} {code[3:]}").path == "/profile"
    asked = log_in(second, user.email)
    for wrong in (code, "abcdef", "١٢٣٤٥٦", "1"):
        assert "wrong or already used" in second.submit(asked, code=wrong, expect=422).words
    assert user.credentials_changed_at is None


def test_signing_in_with_nowhere_to_return_to_ends_at_the_users_home(new_client):
    staff, client = new_staff(), new_client()
    asked = client.submit("/login", email=staff.email, password=PASSWORD)
    assert client.submit(asked, code=fresh_code(staff), expect=None).path == "/admin"
    home = new_client().submit("/login", email=new_customer().email, password=PASSWORD, expect=None)
    assert home.path == "/forex/dashboard"


def test_one_code_sent_from_four_browsers_at_once_signs_in_one(new_client):
    user = new_staff()
    code, clients = fresh_code(user), [new_client() for _ in range(4)]
    pages = [log_in(client, user.email) for client in clients]
    with ThreadPoolExecutor() as pool:
        answers = pool.map(lambda client, page: client.submit(page, code=code).status_code, clients, pages)
        assert sorted(answers) == [200, 422, 422, 422]


def test_invited_staff_set_a_password_and_an_authenticator_which_they_cannot_turn_off(new_client, sent_mail):
    result = CliRunner().invoke(cli, ["staff", "add", "Staf@example.com", "--role", "finance"])
    assert result.exit_code == 0, result.output
    client, earlier = new_client(), new_client()
    set_password(client, link_in(sent_mail("staf@example.com")[0]))
    left_open = log_in(earlier, "staf@example.com", NEW_PASSWORD)
    enrol(client, log_in(client, "staf@example.com", NEW_PASSWORD))
    client.get("/samples/move_money", expect=200)
    client.forge("/tf-setup", setup="disable", expect=422)
    assert earlier.submit(left_open).path == "/login"
    assert events() == ["staff_invited", "password_changed", "second_factor_changed", "signed_in"]


def test_a_customer_turns_the_second_factor_on_and_off(sign_in, new_client):
    user = new_customer()
    client = sign_in(user)
    totp = enrol(client, "/tf-setup")
    assert TOTP.from_source(user.tf_totp_secret).key == totp.key
    assert user.credentials_changed_at
    assert log_in(new_client()).path == "/tf-validate"
    assert client.submit("/tf-setup", "Turn it off").path == "/profile"
    assert log_in(new_client()).path == "/profile"


def test_a_password_that_was_never_confirmed_does_not_become_a_staff_password(client):
    client.submit("/register", email=EMAIL, password=PASSWORD)
    assert add_staff(EMAIL, StaffRole.ADMINISTRATOR).password is None


def test_nobody_changes_their_own_role(app):
    user = new_staff()
    with pytest.raises(Refused, match="your own access"):
        staff.change_role(user.id, StaffRole.SUPPORT, user)


def test_a_refused_command_prints_one_line(app):
    result = CliRunner().invoke(cli, ["staff", "add", "nonsense", "--role", "finance"])
    assert (result.exit_code, result.output) == (
        1,
        "Error: This is not an email address. It should look like name@example.com.\n",
    )


def test_a_language_chosen_on_the_sign_in_page_becomes_the_users(client):
    user = new_customer()
    client.forge("/language", language="en")
    log_in(client)
    assert user.language == "en"


def test_guessing_one_accounts_password_is_throttled_across_addresses(client):
    settings().rate_limits = True
    new_customer()
    for attempt in range(10):
        client.environ_base["HTTP_X_FORWARDED_FOR"] = f"192.0.2.{attempt}"
        log_in(client, EMAIL.title() if attempt % 2 else EMAIL, "a wrong password", expect=422)
    assert "Too many attempts" in log_in(client, expect=429).words
    log_in(client, "other@example.com", expect=422)


def test_guessing_codes_is_throttled(client):
    settings().rate_limits = True
    asked = log_in(client, new_staff().email)
    assert [client.submit(asked, code="1", expect=None).status_code for _ in range(11)] == [422] * 10 + [429]


def test_one_address_is_throttled_across_accounts(client):
    settings().rate_limits = True
    page = client.visit("/reset")
    statuses = [client.submit(page, email=f"{n}@example.com", expect=None).status_code for n in range(11)]
    assert statuses == [200] * 10 + [429]


def test_any_other_post_has_a_generous_limit_and_webhooks_have_none(client):
    settings().rate_limits = True
    page = client.visit("/login")
    statuses = [client.submit(page, "#language-form", expect=None).status_code for _ in range(121)]
    assert statuses == [400] * 120 + [429]
    assert {client.post("/samples/hook").status_code for _ in range(130)} == {200}


def test_sign_in_works_and_is_still_throttled_while_redis_is_down(client, new_client, redis_server, monkeypatch):
    settings().rate_limits = True
    email = new_customer("outage@example.com").email
    redis_server.kill()
    try:
        assert log_in(new_client(), email).path == "/profile"
        statuses = [log_in(client, email, "a wrong password", expect=None).status_code for _ in range(11)]
    finally:
        redis_server.start()
    assert statuses == [422] * 10 + [429]


@pytest.mark.parametrize("is_signed_in", [True, False])
def test_a_wrong_code_during_set_up_keeps_the_key_on_the_page(sign_in, client, is_signed_in):
    user = new_customer() if is_signed_in else new_staff()
    if is_signed_in:
        client = sign_in(user)
    else:
        user.tf_totp_secret = user.tf_primary_method = None
        client.submit("/login", email=user.email, password=PASSWORD)
    shown = client.submit("/tf-setup", "Set up an authenticator app")
    key = shown.page.select_one("#authenticator-key [data-copy]")["data-copy"]
    again = client.submit(shown, code="12345", expect=422)
    assert again.page.select_one("#authenticator-key [data-copy]")["data-copy"] == key
    client.submit(again, code=TOTP(key).generate().token)
    assert TOTP.from_source(user.tf_totp_secret).base32_key == key
