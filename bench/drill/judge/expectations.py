"""What each request should have done, worked out from the broker's terms and from what the providers say."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from bench.drill import record as terms
from bench.drill.judge.evidence import Evidence
from bench.drill.record import Fate, Investment, Paid, Record, Transfer, Withdrawal
from sandbox.payouts import NO_FUNDS_CODES
from sandbox.records import Payout

Move = tuple[int, Decimal]  # an account, and the dollars that it gains
SentPayout = tuple[str, int]  # a bank account, and rupiah
NOTHING = Decimal(0)
UNRELEASED = ("queued", "cancelled")  # Iris holds these, and no money has left


@dataclass(frozen=True)
class Expectation:
    subject: str
    references: Sequence[str]  # the references under which Kasir records it
    moves: Sequence[Move] = ()
    may_be_void: bool = False  # it was called off, perhaps before anything had moved
    payouts: Sequence[SentPayout] = ()
    facts: dict[str, tuple[object, object]] = field(default_factory=dict)  # what Kasir says, and what it should
    fee: Decimal = NOTHING
    invested: Decimal = NOTHING
    suspense_idr: int = 0


def withdrawal_of(payout: Payout) -> str:
    """Return the withdrawal's reference. A later attempt adds `R` and its number to those ten characters."""
    return payout.reference[:10]


def is_a_real_try(payout: Payout) -> bool:
    """Return False for a payout that was never released, or that failed for lack of funds and must be sent again."""
    is_unfunded = payout.status == "failed" and payout.failure_code == NO_FUNDS_CODES[payout.provider]
    return payout.status not in UNRELEASED and not is_unfunded


def of(record: Record, evidence: Evidence) -> list[Expectation]:
    payouts = defaultdict(list)
    for payout in evidence.payouts:
        if is_a_real_try(payout):
            payouts[withdrawal_of(payout)].append(payout)
    reversed_ids = {payment.id for payment in evidence.payments if payment.reversed}
    recorded = {(row.provider, row.payment_id): row for row in evidence.recorded_payments}
    reviews = defaultdict(list)
    for item in evidence.review_items:
        reviews[item.payment_id].append(item.kind)
    states = defaultdict(lambda: "unknown to Kasir", {row.reference: row.state for row in evidence.requests})
    results = {row.reference: Decimal(row.result) for row in evidence.requests if row.result}

    expected = []
    for paid in record.payments:
        row = recorded.get((paid.provider, paid.payment_id))
        said = (row.amount_idr, row.state) if row else None
        deposits = row.deposits if row else []
        expected.append(_payment(paid, paid.payment_id in reversed_ids, said, deposits, reviews[paid.payment_id]))
    expected += [_withdrawal(w, payouts[w.reference], states[w.reference]) for w in record.withdrawals.values()]
    expected += [_transfer(transfer, states[transfer.reference]) for transfer in record.transfers]
    return expected + [_investment(i, states[i.reference], results.get(i.reference)) for i in record.investments]


def _cents(hundredths: Decimal) -> Decimal:
    return Decimal(int(hundredths)).scaleb(-2)


def _payment(paid: Paid, is_reversed: bool, said: object, deposits: list[str], reviews: list[str]) -> Expectation:
    subject = f"{paid.provider} payment {paid.payment_id} to {paid.reference}"
    state = "reversed" if is_reversed else "suspense" if paid.mistake else "placed"
    facts: dict[str, tuple[object, object]] = {"its record": (said, (paid.amount_idr, state))}
    if paid.mistake:
        facts["its review items"] = (reviews, [f"{paid.mistake}_payment"])
        return Expectation(subject, deposits, facts=facts, suspense_idr=paid.amount_idr)
    dollars = _cents(paid.amount_idr * 10_000 // (terms.USD_IDR * (100 + terms.SPREAD_PERCENT)))
    moves = [(paid.account_id, dollars), *[(paid.account_id, -dollars)] * is_reversed]
    return Expectation(subject, deposits, moves, may_be_void=is_reversed, facts=facts)


def _withdrawal(asked: Withdrawal, payouts: list[Payout], state: str) -> Expectation:
    subject, references = f"withdrawal {asked.reference}", [asked.reference]
    gross = asked.amount + terms.WITHDRAWAL_FEE
    debit, refund = (asked.source_id, -gross), (asked.source_id, gross)
    if asked.fate in (Fate.CANCEL, Fate.REJECT) or (asked.fate is Fate.RACE and state == "cancelled"):
        ended = "rejected" if asked.fate is Fate.REJECT else "cancelled"
        return Expectation(subject, references, [debit, refund], True, facts={"its state": (state, ended)})

    is_paid: dict[str, tuple[object, object]] = {"its state": (state, "paid")}
    if asked.to_wallet:
        moves = [debit, (asked.customer.wallet_id, asked.amount)]
        return Expectation(subject, references, moves, facts=is_paid, fee=terms.WITHDRAWAL_FEE)
    sent = [(asked.customer.bank_account, int(asked.amount * terms.USD_IDR * (100 - terms.SPREAD_PERCENT) // 100))]
    if payouts and all(payout.status in ("failed", "reversed") for payout in payouts):
        came_back = "failed" if state == "failed" else "returned"
        return Expectation(subject, references, [debit, refund], payouts=sent, facts={"its state": (state, came_back)})
    return Expectation(subject, references, [debit], payouts=sent, facts=is_paid, fee=terms.WITHDRAWAL_FEE)


def _transfer(asked: Transfer, state: str) -> Expectation:
    fee = _cents(asked.amount * terms.TRANSFER_FEE_PERCENT)
    moves = [(asked.customer.wallet_id, -asked.amount - fee), (asked.customer.account_id, asked.amount)]
    subject = f"transfer {asked.reference}"
    return Expectation(subject, [asked.reference], moves, facts={"its state": (state, "completed")}, fee=fee)


def _investment(asked: Investment, state: str, result: Decimal | None) -> Expectation:
    subject, references, account_id = f"investment {asked.reference}", [asked.reference], asked.customer.account_id
    debit, refund = (account_id, -asked.principal), (account_id, asked.principal)
    if asked.result is None:
        return Expectation(subject, references, [debit, refund], True, facts={"its state": (state, "cancelled")})
    facts: dict[str, tuple[object, object]] = {"its state": (state, "active"), "its result": (result, asked.result)}
    return Expectation(subject, references, [debit], facts=facts, invested=asked.principal)
