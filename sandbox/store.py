"""The records with their indexes."""

import heapq
from collections import defaultdict
from datetime import datetime

from sandbox.records import BalanceLine, Chore, Deal, LineKind, Order, Payment, Payout, Provider, Records, now
from sandbox.timeline import Timeline

Movement = Payment | Payout


class Refused(Exception):
    """The sandbox was asked for something that it cannot do. The message says why."""


class Store:
    def __init__(self, records: Records) -> None:
        self.records = records
        self.deals_by_time: Timeline[int] = Timeline()
        self.deals_by_login: defaultdict[int, Timeline[int]] = defaultdict(Timeline)
        self.newest_orders: dict[tuple[Provider | None, str], Order] = {}
        self.orders_by_code: dict[str, Order] = {}
        self.open_orders: dict[str, Order] = {}
        self.child_payments: dict[str, Payment] = {}
        self.movements: dict[str, Movement] = {}  # by id and by transaction id
        self.movements_by_reference: defaultdict[str, list[Movement]] = defaultdict(list)
        self.movements_by_creation: defaultdict[tuple[Provider, type], Timeline[str]] = defaultdict(Timeline)
        self.movements_by_update: defaultdict[Provider, Timeline[str]] = defaultdict(Timeline)
        self.lines_by_time: defaultdict[Provider, Timeline[int]] = defaultdict(Timeline)
        for deal in records.deals.values():
            self.add_deal(deal)
        for order in records.orders.values():
            self.add_order(order)
        for payment in records.payments.values():
            self.add_payment(payment)
        for payout in records.payouts.values():
            self.add_payout(payout)
        for position, line in enumerate(records.balance_lines):
            self.lines_by_time[line.provider].add(line.at, position)

    def add_deal(self, deal: Deal) -> None:
        self.records.deals[deal.ticket] = deal
        self.deals_by_time.add(deal.booked_at, deal.ticket)
        self.deals_by_login[deal.login].add(deal.booked_at, deal.ticket)

    def remove_deal(self, deal: Deal) -> None:
        del self.records.deals[deal.ticket]
        self.deals_by_time.remove(deal.booked_at, deal.ticket)
        self.deals_by_login[deal.login].remove(deal.booked_at, deal.ticket)

    def add_order(self, order: Order) -> None:
        self.records.orders[order.id] = order
        self.newest_orders[order.provider, order.reference] = self.newest_orders[None, order.reference] = order
        self.orders_by_code[order.code] = order
        if order.status == "open":
            self.open_orders[order.id] = order

    def add_payment(self, payment: Payment) -> None:
        self.records.payments[payment.id] = payment
        if payment.child_reference:
            self.child_payments[payment.child_reference] = payment
        self._index(payment)

    def add_payout(self, payout: Payout) -> None:
        self.records.payouts[payout.id] = payout
        self._index(payout)

    def touch(self, movement: Movement) -> None:
        updates = self.movements_by_update[movement.provider]
        updates.remove(movement.updated_at, movement.id)
        movement.updated_at = now()
        updates.add(movement.updated_at, movement.id)

    def post_to_balance(self, movement: Movement, at: datetime, *, reversal: bool = False) -> None:
        principal_idr = movement.amount_idr if isinstance(movement, Payment) else -movement.amount_idr
        balances = self.records.balances_idr
        parts: dict[LineKind, int] = {"TRANSACTION": principal_idr, "FEE": -movement.fee_idr, "VAT": -movement.vat_idr}
        is_billed = movement.provider == "xendit" and self.records.behaviour.xendit_fee_deduction == "INDIRECT"
        for kind, amount_idr in parts.items():
            if not amount_idr or (is_billed and kind != "TRANSACTION"):
                continue
            signed_idr = -amount_idr if reversal else amount_idr
            balances[movement.provider] += signed_idr
            self.lines_by_time[movement.provider].add(at, len(self.records.balance_lines))
            self.records.balance_lines.append(
                BalanceLine(
                    provider=movement.provider,
                    movement_id=movement.id,
                    kind=kind,
                    reversal=reversal,
                    amount_idr=signed_idr,
                    balance_idr=balances[movement.provider],
                    at=at,
                )
            )

    def schedule(self, at: datetime, chore: Chore, id: str) -> None:
        heapq.heappush(self.records.chores, (at, chore, id))

    def _index(self, movement: Movement) -> None:
        self.movements[movement.id] = self.movements[movement.transaction_id] = movement
        self.movements_by_reference[movement.reference].append(movement)
        self.movements_by_creation[movement.provider, type(movement)].add(movement.created_at, movement.id)
        self.movements_by_update[movement.provider].add(movement.updated_at, movement.id)
