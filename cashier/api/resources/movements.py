"""What has happened to customers' money: the rows of their history page."""

from typing import Any

from marshmallow import Schema, fields

from cashier.api.cursors import ChangesQuery, changes_page, page_of
from cashier.api.endpoints import Resource
from cashier.api.fields import Money, Time, about, choice, nullable, optional, row_id
from cashier.core.money import rupiah
from cashier.db.transactions import NoSuchRow
from cashier.history import movement_types, movements
from cashier.history.movement_types import Kind, Status
from models.api import Scope

resource = Resource("movements", "Everything that has happened to customers' money, as their history page shows it.")


class BalanceChange(Schema):
    account_id = row_id(**about("The account or wallet."))
    amount = fields.Nested(Money, **about("Negative for a debit."))


class Movement(Schema):
    id = fields.String(**about("Unique, and never changes."))
    kind = choice(Kind, **about("What happened."))
    status = choice(Status, **about("`waiting` becomes `expired` at `expires_at`; `updated_at` soon follows."))
    reference = fields.String(**about("What the customer sees. Several movements can share it."))
    related_reference = fields.String(**nullable("A reversal's deposit, or a refund's payment."))
    customer_id = row_id(**about("Whose money it is."))
    account_id = row_id(**nullable("The account or wallet."))
    to_account_id = row_id(**nullable("For a move between the customer's own accounts."))
    method = fields.String(**nullable("How it was paid."))
    amount = fields.Nested(Money, **about("Negative when it leaves a balance, and then with the fee."))
    fee = fields.Nested(Money, **nullable("The broker's fee."))
    changes = fields.List(fields.Nested(BalanceChange), **about("What has been booked. Add these up, not `amount`."))
    paid = fields.Nested(Money, **nullable("The rupiah received."))
    returned = fields.Nested(Money, **nullable("The part of `paid` that the provider has refunded."))
    payout = fields.Nested(Money, **nullable("The rupiah of a withdrawal's payout."))
    expires_at = Time(**nullable("The end of the time to pay."))
    created_at = Time(**about("When it began."))
    updated_at = Time(**about("When it last changed."))


class MovementQuery(ChangesQuery):
    customer_id = row_id(**optional("Only this customer's movements."))


def _shown(movement: movement_types.Movement) -> dict[str, Any]:
    return {
        **vars(movement),
        "account_id": movement.account and movement.account.id,
        "to_account_id": movement.to_account and movement.to_account.id,
        "changes": [change._asdict() for change in movement.changes],
        "paid": None if movement.paid_idr is None else rupiah(movement.paid_idr),
        "returned": rupiah(movement.returned_idr) if movement.returned_idr else None,
        "payout": None if movement.payout_idr is None else rupiah(movement.payout_idr),
    }


@resource.endpoint("GET", "/movements", Scope.READ_MOVEMENTS, query=MovementQuery, returns=page_of(Movement))
def list_movements(query: dict[str, Any]) -> dict[str, Any]:
    """List movements

    In the order in which they last changed. A movement appears again each time that it changes.
    """
    rows, updated_at, position = movements.changed_since(None, query.get("customer_id"))
    return changes_page(rows, updated_at, position, query, lambda found: list(map(_shown, movements.describe(found))))


@resource.endpoint("GET", "/movements/<movement_id>", Scope.READ_MOVEMENTS, returns=Movement)
def get_movement(movement_id: str) -> dict[str, Any]:
    """Read a movement"""
    movement = movements.find(movement_id)
    if movement is None:
        raise NoSuchRow("Movement")
    return _shown(movement)
