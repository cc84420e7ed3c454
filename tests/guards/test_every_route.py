"""Every route and method, as every kind of visitor."""

import pytest
from pydantic import SecretStr

from cashier.core.references import new_token
from cashier.core.settings import settings
from models.users import StaffRole
from tests.guards import rights
from tests.guards.rights import ALLOWED, route_of, routes
from tests.support.people import PASSWORD
from tests.support.scene import Sender, table_digests
from tests.support.sign_in_links import link_for

MACHINES, NOT_OFFERED = routes(rights.MACHINES), routes(rights.NOT_OFFERED)
STRICT_POLICY = {
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "form-action 'self'",
    "base-uri 'none'",
    "frame-ancestors 'none'",
}


@pytest.fixture
def visitors(scene, sender):
    people = {"anonymous": None, "owner": scene.owner, "stranger": scene.stranger, **scene.staff}
    return {name: sender(user) for name, user in people.items()}


def send(visitor, address):
    fields = {"csrf_token": visitor.csrf_token, "token": new_token(), "reason": "A reason", "password": PASSWORD}
    return visitor.send(address.method, address.path, data=fields if address.method == "POST" else None)


def owners_marks(scene):
    rows = (scene.credited, scene.unpaid, scene.withdrawal, scene.transfer, scene.investment, scene.announced)
    numbers = (scene.account.login, scene.account.password, scene.bank.number, scene.fixed_va.code)
    return [scene.owner.email, scene.owner.legal_name, *numbers, *(row.reference for row in rows)]


def leaks(marks, response, path=""):
    text = response.get_data().decode(errors="replace")
    return [mark for mark in marks if mark in text and mark not in path]


def is_sent_to_sign_in(response):
    return response.status_code == 302 and response.location.startswith("/login")


def test_each_visitor_reaches_exactly_the_routes_that_the_table_gives_them(scene, visitors):
    addresses, marks, faults = scene.addresses(), owners_marks(scene), []
    assert {route_of(address) for address in addresses} == set(ALLOWED), "give each route its line in rights.py"

    before = table_digests()
    for address in addresses:
        for name in visitors.keys() - ALLOWED[route_of(address)]:
            response = send(visitors[name], address)
            status = 404 if name == "stranger" and ALLOWED[route_of(address)] == ["owner"] else 403
            is_refused = is_sent_to_sign_in(response) if name == "anonymous" else response.status_code == status
            if not is_refused or leaks(marks, response, address.path):
                faults.append(f"{address} gave {name} {response.status_code} {leaks(marks, response, address.path)}")
    assert table_digests() == before, "a refused request changed something"

    scene.save()
    for address in addresses:
        route = route_of(address)
        for name in ALLOWED[route] if route not in MACHINES else ():
            response = send(visitors[name], address)
            is_public = "anonymous" in ALLOWED[route]
            if route in NOT_OFFERED:
                is_right = response.status_code == 404
            elif address.method == "GET" and not is_public:
                leads_on = route in routes(rights.ANY_CUSTOMER) and response.status_code == 302
                is_right = response.status_code == 200 or (leads_on and not is_sent_to_sign_in(response))
            else:  # an empty form, or a row in the wrong state, is refused for its own reasons
                is_right = response.status_code in (200, 302, 400, 409, 422) and (
                    is_public or not is_sent_to_sign_in(response)
                )
            if not is_right:
                faults.append(f"{address} gave {name}, who is allowed, {response.status_code}")
            if name in ("anonymous", "stranger") and (leaked := leaks(marks, response)):
                faults.append(f"{address} showed {name} {leaked}")
            policy = response.headers.get("Content-Security-Policy", "")
            if not set(policy.split("; ")) >= STRICT_POLICY or "unsafe" in policy or "*" in policy:
                faults.append(f"{address} has a loose content policy: {policy}")
            if address.method == "POST" and response.status_code == 302:
                scene.restore()
    assert not faults, "\n".join(faults)


def test_every_route_is_closed_to_a_links_session_unless_it_is_listed(scene, api, client, sender):
    token = client.visit(link_for(api, scene.owner)).page.select_one("[name=csrf_token]")["value"]
    visitor, anonymous = Sender(scene.world.app, client.get_cookie("kasir").value, token), sender(None)
    listed, faults = rights.routes(rights.BY_LINK), []
    addresses = [each for each in scene.addresses() if each.rule != "/logout"]
    opened = [each for each in addresses if rights.route_of(each) in listed]
    assert {rights.route_of(each) for each in opened} == listed

    before = table_digests()
    for address in (each for each in addresses if each not in opened):
        response, signed_out = send(visitor, address), send(anonymous, address)
        if (response.status_code, response.location) != (signed_out.status_code, signed_out.location):
            faults.append(f"{address} gave {response.status_code}, and a stranger {signed_out.status_code}")
        faults += leaks(owners_marks(scene), response, address.path)
    assert table_digests() == before
    for address in opened:
        response = send(visitor, address)
        if is_sent_to_sign_in(response) or response.status_code == 403 or leaks([scene.account.password], response):
            faults.append(f"{address} gave {response.status_code}, or the trading password")
    assert not faults, "\n".join(faults)


def test_support_changes_nothing_and_sees_no_trading_password(scene, visitors):
    password, support = scene.account.password, visitors[StaffRole.SUPPORT]
    before = table_digests("due_at")  # opening an account asks MT5 for its balance
    for address in scene.addresses():
        if address.rule.startswith(("/admin", "/forex")):
            assert not leaks([password], send(support, address)), address
    assert table_digests("due_at") == before


def test_a_customer_cannot_name_anothers_account_wallet_or_bank_in_a_form_or_a_query(scene, visitors):
    stranger, marks = visitors["stranger"], owners_marks(scene)
    theirs = {"account": scene.account.id, "wallet": scene.wallet.id, "destination": scene.bank.id}
    asks = {"method": "va-bri", "days": 30, "password": PASSWORD, "step": "confirm", "csrf_token": stranger.csrf_token}
    addresses = [address for address in scene.addresses() if route_of(address) in routes(rights.ANY_CUSTOMER)]
    for address in addresses:
        stranger.send("GET", address.path)  # opening a page makes the stranger's own accounts and wallets
    before = table_digests()
    for address in addresses:
        for amount in ("20", "500000"):
            fields = theirs | asks | {"amount": amount, "token": new_token()} if address.method == "POST" else None
            response = stranger.send(address.method, address.path, query_string=theirs, data=fields)
            assert not leaks(marks, response), address
            if address.endpoint == "own_data.download_data":  # the stranger's download of their own data is audited
                before["audit_entries"] = table_digests()["audit_entries"]
            assert table_digests() == before, address


def test_no_post_is_taken_without_its_own_csrf_token(scene, visitors, sender):
    by_user = {user: sender(user) for user in {scene.reader_of(address) for address in scene.addresses("POST")}}
    before = table_digests()
    for address in scene.addresses("POST"):
        if route_of(address) not in MACHINES:
            for fields in ({}, {"csrf_token": visitors["stranger"].csrf_token}):
                response = by_user[scene.reader_of(address)].send("POST", address.path, data=fields)
                assert (response.status_code, "This form has expired" in response.text) == (400, True), address
    assert table_digests() == before


def test_a_session_is_no_key_to_a_machines_route(world, sign_in):
    administrator = sign_in(world.staff)
    administrator.get("/metrics", expect=404)
    settings().metrics_token = SecretStr(new_token())
    administrator.get("/metrics", expect=401)
    for provider in ("xendit", "midtrans"):
        administrator.post(f"/webhooks/{provider}", json={}, expect=401)
