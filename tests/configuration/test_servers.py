import pytest
import trustme

from cashier.gateways.mt5 import SignInRefused
from cashier.providers.mt5_servers import pool_for
from models.audit import Event
from models.servers import Group, Server
from sandbox.settings import MT5_MANAGER, MT5_PASSWORD
from tests.support.settings import audited

SERVERS = "/admin/settings/servers"


def ping(server):
    pool_for(server.id).call(lambda connection: connection.ping())


def test_a_new_server_connects_and_its_password_is_never_shown_or_audited(world, administrator):
    credentials = {"api_url": world.sandbox.url, "manager_login": MT5_MANAGER, "manager_password": MT5_PASSWORD}
    refused = administrator.submit(f"{SERVERS}/new", name="Second", connections="99", **credentials, expect=422)
    assert "Type the password again" in refused.words
    administrator.submit(refused, connections="2", manager_password=MT5_PASSWORD)
    (server,) = world.all(Server, Server.name == "Second")
    administrator.submit(f"{SERVERS}/{server.id}/groups/new", name="real\\cent", multiplier="100")
    pool = {"live_pool_target": "5", "live_pool_group": "real\\cent", "next_login": "700000"}
    administrator.submit(f"{SERVERS}/{server.id}", **pool)

    ping(server)
    assert [(group.denomination, group.multiplier) for group in server.groups] == [("FIAT USD", 100)]
    assert (server.live_pool_target, server.next_login) == (5, 700_000)
    trail = str([entry.details for entry in audited(Event.SETTINGS_CHANGED)])
    assert "manager_password" in trail
    assert MT5_PASSWORD not in trail + refused.text + administrator.visit(f"{SERVERS}/{server.id}").text


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"api_url": "http://mt5.example.com"}, "https:// address"),
        ({"terminal_url": "javascript:alert(1)"}, "https:// address"),
        ({"terminal_url": "https://a;b.example.com"}, "cannot show a terminal"),
        ({"manager_login": "2002"}, "Enter the password"),
        ({"manager_login": ""}, "go together"),
        ({"ca_pem": "x" * 3000}, "not a PEM certificate"),
        ({"demo_pool_target": "5"}, "needs this to create logins"),
        ({"live_pool_group": "real\\other"}, "Add this group"),
    ],
)
def test_a_bad_server_setting_is_refused(world, administrator, fields, message):
    assert message in administrator.submit(f"{SERVERS}/{world.server.id}", expect=422, **fields).words
    assert audited(Event.SETTINGS_CHANGED) == []


def test_what_kept_accounts_depend_on_cannot_change(world, administrator):
    world.new_account()
    server = f"{SERVERS}/{world.server.id}"
    group = f"{server}/groups/{world.group.id}"
    administrator.submit(server, api_url="", manager_login="", expect=409)
    administrator.submit(group, "Save settings", multiplier="100", expect=409)
    administrator.submit(group, "Save settings", denomination="FIAT IDR", expect=409)
    administrator.submit(group, "Remove the group", expect=409)
    assert (world.server.manager_password, world.group.multiplier) == (MT5_PASSWORD, 1)


def test_without_accounts_credentials_and_groups_can_go(world, administrator):
    server = f"{SERVERS}/{world.server.id}"
    administrator.submit(f"{server}/groups/{world.group.id}", "Save settings", multiplier="100")
    administrator.submit(f"{server}/groups/{world.group.id}", "Remove the group")
    administrator.submit(server, api_url="", manager_login="")
    assert (world.server.manager_password, world.all(Group)) == (None, [])


def test_an_open_form_does_not_wind_the_next_login_back(world, administrator):
    world.change(world.server, next_login=700_000)
    page = administrator.visit(f"{SERVERS}/{world.server.id}")
    world.change(world.server, next_login=700_050)
    administrator.submit(page, connections="3")
    assert (world.server.next_login, world.server.connections) == (700_050, 3)


def test_saving_again_replaces_a_pool_that_gave_up(world, administrator):
    page = f"{SERVERS}/{world.server.id}"
    administrator.submit(page, manager_password="wrong")
    with pytest.raises(SignInRefused):
        ping(world.server)
    stopped = pool_for(world.server.id)
    assert pool_for(world.server.id) is stopped

    administrator.submit(page)  # as after the broker has mended the manager on MT5's side
    assert pool_for(world.server.id) is not stopped

    administrator.submit(page, manager_password=MT5_PASSWORD)
    ping(world.server)


def test_a_private_authority_is_stored_without_a_key_pasted_beside_it(world, administrator):
    authority = trustme.CA()
    certificate = authority.cert_pem.bytes().decode()
    pasted = (certificate + authority.private_key_pem.bytes().decode()).replace("\n", "\r\n")
    administrator.submit(f"{SERVERS}/{world.server.id}", ca_pem=pasted)
    assert world.server.ca_pem == certificate


@pytest.mark.parametrize("ending", ["/", "/api", "/api/"])
def test_the_address_works_with_or_without_api(world, administrator, ending):
    address = world.sandbox.url + ending
    administrator.submit(f"{SERVERS}/{world.server.id}", api_url=address, manager_password=MT5_PASSWORD)
    assert world.server.api_url == address
    ping(world.server)
