from datetime import date, timedelta
from io import BytesIO

import pytest
from PIL import Image
from sqlalchemy import select, text

from cashier.controls.policy import levels
from cashier.core.errors import Refused
from cashier.core.times import WIB, now
from cashier.db.transactions import transaction
from cashier.users import verification
from cashier.users.invitations import add_staff
from cashier.users.verification import Identity
from models.audit import Event
from models.base import db
from models.users import StaffRole
from models.verifications import Verification
from tests.support.people import new_customer, new_staff
from tests.support.settings import audited, picture

PAGE, NIK = "/forex/verification", "3171011708900001"
TYPED = {"legal_name": "Contoh", "nik": "3171 0117 0890 0001", "birth_date": "17/8/1990", "phone": "0812-3456-7890"}


def send(client, expect=200, **changes):
    return client.submit(PAGE, expect=expect, **TYPED | {"ktp": picture(), "selfie": picture("blue")} | changes)


def staff_page(customer):
    return f"/admin/verifications/{verification.latest(customer.id).id}"


@pytest.fixture
def customer(sign_in):
    customer = new_customer()
    assert "We are checking them" in send(sign_in(customer)).words
    return customer


def test_approval_locks_the_name_and_gives_the_level(customer, administrator, sign_in, sent_mail):
    assert (customer.legal_name, customer.level) == (None, None)
    assert "Nobody is waiting" in administrator.submit(staff_page(customer), "Approve identity").words

    assert (customer.legal_name, customer.phone, customer.level.name) == ("Contoh", "+6281234567890", "Verified")
    assert [mail.subject for mail in sent_mail(customer.email)] == ["Your identity is verified"]
    client = sign_in(customer)
    assert "Your identity is verified" in client.visit(PAGE).words
    client.forge(PAGE, **TYPED | {"legal_name": "Contoh Dua"}, expect=302)
    assert len(db.session.scalars(select(Verification)).all()) == 1
    administrator.forge(f"{staff_page(customer)}/reject", reason="Second thoughts", expect=409)


@pytest.mark.parametrize("path", ["/forex/dashboard", "/forex/deposit", "/forex/withdraw", "/forex/destinations"])
def test_only_a_customer_who_has_sent_nothing_is_asked_to_verify(world, sign_in, path):
    customer = world.new_customer(verified=False)
    world.new_account(customer)
    client = sign_in(customer)
    assert "Verify your identity" in client.visit(path).words
    send(client)
    words = client.visit(path).words
    assert "We are checking your identity" in words
    assert "Verify your identity" not in words


def test_the_database_holds_no_readable_nik_birth_date_or_photo(customer):
    row = db.session.execute(text("SELECT nik, birth_date, ktp_image, selfie_image FROM verifications")).one()
    assert all(value.startswith(b"gAAAA") for value in row)
    assert NIK not in str(db.session.execute(text("SELECT * FROM audit_entries, verifications")).all())


def test_a_mistake_keeps_the_typing_and_the_good_photo(sign_in, administrator):
    client = sign_in(new_customer())
    page = send(client, 422, nik="123", selfie=(BytesIO(b"not a picture"), "me.jpg"))
    assert "A NIK has 16 digits" in page.words
    assert "not a JPEG" in page.words
    assert page.words.count("Photo saved") == 1
    assert "Nobody is waiting" in administrator.visit("/admin/verifications").words
    administrator.visit("/admin/verifications/1/ktp", expect=404)

    page = client.submit(page, nik=NIK, expect=422)
    assert "Add this photo" in page.words
    assert "We are checking them" in client.submit(page, selfie=picture()).words


def test_a_child_is_refused_until_their_eighteenth_birthday(sign_in):
    today = now().astimezone(WIB).date()
    eighteen_today = date(today.year - 18, today.month, min(today.day, 28) if today.month == 2 else today.day)
    client = sign_in(new_customer())
    assert "at least 18" in send(client, 422, birth_date=eighteen_today + timedelta(days=2)).words
    send(client, birth_date=eighteen_today)


def test_a_rejected_customer_reads_why_and_replaces_only_what_was_wrong(customer, administrator, sign_in, sent_mail):
    administrator.submit(staff_page(customer), "Reject identity", reason="", expect=422)
    administrator.submit(staff_page(customer), "Reject identity", reason="The selfie is dark")
    assert "The selfie is dark" in sent_mail(customer.email)[0].text
    client = sign_in(customer)
    assert "The selfie is dark" in client.visit(PAGE).words

    client.submit(PAGE, selfie=picture("white"))

    first, second = db.session.scalars(select(Verification).order_by(Verification.id))
    assert (first.state, second.state, second.nik, second.birth_date) == ("rejected", "pending", NIK, "1990-08-17")
    assert first.ktp_image == second.ktp_image
    assert first.selfie_image != second.selfie_image


def test_only_operations_see_documents_and_each_view_is_audited(customer, sign_in):
    support, operator = sign_in(new_staff("support")), new_staff("operations")
    assert NIK not in support.visit(staff_page(customer)).text
    support.visit(f"{staff_page(customer)}/ktp", expect=403)

    image = sign_in(operator).visit(f"{staff_page(customer)}/ktp")

    assert (Image.open(BytesIO(image.data)).size, image.headers["Cache-Control"]) == ((320, 200), "no-store")
    assert [(entry.actor, entry.customer_id) for entry in audited(Event.DOCUMENT_VIEWED)] == [(operator, customer.id)]


def test_the_queue_is_oldest_first_and_warns_of_a_shared_or_disagreeing_nik(customer, administrator, sign_in):
    words = administrator.visit(staff_page(customer)).words
    assert "Another customer" not in words
    assert "disagree" not in words
    other = new_customer("other@example.com")
    send(sign_in(other), legal_name="Sampel Dua", birth_date="18-08-1990")

    queue = administrator.visit("/admin/verifications").words
    assert queue.index("Contoh") < queue.index("Sampel Dua")
    words = administrator.visit(staff_page(other)).words
    assert "Another customer has given this NIK Contoh" in words
    assert "disagree" in words


def test_a_womans_nik_adds_forty_to_the_day():
    assert not verification.nik_disagrees_with_birth_date(Verification(nik="3171015708900001", birth_date="1990-08-17"))


def test_nobody_decides_their_own(customer):
    add_staff(customer.email, StaffRole.ADMINISTRATOR)
    with pytest.raises(Refused, match=r"your own|Anda sendiri"):
        verification.approve(verification.latest(customer.id).id, levels()[1].id, customer)


def test_an_identity_checked_elsewhere_is_stored_once_and_keeps_its_name(administrator, sent_mail):
    customer = new_customer()
    for _ in range(2):
        with transaction():
            verification.store_approved(customer, Identity("Contoh Satu", NIK), levels()[1])

    assert (customer.legal_name, customer.level.name, sent_mail(customer.email)) == ("Contoh Satu", "Verified", [])
    assert len(db.session.scalars(select(Verification)).all()) == 1
    assert "no photos" in administrator.visit(staff_page(customer)).words
    with pytest.raises(Refused, match="Contoh Satu"), transaction():
        verification.store_approved(customer, Identity("Sampel Dua"), levels()[1])


def test_an_unverified_customer_on_an_empty_pool_is_not_told_to_deposit(world, sign_in):
    customer = world.new_customer(verified=False)
    client = sign_in(customer)
    dashboard = client.visit("/forex/dashboard")
    assert "Verify your identity to deposit" in dashboard.words
    assert "You can deposit now" not in dashboard.words
    assert "deposit meanwhile" not in client.visit(dashboard.page.select_one("#live a[href*=trade]")["href"]).words
    world.change(customer, legal_name="Contoh", level=levels()[1])
    assert "You can deposit now" in client.visit("/forex/dashboard").words


def test_nobody_is_approved_at_a_level_that_would_ask_them_again(customer, administrator, sent_mail):
    page, basic = administrator.visit(staff_page(customer)), levels()[0]
    assert [option.text for option in page.page.select("[name=level_id] option")] == ["Verified"]
    with pytest.raises(Refused, match="asked to verify again"):
        verification.approve(verification.latest(customer.id).id, basic.id, new_staff(StaffRole.OPERATIONS))
    assert (customer.legal_name, sent_mail(customer.email)) == (None, [])


@pytest.mark.parametrize("path", ["/forex/dashboard", "/forex/deposit", "/forex/withdraw"])
def test_a_verified_customer_whose_level_lacks_a_feature_is_not_asked_again(world, sign_in, path):
    world.change(world.customer.level, features=["create_forex_account"])
    assert "verify your identity" not in sign_in(world.customer).visit(path).words.lower()


def test_a_rejection_is_shown_on_the_dashboard_and_to_the_next_reviewer(customer, administrator, sign_in):
    administrator.submit(staff_page(customer), "Reject identity", reason="The photo is blurred")
    client = sign_in(customer)
    assert "We could not verify your identity The photo is blurred" in client.visit("/forex/dashboard").words
    send(client)
    assert "blurred" not in client.visit("/forex/dashboard").words
    words = administrator.visit(staff_page(customer)).words
    assert "rejected before" in words
    assert "administrator@example.com: The photo is blurred" in words
