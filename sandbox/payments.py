"""Money coming in, at either provider: orders open, are paid, expire and are reversed."""

from datetime import UTC, datetime, timedelta
from typing import Literal

from sandbox import codes, webhooks
from sandbox.midtrans import bodies as midtrans
from sandbox.records import Order, Payment, Provider, Webhook, new_uuid, now
from sandbox.store import Refused
from sandbox.world import World
from sandbox.xendit import bodies as xendit

VA_FEE_IDR = 4000
QRIS_FEE_BASIS_POINTS = 63  # 0.7% with VAT
VAT_PERCENT = 11
SETTLEMENT_DAYS = {"qris": 2, "bca": 1}


def vat_on(fee_idr: int) -> int:
    return fee_idr * VAT_PERCENT // 100


def open_order(world: World, order: Order, wanted_va_suffix: str | None = None) -> Order:
    if order.channel == "qris":
        order.code = codes.qris_text(order.reference, order.amount_idr)
    else:
        order.code = codes.va_number(world.store, order.channel, wanted_va_suffix)
    world.store.add_order(order)
    world.store.schedule(order.expires_at, "expire_order", order.id)
    return order


def open_unknown_order(world: World, provider: Provider, reference: str, amount_idr: int, channel: str) -> Order:
    """Open an order that Kasir never asked for."""
    order = Order(
        provider=provider,
        id=f"pr-{new_uuid()}" if provider == "xendit" else new_uuid(),
        reference=reference,
        channel=channel,
        amount_idr=amount_idr,
        expires_at=now() + timedelta(days=1),
    )
    return open_order(world, order)


def find_order(world: World, reference: str, provider: Provider | None = None) -> Order | None:
    store = world.store
    order = (
        store.newest_orders.get((provider, reference))
        or store.orders_by_code.get(reference)
        or store.records.orders.get(reference)
    )
    return order if order and provider in (None, order.provider) else None


def close_order(world: World, order: Order, status: Literal["paid", "expired", "cancelled"]) -> None:
    order.status, order.updated_at = status, now()
    world.store.open_orders.pop(order.id, None)


def expire(world: World, order: Order, *, notify: bool = True) -> None:
    if order.status != "open":
        return
    close_order(world, order, "expired")
    if notify and order.provider == "xendit":
        webhooks.announce(world, order.id, [xendit.order_webhook(order)])
    elif notify and not order.payment_ids:
        webhooks.announce(world, order.id, [midtrans.order_webhook(world.behaviour, order)])


def expire_if_due(world: World, order_id: str) -> None:
    order = world.records.orders[order_id]
    if order.expires_at <= now():  # the expiry may have been moved since this was scheduled
        expire(world, order)


def pay(world: World, order: Order, amount_idr: int, paid_at: datetime) -> Payment:
    # At Midtrans the first payment settles the order's own transaction, and any further one is a child.
    is_child = order.provider == "midtrans" and bool(order.payment_ids)
    fee_idr = amount_idr * QRIS_FEE_BASIS_POINTS // 10_000 if order.channel == "qris" else VA_FEE_IDR
    settlement_days = 0 if world.behaviour.instant_settlement else SETTLEMENT_DAYS.get(order.channel, 0)
    payment = Payment(
        provider=order.provider,
        id=order.id if order.provider == "midtrans" and not is_child else new_uuid(),
        order_id=order.id,
        reference=order.reference,
        child_reference=_child_reference(world, order, paid_at) if is_child else None,
        channel=order.channel,
        amount_idr=amount_idr,
        fee_idr=fee_idr,
        vat_idr=vat_on(fee_idr),
        late=paid_at > order.expires_at,
        paid_at=paid_at,
        settles_at=min(paid_at, now()) + timedelta(days=settlement_days),
    )
    order.payment_ids.append(payment.id)
    if order.status == "open" and not order.reusable:
        close_order(world, order, "paid")
    world.store.add_payment(payment)
    if payment.settles_at <= now():
        settle(world, payment.id)
    else:
        world.store.schedule(payment.settles_at, "settle_payment", payment.id)
    return payment


def settle(world: World, payment_id: str) -> None:
    payment = world.records.payments[payment_id]
    if payment.reversed:
        return
    payment.settled = True
    if payment.provider == "xendit":  # Midtrans's takings do not fund Iris
        world.store.post_to_balance(payment, payment.settles_at)
        world.store.touch(payment)


def reverse(world: World, payment: Payment) -> None:
    if payment.reversed:
        raise Refused(f"Payment {payment.id} is already reversed.")
    payment.reversed = True
    world.store.touch(payment)
    if payment.provider == "xendit" and payment.settled:
        world.store.post_to_balance(payment, now(), reversal=True)


def refund(payment: Payment, amount_idr: int) -> None:
    """Give a part of a Midtrans payment back to its payer. The last part makes it a full refund."""
    left_idr = payment.amount_idr - sum(payment.refunds_idr)
    if payment.provider != "midtrans" or payment.reversed or amount_idr > left_idr:
        raise Refused("Only what is left of a settled Midtrans payment can be refunded.")
    payment.refunds_idr.append(amount_idr)
    payment.reversed = amount_idr == left_idr


def webhook_for(world: World, payment: Payment) -> Webhook:
    order = world.records.orders[payment.order_id]
    if payment.provider == "xendit":
        return xendit.payment_webhook(order, payment)
    return midtrans.payment_webhook(world.behaviour, order, payment)


def _child_reference(world: World, order: Order, paid_at: datetime) -> str:
    stamp = int(paid_at.astimezone(UTC).strftime("%y%m%d%H%M%S%f")[:15])
    while f"{order.reference}-{stamp:015}" in world.store.child_payments:
        stamp += 1
    return f"{order.reference}-{stamp:015}"
