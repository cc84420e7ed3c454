import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from cashier.api import idempotency
from cashier.core.times import now
from models.api import ApiRequest, Scope
from models.bank_transfers import BankTransfer
from models.deposits import Deposit
from models.users import User
from tests.support import bank
from tests.support.api import ApiClient, deposit_of

NEW = {"email": "new@example.com", "external_id": "CRM-1"}


class Crash(BaseException):
    """The process dies: no handler runs."""


def crash_before_the_answer(monkeypatch, send):
    def die(answer):
        raise Crash

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(idempotency, "_stored_form", die)
        send()


def test_a_repeat_gets_the_first_answer_and_another_body_is_refused(world, api, api_with):
    first = api.post("/customers", NEW, key="one")
    api.patch(f"/customers/{first['id']}", {"partner_code": "IB-7"})
    again = api.send("POST", "/customers", json=dict(reversed(NEW.items())), headers={"Idempotency-Key": "one"})
    assert (again.status_code, again.json, again.headers["Idempotent-Replayed"]) == (201, first, "true")
    other = {"email": "other@example.com"}
    assert api.post("/customers", other, key="one", expect=422)["code"] == "idempotency_key_reused"
    assert api_with(Scope.WRITE_CUSTOMERS).post("/customers", other, key="one")["id"] != first["id"]


def test_a_post_needs_the_header(world, api):
    refused = api.send("POST", "/customers", json=NEW, headers={"Idempotency-Key": None}, expect=400)
    assert refused.json["code"] == "idempotency_key_required"


def test_a_refusal_leaves_the_key_free(world, api):
    api.post("/deposits", deposit_of(world.customer, 1), key="one", expect=422)
    api.post("/deposits", deposit_of(world.customer), key="one")


@pytest.mark.parametrize("path", ["/customers", "/deposits"])
def test_concurrent_repeats_run_once_and_all_get_one_answer(world, api, monkeypatch, path):
    monkeypatch.setattr(idempotency, "PATIENCE_SECONDS", 20)
    body, together = NEW if path == "/customers" else deposit_of(world.customer), threading.Barrier(5)

    def send(_):
        together.wait()
        return ApiClient(world.app, api.secret).post(path, body, key="one")

    with ThreadPoolExecutor(5) as pool:
        first, *others = pool.map(send, range(5))
    assert others == [first] * 4
    assert len(world.all(User if path == "/customers" else Deposit)) == 1


def test_a_crash_before_the_answer_is_stored_undoes_the_work(world, api, monkeypatch):
    crash_before_the_answer(monkeypatch, lambda: api.post("/customers", NEW, key="one"))
    assert world.all(User) == []
    api.post("/customers", NEW, key="one")


@pytest.mark.parametrize(("method", "model"), [("qris", Deposit), ("bank-transfer", BankTransfer)])
def test_a_crash_after_a_deposit_has_committed_makes_no_second_one(world, api, monkeypatch, method, model):
    world.change(bank.add_account(world, "mandiri"), takes_deposits=True)
    monkeypatch.setattr(idempotency, "PATIENCE_SECONDS", 0)
    body = deposit_of(world.customer, method=method)
    crash_before_the_answer(monkeypatch, lambda: api.post("/deposits", body, key="one"))
    (made,) = world.all(model)
    assert api.post("/deposits", body, key="one", expect=409)["code"] == "request_in_progress"

    world.change(world.all(ApiRequest)[0], running_until=now() - timedelta(seconds=1))
    assert api.post("/deposits", body, key="one")["reference"] == made.reference
    assert world.all(model) == [made]
