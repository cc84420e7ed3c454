from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cashier.core.errors import Refused
from cashier.core.money import round_down
from cashier.core.times import WIB, now
from cashier.rates import overrides, sources
from cashier.rates.quotes import Market, Quote
from models.alarms import Alarm, AlarmKind
from models.rates import Rate, RateSource

FRIDAY = date(2027, 3, 5)


def wib(day, hour):
    return datetime(2027, 3, day, hour, tzinfo=WIB)


def in_force(at=None):
    rate = Market([at] if at else []).rate("USD", at)
    return rate and (rate.source, rate.rate)


def test_fridays_jisdor_survives_the_weekend_with_no_contact():
    assert wib(9, 16) < sources.jisdor_valid_until(FRIDAY, confirmed_at=wib(5, 17)) < wib(9, 17)


def test_jisdor_survives_a_holiday_while_the_bank_confirms_it_but_not_for_ever():
    assert sources.jisdor_valid_until(FRIDAY, confirmed_at=wib(16, 9)) == wib(17, 9)
    assert sources.jisdor_valid_until(FRIDAY, confirmed_at=wib(25, 9)) < wib(20, 0)


def test_the_override_outranks_mt5_which_outranks_jisdor_and_it_expires(world):
    world.set_rate(None)
    sources.refresh_jisdor()
    assert in_force() == (RateSource.JISDOR, 16_500)

    world.change(world.server, rate_symbol="USDIDR")
    world.sandbox.set_rate(16_600)
    sources.refresh_mt5_quote()
    assert in_force()[0] is RateSource.MT5
    assert abs(in_force()[1] - 16_600) < 50

    overrides.override("USD", Decimal(17_000), 1, "test", world.staff)
    assert in_force() == (RateSource.OVERRIDE, 17_000)
    assert in_force(now() + timedelta(minutes=61)) == (RateSource.JISDOR, 16_500)
    overrides.end("USD", world.staff)
    assert in_force()[0] is RateSource.MT5
    assert in_force(now() + timedelta(minutes=16)) == (RateSource.JISDOR, 16_500)


def test_a_jisdor_rate_that_is_corrected_and_then_restored_applies_again(world):
    world.set_rate(None)
    for published in (16_500, 16_700, 16_500, 16_500):
        world.sandbox.set_rate(published)
        sources.refresh_jisdor()
        assert in_force() == (RateSource.JISDOR, published)
    assert [rate.rate for rate in world.all(Rate)] == [16_000, 16_500, 16_700, 16_500]


def test_an_implausible_rate_is_not_used(world):
    world.sandbox.set_rate(1_650)
    sources.refresh_jisdor()
    assert (in_force()[1], [alarm.kind for alarm in world.all(Alarm)]) == (16_000, [AlarmKind.RATE_IMPLAUSIBLE])
    with pytest.raises(Refused, match="implausible"):
        overrides.override("USD", Decimal("16.5"), 1, "test", world.staff)


def test_a_stale_rate_sounds_one_alarm_that_a_fresh_rate_clears(world):
    world.set_rate(None)
    world.sandbox.switch("jisdor", on=False)
    for _ in range(2):
        sources.refresh_jisdor()
    (alarm,) = world.all(Alarm, Alarm.cleared_at.is_(None))
    world.sandbox.switch("jisdor", on=True)
    sources.refresh_jisdor()
    assert (alarm.kind, world.all(Alarm, Alarm.cleared_at.is_(None))) == (AlarmKind.RATE_STALE, [])


def test_a_round_trip_never_gains_and_loses_less_than_a_cent(app):
    @settings(derandomize=True, max_examples=300, deadline=None)
    @given(st.integers(1_000, 10**12), st.decimals(5_000, 50_000, places=2))
    def check(amount_idr, rate):
        quote = Quote(rate, Decimal(0), RateSource.JISDOR)
        dollars = quote.from_rupiah(amount_idr, "FIAT USD")
        assert dollars == round_down(dollars, 2) > 0
        assert amount_idr - rate / 100 - 1 < quote.to_rupiah(dollars) <= amount_idr

    check()
