"""Links that open Kasir's pages as a customer."""

import re
from typing import Any

from flask_babel import gettext as _
from marshmallow import Schema, fields

from cashier.api.authentication import current_key
from cashier.api.endpoints import Resource
from cashier.api.fields import Time, about, optional, row_id, text
from cashier.core.errors import Refused
from cashier.users import sign_in_links
from cashier.web.access import Audience, access_of_path
from models.api import Scope

resource = Resource("sign_in_links", "Opening Kasir's pages as a customer, in a browser or web view.")

# One slash first and no dots in the path, so that a browser reads it as Kasir does.
PAGE = re.compile(r"(?P<path>(/[\w-]+)+)(\?[\w=&%.-]*)?", re.ASCII)


class NewSignInLink(Schema):
    customer_id = row_id(strict=True, **about("The customer's `id`."))
    page = text(
        300,
        load_default="/forex/dashboard",
        **optional("The path of the customer's page to open, with any query.", examples=["/forex/deposit"]),
    )


class SignInLink(Schema):
    url = fields.String(**about("Open it at once, and keep it out of your logs."))
    expires_at = Time(**about("A minute from now."))


@resource.endpoint("POST", "/sign-in-links", Scope.WRITE_SIGN_IN_LINKS, body=NewSignInLink, returns=SignInLink)
def create_sign_in_link(body: dict[str, Any]) -> dict[str, Any]:
    """Make a sign-in link

    It works once, within a minute. Its session lasts an hour, and can look and deposit. For anything else, Kasir asks
    the customer to sign in with their own password.
    """
    page = PAGE.fullmatch(body["page"])
    if page is None or access_of_path(page["path"]) is not Audience.CUSTOMER:
        message = _("Give the path of one of the customer's pages, such as /forex/deposit.")
        raise Refused(message, "page", code="invalid_page")
    url, expires_at = sign_in_links.issue(body["customer_id"], body["page"], current_key())
    return {"url": url, "expires_at": expires_at}
