from base64 import b64decode

import pytest

from cashier.controls import pauses
from models.audit import AuditEntry
from models.deposits import Deposit
from tests.support import bank, wallets
from tests.support.api import deposit_of, idr, usd


def test_a_deposit_is_quoted_started_paid_and_listed(world, api, provider):
    customer, account = world.customer, world.account
    quote = api.get("/deposits/quote", customer_id=customer.id, method="va-bri", amount="5000000")
    assert quote == {"account_id": account.id, "amount": idr(5_000_000), "rate": idr(16000), "converted": usd("312.50")}

    started = api.post("/deposits", deposit_of(customer, method="va-bri"))
    (deposit,) = world.all(Deposit)
    assert (started["state"], started["converted"]) == ("waiting", usd("312.50"))
    assert (started["instructions"]["bank"], started["instructions"]["va_number"]) == ("bri", deposit.code)
    (entry,) = world.all(AuditEntry, AuditEntry.reference == deposit.reference)
    assert (entry.actor_id, entry.details["api_key"]) == (None, "CRM")
    cursor = api.get("/movements")["next_cursor"]

    world.pay(deposit.reference)
    world.run_jobs()
    credited = api.get(f"/deposits/{deposit.reference}")
    assert (credited["state"], credited["instructions"]) == ("credited", None)
    (movement,) = api.get("/movements", cursor=cursor)["data"]
    assert (movement["status"], movement["paid"]) == ("completed", idr(5_000_000))
    assert movement["changes"] == [{"account_id": account.id, "amount": usd("312.50")}]
    assert api.get(f"/movements/{movement['id']}") == movement
    assert api.get("/movements", customer_id=world.new_customer().id)["data"] == []


def test_qris_comes_as_text_or_as_an_image(world, api, provider):
    instructions = api.post("/deposits", deposit_of(world.customer))["instructions"]
    (deposit,) = world.all(Deposit)
    if deposit.qr_image:
        assert (instructions["qris"], b64decode(instructions["qris_png"])) == (None, deposit.qr_image)
    else:
        assert instructions["qris"].startswith("000201")


def test_a_bank_transfer_gives_the_account_and_the_coded_amount(world, api):
    assert "bank-transfer" not in [method["code"] for method in api.get("/methods")["data"]]
    to = bank.add_account(world, "mandiri")
    world.change(to, takes_deposits=True)
    assert "bank-transfer" in [method["code"] for method in api.get("/methods")["data"]]
    quote = api.get("/deposits/quote", customer_id=world.customer.id, method="bank-transfer", amount="5000000")
    assert quote["converted"] == usd("312.50")

    started = api.post("/deposits", deposit_of(world.customer, method="bank-transfer"))
    assert started["instructions"]["account_number"] == to.number
    assert 5_000_000 < int(started["amount"]["amount"]) < 5_001_000
    assert api.get(f"/deposits/{started['reference']}") == started


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"amount": {"amount": 5000000, "currency": "IDR"}}, "invalid_request"),
        ({"amount": idr("5.000.000")}, "invalid_request"),
        ({"amount": idr("500000.5")}, "refused"),
        ({"amount": idr(-500_000)}, "refused"),
        ({"amount": usd("500000")}, "refused"),
        ({"amount": idr(1)}, "amount_out_of_range"),
        ({"method": "cash"}, "method_unavailable"),
        ({"customer_id": 1.5}, "invalid_request"),
    ],
)
def test_a_bad_deposit_is_refused(world, api, change, code):
    assert api.post("/deposits", deposit_of(world.customer) | change, expect=422)["code"] == code
    assert world.all(Deposit) == []


def test_the_pages_rules_apply(world, api):
    assert api.post("/deposits", deposit_of(world.new_customer(verified=False)), expect=403)["code"] == "not_verified"
    api.post("/deposits", deposit_of(world.customer) | {"account_id": world.new_account().id}, expect=404)
    pauses.pause(pauses.of_customer(world.customer.id), "Checking", world.staff)
    assert api.post("/deposits", deposit_of(world.customer), expect=409)["code"] == "paused"


def test_an_account_is_listed_again_when_its_balance_changes(world, api):
    wallet = wallets.wallet_of(world)
    listed = api.get("/accounts", customer_id=world.customer.id)
    assert world.account.login in [account["login"] for account in listed["data"]]
    assert world.account.password not in str(listed)

    wallets.book(world, wallets.announce(world, 1_600_000, wallet))
    changed = {each["id"]: each for each in api.get("/accounts", cursor=listed["next_cursor"])["data"]}
    assert changed[wallet.id]["balance"] == usd("100.00")
    assert api.get(f"/accounts/{wallet.id}") == changed[wallet.id]


def test_rates_carry_the_spread_and_are_null_while_stale(world, api):
    world.set_policy(deposit_spread_percent=1, withdrawal_spread_percent=2)
    (rate,) = api.get("/rates")["data"]
    assert [rate[name] for name in ("market", "deposit", "withdrawal")] == [idr(16000), idr(16160), idr(15680)]
    world.set_rate(None)
    assert api.get("/rates")["data"][0]["deposit"] is None
