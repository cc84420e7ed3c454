import re
import smtplib
from datetime import date, datetime
from email.message import EmailMessage
from pathlib import Path

import pytest
import requests
from bs4 import BeautifulSoup
from defusedxml import ElementTree

from sandbox.jisdor import last_published_day
from sandbox.page import views
from sandbox.page.indonesian import INDONESIAN
from tests.support.sandbox import running_sandbox


def page(standins, path="/?lang=en"):
    reply = requests.get(standins.url + path)
    reply.raise_for_status()
    return BeautifulSoup(reply.text, "html.parser")


def press(standins, label):
    button = page(standins).find("button", string=label)
    form = button.find_parent("form")
    fields = {field["name"]: field["value"] for field in [*form.find_all("input"), button] if field.get("name")}
    reply = requests.post(standins.url + form["action"], fields)
    assert "done" in reply.url


@pytest.mark.parametrize(
    ("label", "amount_idr", "webhooks"),
    [("Pay", 750_000, 1), ("Underpay", 675_000, 1), ("Pay, lose the webhook", 750_000, 0)],
)
def test_the_page_pays_an_open_order(standins, listener, xendit_order, label, amount_idr, webhooks):
    xendit_order()
    press(standins, label)
    [payment] = standins.payments()
    assert (payment.amount_idr, listener.heard.qsize()) == (amount_idr, webhooks)


def test_the_page_steers_payments_payouts_and_outages(standins, xendit_order, xendit_payout):
    standins.set_payouts("hold")
    xendit_order()
    xendit_payout()
    for label in (
        "Pay late",
        "Replay the webhook",
        "Reverse",
        "Succeed",
        "Reverse",
        "Drop MT5's next reply",
        "Switch off",
    ):
        press(standins, label)
    assert [(payment.late, payment.reversed) for payment in standins.payments()] == [(True, True)]
    assert standins.payouts()[0].status == "reversed"
    assert [fault.effect for fault in standins.faults()] == ["drop_reply"]
    assert xendit_order().status_code == 503


def test_the_page_escapes_text_and_bounds_its_lists(standins):
    standins.pay_many({"reference": f"<script>{number}", "amount": 9000, "provider": "xendit"} for number in range(40))
    shown = page(standins, "/?lang=id")
    assert shown.find("script") is None
    assert [row.b.string for row in shown.select("#payments li")] == [
        f"<script>{number}" for number in range(39, 24, -1)
    ]


def test_every_text_on_the_pages_is_in_indonesian_too():
    templates = "".join(path.read_text() for path in Path(views.__file__).parent.glob("*.html"))
    assert set(re.findall(r'_\("(.+?)"\)', templates)) == set(INDONESIAN)


def test_staff_codes_follow_rfc_6238(standins):
    assert views.totp_code("GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ", 59) == "287082"
    assert re.fullmatch(r"\d{6}", page(standins).select_one("#codes .code").string)


def test_the_terminal_shows_a_logins_balance(standins):
    [login] = standins.add_logins(1, balance="12.5")
    assert "12.50 USD" in page(standins, f"/terminal?login={login}").text


def test_mail_and_chat_are_caught_and_links_can_be_clicked(standins):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "kasir@example.com", "trader@example.com", "Konfirmasi é"
    link = "https://example.com/confirm/" + "a" * 90 + "?x=1&y=2"
    message.set_content(f"Buka {link}.")
    with smtplib.SMTP("127.0.0.1", standins.smtp_port, local_hostname="test") as smtp:
        smtp.send_message(message)
    requests.post(standins.environment()["CHAT_WEBHOOK_URL"], json={"text": "Alarm"})
    assert [mail.subject for mail in standins.mail("trader@example.com")] == ["Konfirmasi é"]
    assert page(standins).select_one("#mail a")["href"] == link
    assert standins.chat() == ['{"text": "Alarm"}']


def test_jisdor_has_working_days_only_and_publishes_in_the_afternoon(standins):
    week = {"mts": "USD", "startDate": "2025-03-07", "endDate": "2025-03-10"}
    tables = ElementTree.fromstring(requests.post(standins.environment()["JISDOR_URL"], week).content).iter("Table")
    rates = {table.findtext("tgl_subkursasing")[:10]: table.findtext("jual_subkursasing") for table in tables}
    assert rates == {"2025-03-07": "16500.00", "2025-03-10": "16500.00"}
    assert last_published_day(datetime.fromisoformat("2025-03-04T16:14+07:00")) == date(2025, 3, 3)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [({"reference": "nope"}, "No order"), ({"reference": "a", "amount": "-1"}, "amount"), ({}, "reference")],
)
def test_a_bad_payment_is_refused_with_its_reason(standins, fields, reason):
    reply = requests.post(f"{standins.url}/pay", fields)
    assert reply.status_code == 400
    assert reason in reply.json()["error"]


def test_another_sites_form_cannot_steer_the_sandbox(standins):
    assert requests.post(f"{standins.url}/control/reset", headers={"Origin": "https://example.com"}).status_code == 403


def test_records_survive_a_restart(tmp_path):
    with running_sandbox("--state", tmp_path / "sandbox.json") as first:
        deal = first.add_deal(first.add_logins(1)[0], "0.10")
        first.pay("dep-1", 50_000, provider="midtrans")
        payments = first.payments()
    with running_sandbox("--state", tmp_path / "sandbox.json") as second:
        assert (second.deals(), second.payments()) == ([deal], payments)
        assert second.add_deal(deal.login, 1).ticket == deal.ticket + 1
        assert second.pay("dep-1").amount_idr == 50_000
