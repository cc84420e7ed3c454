"""The references that customers see, and the digests that identify the cause of a movement."""

import hashlib
import secrets

from flask_babel import gettext as _

from cashier.core.errors import Refused

ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"  # no I, L, O or U: they are misread over the phone
LENGTH = 10
PATTERN = f"[{ALPHABET}]{{{LENGTH}}}"


def digest(*parts: object, length: int) -> str:
    hashed = hashlib.sha256("\n".join(map(str, parts)).encode()).digest()
    return "".join(ALPHABET[byte % 32] for byte in hashed[:length])


def reference_for(*cause: object) -> str:
    """Return the reference for a cause. It is the same whenever that cause is processed, even after a restore."""
    return digest(*cause, length=LENGTH)


def new_token() -> str:
    """Return a one-use token for a form that moves money.

    The request's reference is derived from the token, so a double tap finds the first request.
    """
    return secrets.token_urlsafe(18)


def require_same_request(first: object, again: object) -> None:
    """Refuse a token that comes back with other values. That is a form reused by the Back button, not a double tap."""
    if first != again:
        raise Refused(_("This form has been used already. Open it again to make a new request."), status=409)
