"""The broker's documents, the footer, and what a new installation starts with."""

from cashier.controls.policy import levels, policy
from models.consents import Consent
from tests.support.people import PASSWORD

TYPED = {"email": "new@example.com", "password": PASSWORD}


def publish(staff, kind, text):
    staff.submit(f"/admin/settings/legal/{kind}", text=text)


def test_registration_records_the_versions_that_were_shown(world, sign_in, client):
    staff = sign_in(world.staff)
    publish(staff, "terms", "First terms")
    publish(staff, "privacy", "First notice")
    page = client.visit("/register")
    assert "Tick this box" in client.submit(page, expect=422, **TYPED).words
    publish(staff, "terms", "Second terms")
    page = client.submit(page, accepts=True, expect=422, **TYPED)
    assert "just changed" in page.words
    client.submit(page, accepts=True, **TYPED)
    assert {(each.kind, each.version) for each in world.all(Consent)} == {("terms", 2), ("privacy", 1)}
    assert "First terms" in client.visit("/legal/terms?version=1").words
    assert "Second terms" in client.visit("/legal/terms").words


def test_an_existing_customer_is_asked_to_accept_a_new_version(world, sign_in):
    publish(sign_in(world.staff), "terms", "First terms")
    client = sign_in(world.customer)
    assert "Read and accept" in client.visit("/forex/dashboard").words
    assert "Version 1" in client.submit("/profile/data", "Accept the documents", accepts=True).words
    assert "Read and accept" not in client.visit("/forex/dashboard").words


def test_the_footer_has_the_company_its_licence_and_a_risk_warning(administrator, client):
    assert "high risk" in client.visit("/login").page.footer.text
    administrator.submit("/admin/settings/legal", company_name="PT Contoh", licence="No. 1", risk_warning="Berisiko.")
    assert " ".join(client.visit("/login").page.select_one(".legal").text.split()) == "PT Contoh · No. 1 Berisiko."


def test_a_shorter_retention_period_takes_two_people(trading, sign_in, confirm_all):
    sign_in(trading.staff).submit("/admin/settings/legal", retention_years="5")
    assert policy().retention_years == 10
    confirm_all()
    assert policy().retention_years == 5


def test_no_level_of_a_new_installation_allows_investing(app):
    assert [level.features for level in levels()] == [
        ["create_forex_account"],
        ["create_forex_account", "deposit", "withdraw"],
    ]
