import time

import pytest

from cashier.controls.permissions import Permission
from cashier.users.invitations import add_staff
from cashier.web.access import access_of, can_open
from cashier.web.request_checks import SECOND_FACTOR_SHOWN, SEEN_AT, STAFF_IDLE_SECONDS
from models.users import StaffRole
from tests.support.people import new_customer, new_staff


def test_every_route_declares_who_may_open_it(app):
    unmarked = [rule.rule for rule in app.url_map.iter_rules() if access_of(rule.endpoint) is None]
    assert unmarked == ["/samples/unmarked"]


def test_every_route_under_admin_needs_a_staff_permission(app):
    rules = [rule for rule in app.url_map.iter_rules() if rule.rule.startswith("/admin")]
    assert [rule.rule for rule in rules if not isinstance(access_of(rule.endpoint), Permission)] == []


def test_an_unmarked_route_is_closed_to_everyone(client, sign_in):
    for visitor in (client, sign_in(new_customer()), sign_in(new_staff())):
        assert "secret" not in visitor.get("/samples/unmarked", expect=403).text


@pytest.mark.parametrize(
    ("role", "allowed"),
    [
        ("support", ["view"]),
        ("operations", ["view", "operate"]),
        ("finance", ["view", "operate", "move_money"]),
        ("administrator", ["view", "operate", "move_money", "administer"]),
        (None, []),
    ],
)
def test_each_role_has_exactly_its_permissions(sign_in, role, allowed):
    client = sign_in(new_staff(role) if role else new_customer())
    statuses = {name: client.get(f"/samples/{name}").status_code for name in Permission}
    assert statuses == {name: 200 if name in allowed else 403 for name in Permission}
    client.get("/samples/customer/1", expect=403 if role else 200)


def test_a_link_is_offered_only_to_those_who_can_follow_it(app):
    paths = ("/samples/view", "/samples/operate", "/samples/absent")
    user = new_staff("support")
    with app.test_request_context() as context:
        context.session["_user_id"] = user.fs_uniquifier
        assert [can_open(path) for path in paths] == [True, False, False]


def test_a_stranger_is_sent_to_sign_in_and_back(client):
    assert client.get("/samples/view?a=1", expect=302).location == "/login?next=/samples/view?a%3D1"


def test_the_front_door_leads_each_visitor_home(client, sign_in):
    visitors = (client, sign_in(new_customer()), sign_in(new_staff()))
    assert [each.get("/").location for each in visitors] == ["/login", "/forex/dashboard", "/admin"]


@pytest.mark.parametrize("change", [{SEEN_AT: time.time() - STAFF_IDLE_SECONDS - 1}, {SECOND_FACTOR_SHOWN: False}])
def test_a_staff_session_ends_when_idle_or_without_a_code_and_a_customers_does_not(sign_in, change):
    for user, path in ((new_staff(), "/login"), (new_customer(), "/profile")):
        client = sign_in(user)
        with client.session_transaction() as session:
            session.update(change)
        assert client.visit("/profile").path == path


def test_a_page_that_refreshes_itself_does_not_keep_a_session_alive(sign_in):
    client, earlier = sign_in(new_staff()), time.time() - 600
    for headers, is_renewed in (({"X-Live-Refresh": "1"}, False), ({}, True)):
        with client.session_transaction() as session:
            session[SEEN_AT] = earlier
        client.get("/profile", headers=headers, expect=200)
        with client.session_transaction() as session:
            assert (session[SEEN_AT] > earlier) == is_renewed


def test_a_customer_who_is_made_staff_must_sign_in_again(sign_in):
    user = new_customer()
    client = sign_in(user)
    add_staff(user.email.upper(), StaffRole.FINANCE)
    assert user.role is StaffRole.FINANCE
    assert client.visit("/samples/view").path == "/login"
