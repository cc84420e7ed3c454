"""A person's details, as they type them or as an old system exported them."""

import re
import unicodedata
from datetime import UTC, date, datetime, time, timedelta, timezone

import phonenumbers
from babel.dates import get_month_names
from email_validator import EmailNotValidError, validate_email
from flask_babel import gettext

from cashier.core.errors import Refused
from cashier.parsing.text import (
    APOSTROPHES,
    DASHES,
    read_digits,
    require_no_zero_decimals,
    require_unrounded,
    tidy,
    unmarked,
)

LONGEST_PASTED_EMAIL = 400  # longer than any valid address, so text that is cut here is refused
LONGEST_NAME = 100
LONGEST_CRM_CODE = 64
NIK_DIGITS = 16
ADDED_TO_A_WOMANS_DAY = 40  # digits 7 to 12 of a NIK are the birth date, as ddmmyy
NIK_LABEL = re.compile(r"^(?:(?:no|nomor|nik|e-?ktp|ktp|induk|kependudukan)[ ./]*)+[:=-]? ?", re.IGNORECASE)
EARLIEST_BIRTH_YEAR = 1900
EASTERN_INDONESIA = timezone(timedelta(hours=9))
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[ t]\d\d:\d\d.*", re.ASCII)
MONTHS = {
    name.lower(): number
    for locale in ("id", "en")
    for names in (get_month_names("wide", locale=locale), get_month_names("abbreviated", locale=locale))
    for number, name in names.items()
} | {"peb": 2, "pebruari": 2, "agt": 8, "ags": 8, "agust": 8, "sept": 9, "nop": 11, "nopember": 11}
DATES = [
    # An identity card puts the place of birth first: "Jakarta, 17-08-1990".
    re.compile(rf"(?:[a-z .]+, ?)?{pattern}(?:[ t]0?0[:.]00(?:[:.]00)?| 12:00(?::00)? am)?", re.ASCII)
    for pattern in (
        r"(?P<day>\d\d?)[-/. ]+(?P<month>\d\d?|[a-z]+)[-/., ]+(?P<year>\d{4}|\d\d)",
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<month>[a-z]+)\.? (?P<day>\d\d?),? (?P<year>\d{4})",
        r"(?P<day>\d\d)(?P<month>\d\d)(?P<year>(?:19|20)\d\d)",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    )
]


def read_legal_name(text: str) -> str:
    """Parse a legal name, keeping it as typed but tidied. One word is a whole name, and titles may be part of it."""
    name = unicodedata.normalize("NFC", tidy(text)).translate(APOSTROPHES | DASHES)
    # An apostrophe begins some Arabic names, always before a vowel. Any other was a spreadsheet's mark of text.
    name = re.sub("^'(?![aiu])", "", name, flags=re.IGNORECASE)
    if sum(character.isalpha() for character in name) < 2:
        raise Refused(gettext("Enter the full name as it is on the KTP."))
    if len(name) > LONGEST_NAME:
        raise Refused(gettext("This is too long. Use at most %(limit)s characters.", limit=LONGEST_NAME))
    for position, character in enumerate(name.removeprefix("'")):
        if not character.isalpha() and (position == 0 or character not in " .,'-"):
            raise Refused(gettext("A name cannot have “%(character)s” there.", character=character))
    return name


def read_nik(text: str) -> str:
    """Parse a NIK. Only its length is checked: it stays the same when region codes or the birth date in it change."""
    digits = read_digits(NIK_LABEL.sub("", tidy(text)))
    if len(digits) != NIK_DIGITS:
        raise Refused(gettext("A NIK has 16 digits, and this has %(count)s.", count=len(digits)))
    return digits


def is_womans_nik(nik: str) -> bool:
    return int(nik[6:8]) > ADDED_TO_A_WOMANS_DAY


def nik_agrees_with(nik: str, born: date) -> bool:
    day = int(nik[6:8]) - (ADDED_TO_A_WOMANS_DAY if is_womans_nik(nik) else 0)
    return (day, int(nik[8:10]), int(nik[10:12])) == (born.day, born.month, born.year % 100)


def read_birth_date(text: str) -> date:
    """Read a date written day first, as Indonesians write it, or year first."""
    text, today = unmarked(text).translate(DASHES).lower(), datetime.now(UTC).date()
    try:
        born = _day_of_timestamp(text) if TIMESTAMP.fullmatch(text) else _written_date(text, today)
    except (ValueError, OverflowError):
        raise Refused(gettext("There is no such date. The day comes first, then the month: 17-08-1990.")) from None
    if born.year < EARLIEST_BIRTH_YEAR or born > today:
        raise Refused(gettext("This cannot be a date of birth. Check the year."))
    return born


def _day_of_timestamp(text: str) -> date:
    """Return the day that a timestamp stands for.

    Databases export a date as its midnight, often moved to UTC: 17 August in Jakarta is 16 August, 17:00Z.
    """
    at = datetime.fromisoformat(text.upper().replace(" UTC", "Z"))
    return (at.astimezone(EASTERN_INDONESIA) if at.utcoffset() == timedelta(0) and at.time() != time() else at).date()


def _written_date(text: str, today: date) -> date:
    parts = next((match for pattern in DATES if (match := pattern.fullmatch(text))), None)
    if not parts and re.fullmatch(r"\d{5}", text):
        raise Refused(gettext("This may be a spreadsheet's number for a date. Write the date as 17-08-1990."))
    if not parts:
        raise Refused(gettext("Type the date as day, month and four-digit year, such as 17-08-1990."))
    year, month, day = int(parts["year"]), MONTHS.get(parts["month"]) or int(parts["month"]), int(parts["day"])
    if len(parts["year"]) == 2:  # the latest such day that has passed
        year += 2000 if (2000 + year, month, day) <= (today.year, today.month, today.day) else 1900
    return date(year, month, day)


def read_phone(text: str) -> str:
    """Return the phone number in E.164 form (+6281234567890). A number without a country code is Indonesian."""
    digits = read_digits(text, punctuation=" .-()+")
    refusal = Refused(gettext("This is not a phone number. Check its digits; it should look like 0812 3456 7890."))
    try:
        number = phonenumbers.parse(f"+{digits}" if "+" in text else digits, "ID")
    except phonenumbers.NumberParseException:
        raise refusal from None
    if not phonenumbers.is_valid_number(number):
        raise refusal
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)


def read_email(text: str) -> str:
    """Return an email address in the one spelling that Kasir stores. It makes no DNS lookup."""
    typed = tidy(text[:LONGEST_PASTED_EMAIL]).removeprefix("mailto:")
    try:
        address = validate_email(typed, check_deliverability=False, allow_display_name=True, allow_smtputf8=False)
    except EmailNotValidError:
        raise Refused(gettext("This is not an email address. It should look like name@example.com."), "email") from None
    return str(address.ascii_email).lower()


def read_crm_code(text: str) -> str:
    """Parse a CRM's id for a customer or a partner. Its case and its leading zeros are kept."""
    code = require_unrounded(unmarked(text))
    require_no_zero_decimals(code)
    if not 0 < len(code) <= LONGEST_CRM_CODE:
        raise Refused(gettext("Use 1 to %(limit)s characters.", limit=LONGEST_CRM_CODE))
    return code
