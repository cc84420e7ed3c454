"""Catches mail and chat messages."""

import email
import email.policy
import html
import re
from email.message import EmailMessage

from aiohttp import web
from aiosmtpd.smtp import SMTP, Envelope, Session

from sandbox.records import Mail
from sandbox.world import WORLD, World

LINK = re.compile(r"""https?://[^\s<>"']*[^\s<>"'.,)]""")


class Mailbox:
    def __init__(self, world: World) -> None:
        self.world = world

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        if self.world.is_off("smtp"):
            return "451 The mail server is switched off"
        message = email.message_from_bytes(envelope.original_content or b"", policy=email.policy.default)
        text, markup = _body(message, "plain"), _body(message, "html")
        self.world.records.mail.append(
            Mail(
                sender=envelope.mail_from or "",
                recipients=envelope.rcpt_tos,
                subject=str(message["Subject"] or ""),
                text=text,
                html=markup,
                links=list(dict.fromkeys(LINK.findall(text or html.unescape(markup)))),
            )
        )
        self.world.unsaved = True
        return "250 OK"


async def receive_chat(request: web.Request) -> web.Response:
    request.app[WORLD].records.chat.append(await request.text())
    return web.Response(text="ok")


def _body(message: EmailMessage, subtype: str) -> str:
    part = message.get_body((subtype,))
    return str(part.get_content()).replace("\r\n", "\n") if part else ""
