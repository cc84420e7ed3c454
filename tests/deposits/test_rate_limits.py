import pytest

from cashier.core.settings import settings
from cashier.deposits import payment_polling, payment_webhooks
from cashier.gateways.provider import ProviderBusy
from cashier.gateways.transport import JsonApi
from cashier.providers import routing
from models.deposits import DepositState


@pytest.mark.parametrize("wait_seconds", [0, 60])
@pytest.mark.parametrize(
    ("name", "look", "deliveries"),
    [
        ("xendit", payment_webhooks.read_due, 1),
        ("midtrans", payment_webhooks.read_due, 1),
        ("midtrans", payment_polling.poll_due, 0),
    ],
)
def test_a_busy_provider_is_asked_once_and_then_left_alone(world, monkeypatch, name, look, deliveries, wait_seconds):
    world.use_provider(name)
    deposits = [world.start_deposit() for _ in range(payment_webhooks.LIST_FROM)]
    for deposit in deposits:
        world.pay(deposit.reference, deliveries=deliveries)
    world.make_all_due()
    settings().retry_seconds = 60
    calls = []

    def refuse(*arguments, **_):
        calls.append(arguments)
        raise ProviderBusy(wait_seconds)

    with monkeypatch.context() as busy:
        busy.setattr(JsonApi, "call", refuse)
        for _ in range(3):
            look(routing.gateways()[name])
    assert len(calls) == 1
    world.run_until(lambda: all(deposit.state is DepositState.CREDITED for deposit in deposits))
