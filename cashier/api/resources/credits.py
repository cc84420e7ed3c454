"""Sending a batch of credits for staff to confirm."""

from typing import Any

from flask import abort
from marshmallow import Schema, fields, validate
from sqlalchemy import select

from cashier.api.authentication import current_key
from cashier.api.endpoints import Resource
from cashier.api.fields import GivenMoney, Money, Parsed, Time, about, choice, nullable, optional, row_id
from cashier.core import money
from cashier.credits import batches, receiving
from cashier.parsing.identity import read_crm_code
from cashier.parsing.records import Faults
from cashier.web import problems
from cashier.web.access import body_limit
from cashier.web.body_limits import MAX_TEXT_BYTES
from models import credits as models
from models.api import Scope
from models.base import db
from models.operations import OperationState
from models.policy import currency_of

resource = Resource("credits", "Batches of credits, such as partners' commissions. Two members of staff decide each.")

NAME = "Your own name for the batch. A name is paid once, whatever the key or the Idempotency-Key."


class NewCredit(Schema):
    customer_id = row_id(**optional("Give this or `external_id`."))
    external_id = Parsed(read_crm_code, **optional("The CRM's id for the customer."))
    amount = fields.Nested(GivenMoney, **about("In the currency of the customer's LIVE account."))


class NewBatch(Schema):
    name = Parsed(receiving.read_name, **about(NAME, examples=["Commissions, December 2026"]))
    credits = fields.List(
        fields.Nested(NewCredit), validate=validate.Length(1, receiving.MOST_CREDITS), **about("One for each customer.")
    )


class Credit(Schema):
    reference = fields.String(**about("Its movement will carry this."))
    customer_id = row_id(**about("Who receives it."))
    account_id = row_id(**about("Their LIVE account."))
    amount = fields.Nested(Money, **about("What is credited."))
    operation = choice(OperationState, **nullable("`done` once it is on the account. Null until staff confirm."))


class Batch(Schema):
    reference = fields.String(**about("Kasir's name for the batch."))
    name = fields.String(**about(NAME))
    state = choice(models.BatchState, **about("`received` until two members of staff have confirmed it."))
    totals = fields.List(fields.Nested(Money), **about("One for each currency."))
    credits = fields.List(fields.Nested(Credit), **about("The largest amount first."))
    created_at = Time(**about("When it was received."))


def _shown(batch: models.CreditBatch) -> dict[str, Any]:
    rows = db.session.execute(select(models.Credit.__table__).filter_by(batch_id=batch.id).order_by("id")).all()
    outcomes = batches.outcomes(batch, [row.reference for row in rows])
    return {
        **{name: getattr(batch, name) for name in ("reference", "name", "state", "created_at")},
        "totals": batches.totals_of(batch),
        "credits": [
            {
                **row._asdict(),
                "amount": money.Money(row.amount, currency_of(row.denomination)),
                "operation": outcomes.get(row.reference),
            }
            for row in rows
        ],
    }


@resource.endpoint("POST", "/credits", Scope.WRITE_CREDITS, body=NewBatch, returns=Batch)
@body_limit(MAX_TEXT_BYTES)
def propose_credits(body: dict[str, Any]) -> dict[str, Any]:
    """Propose a batch of credits

    Nothing is credited until one member of staff has proposed the batch and another has confirmed it. If any credit is
    at fault, the whole batch is refused.
    """
    lines = []
    for index, credit in enumerate(body["credits"]):
        amount = money.Money(**credit.pop("amount"))
        lines.append(receiving.Line(index, credit, amount))
    faults = Faults()
    checked = receiving.check(lines, faults)
    if faults.found:
        abort(problems.invalid({f"credits.{each.row}.{each.column}": each.message for each in faults.found}))
    return _shown(receiving.store(body["name"], checked, current_key()))


@resource.endpoint("GET", "/credits/<reference>", Scope.WRITE_CREDITS, returns=Batch)
def get_credits(reference: str) -> dict[str, Any]:
    """Read a batch of credits"""
    return _shown(batches.by_reference(reference))
