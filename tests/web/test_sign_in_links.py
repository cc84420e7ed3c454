"""A sign-in link works once, and its session can look and deposit and nothing else."""

from datetime import timedelta
from functools import partial

import pytest

from cashier.core import logs
from cashier.core.times import now
from cashier.users import sign_in_links
from models.api import ApiKey, KeyState
from models.audit import AuditEntry
from models.sign_in_links import SignInLink
from tests.support.people import PASSWORD
from tests.support.sign_in_links import link_for
from tests.support.withdrawals import at_once


@pytest.fixture
def linked(world, api, client):
    assert client.visit(link_for(api, world.customer)).path == "/forex/dashboard"
    return client


def test_a_customer_with_no_password_deposits_through_a_link(world, api, client):
    world.change(world.customer, password=None, confirmed_at=None)
    form = client.visit(link_for(api, world.customer, page=f"/forex/deposit?account={world.account.id}"))
    assert f"Limited access as {world.customer.email}" in form.words
    confirmation = client.submit(form, "main button.btn-primary", amount="500000", method="qris")
    assert "Waiting for payment" in client.submit(confirmation, "[name=step][value=confirm]").words
    entries = world.all(AuditEntry, AuditEntry.event.like("%link%"))
    assert [(each.event, each.details) for each in entries] == [
        (event, {"api_key": "CRM"}) for event in ("sign_in_link_made", "signed_in_by_link")
    ]


def test_the_customer_steps_up_with_their_own_password(world, linked):
    trade = f"/forex/trade/{world.account.id}"
    assert "Sign in to see it" in linked.visit(trade).words
    asked = linked.visit("/forex/withdraw")
    assert (asked.path, "your own password" in asked.words) == ("/login", True)
    assert linked.submit(asked, email=world.customer.email, password=PASSWORD).path == "/forex/withdraw"
    assert world.account.password in linked.visit(trade).words


def test_the_sign_in_page_keeps_the_customers_language(world, api, client):
    world.change(world.customer, language="id")
    assert "kata sandi Anda sendiri" in client.visit(link_for(api, world.customer, page="/forex/withdraw")).words


def test_stepping_up_still_needs_the_second_factor(world, linked):
    world.change(world.customer, tf_primary_method="authenticator", tf_totp_secret=world.staff.tf_totp_secret)
    assert linked.submit("/login", email=world.customer.email, password=PASSWORD).page.select("[name=code]")
    assert linked.visit("/forex/withdraw").path == "/login"


def test_a_link_works_once_even_in_a_race(world, api):
    token = link_for(api, world.customer).rpartition("/")[2]
    assert sum(map(bool, at_once(world.app, *[partial(sign_in_links.use, token)] * 6))) == 1


def test_a_link_lasts_a_minute_and_its_token_is_kept_nowhere(world, api, client, new_client):
    path = link_for(api, world.customer)
    (link,) = world.all(SignInLink)
    assert timedelta(seconds=50) < link.expires_at - now() <= timedelta(minutes=1)
    assert logs.without_secrets(f"Exception on {path} [GET]") == "Exception on /enter/[hidden] [GET]"
    client.head(path)
    assert client.get(path, expect=302).location == "/forex/dashboard"

    late = link_for(api, world.customer)
    world.change(world.all(SignInLink)[-1], expires_at=now())
    for dead in (path, late):
        page = new_client().visit(dead)
        assert (page.path, "has expired or has been used" in page.words, dead in page.text) == ("/login", True, False)


@pytest.mark.parametrize(
    "page",
    ["https://other.test/", "//other.test", "/\\other.test", "/forex/deposit/..", "/admin", "/logout", "/nope", "x"],
)
def test_a_link_opens_only_a_customers_page(world, api, page):
    assert api.post("/sign-in-links", {"customer_id": world.customer.id, "page": page}, 422)["code"] == "invalid_page"


def test_there_is_no_link_for_staff_or_a_deactivated_customer(world, api):
    api.post("/sign-in-links", {"customer_id": world.staff.id}, 404)
    world.change(world.customer, active=False)
    assert api.post("/sign-in-links", {"customer_id": world.customer.id}, 409)["code"] == "customer_inactive"


@pytest.mark.parametrize(
    "change",
    [
        lambda world: world.change(world.customer, active=False),
        lambda world: world.change(world.customer, fs_uniquifier="their sessions were ended"),
        lambda world: world.change(world.customer, roles=list(world.staff.roles)),
        lambda world: world.change(world.all(ApiKey)[0], state=KeyState.REVOKED),
    ],
)
def test_what_ends_the_session_also_voids_an_unused_link(world, api, linked, new_client, change):
    unused = link_for(api, world.customer)
    change(world)
    assert (linked.visit("/forex/history").path, new_client().visit(unused).path) == ("/login", "/login")


def test_signing_out_ends_copies_of_this_session_and_no_other(world, linked, new_client, sign_in):
    own, copy = sign_in(world.customer), new_client()
    copy.set_cookie("kasir", linked.get_cookie("kasir").value)
    assert copy.visit("/forex/history").path == "/forex/history"
    linked.submit("/forex/history", "#sign-out-form")
    assert [each.visit("/forex/history").path for each in (linked, copy, own)] == ["/login", "/login", "/forex/history"]


def test_a_link_replaces_anothers_session_and_keeps_the_customers_own(world, api, sign_in):
    for user, reached in ((world.staff, "/login"), (world.new_customer(), "/login"), (world.customer, "/profile")):
        browser = sign_in(user)
        browser.visit(link_for(api, world.customer))
        assert browser.visit("/profile").path == reached
