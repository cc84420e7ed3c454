"""That the broker's endpoint got each event, signed, with the right facts and under one id, and got no other."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from bench.drill.judge.evidence import Evidence
from bench.drill.judge.expectations import Expectation, Told
from bench.drill.judge.findings import Check, Finding, Harm
from bench.drill.judge.movements import reference_of
from bench.drill.record import Record

# Any other type happens once for a reference, so a receiver that skips the ids it has seen acts on it once.
RECURRING = {
    "deposit.partly_refunded",
    "payment.held",
    "withdrawal.approved",
    "withdrawal.sending",
    "withdrawal.unknown",
}

Key = tuple[str, str]  # a reference or a login, and a type


def check(record: Record, evidence: Evidence, expected: Sequence[Expectation]) -> Iterator[Finding]:
    wanted: defaultdict[Key, list[tuple[str, Told]]] = defaultdict(list)
    for subject, told in _all_told(record, expected):
        wanted[told.reference, told.type].append((subject, told))
    received: defaultdict[Key, list[dict[str, Any]]] = defaultdict(list)
    for delivery in evidence.events:
        event = json.loads(delivery.body)
        received[delivery.reference or str(event["data"].get("login")), event["type"]].append(event)
        if not delivery.is_verified or delivery.headers["webhook-id"] != event["id"]:
            yield Finding(Harm.WRONG, Check.EVENT, event["id"], "its signature or its id is false")

    deals = {(reference_of(deal), deal.ticket) for deal in evidence.deals if deal.amount > 0}
    dealt = {reference for reference, _ in deals}
    for (reference, event_type), events in received.items():
        allowed = wanted.get((reference, event_type), [])
        subject = allowed[0][0] if allowed else reference
        if event_type not in RECURRING and len({event["id"] for event in events}) > 1:
            yield Finding(Harm.DUPLICATED, Check.EVENT, subject, f"{event_type} came under several ids")
        for data in (event["data"] for event in events):
            is_on_mt5 = event_type == "deposit.credited" and reference in dealt
            if not any(_fits(data, told) for _, told in allowed) or (
                is_on_mt5 and (reference, data["ticket"]) not in deals
            ):
                yield Finding(Harm.WRONG, Check.EVENT, subject, f"{event_type} is untrue: {data}")
                break

    waiting = {row.reference for row in (*evidence.undelivered, *evidence.unfinished)}
    for key, allowed in wanted.items():
        for subject, told in allowed:
            has_come = any(_fits(event["data"], told) or len(allowed) == 1 for event in received.get(key, ()))
            if told.is_required and not has_come:
                harm = Harm.STUCK if told.reference in waiting else Harm.LOST
                yield Finding(harm, Check.EVENT, subject, f"{told.type} has not come")


def _all_told(record: Record, expected: Sequence[Expectation]) -> Iterator[tuple[str, Told]]:
    for customer in record.customers:
        if customer.login:
            facts = {"customer_id": customer.id, "account_id": customer.account_id}
            yield f"login {customer.login}", Told("login.ready", str(customer.login), facts)
    yield from ((each.subject, told) for each in expected for told in each.events)


def _fits(data: Mapping[str, Any], told: Told) -> bool:
    def plain(fact: Any) -> object:
        return (Decimal(fact["amount"]), fact["currency"]) if isinstance(fact, dict) else fact

    return all(name in data and plain(data[name]) == true for name, true in told.facts.items())
