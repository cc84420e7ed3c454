"""Acting out the sample month day by day, and leaving it as running workers would have."""

import io
from collections.abc import Callable, Iterator
from datetime import datetime, time, timedelta
from functools import partial
from itertools import cycle
from operator import itemgetter

from sqlalchemy import delete

from cashier.accounting import closing, valuation
from cashier.accounts import balances
from cashier.core.times import WIB, now
from cashier.db.transactions import transaction
from cashier.monitoring import totals
from cashier.providers import routing
from cashier.rates import sources
from cashier.reconciliation import schedule, settlement, steps
from models.base import db
from models.mail import Mail
from sandbox.demo.seed import bank, books, broker, people
from sandbox.demo.seed import movements as do
from sandbox.demo.seed.people import FIXED_RATE, KASIR_KEPT
from sandbox.demo.seed.scene import TRADER, Scene, run_jobs

Act = Callable[[Scene], object]

# More than thirty days, so that the trader's one withdrawal has left the monthly cap's window.
DAYS = 33
JOINS_DAYS_AGO = {TRADER: DAYS, 1: 32, 2: 31, 3: 30, 4: 28, 5: 26, 6: 23, 7: 19, 8: 15, 9: 11, 10: 7, 11: 3}
FIRST_DEPOSITS_IDR = (5_000_000, 7_500_000, 10_000_000)
DEPOSITS_IDR = (500_000, 1_000_000, 1_500_000, 2_000_000, 2_500_000, 3_000_000, 5_000_000, 8_000_000)
USUAL_USD_IDR = 16_500

BY_DAYS_AGO: dict[int, Act] = {
    32: partial(do.withdraw, number=TRADER, amount=50, provider="xendit"),
    27: partial(do.withdraw, number=1, amount=120, provider="xendit"),
    26: partial(do.pay_fixed_va, number=2, amount_idr=4_000_000, method="va-bri", provider="xendit"),
    25: partial(do.fund_wallet, number=TRADER, amount_idr=3_000_000),
    24: partial(do.transfer_from_wallet, number=TRADER, amount=80),
    23: partial(do.withdraw, number=2, amount=250, provider="midtrans"),
    22: partial(do.invest, number=TRADER, principal=100, days=14),
    21: partial(do.invest, number=5, principal=150, days=14),
    20: partial(do.withdraw, number=KASIR_KEPT, amount=200, provider="xendit"),
    19: partial(bank.deposit, number=6, amount_idr=12_000_000),
    18: partial(do.withdraw, number=5, amount=75, provider="xendit", outcome="failed"),
    17: partial(do.pay_fixed_va, number=7, amount_idr=2_500_000, method="va-bca", provider="midtrans"),
    16: partial(do.withdraw, number=FIXED_RATE, amount=300, provider="midtrans"),
    15: partial(do.order, number=1, amount_idr=1_000_000),  # and never pays it
    14: partial(do.underpay_and_settle, number=7),
    13: partial(do.withdraw, number=6, amount=450, provider="xendit"),
    12: partial(do.deposit, number=TRADER, amount_idr=2_500_000, method="va-bca", provider="midtrans"),
    11: partial(do.withdraw_and_cancel, number=8, amount=60),
    10: partial(do.invest, number=6, principal=200, days=30),
    9: partial(do.withdraw, number=7, amount=180, provider="midtrans"),
    8: partial(do.fund_wallet, number=9, amount_idr=1_500_000),
    7: partial(do.settle_investment, number=TRADER, result="3.40"),
    6: partial(do.settle_investment, number=5, result="-4.25"),
    5: partial(do.withdraw, number=8, amount=140, provider="xendit"),
    4: partial(do.invest, number=KASIR_KEPT, principal=50, days=90),
    3: partial(do.deposit, number=TRADER, amount_idr=1_000_000),
    2: partial(do.withdraw, number=9, amount=160, provider="xendit"),
    1: partial(do.withdraw, number=1, amount=90, provider="midtrans"),
}
# What waits for staff is too young to have raised an alarm.
BY_MINUTES_AGO: dict[int, Act] = {
    170: partial(do.pay_late, number=10),
    45: partial(people.register, number=12),
    40: partial(do.ask_to_withdraw, number=2, amount=110),
    35: partial(do.underpay, number=8),
    30: partial(people.add_bank, number=9, bank="bri"),
    25: partial(do.announce_bank_transfer, number=5, amount_idr=20_000_000),
    20: partial(do.pay, reference="CONTOH-TANPA-PESANAN", amount_idr=350_000, provider="xendit"),
    15: partial(do.ask_to_withdraw, number=FIXED_RATE, amount=80),
    12: partial(do.propose_adjustment, number=1, change="1.00"),
    10: partial(do.deposit, number=11, amount_idr=3_000_000),
}


def live(scene: Scene) -> None:
    broker.open_for_business(scene)
    books.enter_opening_balances(scene)
    bank.open_account()
    acts = sorted(_acts(scene), key=itemgetter(0), reverse=True)
    length = acts[0][0]
    for ago, act in acts:
        scene.calendar.let_pass(length - ago - scene.calendar.passed)
        act(scene)
    scene.calendar.let_pass(length - scene.calendar.passed)
    bank.live_today(scene)
    _catch_up(scene, length)


def _acts(scene: Scene) -> Iterator[tuple[timedelta, Act]]:
    """Yield each act of the month, with how long ago it happened."""
    since_midnight = now() - datetime.combine(now().astimezone(WIB).date(), time(tzinfo=WIB))
    ways = [(method, name) for name, gateway in routing.gateways().items() for method in gateway.methods]
    scene.chance.shuffle(ways)
    trade_and_deposit = partial(_ordinary_day, ways=cycle(ways))

    def ago(days: int, first_hour: int, last_hour: int) -> timedelta:
        return since_midnight + timedelta(days=days, hours=-scene.chance.uniform(first_hour, last_hour))

    for days in range(DAYS, 0, -1):
        yield ago(days, 8, 14), partial(trade_and_deposit, days_ago=days)
        yield since_midnight + timedelta(days=days - 1), books.close_the_day
        if days in BY_DAYS_AGO:
            yield ago(days, 14, 20), BY_DAYS_AGO[days]
    for days, amount, words, house_class in bank.HOUSE_LINES:
        yield (
            ago(days, 9, 11),
            partial(bank.move_own_money, amount_idr=amount, words=words, house_class=house_class),
        )
    for days in (27, 17, 7):
        yield ago(days, 3, 4), books.book_xendits_fees
    yield ago(20, 15, 16), partial(books.compensate_by_hand, number=2, amount=35)
    yield ago(19, 9, 10), books.explain_dealers_deals
    for minutes, act in BY_MINUTES_AGO.items():
        yield timedelta(minutes=minutes), act


def _ordinary_day(scene: Scene, days_ago: int, ways: Iterator[tuple[str, str]]) -> None:
    chance = scene.chance
    scene.sandbox.set_rate(USUAL_USD_IDR + chance.randint(-3, 3) * days_ago)
    sources.refresh_jisdor()
    if scene.customers:
        do.trade(scene, chance.choice(list(scene.customers)))
    regulars = [number for number in scene.customers if number != TRADER]
    for number in chance.sample(regulars, min(len(regulars), chance.choice((1, 1, 2)))):
        do.deposit(scene, number, chance.choice(DEPOSITS_IDR), *next(ways))
    for number, joins_days_ago in JOINS_DAYS_AGO.items():
        if joins_days_ago == days_ago:
            people.join(scene, number)
            do.deposit(scene, number, chance.choice(FIRST_DEPOSITS_IDR), *next(ways))


def _catch_up(scene: Scene, length: timedelta) -> None:
    do.prefer(None)
    scene.sandbox.set_rate(USUAL_USD_IDR)
    for number in scene.customers:
        balances.ask_for_reading(scene.live_account(number))
    run_jobs("balances", "jisdor", "orders", "payout_events", "providers", "probes")
    midtrans_export = io.BytesIO(scene.sandbox.settlement_file("midtrans/transactions"))
    steps.complete(settlement.import_file(midtrans_export, "midtrans-transactions.csv"))
    with transaction():
        parts = schedule.payment_parts() + schedule.nightly_parts()
    list(schedule.complete(parts, since=now() - length - timedelta(hours=1)))
    closing.take()
    with transaction():
        db.session.execute(delete(Mail))  # a month of mail would arrive at once, dated today
    run_jobs("alerts", "mail")
    totals.refresh(budget_seconds=60)
    valuation.refresh()
