"""That the close which follows the drill says what is owed and what is held, and finds nothing unexplained."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal

from bench.drill.judge.evidence import Evidence
from bench.drill.judge.expectations import Expectation
from bench.drill.judge.findings import Check, Finding, Harm
from bench.drill.judge.totals import bank_balances, received_idr
from bench.drill.record import FED_BANK, Record

ROUNDING_IDR = 10  # each line's value is rounded down, for each rate in it

Figures = defaultdict[tuple[str, str, str], Decimal]  # by part, source and currency


def check(record: Record, evidence: Evidence, expected: Sequence[Expectation]) -> list[Finding]:
    if len(evidence.closes) < 2 or not evidence.closes[-1].is_complete:  # the scene took the first
        return [Finding(Harm.LOST, Check.CLOSE, "the close", "it is missing or incomplete")]
    differences = _differences(record, evidence, expected)
    return [
        Finding(Harm.WRONG, Check.CLOSE, "the close", f"{what} is {said}, not {true}")
        for what, said, true in differences
        if said != true
    ]


def _differences(
    record: Record, evidence: Evidence, expected: Sequence[Expectation]
) -> Iterator[tuple[str, object, object]]:
    close = evidence.closes[-1]
    (owed, owed_idr), held = _owed(record, evidence, expected), _held(evidence, expected)
    said: Figures = defaultdict(Decimal)
    for line in evidence.close_lines:
        if line.close_id == close.id:
            said[line.part, "" if line.part == "logins" else line.source, line.currency] += line.amount
            yield f"what is unexplained at {line.source}", line.unexplained or 0, 0
    true = owed | held
    for figure in sorted({*said, *true}):
        yield " ".join(filter(None, figure)), said[figure], true.get(figure, 0)
    if not 0 <= owed_idr - close.owed_idr <= ROUNDING_IDR:
        yield "the value of what is owed", close.owed_idr, owed_idr
    yield "the value of what is held", close.held_idr, sum(amount for key, amount in held.items() if key[2] == "IDR")
    yield "the number of logins", close.logins, len(evidence.logins)
    yield "the number of logins that do not roll forward", close.unexplained_logins, 0
    by_dealers = [deal for deal in evidence.deals if deal.ticket in record.dealer_deals]
    listed = Counter((deal.ticket, record.dealer_deals[deal.ticket].account_id, deal.amount) for deal in by_dealers)
    yield "the list of dealers' deals", Counter(map(tuple, evidence.dealer_deals)), listed


def _owed(record: Record, evidence: Evidence, expected: Sequence[Expectation]) -> tuple[Figures, Decimal]:
    """Return the figures and their value in rupiah. The judge has already checked the balances that they add up."""
    owed: Figures = defaultdict(Decimal)
    market, balances = record.rates[-1][1], {account.id: account.balance for account in evidence.accounts}
    on_mt5 = {login.login: login.balance for login in evidence.logins}
    invested: defaultdict[int, Decimal] = defaultdict(Decimal)
    for each in expected:
        if each.invested:
            invested[each.moves[0][0]] += each.invested
    value_idr = owed["suspense", "", "IDR"] = Decimal(sum(each.suspense_idr for each in expected))
    for customer in record.customers:
        profile, account_rate = customer.profile, customer.profile.fixed_rate or market
        in_account = on_mt5[customer.login] / profile.multiplier if customer.login else balances[customer.account_id]
        for part, amount, rate in (
            ("logins" if customer.login else "kasir_accounts", in_account, account_rate),
            ("investments", invested[customer.account_id], account_rate),
            ("wallets", balances[customer.wallet_id], market),
        ):
            owed[part, "", profile.currency] += amount
            value_idr += 0 if profile.is_spot else amount * rate
    return owed, value_idr


def _held(evidence: Evidence, expected: Sequence[Expectation]) -> Figures:
    held: Figures = defaultdict(Decimal)
    read = {FED_BANK, *(line.bank for line in evidence.bank_lines)}  # no file is uploaded for an empty statement
    for name, balance in bank_balances(evidence).items():
        held["bank" if name.split("-")[1] in read else "by_the_books", name, "IDR"] += balance
    for provider, balance_idr in evidence.balances_idr.items():
        held["provider_balance", provider, "IDR"] += balance_idr
    for payment in evidence.payments:
        if payment.provider == "xendit" and not payment.settled and not payment.reversed:
            held["unsettled", "xendit", "IDR"] += payment.amount_idr - payment.fee_idr - payment.vat_idr
    held["unsettled", "midtrans", "IDR"] += received_idr(evidence, "midtrans")  # no report has given their fees
    held["by_the_books", "bank", "USDT"] += sum(each.spot_received for each in expected)
    return held
