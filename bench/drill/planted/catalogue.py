"""Each planted fault, the small drill that reaches it, and what the judge must then say."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial

from bench.drill import market, paying_in, paying_out, terms
from bench.drill.customers import Move, Part, fund_account, fund_wallet
from bench.drill.faults import dealer, outside, recoveries
from bench.drill.faults.kinds import AIM_SECONDS, BOOKING, PAYOUTS, Fault, Rule
from bench.drill.judge.findings import Check, Harm
from bench.drill.judge.rates import SLACK
from bench.drill.planted import patches
from bench.drill.record import FED_BANK, FILED_BANK, Fate, Profile
from bench.drill.run import Drill
from bench.drill.timing import Timing
from bench.drill.visit import Visit

FEW_PROCESSES = {"web": ("web",), "clock": ("clock",), "worker": ("worker",)}
# Kasir waits 20 seconds after a refused sign-in, and the judge's patience must outlast that.
BRISK = Timing(lease_seconds=2, mt5_quiet_seconds=3, mt5_idle_seconds=180, patience_seconds=60, settling_seconds=35)


def with_patch(drill: Drill, patch: Callable[[], None]) -> Drill:
    return replace(drill, program=(sys.executable, "-m", "bench.drill.planted.kasir", patch.__name__))


def _drill(*parts: Part, faults: dict[Fault | Rule, int] | None = None) -> Drill:
    schedule = [(movement, fault) for fault, movement in (faults or {}).items()]
    return Drill(1, parts, schedule, timing=BRISK, moves_the_market=False, processes=FEW_PROCESSES)


def _withdraw(amount: int, fate: Fate = Fate.APPROVE) -> Move:
    return partial(paying_out.withdraw, amount=Decimal(amount), fate=fate, clerk=0, is_approved_at_once=False)


def _let_the_dollar_rise(visit: Visit) -> None:
    """By more than both spreads, and for long enough that the judge allows only the new rate."""
    market.move_to(visit.stage, Decimal(17_000))
    visit.stage.pause(SLACK.total_seconds() + 1)


def _wait_for_the_fault(visit: Visit) -> None:
    visit.stage.pause(AIM_SECONDS + 1)


def _slow_the_payouts(visit: Visit) -> None:
    """Keep a payout's webhook back until Kasir has had to act on its lost reply."""
    visit.sandbox.set_payouts(delay_seconds=8)


DEAL_UNANSWERED = Rule("MT5 reply dropped after booking", "drop_reply", (BOOKING,))
PAYOUT_UNANSWERED = Rule("payout's reply dropped", "drop_reply", (PAYOUTS[0],))
DRILLS = {
    "withdrawals": _drill(
        Part(Profile(bank="bri"), [fund_account, _withdraw(200)]),
        Part(Profile(group=None), [fund_account, _withdraw(40, Fate.REJECT)]),
        Part(Profile(daily_cap=Decimal(50)), [fund_account, _withdraw(30), _withdraw(30)]),
    ),
    "deposits": _drill(
        Part(Profile(fixed_rate=terms.FIXED_RATE), [partial(paying_in.deposit_through_crm, twice=True), fund_wallet]),
        Part(Profile(group="real\\cent"), [paying_in.pay_and_get_part_back]),
        Part(Profile(), [paying_in.order_and_pay_later, _let_the_dollar_rise]),
    ),
    "back office": _drill(
        Part(Profile(), [partial(paying_in.transfer_from_bank, bank=FILED_BANK)]),
        Part(Profile(), [partial(paying_in.transfer_from_bank, bank=FED_BANK, by_a_stranger=True)]),
        Part(Profile(group=None, currency="USDT"), [paying_in.top_up_spot_wallet]),
        Part(Profile(), [fund_account, partial(paying_out.invest, ending="matures")]),
    ),
    "lost replies": _drill(
        Part(Profile(), [fund_account, _slow_the_payouts, _withdraw(30)]),
        faults={DEAL_UNANSWERED: 0, PAYOUT_UNANSWERED: 0},
    ),
    "dealer": _drill(Part(Profile(), [fund_wallet]), faults={dealer.GROUP_CHANGE: 0, dealer.MANUAL_DEAL: 0}),
    "dead receiver": _drill(
        Part(Profile(), [_wait_for_the_fault, paying_in.deposit]), faults={outside.DEAD_RECEIVER: 0}
    ),
    "refused sign-in": _drill(
        Part(Profile(), [_wait_for_the_fault, paying_in.deposit]), faults={outside.REFUSED_SIGN_IN: 0}
    ),
    "failover": _drill(Part(Profile(), [fund_account, paying_in.deposit]), faults={recoveries.FAILOVER: 1}),
    "restore": _drill(Part(Profile(), [fund_wallet]), faults={recoveries.RESTORE: 0}),
}


@dataclass(frozen=True)
class Planted:
    patch: Callable[[], None]
    drill: str
    harm: Harm
    check: Check


# The slowest come first, so that no core is idle at the end.
PLANTED = [
    Planted(patches.a_restore_forgets_its_deals, "restore", Harm.DUPLICATED, Check.DEALS),
    Planted(patches.a_refused_sign_in_is_final, "refused sign-in", Harm.STUCK, Check.STATE),
    Planted(patches.failed_events_are_not_retried, "dead receiver", Harm.STUCK, Check.EVENT),
    Planted(patches.a_failover_is_taken_for_a_restore, "failover", Harm.NEEDED_STAFF, Check.PEOPLE),
    Planted(patches.no_group_check, "dealer", Harm.WRONG, Check.GROUP),
    Planted(patches.dealers_deposits_are_trusted, "dealer", Harm.WRONG, Check.AUTHORITY),
    Planted(patches.no_search, "lost replies", Harm.DUPLICATED, Check.DEALS),
    Planted(patches.payouts_have_no_key, "lost replies", Harm.DUPLICATED, Check.PAYOUT),
    Planted(patches.any_sender_matches, "back office", Harm.WRONG, Check.REVIEW),
    Planted(patches.a_file_repeats_its_lines, "back office", Harm.DUPLICATED, Check.STATEMENT),
    Planted(patches.one_clerk_places_payments, "back office", Harm.WRONG, Check.AUTHORITY),
    Planted(patches.spot_credits_what_was_announced, "back office", Harm.WRONG, Check.LEDGER),
    Planted(patches.maturity_ignores_the_result, "back office", Harm.WRONG, Check.DEALS),
    Planted(patches.bri_payouts_go_to_bni, "withdrawals", Harm.WRONG, Check.PAYEE),
    Planted(patches.no_second_approver, "withdrawals", Harm.WRONG, Check.AUTHORITY),
    Planted(patches.a_deputy_is_a_second_person, "withdrawals", Harm.WRONG, Check.AUTHORITY),
    Planted(patches.no_caps, "withdrawals", Harm.WRONG, Check.CAP),
    Planted(patches.no_percentage_fee, "withdrawals", Harm.WRONG, Check.FEE),
    Planted(patches.refunds_are_doubled, "withdrawals", Harm.DUPLICATED, Check.LEDGER),
    Planted(patches.fixed_rates_are_ignored, "deposits", Harm.WRONG, Check.RATE),
    Planted(patches.a_quote_outlasts_any_rise, "deposits", Harm.WRONG, Check.RATE),
    Planted(patches.partial_refunds_take_half, "deposits", Harm.WRONG, Check.LEDGER),
    Planted(patches.the_api_ignores_its_key, "deposits", Harm.DUPLICATED, Check.API),
    Planted(patches.events_misstate_amounts, "deposits", Harm.WRONG, Check.EVENT),
    Planted(patches.the_close_forgets_wallets, "deposits", Harm.WRONG, Check.CLOSE),
]
