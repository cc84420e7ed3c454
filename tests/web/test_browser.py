import pytest
from playwright.sync_api import expect

from models.base import db
from tests.support.browser import check_accessibility, sign_in_as
from tests.support.people import new_customer, new_staff


@pytest.mark.parametrize(("size", "language"), [("phone", "id"), ("desktop", "en")])
def test_the_frames_pages_are_accessible_and_fit_the_screen(browse, size, language):
    visits = [
        (None, ["/login", "/register", "/nowhere"]),
        (new_customer(), ["/samples/components", "/profile", "/tf-setup"]),
        (new_staff(), ["/samples/components"]),
    ]
    for user, paths in visits:
        page = browse(user, size, language=language)
        for path in paths:
            page.goto(path)
            check_accessibility(page)


def test_staff_sign_in_reveal_a_secret_switch_language_and_sign_out_without_javascript(browse):
    page = browse(javascript=False)
    sign_in_as(page, new_staff())
    page.goto("/samples/components")
    expect(page.get_by_text("sample-secret")).to_be_hidden()
    expect(page.locator("[data-copy]").first).to_be_hidden()
    page.click(".secret summary")
    expect(page.get_by_text("sample-secret")).to_be_visible()
    for button in ("English", "Sign out"):
        page.click(".menu:not(.drawer) summary")
        page.get_by_role("button", name=button).click()
    expect(page.locator("h1")).to_have_text("Sign in")


def test_the_script_copies_selects_all_and_follows_a_live_element_until_it_is_final(browse):
    user = new_customer()
    new_customer("second@example.com")
    page = browse(user, "desktop")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto("/samples/components")
    page.click("[data-copy='100200']")
    page.check("[data-select-all]")
    expect(page.locator("[name=ids]:checked")).to_have_count(2)
    assert page.evaluate("navigator.clipboard.readText()") == "100200"

    expect(page.locator("#state[data-live-url]")).to_have_text("Waiting")
    user.phone = "Arrived"
    db.session.commit()
    expect(page.locator("#state:not([data-live-url])")).to_have_text("Arrived", timeout=30_000)
