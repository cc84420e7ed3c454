"""That staff had to do only what the drill's own mistakes and faults call for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from bench.drill.judge.evidence import Evidence
from bench.drill.judge.expectations import Expectation
from bench.drill.judge.findings import Check, Finding, Harm
from bench.drill.record import Record


def check(record: Record, evidence: Evidence, expected: Sequence[Expectation]) -> Iterator[Finding]:
    """Report each pause, and each review item that the drill did not cause, even one that has closed itself."""
    kinds = defaultdict(list)
    for item in evidence.review_items:
        kinds[item.payment_id].append(item.kind)
    for each in expected:
        if each.review_kind and kinds[each.payment_row].count(each.review_kind) != 1:
            explanation = f"it should have one {each.review_kind} item, and has {kinds[each.payment_row]}"
            yield Finding(Harm.WRONG, Check.REVIEW, each.subject, explanation)

    caused = {(each.payment_row, each.review_kind) for each in expected}
    moved = {customer.id for customer in record.customers if customer.login in record.group_changes}
    for item in evidence.review_items:
        if item.kind == "group_changed" and item.customer_id in moved:
            if not item.resolved_at:
                yield Finding(Harm.STUCK, Check.GROUP, f"customer {item.customer_id}", "their login is still blocked")
        elif (item.payment_id, item.kind) not in caused and not (record.restores and _follows_a_restore(item)):
            yield Finding(Harm.NEEDED_STAFF, Check.REVIEW, f"{item.kind} of {item.reference}", str(item.evidence))
    yield from (Finding(Harm.NEEDED_STAFF, Check.REVIEW, f"pause of {p.scope}", p.reason) for p in evidence.pauses)
    yield from (Finding(Harm.NEEDED_STAFF, Check.PEOPLE, "an operator", what) for what in record.interventions)
    yield from (Finding(Harm.STUCK, Check.PEOPLE, *what.split(": ", 1)) for what in record.given_up)


def _follows_a_restore(item: Any) -> bool:
    """The procedure's check of open withdrawals, or a lost order's payment that Kasir tied to its deal by itself."""
    is_tied = item.kind == "unknown_reference" and "ticket" in item.evidence
    return item.resolved_at is not None and (item.kind == "maybe_paid_by_hand" or is_tied)
