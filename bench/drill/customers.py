"""Who the customers are, and what each does from signing in to their last movement."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from random import Random

from bench.drill import paying_in, paying_out, terms
from bench.drill.record import Profile
from bench.drill.visit import Visit

MOVEMENTS_EACH = 20
FIXED_VA_SHARE = 0.5  # of customers
SPOT_OPENING = Decimal(2500)  # for the account, and as much again for the wallet

Move = Callable[[Visit], object]
Mix = Mapping[Move, float]

PROFILES = (
    Profile(),
    Profile(bank="bri", daily_cap=Decimal(130)),
    Profile(group="real\\cent", reviewer=0),
    Profile(group=None, bank="bni"),
    Profile(fixed_rate=terms.FIXED_RATE, bank="bri"),
    Profile(group=None, currency="USDT"),
    Profile(group="real\\cent", bank="bri", reviewer=1),
    Profile(group=None, monthly_cap=Decimal(150)),
    Profile(bank="mandiri", reviewer=2),
    Profile(group=None, fixed_rate=terms.FIXED_RATE),
    Profile(),
    Profile(bank="bri"),
)
WALLET_MOVES: Mix = {paying_out.move_to_wallet: 6, paying_out.move_from_wallet: 8}
OUTWARD_MOVES: Mix = {paying_out.withdraw: 18, paying_out.withdraw_from_wallet: 4}
RUPIAH_MOVES: Mix = {
    paying_in.deposit: 8,
    paying_in.deposit_through_crm: 10,
    paying_in.order_and_pay_later: 5,
    paying_in.top_up_wallet: 4,
    paying_in.transfer_from_bank: 7,
    paying_in.pay_and_get_part_back: 2,
    paying_in.pay_short: 1,
    paying_in.pay_late: 1,
    paying_in.pay_again: 1,
    paying_in.have_a_stranger_transfer: 1,
    paying_out.invest: 5,
}


@dataclass(frozen=True)
class Part:
    """One customer's part in a drill."""

    profile: Profile
    moves: Sequence[Move]


def fund_account(visit: Visit) -> None:
    paying_in.wait_until_credited(visit, paying_in.open_with(visit, visit.customer.account_id))


def fund_wallet(visit: Visit) -> None:
    paying_in.wait_until_credited(visit, paying_in.open_with(visit, visit.customer.wallet_id))


FUND_SPOT: Sequence[Move] = (
    partial(paying_in.top_up_spot_wallet, announced=2 * SPOT_OPENING),
    partial(paying_out.move_from_wallet, amount=SPOT_OPENING),
)


def parts_for(movements: int, chance: Random) -> list[Part]:
    parts = []
    for number, first in enumerate(range(0, movements, MOVEMENTS_EACH)):
        profile = PROFILES[number % len(PROFILES)]
        mix, opening = _mix_for(profile, chance), FUND_SPOT if profile.is_spot else (fund_account, fund_wallet)
        moves = [*opening, *chance.choices(list(mix), list(mix.values()), k=MOVEMENTS_EACH)]
        parts.append(Part(profile, moves[: min(MOVEMENTS_EACH, movements - first)]))
    return parts


def _mix_for(profile: Profile, chance: Random) -> Mix:
    if profile.is_spot:
        return {**OUTWARD_MOVES, **WALLET_MOVES, paying_in.top_up_spot_wallet: 15}
    fixed_va: Mix = {paying_in.pay_fixed_va: 50} if chance.random() < FIXED_VA_SHARE else {}
    return {**OUTWARD_MOVES, **RUPIAH_MOVES, **fixed_va, **({} if profile.fixed_rate else WALLET_MOVES)}


def play(visit: Visit, moves: Sequence[Move], before_each: Callable[[], None]) -> None:
    stage = visit.stage
    with stage.giving_up(visit.customer.email):
        with stage.gate.entered():
            visit.sign_in()
        for move in moves:
            before_each()
            with stage.gate.entered():
                move(visit)
        with stage.gate.entered():
            for order in visit.unpaid:
                paying_in.pay(visit, order, is_spare=True)
