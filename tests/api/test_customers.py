import pytest
from sqlalchemy import text

from cashier.controls.policy import has_feature, levels
from cashier.core.errors import Refused
from cashier.customers import closing, corrections
from cashier.users import verification
from cashier.withdrawals.destinations import saving
from models.audit import AuditEntry
from models.base import db
from models.proposals import Proposal
from models.users import Feature, User
from models.verifications import Verification
from tests.support.api import IDENTITY


@pytest.fixture
def provisional(world, api):
    made = api.post("/customers", {"email": "new@example.com", "external_id": "CRM-1", "language": "en"})
    api.post(f"/customers/{made['id']}/verification", IDENTITY)
    return db.session.get_one(User, made["id"])


def test_a_customer_is_created_found_and_updated(world, api, sent_mail):
    made = api.post("/customers", {"email": "New@Example.com", "external_id": "007", "partner_code": "IB-7"})
    assert (made["email"], made["external_id"], made["verification"]) == ("new@example.com", "007", "unverified")
    for query in ({"external_id": "007"}, {"email": "NEW@example.com"}, {"partner_code": "IB-7"}):
        assert api.get("/customers", **query)["data"] == [made]
    assert api.get("/customers", external_id="7")["data"] == []

    changed = api.patch(f"/customers/{made['id']}", {"partner_code": None, "language": "en"})
    assert (changed["partner_code"], changed["language"], changed["external_id"]) == (None, "en", "007")
    assert changed["updated_at"] > made["updated_at"]
    trail = world.all(AuditEntry, AuditEntry.customer_id == made["id"])
    assert [(entry.event, entry.details["api_key"]) for entry in trail] == [
        ("registered", "CRM"),
        ("customer_edited", "CRM"),
    ]
    assert sent_mail() == []
    api.post("/customers", {"email": "invited@example.com", "invite": True})
    assert len(sent_mail("invited@example.com")) == 1


def test_a_key_cannot_take_over_a_customer(world, api, provisional):
    path = f"/customers/{provisional.id}"
    for name in ("email", "password", "legal_name", "phone", "level"):
        assert api.patch(path, {name: "x@example.com"}, expect=422)["errors"][0]["field"] == name
    assert api.patch(path, {"external_id": "CRM-2"}, expect=409)["code"] == "external_id_locked"
    taken = api.patch(f"/customers/{world.customer.id}", {"external_id": "CRM-1"}, expect=409)
    assert taken["code"] == "external_id_taken"
    assert api.post("/customers", {"email": world.customer.email}, expect=409)["code"] == "email_taken"
    for verified in (provisional, world.customer):
        again = api.post(f"/customers/{verified.id}/verification", IDENTITY | {"legal_name": "Contoh Lain"}, expect=409)
        assert again["code"] == "already_verified"
    assert provisional.phone is None, "staff call this number back before they reset a sign-in"


def test_staff_are_not_customers(world, api):
    path = f"/customers/{world.staff.id}"
    api.get(path, expect=404)
    api.patch(path, {"language": "id"}, expect=404)
    api.post(f"{path}/verification", IDENTITY, expect=404)
    assert api.get("/customers")["data"] == []


def test_a_crms_verification_allows_only_deposits_whatever_the_level(world, provisional):
    world.change(provisional, level=levels()[-1])
    allowed = [feature for feature in Feature if has_feature(provisional, feature)]
    assert allowed == [Feature.CREATE_FOREX_ACCOUNT, Feature.DEPOSIT]
    with pytest.raises(Refused, match="Verify your identity first"):
        saving.add(provisional, "bca", "1234567890")


def test_staff_check_the_identity_and_the_email_address_before_a_destination(world, api, provisional, sign_in):
    customer, staff = sign_in(provisional), sign_in(world.staff)
    assert "Contoh Tiga" in staff.visit("/admin/verifications?state=provisional").words
    assert "We are checking them" in customer.submit("/forex/destinations", "Ask for the check").words
    assert "Contoh Tiga" in staff.visit("/admin/verifications").words

    page = f"/admin/verifications/{world.all(Verification)[0].id}"
    assert "tick the box" in staff.submit(page, "Approve identity", expect=422).words
    staff.submit(page, "Approve identity", checked_email="earlier@example.com", expect=422)
    staff.submit(page, "Approve identity", checked_email=provisional.email)

    shown = api.get(f"/customers/{provisional.id}")
    assert (shown["verification"], shown["phone"]) == ("verified", IDENTITY["phone"])
    assert saving.add(provisional, "bca", "1234567890").holder_name == "Contoh Tiga"


def test_a_rejection_frees_the_name_and_no_key_can_overrule_it(world, api, provisional, sign_in):
    verification.reject(world.all(Verification)[0].id, "Not this person", world.staff)
    assert (provisional.legal_name, has_feature(provisional, Feature.DEPOSIT)) == (None, False)
    api.post(f"/customers/{provisional.id}/verification", IDENTITY, expect=409)
    assert "Photo of your KTP" in sign_in(provisional).visit("/forex/verification").words


def submit_after_rejection(world, customer, legal_name):
    verification.reject(world.all(Verification)[-1].id, "The address is not theirs", world.staff)
    verification.keep_photos(customer, dict.fromkeys(verification.Photo, b"image"))
    return verification.submit(customer, verification.Identity(legal_name))


def test_whoever_reads_the_mailbox_needs_two_people_to_replace_the_crms_name(world, provisional, sign_in, confirm_all):
    submit_after_rejection(world, provisional, "Orang Lain")
    own = submit_after_rejection(world, provisional, "Orang Lain")  # a second try hides nothing
    staff = sign_in(world.staff)
    page = staff.visit(f"/admin/verifications/{own.id}")
    done = staff.submit(page, "Approve identity")
    assert (provisional.legal_name, own.state) == (None, "pending")
    assert "The CRM verified this customer as Contoh Tiga" in page.words
    assert "second person" in done.words
    assert "different person" in confirm_all(world.staff)
    shown = sign_in(world.second_staff).visit("/admin/proposals").words
    assert ("Contoh Tiga" in shown, "Orang Lain" in shown) == (True, True)
    confirm_all()
    assert (provisional.legal_name, own.state, bool(provisional.identity_changed_at)) == (
        "Orang Lain",
        "approved",
        True,
    )


def test_a_rejection_ends_the_proposal_of_another_name_and_the_same_name_needs_none(world, provisional):
    own = submit_after_rejection(world, provisional, "Orang Lain")
    verification.approve(own.id, levels()[1].id, world.staff)
    own = submit_after_rejection(world, provisional, "CONTOH TIGA")
    verification.approve(own.id, levels()[1].id, world.staff)
    assert ([each.state for each in world.all(Proposal)], provisional.legal_name) == (["lapsed"], "CONTOH TIGA")


def test_no_correction_is_made_that_approving_the_crms_identity_would_undo(world, provisional):
    with pytest.raises(Refused, match="Only the CRM has checked"):
        corrections.propose(provisional.id, "Contoh Baru", "+6281200000000", "A typing mistake", world.staff)


def test_a_closed_customer_is_not_told_that_they_are_verified(world, provisional):
    closing.close(provisional.id, "They asked", world.staff)
    with pytest.raises(Refused, match="Reopen them first"):
        verification.approve(world.all(Verification)[0].id, levels()[1].id, world.staff, provisional.email)


def test_a_cursor_does_not_skip_a_customer_who_commits_late(world, api):
    slow, quick = world.new_customer(), world.new_customer()
    cursor = api.get("/customers")["next_cursor"]
    with db.engine.begin() as connection:
        connection.execute(text("UPDATE users SET partner_code = 'slow' WHERE id = :id"), {"id": slow.id})
        api.patch(f"/customers/{quick.id}", {"partner_code": "quick"})
        assert api.get("/customers", cursor=cursor) == {"data": [], "has_more": False, "next_cursor": cursor}
    first = api.get("/customers", cursor=cursor, limit=1)
    second = api.get("/customers", cursor=first["next_cursor"], limit=1)
    seen = [(page["data"][0]["partner_code"], page["has_more"]) for page in (first, second)]
    assert seen == [("slow", True), ("quick", False)]
    assert api.get("/customers", updated_since=second["data"][0]["updated_at"])["data"] == second["data"]
