import random
from datetime import timedelta
from decimal import Decimal
from io import BytesIO

import pytest
from PIL import Image

from cashier.controls.policy import denomination, level_of, levels, policy
from cashier.core.times import now
from cashier.gateways.provider import ProviderError
from cashier.providers import routing
from cashier.rates.quotes import Market
from models.audit import Event
from models.policy import FIAT_IDR, FIAT_USD
from tests.support.people import new_customer, new_staff
from tests.support.settings import audited, picture

BRAND, TERMS, RATES = "/admin/settings/brand", "/admin/settings/policy", "/admin/settings/rates"
DENOMINATIONS, LEVELS = "/admin/settings/denominations", "/admin/settings/levels"
SAVE = "Save settings"


def changes():
    return [(entry.details["old"], entry.details["new"]) for entry in audited(Event.SETTINGS_CHANGED)]


@pytest.mark.parametrize("language", ["en", "id"])
def test_saving_an_untouched_form_changes_nothing(world, sign_in, language):
    world.set_policy(default_fixed_rate=Decimal("10000.125"), deposit_spread_percent=Decimal("1.125"))
    world.set_denomination(deposit_instructions="Bank Contoh\n123")
    client, server = sign_in(world.staff, language), f"/admin/settings/servers/{world.server.id}"
    pages = [BRAND, TERMS, "/admin/settings/providers", f"{LEVELS}/2", server, f"{server}/groups/{world.group.id}"]
    for page in pages + [f"{DENOMINATIONS}/{slug}" for slug in ("FIAT-USD", "FIAT-IDR", "SPOT-BTC")]:
        client.submit(page, "main form")
    assert changes() == []


@pytest.mark.parametrize(("language", "shown"), [("en", "1.1250"), ("id", "1,1250")])
def test_a_field_has_the_readers_decimal_mark(world, sign_in, language, shown):
    world.set_policy(deposit_spread_percent=Decimal("1.125"))
    assert sign_in(world.staff, language).visit(TERMS).page.select_one("#deposit_spread_percent")["value"] == shown


@pytest.mark.parametrize("language", ["en", "id"])
def test_any_stored_amount_survives_the_form_exactly(world, sign_in, language):
    administrator, generator = sign_in(world.staff, language), random.Random(5)
    for _ in range(12):
        fee = Decimal(generator.randrange(1, 10 ** generator.randint(1, 9))).scaleb(-generator.choice([0, 1, 3, 3, 8]))
        world.set_denomination("SPOT BTC", withdrawal_fee=fee)
        administrator.submit(f"{DENOMINATIONS}/SPOT-BTC")
        assert (denomination("SPOT BTC").withdrawal_fee, changes()) == (fee, [])


def test_a_change_is_audited_with_its_old_and_new_values(administrator):
    administrator.submit(TERMS, minimum_deposit_idr="50rb", deposit_spread_percent="0,75 %", ewallet_payouts=True)
    assert (policy().minimum_deposit_idr, policy().deposit_spread_percent) == (50_000, Decimal("0.75"))
    assert changes() == [
        (
            {"minimum_deposit_idr": "10000", "deposit_spread_percent": "0.50", "ewallet_payouts": False},
            {"minimum_deposit_idr": "50000", "deposit_spread_percent": "0.75", "ewallet_payouts": True},
        )
    ]


def test_a_stale_form_keeps_a_colleagues_change_to_another_field(administrator):
    stale = administrator.visit(TERMS)
    administrator.submit(TERMS, minimum_deposit_idr="20000")
    administrator.submit(stale, low_stock_days="7")
    assert (policy().minimum_deposit_idr, policy().low_stock_days) == (20_000, 7)


def test_a_stale_form_overwrites_the_same_field_only_after_showing_it(administrator):
    stale = administrator.visit(TERMS)
    administrator.submit(TERMS, minimum_deposit_idr="20000", low_stock_days="9")

    clash = administrator.submit(stale, minimum_deposit_idr="30000", expect=409)
    assert "It is now: 20,000" in clash.words
    assert policy().minimum_deposit_idr == 20_000

    administrator.submit(clash)
    assert (policy().minimum_deposit_idr, policy().low_stock_days) == (30_000, 9)


@pytest.mark.parametrize(
    ("page", "fields", "message"),
    [
        (TERMS, {"minimum_deposit_idr": "999"}, "at least Rp 1,000"),
        (TERMS, {"maximum_deposit_idr": "5000"}, "below the smallest"),
        (TERMS, {"deposit_spread_percent": "NaN"}, "percentage from 0 to 20"),
        (TERMS, {"withdrawal_spread_percent": "100"}, "percentage from 0 to 20"),
        (TERMS, {"default_fixed_rate": "10"}, "implausible"),
        (TERMS, {"credentials_hold_hours": "-1"}, "whole number"),
        (BRAND, {"brand_colour": "red;}"}, "hex digits"),
        (BRAND, {"brand_name": "\u200b"}, "Enter a name"),
        (f"{DENOMINATIONS}/FIAT-IDR", {"places": "2"}, "always whole"),
        (f"{DENOMINATIONS}/FIAT-USD", {"daily_cap": ""}, "its own 24-hour and 30-day caps"),
        (f"{DENOMINATIONS}/FIAT-USD", {"monthly_cap": "10"}, "below the 24-hour cap"),
        (f"{DENOMINATIONS}/FIAT-USD", {"withdrawal_fee": "0.001"}, "at most 2 decimal places"),
        (f"{DENOMINATIONS}/FIAT-USD", {"automatic_approval_up_to": "2001"}, "cannot be automatic"),
        (f"{LEVELS}/1", {"is_starting": False}, "must start somewhere"),
    ],
)
def test_a_bad_value_is_refused_with_its_cause(administrator, page, fields, message):
    assert message in administrator.submit(page, SAVE, expect=422, **fields).words
    assert changes() == []


def test_the_brand_reaches_the_sign_in_page(administrator, client):
    administrator.submit(BRAND, SAVE, brand_name="Contoh <FX>", brand_colour="036", support_contact="help@example.com")
    administrator.submit(f"{BRAND}/logo", logo=(BytesIO(b"<svg/>"), "logo.svg"), expect=422)
    administrator.submit(f"{BRAND}/logo", logo=picture("#00000000", (1000, 1000)))

    page = client.visit("/login").page
    assert ("Contoh <FX>" in page.text, "help@example.com" in page.text, policy().brand_colour) == (
        True,
        True,
        "#003366",
    )
    logo = Image.open(BytesIO(client.visit(page.select_one(".wordmark img")["src"]).data))
    assert (logo.size, logo.getpixel((0, 0))[3]) == ((96, 96), 0)
    administrator.submit(BRAND, "Remove the logo")
    assert policy().brand_logo is None


def test_an_override_prices_deposits_until_it_is_ended(world, sign_in, confirm_all):
    client = sign_in(new_staff("finance"))
    assert "JISDOR (Bank Indonesia)" in client.visit(RATES).words
    client.submit(RATES, rate="16.500", hours="2", reason="Feed is late")
    confirm_all()
    assert "Staff override" in client.visit(RATES).words
    assert world.start_deposit().rate == 16_500
    assert Market().rate("USD", now() + timedelta(hours=3)).rate == 16_000

    client.submit(RATES, "End the override")
    assert Market().rate("USD").rate == 16_000


def test_a_far_off_override_is_confirmed_first_and_operations_cannot_set_one(world, administrator, sign_in):
    page = administrator.submit(RATES, rate="19500", reason="Crisis", expect=422)
    assert Market().rate("USD").rate == 16_000
    administrator.submit(page, is_meant=True)
    assert Market().rate("USD").rate == 19_500
    sign_in(new_staff("operations")).forge(f"{RATES}/override", rate="16000", hours="1", reason="No", expect=403)


def test_the_chosen_provider_takes_its_method_and_a_failing_one_is_shown(world, administrator):
    administrator.submit("/admin/settings/providers", qris="midtrans,xendit", payout="midtrans,xendit")
    assert [world.start_deposit(method=method).provider for method in ("qris", "va-bri")] == ["midtrans", "xendit"]
    assert routing.in_order(routing.PAYOUT)[0].name == "midtrans"

    routing.note_failure("xendit", ProviderError("timed out"))
    assert "Xendit timed out Failing" in administrator.visit("/admin/settings/providers").words


def test_a_new_denomination_is_enabled_only_with_its_own_caps(administrator):
    page = administrator.submit(DENOMINATIONS, wallet_type="SPOT", currency="eth", places="2")
    administrator.submit(page, enabled=True, expect=422)
    administrator.submit(page, enabled=True, places="6", daily_cap="0,0125", monthly_cap="10")
    row = denomination("SPOT ETH")
    assert (row.enabled, row.places, row.daily_cap) == (True, 6, Decimal("0.0125"))
    administrator.submit(DENOMINATIONS, wallet_type="SPOT", currency="ETH", places="2", expect=409)


def test_precision_is_fixed_once_a_denomination_is_used(world, administrator):
    assert "in use" in administrator.submit(f"{DENOMINATIONS}/FIAT-USD", places="4", expect=409).words
    assert (denomination(FIAT_USD).places, denomination(FIAT_IDR).places) == (2, 0)


def test_exactly_one_level_is_the_starting_one(administrator):
    customer = new_customer()
    administrator.submit(f"{LEVELS}/new", name="Open", features=["deposit"], is_starting=True)
    assert (level_of(customer).name, level_of(customer).features) == ("Open", ["deposit"])
    administrator.submit(f"{LEVELS}/1", is_starting=True, features=[])
    assert [(level.name, level.features) for level in levels() if level.is_starting] == [("Basic", [])]
    administrator.submit(f"{LEVELS}/new", name="verified", expect=409)
