"""What every typed field needs before it is read."""

import re

from flask_babel import gettext

from cashier.core.errors import Refused

# Chat apps and contact lists wrap what is copied from them in zero-width and direction marks.
INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
LONGEST_FIELD = 300
DASHES = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"))
APOSTROPHES = str.maketrans(dict.fromkeys("`\u00b4\u2018\u2019\u02bb\u02bc", "'"))
SCIENTIFIC_NOTATION = re.compile(r"[0-9]([.,][0-9]+)?E\+[0-9]+", re.IGNORECASE)


def tidy(text: str) -> str:
    """Return the text on one line, with single spaces and no invisible characters."""
    if len(text) > LONGEST_FIELD:
        raise Refused(gettext("This is too long. Use at most %(limit)s characters.", limit=LONGEST_FIELD))
    tidied = " ".join(INVISIBLE.sub("", text).split())
    if not tidied.isprintable():
        raise Refused(gettext("This contains a character that cannot be shown. Type it again instead of pasting it."))
    return tidied


def loose_key(text: str) -> str:
    """Return a label without its case, spaces or punctuation, so that `Account ID` and `account_id` are equal."""
    return re.sub(r"[\W_]+", "", text.casefold())


def without_formula(text: str) -> str:
    """Unwrap `="0123"`, which exports write so that a spreadsheet keeps the value as text."""
    text = text.strip()
    return text[2:-1].replace('""', '"').strip() if text.startswith('="') and text[2:].endswith('"') else text


def unmarked(text: str) -> str:
    """Tidy an identifier, and drop what marks it as text for a spreadsheet: `'0123`, a backtick, or `="0123"`."""
    text = without_formula(tidy(text))
    return text[1:].lstrip() if text[:1].translate(APOSTROPHES) == "'" else text


def require_unrounded(text: str) -> str:
    if SCIENTIFIC_NOTATION.fullmatch(text):
        raise Refused(rounded_message())
    return text


def read_digits(text: str, punctuation: str = " .-") -> str:
    """Return the digits of an identifier, leading zeros included."""
    if text.isascii() and text.isdigit() and len(text) <= LONGEST_FIELD:
        return text
    text = unmarked(text).translate(DASHES)
    if re.fullmatch(r"[0-9][.,]?[0-9]*[eE]\+?[0-9]+", text):
        raise Refused(rounded_message())
    require_no_zero_decimals(text)
    digits = "".join(character for character in text if character not in punctuation)
    if not (digits.isascii() and digits.isdigit()):
        raise Refused(gettext("Enter this number in digits only."))
    return digits


def require_no_zero_decimals(text: str) -> None:
    """Refuse an identifier that ends in `.0`.

    In `123456789.0` the zero may be a check digit, or it may come from a spreadsheet, which has then also dropped any
    leading zeros.
    """
    if re.fullmatch(r"\+?[0-9]+[.,]00?", text):
        raise Refused(
            gettext("This number ends in decimals, as a spreadsheet may write it. Enter only its own digits.")
        )


def rounded_message() -> str:
    return str(gettext("A spreadsheet has rounded this number. Format its column as text, then type the number again."))
