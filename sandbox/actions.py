"""What a test, or a person on the page, can make the sandbox do. Each is served at POST /control/<name>."""

import inspect
import re
from collections.abc import Callable
from dataclasses import asdict
from datetime import timedelta
from decimal import Decimal
from itertools import islice
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AwareDatetime, BeforeValidator, ConfigDict, Field, NonNegativeInt, TypeAdapter, validate_call

from sandbox import payments, payouts, webhooks
from sandbox.ageing import aged
from sandbox.mt5 import books
from sandbox.records import (
    Account,
    Behaviour,
    Counts,
    Deal,
    Effect,
    Fault,
    HeldRequest,
    Order,
    Payment,
    Payout,
    PayoutOutcome,
    PayoutPlan,
    Provider,
    Receipt,
    System,
    Webhook,
    WebhookOrder,
    now,
)
from sandbox.store import Refused, Store
from sandbox.world import World

DEALER = 1001
ACTIONS: dict[str, Callable[..., Any]] = {}
BEHAVIOUR = TypeAdapter(Behaviour)


def _ungrouped(amount: object) -> object:
    """Remove the separators from a grouped amount: 5.000 is five thousand, not five."""
    is_grouped = isinstance(amount, str) and re.fullmatch(r"[0-9]{1,3}([.,][0-9]{3})+", amount)
    return re.sub(r"[.,]", "", str(amount)) if is_grouped else amount


Rupiah = Annotated[int, Field(gt=0, le=10**15), BeforeValidator(_ungrouped)]
Action = TypeVar("Action", bound=Callable[..., Any])
Copies = Annotated[int, Field(ge=0, le=1000)]
Seconds = Annotated[float, Field(ge=0, le=86_400)]


def action(function: Action) -> Action:
    def with_opaque_world(*arguments: Any, **fields: Any) -> Any:
        return function(*arguments, **fields)

    # Validate every argument but the world.
    with_opaque_world.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    with_opaque_world.__annotations__ = function.__annotations__ | {"world": Any}
    ACTIONS[function.__name__] = validate_call(config=ConfigDict(allow_inf_nan=False))(with_opaque_world)
    return function


async def perform(world: World, name: str, fields: dict[str, Any]) -> Any:
    if name not in ACTIONS:
        raise Refused(f"There is no action called {name}.")
    result = ACTIONS[name](world, **fields)
    return await result if inspect.isawaitable(result) else result


@action
def reset(world: World) -> None:
    world.reset()


@action
def age(world: World, seconds: Annotated[int, Field(ge=0, le=366 * 86_400)]) -> None:
    world.store = Store(aged(world.records, timedelta(seconds=seconds)))


@action
def set_kasir_url(world: World, url: Annotated[str, Field(pattern=r"^https?://")] | None) -> None:
    world.kasir_url = url


@action
def configure(world: World, changes: dict[str, Any]) -> Behaviour:
    current = asdict(world.behaviour)
    if unknown := changes.keys() - current.keys():
        raise Refused(f"There is no setting called {min(unknown)}. The settings are {', '.join(current)}.")
    world.records.behaviour = BEHAVIOUR.validate_python(current | changes)
    return world.behaviour


@action
def switch(world: World, system: System, on: bool) -> None:
    world.behaviour.off = world.behaviour.off - {system} if on else world.behaviour.off | {system}
    if system == "mt5" and not on:
        world.connections.drop_all()


@action
def read(
    world: World,
    kind: Literal["accounts", "deals", "orders", "payments", "payouts", "bank_lines", "mail", "chat", "events"],
    where: dict[str, int | str | None] | None = None,
    skip: NonNegativeInt = 0,
) -> list[Any]:
    held = getattr(world.records, kind)
    found = held.values() if isinstance(held, dict) else held
    wanted = {name: value for name, value in (where or {}).items() if value is not None}
    if kind == "accounts" and "login" in wanted:
        found = filter(None, [held.get(wanted["login"])])
    matching = (each for each in found if all(getattr(each, name, None) == value for name, value in wanted.items()))
    return list(islice(matching, skip, None))


@action
def counts(world: World) -> Counts:
    records = world.records
    return Counts(
        calls=world.calls,
        mt5_connections=world.connections.opened,
        mt5_open_connections=world.connections.count_open(),
        mt5_sign_ins=world.connections.sign_ins,
        deals=len(records.deals),
        payments=len(records.payments),
        payouts=len(records.payouts),
        balances_idr=records.balances_idr,
    )


@action
def add_logins(
    world: World,
    logins: list[int] | None = None,
    count: Annotated[int, Field(ge=0, le=1_000_000)] = 0,
    group: str = "real\\std",
    password: str = "Trader#123",
    balance: Decimal = Decimal(0),
    name: str = "Demo Trader",
) -> list[int]:
    """Add logins, whose opening balance has no deal behind it. A group that the server lacks is allowed, for tests."""
    accounts = world.records.accounts
    if taken := accounts.keys() & set(logins or ()):
        raise Refused(f"Login {min(taken)} already exists.")
    added = []
    for wanted in [*(logins or ()), *[0] * count]:
        login = wanted or books.next_login(world)
        accounts[login] = Account(login=login, group=group, name=name, password=password, balance=balance)
        added.append(login)
    return added


@action
def set_trading(
    world: World,
    login: int,
    profit: Decimal = Decimal(0),
    margin: Decimal | None = None,
    floating: Decimal | None = None,
) -> Account:
    account = _account(world, login)
    if profit:
        books.book(world, account, 1, profit, "", dealer=0)
    account.margin = account.margin if margin is None else margin
    account.floating_profit = account.floating_profit if floating is None else floating
    return account


@action
def set_group(world: World, login: int, group: str) -> Account:
    """Move a login as a dealer would. Its balance keeps its number, whatever the new group's currency."""
    account = _account(world, login)
    account.group = group
    return account


@action
def add_deal(
    world: World,
    login: int,
    amount: Decimal,
    comment: str = "",
    action: NonNegativeInt = books.BALANCE,
    booked_at: AwareDatetime | None = None,
) -> Deal:
    return books.book(world, _account(world, login), action, amount, comment, DEALER, booked_at)


@action
def delete_deal(world: World, ticket: int) -> None:
    """Delete a deal. As on MT5, this changes the history and leaves the balance."""
    if ticket not in world.records.deals:
        raise Refused(f"There is no deal {ticket}.")
    world.store.remove_deal(world.records.deals[ticket])


@action
def drop_mt5_connections(world: World) -> None:
    world.connections.drop_all()


@action
def set_mt5_idle_seconds(world: World, seconds: Seconds) -> None:
    world.connections.idle_seconds = seconds


@action
async def pay(
    world: World,
    reference: Annotated[str, Field(min_length=1, max_length=512)],
    amount: Rupiah | None = None,
    deliveries: Copies = 1,
    late: bool = False,
    provider: Provider | None = None,
    paid_at: AwareDatetime | None = None,
    channel: Literal["qris", "bca", "bni", "bri", "permata", "mandiri"] = "bni",
) -> Receipt:
    order = payments.find_order(world, reference, provider)
    if order is None and provider and amount:
        order = payments.open_unknown_order(world, provider, reference, amount, channel)
    if order is None:
        raise Refused(f"No order has the reference {reference}. Give a provider and an amount to pay it anyway.")
    amount = amount or order.amount_idr
    if amount is None:
        raise Refused(f"{reference} takes any amount, so give one.")
    if late:
        payments.expire(world, order, notify=deliveries > 0)
        paid_at = max(paid_at or now(), order.expires_at + timedelta(minutes=1))
    payment = payments.pay(world, order, amount, paid_at or now())
    webhook = payments.webhook_for(world, payment)
    return Receipt(
        payment_id=payment.id,
        provider=payment.provider,
        reference=payment.reference,
        amount_idr=amount,
        webhook_statuses=await webhooks.deliver(world, webhook, deliveries),
        webhook=webhook,
    )


@action
async def pay_many(world: World, payments: list[dict[str, Any]]) -> list[Receipt]:
    return [await perform(world, "pay", fields) for fields in payments]


@action
def expire_order(world: World, reference: str, notify: bool = True) -> Order:
    if (order := payments.find_order(world, reference)) is None:
        raise Refused(f"No order has the reference {reference}.")
    payments.expire(world, order, notify=notify)
    return order


@action
async def replay_webhook(world: World, id: str, deliveries: Copies = 1) -> list[int]:
    movement = _movement(world, id, (Payment, Payout))
    webhook = payments.webhook_for(world, movement) if isinstance(movement, Payment) else payouts.webhook_for(movement)
    return await webhooks.deliver(world, webhook, deliveries)


@action
def payment_webhook(world: World, id: str) -> Webhook:
    return payments.webhook_for(world, _movement(world, id, (Payment,)))


@action
async def reverse_payment(world: World, id: str, deliveries: Copies = 1) -> list[int]:
    payment: Payment = _movement(world, id, (Payment,))
    payments.reverse(world, payment)
    if payment.provider == "xendit":  # it has no webhook for this
        return []
    return await webhooks.deliver(world, payments.webhook_for(world, payment), deliveries)


@action
async def refund_payment(world: World, id: str, amount: Rupiah, deliveries: Copies = 1) -> list[int]:
    payment: Payment = _movement(world, id, (Payment,))
    payments.refund(payment, amount)
    return await webhooks.deliver(world, payments.webhook_for(world, payment), deliveries)


@action
def hide_payment(world: World, id: str, hidden: bool = True) -> None:
    """Make the provider's calls and exports deny a payment, as in an incident of its own, or show it again."""
    payment: Payment = _movement(world, id, (Payment,))
    payment.hidden = hidden
    world.store.touch(payment)


@action
def set_payouts(
    world: World,
    outcome: PayoutOutcome = "succeed",
    delay_seconds: Seconds = 2,
    failure_code: str | None = None,
    webhooks: WebhookOrder = "in_order",
) -> None:
    plan = PayoutPlan(outcome=outcome, delay_seconds=delay_seconds, failure_code=failure_code, webhooks=webhooks)
    world.behaviour.payouts = plan


@action
def finish_payout(
    world: World,
    id: str,
    status: Literal["succeeded", "failed", "reversed", "cancelled"] = "succeeded",
    failure_code: str | None = None,
    webhooks: WebhookOrder = "in_order",
) -> Payout:
    payout: Payout = _movement(world, id, (Payout,))
    payouts.finish(world, payout, status, failure_code, webhooks)
    return payout


@action
def payout_webhook(world: World, id: str) -> Webhook:
    return payouts.webhook_for(_movement(world, id, (Payout,)))


@action
def add_older_payout(
    world: World,
    reference: str,
    amount_idr: int,
    api: Literal["disbursements", "v2"] = "v2",
    status: Literal["succeeded", "failed", "cancelled"] = "succeeded",
) -> Payout:
    return payouts.add_older(world, reference, amount_idr, api, status)


@action
def set_balance(world: World, provider: Provider, balance_idr: int) -> None:
    world.records.balances_idr[provider] = balance_idr


@action
def set_holder_names(world: World, names: dict[str, str | None]) -> None:
    world.records.holder_names |= names


@action
def set_default_holder_name(world: World, name: Annotated[str, Field(min_length=1, max_length=100)]) -> None:
    world.behaviour.default_holder_name = name.upper()


@action
def add_fault(
    world: World,
    system: System,
    effect: Effect,
    path: str = "*",
    method: Literal["GET", "POST", "PATCH"] | None = None,
    count: NonNegativeInt | None = None,
    probability: Annotated[float, Field(ge=0, le=1)] | None = None,
    seed: int = 0,
    seconds: Seconds = 1,
    status: Annotated[int, Field(ge=200, le=599)] = 503,
    retcode: int = 10012,
    copies: Copies = 2,
) -> int:
    """Add a fault rule and return its id. With neither a count nor a probability, the rule fires once."""
    if effect.startswith("retcode") and system != "mt5":
        raise Refused("Only MT5 has return codes.")
    if system == "smtp":
        raise Refused("The mail server takes no fault rules. Switch it off instead.")
    fault = Fault(
        system=system,
        path=path,
        effect=effect,
        method=method,
        count=1 if count is None and probability is None else count,
        probability=1 if probability is None else probability,
        seed=seed,
        seconds=seconds,
        status=status,
        retcode=retcode,
        copies=copies,
    )
    world.faults.add(fault)
    return fault.id


@action
def faults(world: World) -> list[Fault]:
    return world.faults.rules


@action
def clear_faults(world: World, fault_id: int | None = None) -> None:
    world.faults.disarm(fault_id)


@action
def held(world: World) -> list[HeldRequest]:
    return list(world.faults.held.values())


@action
def release(world: World, fault_id: int | None = None, drop: bool = False) -> int:
    return world.faults.release(fault_id, drop=drop)


def _account(world: World, login: int) -> Account:
    if login not in world.records.accounts:
        raise Refused(f"There is no login {login}.")
    return world.records.accounts[login]


def _movement(world: World, id: str, kinds: tuple[type, ...]) -> Any:
    """Find a payment or payout by its id, or else the newest with that reference."""
    candidates = [*world.store.movements_by_reference.get(id, ()), world.store.movements.get(id.removeprefix("py-"))]
    for movement in reversed(candidates):
        if isinstance(movement, kinds):
            return movement
    raise Refused(f"No {' or '.join(kind.__name__.lower() for kind in kinds)} has the id or reference {id}.")
