"""Parsing the kinds of value that only settings have."""

import re
from decimal import Decimal

from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509 import load_pem_x509_certificates
from flask_babel import gettext as _

from cashier.core.errors import Refused
from cashier.gateways.urls import check_url
from cashier.parsing.amounts import read_amount
from cashier.parsing.text import tidy

MOST_PERCENT = 20


def read_percent(text: str) -> Decimal:
    refusal = Refused(_("Enter a percentage from 0 to %(most)s, such as 0.5.", most=MOST_PERCENT))
    try:
        percent = read_amount(text.removesuffix("%"), "%", 4, allow_zero=True)
    except Refused:
        raise refusal from None
    if percent > MOST_PERCENT:
        raise refusal
    return percent


def read_whole(text: str, least: int, most: int) -> int:
    refusal = Refused(_("Enter a whole number from %(least)s to %(most)s.", least=least, most=most))
    try:
        number = int(read_amount(text, "#", 0, allow_zero=True))
    except Refused:
        raise refusal from None
    if not least <= number <= most:
        raise refusal
    return number


def read_name(text: str) -> str:
    if name := tidy(text):
        return name
    raise Refused(_("Enter a name."))


def read_currency(text: str) -> str:
    currency = tidy(text).upper()
    if not re.fullmatch("[A-Z][A-Z0-9]{1,9}", currency):
        raise Refused(_("Enter a code of 2 to 10 letters or digits, such as EUR or USDC."))
    return currency


def read_url(text: str) -> str:
    url = tidy(text)
    try:
        check_url(url)
    except ValueError:
        raise Refused(
            _("Enter an https:// address with no user name or spaces, such as https://mt5.example.com:443.")
        ) from None
    return url


def read_certificates(text: str) -> str:
    """Return the certificates in PEM text. Anything else is dropped, so a pasted private key is never stored."""
    try:
        certificates = load_pem_x509_certificates(text.encode())
    except ValueError:
        raise Refused(_("This is not a PEM certificate. It begins with -----BEGIN CERTIFICATE-----.")) from None
    return "".join(certificate.public_bytes(Encoding.PEM).decode() for certificate in certificates)
