from datetime import timedelta

from sqlalchemy import select, update

from cashier.controls.policy import policy
from cashier.core.settings import settings
from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.mail import outbox
from cashier.mail.delivery import BATCH, PlainText, send_due
from models.base import db
from models.mail import Mail
from sandbox.demo.servers import free_port
from tests.support.people import new_customer


def queue(user, template="credentials_changed"):
    with transaction():
        outbox.queue(user.id, template, event="password_changed", at="2027-05-01 18:30:00+00:00")


def change_all(**values):
    with transaction():
        db.session.execute(update(Mail).where(Mail.due_at.is_not(None)).values(**values))


def waiting():
    return db.session.scalars(select(Mail.template).where(Mail.due_at.is_not(None))).all()


def test_mail_goes_once_in_the_users_language_with_the_brand_and_a_plain_part(sent_mail):
    policy().brand_name = "Contoh & <Co>"
    queue(new_customer())
    sent_mail()
    (sent,) = sent_mail("trader@example.com")
    assert sent.subject == "Kata sandi Anda telah diubah"
    assert sent.text.startswith("Contoh & <Co>")
    assert "2 Mei 2027, 01.30 WIB" in sent.text
    assert "Contoh &amp; &lt;Co&gt;" in sent.html
    assert waiting() == []


def test_the_plain_part_keeps_facts_and_links():
    html = (
        "<title>A\n b</title><p>One\n two</p><table><tr><th>Rate</th><td>1</td></tr></table><a href='/x?a&amp;b'>Go</a>"
    )
    text = PlainText(html)
    assert (text.subject, text.body) == ("A b", "One two\n\nRate: 1\n\nGo:\n/x?a&b")


def test_one_bad_mail_blocks_none_behind_it(sandbox, app):
    user = new_customer()
    settings().retry_seconds = 600
    queue(user, "no_such_template")
    for _ in range(BATCH):
        queue(user)
    assert send_due() is True
    assert send_due() is False
    assert (len(sandbox.mail()), waiting()) == (BATCH, ["no_such_template"])


def test_mail_that_the_server_defers_is_kept_and_each_gets_its_own_try(sandbox, sent_mail):
    settings().retry_seconds = 600
    user = new_customer()
    queue(user)
    queue(user)
    sandbox.switch("smtp", on=False)
    assert sent_mail() == []
    assert all(due_at > now() + timedelta(minutes=5) for due_at in db.session.scalars(select(Mail.due_at)))
    sandbox.switch("smtp", on=True)
    change_all(due_at=now())
    assert len(sent_mail()) == 2


def test_mail_waits_out_an_outage_with_growing_pauses(sent_mail):
    working, settings().smtp_url = settings().smtp_url, f"smtp://127.0.0.1:{free_port()}"
    queue(new_customer())
    change_all(created_at=now() - timedelta(minutes=20))
    assert sent_mail() == []
    assert db.session.scalar(select(Mail.due_at)) > now() + timedelta(minutes=5)
    settings().smtp_url = working
    change_all(due_at=now())
    assert len(sent_mail()) == 1


def test_a_mail_that_fails_for_three_days_is_given_up_and_its_secrets_wiped(sent_mail):
    user = new_customer()
    with transaction():
        outbox.queue_private(user.id, "no_such_template", user.email, path="/reset/secret")
    change_all(created_at=now() - timedelta(days=4))
    assert sent_mail() == []
    assert db.session.execute(select(Mail.due_at, Mail.sent_at, Mail.secret_context)).one() == (None, None, None)
