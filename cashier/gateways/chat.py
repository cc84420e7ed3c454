"""An incoming webhook that takes `{"text": ...}`, as Slack's, Mattermost's and Google Chat's do."""

from html import escape
from http import HTTPStatus
from io import BytesIO

from cashier.gateways.fields import to_json
from cashier.gateways.provider import ProviderError
from cashier.gateways.transport import Transport


class ChatError(Exception):
    """The message was not posted. The error's text never includes the webhook's path, which is its secret."""


def post_message(url: str, text: str) -> None:
    body = to_json({"text": escape(text, quote=False)})  # otherwise a customer's name could be a link or a mention
    try:
        status = Transport().send("POST", url, BytesIO(), {"Content-Type": "application/json"}, body).status_code
    except ProviderError as error:
        raise ChatError(str(error)) from None
    if status >= HTTPStatus.MULTIPLE_CHOICES:
        raise ChatError(f"the chat webhook answered HTTP {status}")
