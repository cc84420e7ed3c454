"""Sending the outbox. A crash between the server's answer and the commit repeats one mail; none is lost."""

import json
import logging
import re
import time
from collections import deque
from collections.abc import Callable
from datetime import timedelta
from email.message import EmailMessage
from email.utils import format_datetime, formataddr, parseaddr
from html.parser import HTMLParser

from flask import current_app
from flask_babel import force_locale
from sqlalchemy.exc import OperationalError

from cashier.controls.policy import policy
from cashier.core.references import digest
from cashier.core.settings import settings
from cashier.core.times import next_try, now
from cashier.db.transactions import lease_end, take_due, transaction, update_rows
from cashier.gateways.smtp import MailError, RecipientRefused, mail_sender
from models.base import db
from models.mail import Mail
from models.users import User

log = logging.getLogger(__name__)

BATCH = 20
# A relay on the same machine answers at once, so receipts would take a whole core. Spacing them takes 5% off the p99
# from webhook to deal. A remote mail server is slower than this anyway.
LEAST_GAP_SECONDS = 0.025
LONGEST_WAIT_SECONDS = 15 * 60
GIVE_UP_AFTER = timedelta(days=3)


class PlainText(HTMLParser):
    """Extracts the subject and the plain text from a rendered mail, so that each mail needs only one template."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.subject = self._text = self._link = ""
        self._in_title = False
        self.feed(html)
        self.close()
        self.subject = " ".join(self.subject.split())
        lines = "\n".join(re.sub(" +", " ", line).strip() for line in self._text.split("\n"))
        self.body = re.sub("\n{3,}", "\n\n", lines).strip()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._in_title = tag == "title"
        if tag == "a":
            self._link = dict(attrs).get("href") or ""
        self._text += {"br": "\n", "li": "- ", "table": "\n"}.get(tag, "")

    def handle_endtag(self, tag: str) -> None:
        self._in_title = False
        endings = {"a": f":\n{self._link}\n", "th": ": ", "tr": "\n", "li": "\n"}
        self._text += "\n\n" if tag in ("p", "h1", "h2", "table", "ul", "div") else endings.get(tag, "")

    def handle_data(self, data: str) -> None:
        if self._in_title:
            self.subject += data
        else:
            self._text += re.sub(r"\s+", " ", data)


def compose(mail: Mail) -> EmailMessage:
    user = db.session.get_one(User, mail.user_id, populate_existing=True)
    context = {"user": user, "language": user.language, **mail.context, **json.loads(mail.secret_context or "{}")}
    with force_locale(user.language):
        html = current_app.jinja_env.get_template(f"mail/{mail.template}.html").render(context)
    text = PlainText(html)
    name, address = parseaddr(settings().mail_from)
    message = EmailMessage()
    message["From"] = formataddr((name or " ".join(policy().brand_name.split()), address))
    message["To"] = mail.recipient or user.email
    message["Subject"] = text.subject
    message["Date"] = format_datetime(now())
    # The id is the same on every try, so that a mailbox can drop a repeat.
    message["Message-ID"] = f"<{digest(mail.id, mail.created_at, length=24)}@{address.rpartition('@')[2]}>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(text.body)
    message.add_alternative(html, subtype="html")
    return message


def send_due() -> bool:
    """Send one batch of mail. Return True if more may remain."""
    url = settings().smtp_url
    batch = take_due(Mail, limit=BATCH) if url else []
    if not url or not batch:
        return False
    stop_at = lease_end(share=0.5)  # well before another worker may take the rest
    untried = deque(batch)
    try:
        with mail_sender(url) as send:
            next_at = time.monotonic()
            while untried and _send_one(untried.popleft(), send) and now() < stop_at:
                next_at += LEAST_GAP_SECONDS
                time.sleep(max(0, next_at - time.monotonic()) if untried else 0)
    except MailError as error:
        log.warning("mail waits: %s", error)
        for mail in untried:
            _try_later(mail)
        return False
    with transaction():
        update_rows(Mail, untried, due_at=now())
    return bool(untried) or len(batch) == BATCH


def _send_one(mail: Mail, send: Callable[[EmailMessage], None]) -> bool:
    """Send one mail. Return False if the connection may be broken, so that the next mail gets a new connection."""
    try:
        with transaction():
            message = compose(mail)
        send(message)
    except OperationalError:
        raise
    except RecipientRefused as error:
        log.error("mail %s (%s) cannot be delivered: %s", mail.id, mail.template, error)
        _update(mail, due_at=None, secret_context=None)
    except MailError as error:
        log.warning("mail %s (%s) waits: %s", mail.id, mail.template, error)
        _try_later(mail)
        return False
    except Exception:
        log.exception("mail %s (%s) could not be written", mail.id, mail.template)
        _try_later(mail)
    else:
        _update(mail, due_at=None, secret_context=None, sent_at=now())
    return True


def _try_later(mail: Mail) -> None:
    if now() - mail.created_at < GIVE_UP_AFTER:
        _update(mail, due_at=next_try(mail.created_at, LONGEST_WAIT_SECONDS))
    else:
        log.error("mail %s (%s) is given up", mail.id, mail.template)
        _update(mail, due_at=None, secret_context=None)


def _update(mail: Mail, **values: object) -> None:
    with transaction():
        update_rows(Mail, [mail], Mail.sent_at.is_(None), **values)
