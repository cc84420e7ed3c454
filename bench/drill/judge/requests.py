"""What each withdrawal, transfer, investment and SPOT top-up should have done."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from bench.drill import terms
from bench.drill.judge.evidence import Evidence
from bench.drill.judge.expectations import Expectation, Payee, Told
from bench.drill.judge.findings import Check, Harm
from bench.drill.judge.rates import Rates
from bench.drill.record import Fate, Investment, Record, TopUp, Transfer, Withdrawal
from sandbox.payouts import NO_FUNDS_CODES
from sandbox.records import Payout

UNRELEASED = ("queued", "cancelled")  # Iris holds these, and no money has left


def withdrawal_of(payout: Payout) -> str:
    """Return the withdrawal's reference. A later attempt adds `R` and its number to those ten characters."""
    return payout.reference[:10]


def is_a_real_try(payout: Payout) -> bool:
    """Leave out a payout that was never released, or that failed for the broker's lack of funds and must go again."""
    is_unfunded = payout.status == "failed" and payout.failure_code == NO_FUNDS_CODES[payout.provider]
    return payout.status not in UNRELEASED and not is_unfunded


def expectations(record: Record, evidence: Evidence, rates: Rates) -> Iterator[Expectation]:
    payouts = defaultdict(list)
    for payout in filter(is_a_real_try, evidence.payouts):
        payouts[withdrawal_of(payout)].append(payout)
    states = defaultdict(lambda: "unknown to Kasir", {row.reference: row.state for row in evidence.requests})
    results = {row.reference: Decimal(row.result) for row in evidence.requests if row.result}
    approvals = {row.reference: row for row in evidence.approvals}
    for reference, asked in list(record.withdrawals.items()):
        ending = _ending(asked, states[reference], payouts[reference], reference in record.capped)
        expected = _withdrawal(asked, ending, approvals.get(reference), rates)
        expected.compare("its state", states[reference], ending)
        yield expected
    yield from (_transfer(each, states[each.reference]) for each in record.transfers)
    yield from (_top_up(each, states[each.reference]) for each in record.top_ups)
    yield from (_investment(each, states[each.reference], results.get(each.reference)) for each in record.investments)


def _ending(asked: Withdrawal, state: str, payouts: Sequence[Payout], is_capped: bool) -> str:
    if asked.fate is Fate.CANCEL or (asked.fate is Fate.RACE and state == "cancelled"):
        return "cancelled"
    if asked.fate is Fate.REJECT or (is_capped and state == "rejected"):
        return "rejected"
    if payouts and all(payout.status in ("failed", "reversed") for payout in payouts):
        return "failed" if state == "failed" else "returned"
    return "paid"


def _withdrawal(asked: Withdrawal, ending: str, approval: Any, rates: Rates) -> Expectation:
    customer, is_sent = asked.customer, ending not in ("cancelled", "rejected")
    expected = Expectation(f"withdrawal {asked.reference}", [asked.reference], asked.currency, may_be_void=not is_sent)
    if asked.source_id:
        expected.moves = [(asked.source_id, -asked.gross)]
        if ending != "paid":
            expected.moves.append((asked.source_id, asked.gross))
        elif asked.to_wallet:
            expected.moves.append((customer.wallet_id, asked.amount))
    if ending == "paid":
        expected.fee = asked.fee
    if is_sent and not asked.to_wallet and customer.profile.is_spot:
        expected.confirmations.append(asked.reference)
        expected.spot_received = -asked.amount
    elif is_sent and not asked.to_wallet:
        expected.payee = Payee(customer.profile.bank, customer.bank_account, customer.name)
        expected.payout_idr = _payout_idr(expected, asked, approval, rates) if approval else 0
    if is_sent and not approval:
        expected.compare("its approval", "missing", "given")
    expected.events = list(_withdrawal_events(asked, ending, expected.payout_idr))
    return expected


def _payout_idr(expected: Expectation, asked: Withdrawal, approval: Any, rates: Rates) -> int:
    fixed_rate = Decimal(1) if asked.refunds else asked.fixed_rate
    allowed = {fixed_rate} if fixed_rate else rates.withdrawal((approval.approved_at, approval.approved_at))
    amounts_idr = {int(asked.amount * rate) for rate in allowed}
    if approval.amount_idr in amounts_idr:
        return int(approval.amount_idr)
    expected.find(Harm.WRONG, Check.RATE, f"it pays Rp {approval.amount_idr}, not one of {sorted(amounts_idr)}")
    return min(amounts_idr)


def _withdrawal_events(asked: Withdrawal, ending: str, payout_idr: int | None) -> Iterator[Told]:
    facts: dict[str, object] = {
        "customer_id": asked.customer.id,
        "account_id": asked.source_id,
        "wallet_id": asked.customer.wallet_id if asked.to_wallet else None,
        "amount": (asked.amount, asked.currency),
        "fee": (asked.fee, asked.currency),
    }
    is_sent = ending not in ("cancelled", "rejected")
    priced = facts | {"payout": (payout_idr, "IDR")} if payout_idr else facts
    if not asked.refunds:
        yield Told("withdrawal.requested", asked.reference, facts)
    yield Told("withdrawal.held", asked.reference, facts, is_sent)
    yield from (Told(f"withdrawal.{state}", asked.reference, priced, is_sent) for state in ("approved", "sending"))
    yield Told("withdrawal.unknown", asked.reference, priced, is_required=False)
    if ending == "returned":
        yield Told("withdrawal.paid", asked.reference, priced, is_required=False)
    yield Told(f"withdrawal.{ending}", asked.reference, priced)


def _transfer(asked: Transfer, state: str) -> Expectation:
    customer, currency = asked.customer, asked.customer.profile.currency
    fee = terms.transfer_fee(asked.amount, currency)
    moves = [(customer.wallet_id, -asked.amount - fee), (customer.account_id, asked.amount)]
    expected = Expectation(f"transfer {asked.reference}", [asked.reference], currency, moves, fee=fee)
    expected.compare("its state", state, "completed")
    return expected


def _top_up(sent: TopUp, state: str) -> Expectation:
    customer, money = sent.customer, (sent.arrived, "USDT")
    expected = Expectation(f"top-up {sent.reference}", [sent.reference], "USDT", [(customer.wallet_id, sent.arrived)])
    expected.spot_received, expected.confirmations = sent.arrived, [sent.reference]
    facts = {"customer_id": customer.id, "account_id": customer.wallet_id, "paid": money, "amount": money}
    expected.events = [Told("deposit.credited", sent.reference, facts)]
    expected.compare("its state", state, "credited")
    return expected


def _investment(asked: Investment, state: str, result: Decimal | None) -> Expectation:
    account_id = asked.customer.account_id
    expected = Expectation(f"investment {asked.reference}", [asked.reference], may_be_void=asked.result is None)
    expected.moves = [(account_id, -asked.principal)]
    if asked.result is None or asked.matures:
        expected.moves.append((account_id, asked.principal + (asked.result or 0)))
    else:
        expected.invested = asked.principal
    if asked.result is not None:
        expected.confirmations = [asked.reference]
    expected.compare("its result", result, asked.result, Harm.LOST if result is None else Harm.WRONG)
    expected.compare(
        "its state", state, "cancelled" if asked.result is None else "completed" if asked.matures else "active"
    )
    return expected
