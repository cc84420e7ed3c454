from datetime import timedelta

from cashier.core.periods import Period
from cashier.core.times import WIB, now
from cashier.exports import records
from models.events import OutgoingEvent
from models.users import User
from tests.support.moving_in import client_row


def test_an_import_brings_the_crm_id_and_partner_code_and_the_export_carries_them(world, mover):
    mover.load(client_row(CRM_id="007", Partner_code="IB-7"))
    assert (mover.customer().external_id, mover.customer().partner_code) == ("007", "IB-7")
    today = now().astimezone(WIB).date()
    sheet = records.customers(Period(today - timedelta(days=1), today))
    assert [list(row)[-2:] for row in sheet.rows] == [["007", "IB-7"]]


def test_a_later_import_fills_them_in_and_never_replaces_them(world, mover):
    mover.load(client_row(Partner_code="IB-7"))
    mover.load(client_row(CRM_id="007", Partner_code="IB-8"))
    assert (mover.customer().external_id, mover.customer().partner_code) == ("007", "IB-7")
    mover.load(client_row(CRM_id="008"), exit_code=1)
    assert mover.customer().external_id == "007"


def test_two_clients_cannot_share_a_crm_id(world, mover):
    second = client_row("dua@example.com", 7002, CRM_id="007")
    mover.load(client_row(CRM_id="007"), second, exit_code=1)
    mover.load(client_row(CRM_id="007"))
    mover.load(second, exit_code=1)
    assert len(world.all(User)) == 1


def test_a_crm_finds_imported_customers_and_logins_in_the_lists_and_gets_no_flood_of_events(world, mover, api):
    since = now().isoformat()
    mover.load(client_row(CRM_id="007"))
    (customer,) = api.get("/customers", updated_since=since)["data"]
    accounts = api.get("/accounts", updated_since=since)["data"]
    assert (customer["external_id"], customer["verification"]) == ("007", "verified")
    assert (customer["id"], "7001") in [(each["customer_id"], each["login"]) for each in accounts]
    assert world.all(OutgoingEvent) == []
