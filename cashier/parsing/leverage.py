"""Leverage, which spreadsheets mistake for a time of day."""

import re
from fractions import Fraction

from flask_babel import gettext

from cashier.core.errors import Refused
from cashier.parsing.text import unmarked

HIGHEST_LEVERAGE = 100_000
MINUTES_A_DAY = 24 * 60


def read_leverage(text: str) -> int:
    """Return 100 for `100`, `1:100` or `100:1`, and for what Excel makes of `1:100`: one hour and 100 minutes."""
    text = unmarked(text).lower().replace(" ", "")
    leverage = 0
    clock = re.fullmatch(r"(\d{1,4})([:.])([0-5]\d)(?:\2(?:00))?([ap]m)?", text, re.ASCII)
    ratio = re.fullmatch(r"(?:1[:/])?(\d+|\d{1,3}[.,]000)(?:[.,]00?)?(?::1|x)?", text, re.ASCII)
    # 100.00 is a number. 06.00 and 6.00 are 1:300, since nobody offers a leverage of 6.
    if clock and (not ratio or text.startswith(("0", "6."))):
        hours = int(clock[1]) % 12 + (12 if clock[4] == "pm" else 0) if clock[4] else int(clock[1])
        # Whole hours and minutes after a dot are a time only within one day: 33.33 is no leverage.
        leverage = (hours - 1) * 60 + int(clock[3]) if clock[2] == ":" or hours < 24 or text.count(".") > 1 else 0
    elif ratio:
        leverage = int(re.sub("[.,]", "", ratio[1]))
    elif re.fullmatch(r"\d[.,]\d{6,}", text, re.ASCII):  # the same time, as a fraction of a day
        minutes = Fraction(text.replace(",", ".")) * MINUTES_A_DAY
        if abs(minutes - round(minutes)) < Fraction(1, 500):
            leverage = round(minutes) - 60
    if not 1 <= leverage <= HIGHEST_LEVERAGE:
        raise Refused(gettext("Type the leverage as a whole number or a ratio, such as 100 or 1:100."))
    return leverage
