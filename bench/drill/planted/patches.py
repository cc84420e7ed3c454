"""The planted faults. Each replaces one of the product's functions, and fails if that function has moved."""

import itertools
import pkgutil
import uuid
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from typing import Any
from unittest import mock

from cashier.core.times import now
from cashier.operation_runner.outcomes import Outcome, Result

Function = Callable[..., Any]


def _set(target: str, stand_in: object) -> None:
    mock.patch(target, stand_in).start()


def _answer(target: str, answer: object) -> None:
    _set(target, lambda *_, **__: answer)


def _wrap(target: str, wrapper: Function) -> None:
    """Call `wrapper` in place of the target, with the original as its first argument."""
    original = pkgutil.resolve_name(target)
    _set(target, lambda *arguments, **options: wrapper(original, *arguments, **options))


# Withdrawals


def bri_payouts_go_to_bni() -> None:
    def payout_request(original: Function, *fields: Any) -> object:
        request = original(*fields)
        return replace(request, bank="bni") if request.bank == "bri" else request

    _wrap("cashier.withdrawals.payout_routing.PayoutRequest", payout_request)


def no_second_approver() -> None:
    _answer("cashier.withdrawals.second_approval.is_needed", False)


def a_deputy_is_a_second_person() -> None:
    def objection_to(original: Function, proposal: Any, by: Any) -> object:
        return None if by.sponsor_id else original(proposal, by)

    _wrap("cashier.controls.two_person.objection_to", objection_to)


def no_caps() -> None:
    _answer("cashier.withdrawals.caps.require_room", None)


def no_percentage_fee() -> None:
    _answer("cashier.withdrawals.requests.percent_of", Decimal(0))


def refunds_are_doubled() -> None:
    def request(original: Function, flow: Any, *fields: Any, **options: Any) -> None:
        *whose, amount = fields
        original(flow, *whose, 2 * amount if flow.name == "REFUND" else amount, **options)

    _wrap("cashier.accounts.operations.request", request)


def payouts_have_no_key() -> None:
    _set("models.withdrawals.Withdrawal.payout_key", property(lambda _: str(uuid.uuid4())))


# Deposits and rates


def fixed_rates_are_ignored() -> None:
    def deposit_quote(original: Function, market: Any, code: str, _fixed_rate: Any, *at: Any) -> object:
        return original(market, code, None, *at)

    _wrap("cashier.rates.quotes.Market.deposit_quote", deposit_quote)


def a_quote_outlasts_any_rise() -> None:
    def rate_for(original: Function, deposit: Any, paid_at: Any, market: Any) -> object:
        quote = original(deposit, paid_at, market)
        return replace(quote, rate=deposit.rate) if quote and deposit.rate else quote

    _wrap("cashier.deposits.crediting._rate_for", rate_for)


def partial_refunds_take_half() -> None:
    def book_part(original: Function, deposit: Any, reference: str, owed: Any) -> None:
        original(deposit, reference, replace(owed, amount=round(owed.amount / 2, 2)))

    _wrap("cashier.deposits.debts.book_part", book_part)


def the_api_ignores_its_key() -> None:
    _set("cashier.api.idempotency.given_key", lambda: str(uuid.uuid4()))


def the_close_forgets_wallets() -> None:
    def lines(original: Function, *arguments: Any) -> list[Any]:
        return [line for line in original(*arguments) if line.part != "wallets"]

    _wrap("cashier.accounting.owed.lines", lines)


def events_misstate_amounts() -> None:
    def tidy(original: Function, fact: Any) -> object:
        return original(fact | {"amount": "1"} if isinstance(fact, dict) else fact)

    _wrap("cashier.events.publishing._tidy", tidy)


# The bank, the review queue, SPOT and investments


def any_sender_matches() -> None:
    _answer("cashier.bank.names.is_from_or_to", True)


def a_file_repeats_its_lines() -> None:
    places = itertools.count(2)

    def insert(original: Function, account: Any, statement: Any, comparison: Any, twins: Any, file: Any) -> None:
        original(account, statement, comparison, twins, file)
        if file:
            again = replace(comparison, new={position: next(places) for position in comparison.new})
            original(account, statement, again, twins, file)

    _wrap("cashier.bank.recording._insert", insert)


def one_clerk_places_payments() -> None:
    _wrap("cashier.remedies.applying.procedure_for", lambda find, *which: replace(find(*which), takes_two=False))


def spot_credits_what_was_announced() -> None:
    def mark_received(original: Function, transfer: Any, _amount: Decimal, *facts: Any) -> None:
        original(transfer, transfer.amount, *facts)

    _wrap("cashier.bank_transfers.booking._mark_received", mark_received)


def maturity_ignores_the_result() -> None:
    _set("models.investments.Investment.payout", property(lambda investment: investment.principal))


# MT5, and the faults that only a guard makes harmless


def no_search() -> None:
    def find_nothing(_pool: Any, batch: Any) -> dict[int, Outcome]:
        return {each.id: Outcome(each.id, each.attempt, Result.NOT_FOUND, searched_at=now()) for each in batch}

    _set("cashier.operation_runner.to_mt5.search", find_nothing)


def no_claim() -> None:
    _set("cashier.operation_runner.to_mt5.claim", lambda batch: {operation.id for operation in batch})


def no_group_check() -> None:
    _answer("cashier.operation_runner.group_check.GroupCheck._fits", True)
    _answer("cashier.accounts.group_changes.note", True)


def dealers_deposits_are_trusted() -> None:
    _answer("cashier.accounts.dealer_deals.with_an_unexplained_deposit", set())


def failed_events_are_not_retried() -> None:
    _answer("cashier.events.delivery.next_try", None)


def a_refused_sign_in_is_final() -> None:
    _set("cashier.gateways.mt5.pool.FIRST_REFUSAL_SECONDS", 86_400)


def a_failover_is_taken_for_a_restore() -> None:
    _answer("cashier.reconciliation.restore_detection._differ_in_timeline_only", False)


def a_restore_forgets_its_deals() -> None:
    _answer("cashier.reconciliation.restore_deals.take_over", None)
    no_search()
