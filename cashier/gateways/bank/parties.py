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
    note_comes_first: bool = False


_RAILS = {
    "bca": (
        Rail(re.compile(r"TRSF E-BANKING\s+(?:CR|DB)\s.*?[0-9]\.[0-9]{2}(.*)"), 18, note_comes_first=True),
        Rail(re.compile(r"BI-FAST\s+(?:CR|DB)\s+(?:TANGGAL\s*:\S+\s+)?(?:BIF\s+)?TRANSFER\s+(?:DR|KE)\s+[0-9]{3}(.*)")),
    ),
    "mandiri": (Rail(re.compile(r"MCM InhouseTrf\s+(?:CS-CS\s+)?(?:DARI|KE)\s(.*)", re.IGNORECASE)),),
    "bri": (
        Rail(re.compile(r"NBMB\s(.+?)\sTO\s")),
        Rail(re.compile(r"BFST[0-9]+([^:]+):"), 12),
    ),
    "bni": (
        Rail(re.compile(r"TRANSFER (?:DARI|KE)\s*\|\s*PEMINDAHAN (?:DARI|KE)\s+[0-9]+\s([^|]*)")),
        Rail(re.compile(r"KREDIT LAIN-LAIN\s*\|\s*[0-9]{3}\s+([^|]{1,15})"), 15),
    ),
}
# BCA writes names in capitals, so a digit, a small letter or a wide gap belongs to the note before the name.
_LEADING_NOTE = re.compile(r".*(?:[0-9a-z]|\s{2})")
_TRAILING_NOTE = re.compile(r"\s{2}.*|\s\S*[0-9].*")


def party_in(bank: str, description: str, *, is_credit: bool) -> tuple[str | None, int | None]:
    """Return the name and the length at which the bank cuts it, or two Nones if the description has no such name."""
    if bank == "bri" and not is_credit:
        return None, None  # its patterns read the sender, which on a debit is the broker
    for rail in _RAILS.get(bank, ()):
        if found := rail.pattern.match(description.replace("\xa0", " ")):
            note = _LEADING_NOTE if rail.note_comes_first else _TRAILING_NOTE
            name = note.sub("", found[1].strip(), count=1).strip(" -/,")
            return (name, rail.name_limit) if name else (None, None)
    return None, None
