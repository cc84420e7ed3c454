"""Reading the sender's or receiver's name from a line's description.

The sender writes the note, so a name counts only in the place where the bank itself puts it. Each pattern is anchored
at the bank's own opening words. Some rails have no pattern on purpose: a cash depositor writes any name on the slip,
and on ATM switching a payout service can put its customer's free text in the name's place.
"""

import re
from typing import NamedTuple


class Rail(NamedTuple):
    pattern: re.Pattern[str]
    name_limit: int | None = None


# The only rail on which the note stands between the bank's opening words and the name.
_BCA_IN_HOUSE = Rail(re.compile(r"TRSF E-BANKING\s+(?:CR|DB)\s.*?[0-9]\.[0-9]{2}(.*)", re.DOTALL), 18)
_RAILS = {
    "bca": (
        _BCA_IN_HOUSE,
        Rail(
            re.compile(r"BI-FAST\s+(?:CR|DB)\s+(?:TANGGAL\s*:\S+\s+)?(?:BIF\s+)?TRANSFER\s+(?:DR|KE)\s+[0-9]{3}\s*(.*)")
        ),
    ),
    "mandiri": (Rail(re.compile(r"MCM InhouseTrf\s+(?:CS-CS\s+)?(?:DARI|KE)\s(.*)", re.IGNORECASE)),),
    "bri": (
        Rail(re.compile(r"NBMB\s(.+?)\sTO\s")),
        Rail(re.compile(r"BFST[0-9]+([^:]+):"), 12),
    ),
    "bni": (
        # SIMSEM is BNI's own transit account, through which transfers to other banks pass.
        Rail(re.compile(r"TRANSFER (?:DARI|KE)\s*\|\s*PEMINDAHAN (?:DARI|KE)\s+[0-9]+\s(?!\s*SIMSEM\b)([^|]*)")),
        Rail(re.compile(r"KREDIT LAIN-LAIN\s*\|\s*[0-9]{3}\s+([^|]{1,15})"), 15),
    ),
}
# BCA writes names in capitals, so a digit, a small letter or a wide gap belongs to the note before the name.
_LEADING_NOTE = re.compile(r".*(?:[0-9a-z\n]|\s{2})", re.DOTALL)
# A wide gap does not end a name: banks leave one where a person has no middle name.
_TRAILING_NOTE = re.compile(r"\s\S*[0-9].*")


def party_in(
    bank: str, description: str, *, is_credit: bool, ends_with_name: bool = False
) -> tuple[str | None, int | None]:
    """Return the name and the length at which the bank cuts it, or two Nones if the description has no such name.

    `ends_with_name` is for a layout that puts the note first. There the opening words may be a sender's imitation, so
    nothing is cut off after the name.
    """
    if bank == "bri" and not is_credit:
        return None, None  # BRI's patterns read the sender, which on a debit is the broker
    text = " ".join(description.split()) if ends_with_name else description.replace("\xa0", " ")
    for rail in _RAILS.get(bank, ()):
        if found := rail.pattern.match(text):
            name = found[1].strip()
            if not ends_with_name:
                name = (_LEADING_NOTE if rail is _BCA_IN_HOUSE else _TRAILING_NOTE).sub("", name, count=1)
            name = " ".join(name.split()).strip(" -/,")
            return (name, rail.name_limit) if name else (None, None)
    return None, None


def without_note(party: str, description: str, note: str) -> str:
    """Cut a known note off a name that was read together with it, on the side where that rail puts notes."""
    if _BCA_IN_HOUSE.pattern.match(description):
        after = " ".join(description.partition(note)[2].split())
        return after if after and party.endswith(after) else party
    return party.removesuffix(f" {note}")
