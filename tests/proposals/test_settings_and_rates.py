"""Loosening a setting, or moving the rate, takes two people. Tightening takes one."""

from decimal import Decimal

import pytest

from cashier.controls.policy import denomination, policy
from cashier.rates import sources
from cashier.rates.quotes import Market
from models.audit import AuditEntry
from models.policy import FIAT_USD
from models.proposals import ProposalState
from models.servers import Group
from models.users import StaffRole
from tests.support.proposals import LIST, waiting

TERMS, USD, RATES = "/admin/settings/policy", "/admin/settings/denominations/FIAT-USD", "/admin/settings/rates"


@pytest.fixture
def strict(trading):
    trading.set_policy(deposit_spread_percent=1, withdrawal_spread_percent=1, listed_fixed_rates=[Decimal(10_000)])
    trading.set_denomination(
        withdrawal_fee=2, automatic_approval_up_to=50, deposit_instructions="BCA 123", transfer_fee_percent=1
    )
    return trading


def stored(page, name):
    return getattr(policy() if page == TERMS else denomination(FIAT_USD), name)


# The page, the field, a looser value as typed and as stored, and a tighter one as typed and as stored.
@pytest.mark.parametrize(
    ("page", "name", "looser", "tighter"),
    [
        (TERMS, "deposit_spread_percent", ("0.1", Decimal("0.1")), ("2", 2)),
        (TERMS, "withdrawal_spread_percent", ("0", 0), ("2", 2)),
        (TERMS, "default_fixed_rate", ("12.000", 12_000), ("", None)),
        (TERMS, "listed_fixed_rates", ("10.000, 14,000; 12000 6.000", [6_000, 10_000, 12_000, 14_000]), ("", [])),
        (TERMS, "lone_approval_limit_idr", ("1.000.000.000", 10**9), ("5.000.000", 5_000_000)),
        (TERMS, "credentials_hold_hours", ("0", 0), ("96", 96)),
        (TERMS, "ewallet_payouts", (True, True), (False, False)),
        (USD, "daily_cap", ("50000", 50_000), ("3000", 3_000)),
        (USD, "monthly_cap", ("1000000", 1_000_000), ("20000", 20_000)),
        (USD, "withdrawal_fee", ("0", 0), ("3", 3)),
        (USD, "second_approval_above", ("9000", 9_000), ("100", 100)),
        (USD, "automatic_approval_up_to", ("2000", 2_000), ("0", 0)),
        (USD, "deposit_instructions", ("BCA 999", "BCA 999"), ("", "")),
    ],
)
def test_loosening_takes_two_and_tightening_one(strict, sign_in, confirm_all, page, name, looser, tighter):
    client, before = sign_in(strict.staff), stored(page, name)
    assert "Nothing has changed yet" in client.submit(page, **{name: looser[0]}).words
    assert stored(page, name) == before
    assert "Confirmed." in confirm_all()
    assert stored(page, name) == looser[1]

    client.submit(page, **{name: tighter[0]})
    assert (stored(page, name), waiting(strict)) == (tighter[1], [])


def test_one_administrator_sets_up_alone(world, sign_in):
    sign_in(world.staff).submit(USD, second_approval_above="3000", deposit_instructions="BCA 123")
    assert (denomination(FIAT_USD).second_approval_above, waiting(world)) == (3_000, [])


def test_the_list_shows_old_and_new_and_a_setting_that_changed_meanwhile_lapses(strict, sign_in, confirm_all):
    client = sign_in(strict.staff)
    client.submit(USD, daily_cap="9000")
    (proposal,) = waiting(strict)
    assert "24-hour cap: USD 5,000.00 → USD 9,000.00" in client.visit(LIST).words
    client.submit(USD, daily_cap="100")
    assert "has lapsed" in confirm_all()
    assert (proposal.state, denomination(FIAT_USD).daily_cap) == (ProposalState.LAPSED, 100)


def test_a_servers_address_takes_two_and_its_password_is_kept_secret(trading, sign_in, confirm_all):
    client, server, old_url = sign_in(trading.staff), trading.server, trading.server.api_url
    page = f"/admin/settings/servers/{server.id}"
    client.submit(page, "Save settings", api_url="https://mt5.example.com", manager_password="Another#123")
    (proposal,) = waiting(trading)
    listed = client.visit(LIST).words
    assert (server.api_url, f"{old_url} → https://mt5.example.com" in listed) == (old_url, True)
    confirm_all()
    assert (server.api_url, server.manager_password, proposal.secret) == (
        "https://mt5.example.com",
        "Another#123",
        None,
    )
    assert "Another#123" not in listed + str([entry.details for entry in trading.all(AuditEntry)]) + str(proposal.terms)


def test_a_new_group_takes_two_because_its_multiplier_sets_what_a_deal_is_worth(trading, sign_in, confirm_all):
    page = f"/admin/settings/servers/{trading.server.id}/groups/new"
    sign_in(trading.staff).submit(page, name="real\\cent", multiplier="100")
    assert len(trading.all(Group)) == 1
    confirm_all()
    assert [(group.name, group.multiplier) for group in trading.all(Group)][1] == ("real\\cent", 100)


@pytest.mark.parametrize("rate", ["5.000", "50.000", "11.900", "20.100"])
def test_not_even_two_people_can_set_a_rate_far_from_the_market(strict, sign_in, rate):
    client = sign_in(strict.new_staff(StaffRole.FINANCE))
    assert client.forge(f"{RATES}/override", rate=rate, hours="1", reason="x", is_meant="y").status_code == 422
    assert (Market().rate("USD").rate, waiting(strict)) == (16_000, [])


@pytest.mark.parametrize(
    ("rate", "hours", "is_alone"),
    [(15_842, 24, True), (16_160, 1, True), (15_841, 1, False), (16_161, 1, False), (16_000, 25, False)],
)
def test_one_person_overrides_only_where_no_customer_beats_the_outside_rate(
    strict, sign_in, confirm_all, rate, hours, is_alone
):
    sign_in(strict.staff).submit(RATES, "Set the override", rate=rate, hours=hours, reason="Feed is late")
    if is_alone:
        assert Market().deposit_quote(FIAT_USD, None).rate >= 16_000 >= Market().withdrawal_quote(FIAT_USD, None).rate
    else:
        assert Market().rate("USD").source == "jisdor"
        confirm_all()
    assert (Market().rate("USD").source, Market().rate("USD").rate) == ("override", rate)


def test_overrides_cannot_walk_the_rate_away_in_small_steps(strict, sign_in):
    client = sign_in(strict.staff)
    for rate in (16_150, 16_300):
        client.submit(RATES, "Set the override", rate=rate, reason="x")
    assert (Market().rate("USD").rate, len(waiting(strict))) == (16_150, 1)


def test_without_a_fresh_outside_rate_an_override_takes_two(strict, sign_in):
    strict.set_rate(None)
    sign_in(strict.staff).submit(RATES, "Set the override", rate=16_000, reason="Feed is down")
    assert (Market().rate("USD"), len(waiting(strict))) == (None, 1)


@pytest.mark.parametrize("rate", [17_500, 14_500])
def test_raising_the_spread_alone_does_not_widen_what_one_person_may_override(strict, sign_in, rate):
    client = sign_in(strict.staff)
    client.submit(TERMS, deposit_spread_percent=20, withdrawal_spread_percent=20)
    client.submit(RATES, "Set the override", rate=rate, reason="x")
    assert (policy().deposit_spread_percent, Market().rate("USD").rate, len(waiting(strict))) == (20, 16_000, 1)


def test_one_persons_override_ends_when_the_spread_that_covered_it_is_lowered(strict, sign_in, confirm_all):
    client = sign_in(strict.staff)
    client.submit(RATES, "Set the override", rate=16_160, reason="x")
    client.submit(TERMS, withdrawal_spread_percent="0,1")
    assert Market().rate("USD").rate == 16_160
    confirm_all()
    assert Market().withdrawal_quote(FIAT_USD, None).rate == 15_984


@pytest.mark.parametrize(
    ("hours", "outside", "in_force"), [(24, 16_100, 16_150), (24, 15_700, 15_700), (48, 15_700, 16_150)]
)
def test_one_persons_override_ends_when_the_market_leaves_it(strict, sign_in, confirm_all, hours, outside, in_force):
    sign_in(strict.staff).submit(RATES, "Set the override", rate=16_150, hours=hours, reason="x")
    if waiting(strict):
        confirm_all()
    strict.sandbox.set_rate(outside)
    sources.refresh_jisdor()
    assert Market().rate("USD").rate == in_force
