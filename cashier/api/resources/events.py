"""The events in order, for a receiver that has missed some."""

import json
from typing import Annotated, Any

from marshmallow import Schema, fields
from pydantic import Field, TypeAdapter

from cashier.api import cursors
from cashier.api.endpoints import Resource
from cashier.api.fields import Money, about, choice, nullable, optional
from cashier.events import feed
from cashier.web.request_checks import BIGINT_MAX
from models.api import Scope
from models.events import EventType

resource = Resource("events", "What has happened, in order. Kasir also posts each event to the broker's endpoints.")

CURSOR = TypeAdapter(tuple[Annotated[int, Field(ge=0, le=BIGINT_MAX)], str])
# For the OpenAPI document's `webhooks`.
WEBHOOK = {
    "post": {
        "summary": "An event, posted to each of the broker's endpoints",
        "parameters": [
            {"name": name, "in": "header", "required": True, "description": about_it, "schema": {"type": "string"}}
            for name, about_it in {
                "webhook-id": "The event's `id`.",
                "webhook-timestamp": "When this attempt was made, in Unix seconds.",
                "webhook-signature": "One or more Standard Webhooks `v1` signatures, separated by spaces.",
            }.items()
        ],
        "requestBody": {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Event"}}}},
        "responses": {"2XX": {"description": "The event is taken. Any other answer is retried for three days."}},
    }
}


class AsPublished(fields.Nested):
    """The schema describes the value, which is given exactly as the endpoints got it."""

    def _serialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        return value


def _may_be_null(description: str) -> dict[str, Any]:
    return {**optional(description), "allow_none": True}


class EventData(Schema):
    customer_id = fields.Integer(**about("The customer's `id`."))
    external_id = fields.String(**nullable("The customer's id in your CRM."))
    reference = fields.String(**optional("`deposit.*`, `withdrawal.*`: its own. `payment.held`: what was paid to."))
    account_id = fields.Integer(**_may_be_null("All but `verification.*`. Null for the refund of a held payment."))
    method = fields.String(**optional("`deposit.*` but `partly_refunded`, and `payment.held`: how it was paid."))
    paid = fields.Nested(Money, **optional("The same types as `method`: what the customer paid."))
    refunded = fields.Nested(Money, **optional("`deposit.partly_refunded`: what the provider gave back this time."))
    amount = fields.Nested(
        Money,
        **_may_be_null(
            "In the account's currency. `deposit.*`: what the deposit bought, or for `partly_refunded` what is taken "
            "back; null if it was never converted. `withdrawal.*`: what is withdrawn, without the fee."
        ),
    )
    ticket = fields.Integer(**_may_be_null("`deposit.*` but `partly_refunded`: the MT5 deal that credited it."))
    fee = fields.Nested(Money, **optional("`withdrawal.*`: taken from the account as well as `amount`."))
    payout = fields.Nested(Money, **_may_be_null("`withdrawal.*`: the rupiah to be paid out, once approved."))
    wallet_id = fields.Integer(**_may_be_null("`withdrawal.*`: the wallet that it goes to, if it goes to one."))
    failure_code = fields.String(**_may_be_null("`withdrawal.*`: the provider's or MT5's reason for a failure."))
    level = fields.String(**_may_be_null("`verification.*`: the level given, once approved."))
    account_type = fields.String(**optional("`login.ready`: `LIVE` or `DEMO`."))
    login = fields.String(**optional("`login.ready`: the MetaTrader login."))
    server = fields.String(**optional("`login.ready`: the name of its server."))


class Event(Schema):
    id = fields.String(**about("The same in every delivery of this event. Skip an id that you have handled."))
    type = choice(EventType, **about("What happened."))
    timestamp = fields.String(**about("When it happened.", format="date-time"))
    data = AsPublished(EventData, **about("The facts as they were then. Each says which types have it."))


@resource.endpoint("GET", "/events", Scope.READ_EVENTS, query=cursors.PageQuery, returns=cursors.page_of(Event))
def list_events(query: dict[str, Any]) -> dict[str, Any]:
    """List events, oldest first

    Following `next_cursor` gives every event once, with no gaps. With no cursor, the list starts at the oldest event
    that is kept. The answer is 410 with `cursor_expired` if events after the cursor have been pruned, and with
    `cursor_before_restore` if a restore of the database lost the cursor's event.
    """
    cursor = feed.Cursor(*cursors.decode(query["cursor"], CURSOR)) if "cursor" in query else None
    page = feed.read(cursor, query["limit"])
    events = [json.loads(body) for body in page.bodies]
    return {"data": events, "has_more": page.has_more, "next_cursor": cursors.encode(*page.cursor)}
