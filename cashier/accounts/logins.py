"""Parsing a MetaTrader login's parts as people type them, and scheduling the login's check."""

import re
from datetime import UTC, datetime

from flask_babel import gettext as _

from cashier.core.errors import Refused
from cashier.db.enqueue import enqueue
from cashier.parsing.text import loose_key, read_digits, tidy
from models.accounts import Account, AccountType

LONGEST_LOGIN, LONGEST_SERVER_NAME, LONGEST_PASSWORD = 18, 64, 128
AHEAD_OF_ANY_IMPORT = datetime(2000, 1, 1, tzinfo=UTC)
TYPES = {
    **dict.fromkeys(("demo", "practice", "latihan"), AccountType.DEMO),
    **dict.fromkeys(("live", "real", "riil"), AccountType.LIVE),
}


def ask_for_check(account: Account) -> None:
    account.check_due_at = AHEAD_OF_ANY_IMPORT
    enqueue(f"logins:{account.server_id}")


def read_login(text: str) -> str:
    """Parse a login. Keep its leading zeros, and drop the separators or the `.0` that a spreadsheet gives a number."""
    if not (text.isascii() and text.isdigit()):
        text = tidy(text)
        if number := re.fullmatch(r"(\d+|\d{1,3}([.,'’])\d{3}(?:\2\d{3})*)(?:[.,]00?)?", text, re.ASCII):
            text = re.sub(r"\D", "", number[1])
        text = read_digits(text, punctuation=" ")
    if len(text) > LONGEST_LOGIN or not text.strip("0"):
        raise Refused(_("A login is a number above zero, with at most %(limit)s digits.", limit=LONGEST_LOGIN))
    return text


def read_server_name(text: str) -> str:
    name = tidy(text)
    # The public terminal takes its servers as a list with commas.
    if not loose_key(name) or "," in name or len(name) > LONGEST_SERVER_NAME:
        limit = LONGEST_SERVER_NAME
        raise Refused(
            _("Give one server name, as the terminal shows it, in at most %(limit)s characters.", limit=limit)
        )
    return name


def read_password(text: str) -> str:
    """Check a trading password. A refusal never quotes it."""
    if len(text) > LONGEST_PASSWORD or not text.isprintable():
        raise Refused(_("A password is one line of at most %(limit)s visible characters.", limit=LONGEST_PASSWORD))
    return text


def read_mt_version(text: str) -> int:
    if version := re.fullmatch(r"(?:mt|meta ?trader)?[ -]?([45])(?:[.,]0+)?", tidy(text).lower()):
        return int(version[1])
    raise Refused(_("The MetaTrader version must be 4 or 5."))


def read_type(text: str) -> AccountType:
    if account_type := TYPES.get(loose_key(text)):
        return account_type
    raise Refused(_("The type must be DEMO or LIVE."))
