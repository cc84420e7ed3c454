"""Mail through `smtp://user:password@host:port` (STARTTLS, except on loopback) or `smtps://`."""

import smtplib
import ssl
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from email.message import EmailMessage
from functools import partial
from urllib.parse import unquote, urlsplit

from cashier.gateways.urls import is_loopback

TIMEOUT_SECONDS = 20
# 530 asks for a sign-in, and is the sender's fault.
PERMANENT_REFUSAL_CODES = frozenset(range(500, 600)) - {530}


class MailError(Exception):
    """Sending failed, and is worth trying again later. The text contains no secret."""


class RecipientRefused(MailError):
    """The server will never take this message. The connection can still send others."""


@contextmanager
def mail_sender(url: str) -> Iterator[Callable[[EmailMessage], None]]:
    with ExitStack() as stack:
        try:
            connection = _connect(url, stack)
        except (OSError, ValueError) as error:
            raise MailError(f"could not connect to the mail server: {_describe(error)}") from None
        yield partial(_send, connection)
        with suppress(OSError):  # every message has been accepted already
            connection.quit()


def _connect(url: str, stack: ExitStack) -> smtplib.SMTP:
    parts = urlsplit(url)
    if parts.scheme not in ("smtp", "smtps") or not parts.hostname:
        raise MailError("the mail server's address must look like smtp://host:port or smtps://host:port")
    connection: smtplib.SMTP
    if parts.scheme == "smtps":
        context = ssl.create_default_context()
        connection = smtplib.SMTP_SSL(parts.hostname, parts.port or 465, timeout=TIMEOUT_SECONDS, context=context)
    else:
        connection = smtplib.SMTP(parts.hostname, parts.port or 587, timeout=TIMEOUT_SECONDS)
    stack.enter_context(closing(connection))
    if parts.scheme == "smtp" and not is_loopback(parts.hostname):
        connection.starttls(context=ssl.create_default_context())
    if parts.username:
        connection.login(unquote(parts.username), unquote(parts.password or ""))
    return connection


def _send(connection: smtplib.SMTP, message: EmailMessage) -> None:
    try:
        connection.send_message(message)
    except smtplib.SMTPRecipientsRefused as error:
        codes = {code for code, _ in error.recipients.values()}
        kind = RecipientRefused if codes <= PERMANENT_REFUSAL_CODES else MailError
        raise kind(f"the mail server refused the recipient with {sorted(codes)}") from None
    except smtplib.SMTPNotSupportedError:
        raise RecipientRefused("the mail server takes only ASCII addresses") from None
    except OSError as error:
        raise MailError(f"the mail server did not take the message: {_describe(error)}") from None


def _describe(error: Exception) -> str:
    """Describe an error without the server's own text, which may repeat the credentials."""
    code = f" {error.smtp_code}" if isinstance(error, smtplib.SMTPResponseException) else ""
    return type(error).__name__ + code
