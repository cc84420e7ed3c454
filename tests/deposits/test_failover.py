import pytest

from cashier.providers import routing
from models.alarms import Alarm, AlarmKind
from models.deposits import DepositState
from models.providers import OrderWatch
from models.reviews import ReviewKind

OTHER = {"xendit": "midtrans", "midtrans": "xendit"}
CREATE = {"xendit": "/v3/payment_requests", "midtrans": "/v2/charge"}


def test_the_next_provider_issues_and_the_failing_one_is_rested(world, provider):
    world.sandbox.switch(provider, on=False)
    first = world.deposit(method="qris")
    world.sandbox.switch(provider, on=True)
    second = world.start_deposit()

    assert (first.state, first.provider, second.provider) == (DepositState.CREDITED, OTHER[provider], OTHER[provider])
    assert [(alarm.kind, alarm.cause) for alarm in world.all(Alarm)] == [(AlarmKind.PROVIDER_FAILING, provider)]


def test_an_abandoned_attempt_that_is_paid_anyway_is_recorded(world, provider):
    world.sandbox.add_fault(provider, CREATE[provider], "drop_reply")
    deposit = world.start_deposit(method="va-bni")
    assert deposit.provider == OTHER[provider]

    world.pay(deposit.reference, provider=provider)
    world.run_jobs()
    assert ([item.kind for item in world.open_items()], world.deals()) == ([ReviewKind.ABANDONED_ORDER], [])


def test_either_provider_works_alone(world, provider, monkeypatch):
    monkeypatch.setitem(world.app.extensions, "gateways", {provider: routing.gateways()[provider]})
    assert world.deposit(method="qris").state is DepositState.CREDITED


def test_a_method_that_one_provider_lacks_goes_to_the_other(world):
    world.use_provider("midtrans")
    assert world.start_deposit(method="va-bsi").provider == "xendit"


@pytest.mark.parametrize("late", [False, True])
def test_a_lost_webhook_is_found_by_polling_where_there_is_no_list(world, late):
    world.use_provider("midtrans")
    deposit = world.start_deposit()
    world.pay(deposit.reference, deliveries=0, late=late)
    world.run_until(lambda: deposit.state is (DepositState.REVIEW if late else DepositState.CREDITED))
    assert world.all(OrderWatch)[0].due_at is not None  # still watched for a reversal
