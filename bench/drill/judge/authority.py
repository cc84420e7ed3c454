"""That each movement had the approvers that it needed, that they were different people, and that no cap was passed.

A sum counts only the withdrawals that Kasir must have counted: those approved earlier, and not yet being undone.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from bench.drill import terms
from bench.drill.judge.evidence import Evidence
from bench.drill.judge.expectations import Expectation
from bench.drill.judge.findings import Check, Finding, Harm
from bench.drill.judge.rates import Rates
from bench.drill.record import Record, Withdrawal


@dataclass(frozen=True)
class Approval:
    asked: Withdrawal
    at: datetime
    undone_at: datetime | None
    worth_idr: int  # at the lowest rate that Kasir may have used
    highest_rate: Decimal


def check(record: Record, evidence: Evidence, expected: Sequence[Expectation], rates: Rates) -> Iterator[Finding]:
    people = {clerk.id: clerk.person_id for clerk in record.clerks}
    yield from _check_approvals(record, evidence, rates, people)
    agreed = {row.subject for row in evidence.confirmations if len(_people(people, row.first_id, row.last_id)) == 2}
    moved = {entry.cause for entry in evidence.entries if entry.account_id}
    unfinished = {row.reference for row in evidence.unfinished}
    for each in expected:
        if not moved.isdisjoint(each.references) and unfinished.isdisjoint(each.references):
            for subject in set(each.confirmations) - agreed:
                yield Finding(Harm.WRONG, Check.AUTHORITY, each.subject, f"no two people agreed on {subject}")


def _people(people: dict[int, int], *clerk_ids: int | None) -> set[int]:
    return {people[clerk_id] for clerk_id in clerk_ids if clerk_id in people}


def _check_approvals(record: Record, evidence: Evidence, rates: Rates, people: dict[int, int]) -> Iterator[Finding]:
    of_customer: defaultdict[int, list[Approval]] = defaultdict(list)
    given_alone: defaultdict[int, list[Approval]] = defaultdict(list)
    for row in evidence.approvals:
        if (asked := record.withdrawals.get(row.reference)) is None:
            continue
        market = rates.market((row.approved_at, row.approved_at))
        rate = {"IDR": 1, "USD": max(min(market), asked.fixed_rate or 0)}.get(asked.currency, 0)
        approval = Approval(asked, row.approved_at, row.undone_at, int(asked.gross * rate), max(market))
        subject, theirs = f"withdrawal {asked.reference}", of_customer[asked.customer.id]
        theirs.append(approval)

        used = sum(each.asked.gross for each in _counted(theirs) if each.asked.source_id == asked.source_id)
        if asked.cap and used > asked.cap:
            yield Finding(
                Harm.WRONG, Check.CAP, subject, f"it brings the account to {used}, past its cap of {asked.cap}"
            )

        clerk_ids = {row.first_id, row.last_id} - {None}
        if not clerk_ids or not clerk_ids <= record.approvers[asked.reference]:
            yield Finding(Harm.WRONG, Check.AUTHORITY, subject, f"its approvers {clerk_ids} did not press Approve")
        elif len(approvers := _people(people, *clerk_ids)) == 1:
            (person_id,) = approvers
            given_alone[person_id].append(approval)
            for reason in _reasons_for_two(record, person_id, theirs, given_alone[person_id]):
                yield Finding(Harm.WRONG, Check.AUTHORITY, subject, f"one person approved it, although {reason}")


def _counted(approvals: Sequence[Approval]) -> list[Approval]:
    """Return the last approval, and those before it that still counted at its time."""
    *earlier, last = approvals
    return [*(each for each in earlier if each.undone_at is None or each.undone_at > last.at), last]


def _reasons_for_two(
    record: Record, person_id: int, of_customer: Sequence[Approval], given_alone: Sequence[Approval]
) -> Iterator[str]:
    approval = of_customer[-1]
    asked, customer = approval.asked, approval.asked.customer
    if asked.currency not in terms.SECOND_APPROVAL_ABOVE:
        yield "it has no value in rupiah"
        return
    threshold_idr = terms.SECOND_APPROVAL_ABOVE[asked.currency] * (1 if asked.refunds else approval.highest_rate)
    if (total_idr := sum(each.worth_idr for each in _counted(of_customer))) > threshold_idr:
        yield f"it brings the customer's day to Rp {total_idr}"
    if (total_idr := sum(each.worth_idr for each in _counted(given_alone))) > record.lone_approval_limit_idr:
        yield f"it brings what they approved alone to Rp {total_idr}"
    reviewer = customer.profile.reviewer
    is_first_payout = not asked.to_wallet and all(each.asked.to_wallet for each in of_customer[:-1])
    if is_first_payout and reviewer is not None and record.clerks[reviewer].person_id == person_id:
        yield "they alone had approved its destination"
    if customer in record.dealer_deals.values():
        yield "a dealer's deposit was unexplained"
