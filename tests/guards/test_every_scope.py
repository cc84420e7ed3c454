"""Every endpoint of the API, with a key of every scope and with every kind of session."""

import pytest

from cashier.web.access import access_of
from models.api import Scope
from tests.support.api import IDENTITY, ApiClient, deposit_of, usd
from tests.support.scene import table_digests


@pytest.fixture
def calls(world, api):
    """A request that succeeds for each endpoint, and the scope that it is meant to need."""
    customer, newcomer, deposit = world.customer, world.new_customer(verified=False), world.deposit()
    credits = [{"customer_id": customer.id, "amount": usd("5")}]
    batch = api.post("/credits", {"name": "May", "credits": credits})
    return [
        ("customers:read", "GET", "/customers", None),
        ("customers:read", "GET", f"/customers/{customer.id}", None),
        ("customers:write", "POST", "/customers", {"email": "new@example.com"}),
        ("customers:write", "PATCH", f"/customers/{customer.id}", {"partner_code": "IB-7"}),
        ("customers:verify", "POST", f"/customers/{newcomer.id}/verification", IDENTITY),
        ("accounts:read", "GET", "/accounts", None),
        ("accounts:read", "GET", f"/accounts/{world.account.id}", None),
        ("movements:read", "GET", "/movements", None),
        ("movements:read", "GET", f"/movements/deposits-{deposit.id}", None),
        ("rates:read", "GET", "/rates", None),
        ("methods:read", "GET", "/methods", None),
        ("deposits:write", "GET", f"/deposits/quote?customer_id={customer.id}&method=qris&amount=500000", None),
        ("deposits:write", "POST", "/deposits", deposit_of(customer)),
        ("deposits:write", "GET", f"/deposits/{deposit.reference}", None),
        ("credits:write", "POST", "/credits", {"name": "June", "credits": credits}),
        ("credits:write", "GET", f"/credits/{batch['reference']}", None),
        ("sign-in-links:write", "POST", "/sign-in-links", {"customer_id": customer.id}),
        ("events:read", "GET", "/events", None),
    ]


def test_each_scope_reaches_exactly_its_own_endpoints(world, api_with, calls):
    routes = world.app.url_map.bind("")
    called = {routes.match(f"/api/v1{path.partition('?')[0]}", method)[0] for _, method, path, _ in calls}
    assert called == {name for name in world.app.view_functions if isinstance(access_of(name), Scope)}
    assert {scope for scope, *_ in calls} == set(Scope)

    keys = {scope: api_with(scope) for scope in Scope}
    before = table_digests("last_used_at")
    for needed, method, path, body in calls:
        for scope in keys.keys() - {needed}:
            assert keys[scope].send(method, path, json=body, expect=403).json["code"] == "missing_scope"
    assert table_digests("last_used_at") == before, "a refused request changed something"

    for needed, method, path, body in calls:
        response = keys[needed].send(method, path, json=body, expect=201 if method == "POST" else 200)
        assert world.account.password not in response.text
        assert "Set-Cookie" not in response.headers


def test_no_session_and_no_wrong_key_reaches_an_endpoint(world, calls, client, sign_in):
    visitors, wrong = (client, sign_in(world.customer), sign_in(world.staff)), ApiClient(world.app, "kasir_wrong")
    before = table_digests()
    for _, method, path, body in calls:
        wrong.send(method, path, json=body, expect=401)
        for visitor in visitors:
            visitor.open(f"/api/v1{path}", method=method, json=body, headers={"Idempotency-Key": "one"}, expect=401)
    assert table_digests() == before


def test_a_key_opens_no_page(api):
    for path in ("/forex/withdraw", "/forex/destinations", "/change-email", "/admin"):
        response = api.client.get(path, headers={"Authorization": f"Bearer {api.secret}"}, expect=302)
        assert response.location.startswith("/login")
