import pytest
from flask import request

from app import create_app
from cashier.core.settings import settings
from tests.support.people import new_customer


def test_a_copy_of_a_cookie_stops_working_when_its_owner_signs_out(app, sign_in, sender):
    customer = new_customer()
    copy, bystander = sender(customer), sender(new_customer("other@example.com"))
    assert copy.send("GET", "/profile").status_code == 200
    copy.send("POST", "/logout", data={"csrf_token": copy.csrf_token})
    assert copy.send("GET", "/profile").location.startswith("/login")
    assert bystander.send("GET", "/profile").status_code == 200


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("/verify", 10),
        ("/change", 10),
        ("/change-email", 5),
        ("/forex/withdraw", 10),
        ("/forex/trade/{account}/password", 5),
        ("/forex/deposit", 20),
        ("/forex/deposit/fixed", 20),
    ],
)
def test_asking_for_the_password_again_and_starting_deposits_are_throttled(world, sender, path, allowed):
    customer, other = sender(world.customer), sender(world.new_customer())
    settings().rate_limits = True

    def status(visitor):
        fields = {"csrf_token": visitor.csrf_token, "password": "a wrong password"}
        return visitor.send("POST", path.format(account=world.account.id), data=fields).status_code

    assert [status(customer) == 429 for _ in range(allowed + 1)] == [False] * allowed + [True]
    assert status(other) != 429


def test_behind_a_proxy_cookies_are_secure_and_a_forged_address_is_not_believed(app):
    changes = {"base_url": "https://localhost", "trusted_proxies": 1}
    proxied = create_app(settings().model_copy(update=changes))
    with proxied.test_client() as client:
        response = client.get(
            "/login", headers={"X-Forwarded-Proto": "https", "X-Forwarded-For": "192.0.2.1, 192.0.2.2"}
        )
        assert (request.is_secure, request.remote_addr) == (True, "192.0.2.2")
    assert response.headers["Strict-Transport-Security"] == "max-age=31536000"
    assert [{"Secure", "HttpOnly"} <= set(cookie.split("; ")) for cookie in response.headers.getlist("Set-Cookie")] == [
        True
    ]
