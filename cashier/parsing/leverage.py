"""Leverage, which spreadsheets mistake for a time of day."""

import re
from fractions import Fraction

from flask_babel import gettext

from cashier.core.errors import Refused
from cashier.parsing.text import tidy

HIGHEST_LEVERAGE = 100_000
MINUTES_A_DAY = 24 * 60


def read_leverage(text: str) -> int:
    """100 from `100`, `1:100` or `100:1`, and from what Excel makes of `1:100`: one hour and 100 minutes."""
    text = tidy(text).lower().replace(" ", "").removeprefix("'")
    leverage = 0
    if ratio := re.fullmatch(r"(?:1[:/])?(\d+|\d{1,3}[.,]000)(?:[.,]00?)?(?::1|x)?", text, re.ASCII):
        leverage = int(re.sub("[.,]", "", ratio[1]))
    elif clock := re.fullmatch(r"(\d+):([0-5]\d)(?::00)?", text, re.ASCII):
        leverage = (int(clock[1]) - 1) * 60 + int(clock[2])
    elif re.fullmatch(r"\d[.,]\d{6,}", text, re.ASCII):  # that time again, as a fraction of a day
        minutes = Fraction(text.replace(",", ".")) * MINUTES_A_DAY
        if abs(minutes - round(minutes)) < Fraction(1, 500):
            leverage = round(minutes) - 60
    if not 1 <= leverage <= HIGHEST_LEVERAGE:
        raise Refused(gettext("Type the leverage as a whole number or a ratio, such as 100 or 1:100."))
    return leverage
