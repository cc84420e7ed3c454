"""What staff are told is what happened."""

import pytest

from cashier.accounts import pool_stock
from cashier.controls import pauses
from cashier.controls.policy import policy
from cashier.core.errors import Refused
from cashier.db.transactions import transaction
from cashier.mail import delivery, outbox
from cashier.web.brand import LEAST_CONTRAST, contrast_on_white
from cashier.withdrawals import requests
from models.alarms import Alarm, AlarmKind
from models.mail import Mail
from models.servers import Server
from tests.support.settings import picture

UNCHANGED = "Nothing was changed"


def test_a_stale_approval_does_not_say_approved(trading, sign_in):
    withdrawal = trading.withdraw(100)
    first, second = sign_in(trading.staff), sign_in(trading.second_staff)
    page, queue = second.visit(f"/admin/withdrawals/{withdrawal.reference}"), second.visit("/admin/withdrawals")
    assert "Approved." in first.submit(page.path, "Approve withdrawal").words
    for late in (
        second.submit(page, "Approve withdrawal"),
        second.submit(queue, "Approve selected", references=[withdrawal.reference]),
    ):
        assert UNCHANGED in late.words
        assert "Approved." not in late.words
    assert f"Approved by {trading.staff.email}" in second.visit(page.path).words


def test_a_stale_reversal_does_not_say_reversed(world, sign_in):
    url = f"/admin/deposits/{world.deposit().reference}/reverse"
    first, second = sign_in(world.staff), sign_in(world.second_staff)
    page = second.visit(url)
    assert "Reversed." in first.submit(url, reason="Not theirs").words
    late = second.submit(page, reason="Not theirs").words
    assert UNCHANGED in late
    assert "Reversed." not in late


def test_the_first_approver_is_not_offered_approve_again_and_both_are_named(trading, sign_in):
    trading.set_denomination(second_approval_above=50)
    url = f"/admin/withdrawals/{trading.withdraw(100).reference}"
    first, second = sign_in(trading.staff), sign_in(trading.second_staff)
    assert "Approve withdrawal" not in first.submit(url, "Approve withdrawal").words
    queue = first.visit("/admin/withdrawals").words
    assert "Approved by you" in queue
    assert "Approve selected" not in queue
    assert "Approve selected" in second.visit("/admin/withdrawals").words
    assert second.visit("/admin").page.select_one("#waiting a[href='/admin/proposals'] .item-value").text.strip() == "1"

    words = second.submit(url, "Approve withdrawal").words
    assert f"First approval by {trading.staff.email} Second approval by {trading.second_staff.email}" in words


def test_staff_read_why_money_is_paused_and_customers_do_not(trading, sign_in):
    withdrawal = trading.withdraw(100)
    url, staff = f"/admin/withdrawals/{withdrawal.reference}", sign_in(trading.staff)
    pauses.pause(pauses.of_customer(trading.customer.id), "Suspected fraud", trading.staff)
    words = staff.submit(url, "Approve withdrawal", expect=409).words
    assert "This is paused: Suspected fraud" in words
    assert "Your money is safe" not in words
    with pytest.raises(Refused, match="Your money is safe"):
        trading.withdraw(10)

    pauses.pause(pauses.RESTORE, "Restored", None)
    assert "after a database restore" in staff.submit(url, "Reject and refund", reason="No", expect=409).words
    with pytest.raises(Refused, match="Your money is safe"):
        requests.cancel(trading.customer, withdrawal.reference)


def test_the_audit_trail_calls_an_invitation_an_invitation(administrator):
    administrator.submit("/admin/staff", email="colleague@example.com")
    rows = administrator.visit("/admin/audit?about=colleague@example.com").page.select("tbody strong")
    assert [row.text for row in rows] == ["Staff invited"]


def test_the_waiting_work_is_on_the_first_screen_however_many_alarms_there_are(world, browse):
    world.add(*(Alarm(kind=AlarmKind.PROVIDER_FAILING, cause=f"p{number}", link="/admin") for number in range(5)))
    page = browse(world.staff, size="desktop")
    page.goto("/admin")
    box = page.locator("#waiting").bounding_box()
    assert box["y"] + box["height"] <= 800


def test_the_pool_alarm_gives_the_stock_as_it_is_now(world, sign_in, stock_plain):
    pool_stock.watch()
    stock_plain(3)
    alarms = sign_in(world.staff).visit("/admin").page.select_one("#alarms").text
    assert "In stock: 3" in alarms
    pool_stock.watch()
    assert [alarm.evidence["in_stock"] for alarm in world.all(Alarm, Alarm.cause == "LIVE")] == [3]


def test_a_new_server_takes_its_pool_group_and_leads_to_adding_it(world, sign_in):
    staff = sign_in(world.staff)
    page = staff.submit("/admin/settings/servers/new", name="Kasir-Two", live_pool_group="real\\new")
    assert world.all(Server)[-1].live_pool_group == "real\\new"
    words = staff.submit(page.page.select_one(".notice a")["href"]).words
    assert [group.name for group in world.all(Server)[-1].groups] == ["real\\new"]
    assert "Add the group" not in words


@pytest.mark.parametrize("colour", ["#D32F2F", "#1877F2", "#ffff00"])
def test_any_brand_colour_is_kept_and_darkened_for_text(administrator, colour):
    page = administrator.submit("/admin/settings/brand", "Save settings", brand_colour=colour).page
    assert policy().brand_colour == page.select_one("[name=theme-color]")["content"] == colour.lower()
    for_text = administrator.get("/brand.css").text.partition("--brand:#")[2][:6]
    assert contrast_on_white(tuple(bytes.fromhex(for_text))) >= LEAST_CONTRAST


def test_mail_has_the_logo(world, sign_in, client):
    sign_in(world.staff).submit("/admin/settings/brand/logo", logo=picture())
    with transaction():
        outbox.queue(world.staff.id, "verification_approved")
    html = delivery.compose(world.all(Mail)[-1]).get_body(("html",)).get_content()
    address = f"http://localhost/brand/logo?v={policy().brand_logo_digest}"
    assert f'<img src="{address}"' in html
    assert client.get(address, expect=200).mimetype.startswith("image/")
