import threading
from concurrent.futures import ThreadPoolExecutor

from cashier.configuration import setup_checklist
from cashier.core.errors import Refused
from cashier.core.settings import settings
from cashier.users import staff
from models.accounts import Account, AccountType
from models.audit import Event
from models.base import db
from models.users import StaffRole, User
from tests.support.people import new_customer, new_staff
from tests.support.settings import audited


def test_a_colleague_is_invited_promoted_and_deactivated(administrator, sent_mail, sign_in):
    assert "Invited" in administrator.submit("/admin/staff", email="New@Example.com", role="operations").words
    (user,) = (member for member in staff.members() if member.email == "new@example.com")
    page = f"/admin/staff/{user.id}"
    administrator.submit(page, "Send the invitation again")
    assert ["/reset/" in mail.text for mail in sent_mail(user.email)] == [True, True]

    administrator.submit(page, "Change role", role="finance")
    assert user.role is StaffRole.FINANCE
    their_client = sign_in(user)
    assert their_client.visit("/admin/switches").path == "/admin/switches"
    administrator.submit(page, "Deactivate")
    assert their_client.visit("/admin/switches").path == "/login"
    administrator.submit(page, "Reactivate")
    assert user.active


def test_a_customer_cannot_be_made_staff_from_the_page(administrator):
    customer = new_customer()
    administrator.submit("/admin/staff", email=customer.email, expect=409)
    administrator.forge(f"/admin/staff/{customer.id}", role="finance", expect=404)
    administrator.forge(f"/admin/staff/{customer.id}/deactivate", expect=404)
    assert (customer.is_staff, customer.active) == (False, True)


def test_the_last_administrator_stays(administrator):
    (only,) = staff.members()
    administrator.forge(f"/admin/staff/{only.id}", role="support", expect=403)
    administrator.forge(f"/admin/staff/{only.id}/deactivate", expect=403)
    assert (only.role, only.active) == (StaffRole.ADMINISTRATOR, True)


def test_two_administrators_cannot_remove_each_other_at_once(app):
    ids = [new_staff(email=f"{name}@example.com").id for name in ("one", "two")]
    both_ready = threading.Barrier(2)

    def remove(by_id, other_id):
        with app.app_context():
            by = db.session.get(User, by_id)
            both_ready.wait()
            try:
                staff.deactivate(other_id, by)
            except Refused:
                return False
            return True

    with ThreadPoolExecutor(2) as threads:
        assert sorted(threads.map(remove, ids, reversed(ids))) == [False, True]


def test_a_lost_email_is_replaced_and_both_addresses_are_told(world, sign_in, sent_mail, confirm_all):
    customer, operator = new_customer(), new_staff("operations")
    their_client, client, page = sign_in(customer), sign_in(operator), f"/admin/customers/{customer.id}/access"
    client.submit(page, "Replace the address", email="new@example.com", expect=422)
    client.submit(page, "Replace the address", email=operator.email, reason="Called back", expect=409)

    client.submit(page, "Replace the address", email="new@example.com", reason="Called back")
    assert customer.email == "trader@example.com"
    confirm_all()

    assert (customer.email, customer.credentials_changed_at is None) == ("new@example.com", False)
    assert their_client.visit("/forex/verification").path == "/login"
    for address in ("trader@example.com", "new@example.com"):
        assert [mail.subject for mail in sent_mail(address)] == ["Your email address was changed"]
    assert [(entry.actor, entry.details["reason"]) for entry in audited(Event.EMAIL_CHANGED)] == [
        (world.second_staff, "Called back")
    ]


def test_only_another_administrator_resets_a_staff_members_second_factor(administrator, sign_in, sent_mail):
    finance, operator = new_staff("finance"), sign_in(new_staff("operations"))
    their_client, page = sign_in(finance), f"/admin/customers/{finance.id}/access"
    operator.visit(page, expect=403)
    operator.forge(f"{page}/second-factor", reason="Lost", expect=403)
    operator.forge(f"{page}/email", email="mine@example.com", reason="Lost", expect=403)
    administrator.forge(f"/admin/customers/{staff.members()[0].id}/access/second-factor", reason="Mine", expect=403)

    administrator.submit(page, "Reset two-step verification", reason="Lost phone")

    assert (finance.tf_totp_secret, finance.email, finance.credentials_changed_at is None) == (
        None,
        "finance@example.com",
        False,
    )
    assert their_client.visit("/admin/switches").path == "/login"
    assert [mail.subject for mail in sent_mail(finance.email)] == ["Your two-step verification was changed"]


def test_a_level_change_is_audited(administrator):
    customer = new_customer()
    administrator.submit(f"/admin/customers/{customer.id}/access", "Change level", level_id=2, reason="Met in person")
    assert customer.level.name == "Verified"
    assert audited(Event.LEVEL_CHANGED)[0].details == {"old": "Basic", "new": "Verified", "reason": "Met in person"}


def test_an_empty_installation_lists_every_step(administrator, app, monkeypatch):
    monkeypatch.setitem(app.extensions, "gateways", {})
    settings().smtp_url = settings().chat_webhook_url = None
    words = administrator.visit("/admin/setup").words
    assert "0 of 11" in words
    assert "SMTP_URL" in words
    assert "Not configured" in administrator.visit("/admin/settings/providers").words


def test_setup_says_that_xendit_alone_checks_no_names_and_asks_for_a_second_channel(administrator, app, monkeypatch):
    advice = ("Xendit cannot ask a bank who holds an account", "CHAT_WEBHOOK_URL")
    assert not any(text in administrator.visit("/admin/setup").words for text in advice)
    monkeypatch.setitem(app.extensions, "gateways", {"xendit": app.extensions["gateways"]["xendit"]})
    settings().chat_webhook_url = None
    assert all(text in administrator.visit("/admin/setup").words for text in advice)


def test_steps_leave_the_list_as_they_are_done(world):
    assert [step.name for step in setup_checklist.remaining_steps()] == ["live_rate", "pool", "staff", "legal", "brand"]
    world.change(world.server, rate_symbol="USDIDR")
    world.add(Account(type=AccountType.DEMO), Account(type=AccountType.LIVE))
    world.set_policy(support_contact="help@example.com")
    new_staff(), new_staff("operations")
    world.set_policy(company_name="PT Contoh", terms_version=1, privacy_version=1)
    assert [step.name for step in setup_checklist.remaining_steps()] == ["staff"]
    new_staff("finance")
    assert setup_checklist.remaining_steps() == []
