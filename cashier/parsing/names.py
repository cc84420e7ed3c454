"""Whether the name that a bank holds for an account is the customer's."""

import re
import unicodedata
from difflib import SequenceMatcher
from typing import Literal

NameMatch = Literal["match", "review", "mismatch"]

SALUTATIONS = {"BPK", "BP", "BAPAK", "IBU", "SDR", "SDRI", "TN", "NY", "NN", "MR", "MRS"}
LEADING_TITLES = SALUTATIONS | {"PROF", "IR", "DR", "DRS", "DRA", "DRG", "H", "HJ", "HAJI", "HAJJAH"}
DEGREES = r"S ?(?:E|H|T|KOM|PD|SOS|SI|AG|IP|KED|PSI|FARM)|M ?(?:M|H|T|BA|SI|PD|KOM|SC)|A ?MD|PH ?D"
TRAILING_TITLES = re.compile(rf"(?: (?:{DEGREES}|{'|'.join(sorted(SALUTATIONS))}))+$")
JOINT_MARKS = {"QQ", "OR", "ATAU", "DAN", "AND"}
COMPANY_MARKS = {"PT", "CV", "UD", "YAYASAN", "KOPERASI"}
SPELLINGS = [
    (r"^(M[OU]C?H(AM+[AE]D)?|MHD)$", "MUHAMMAD"),
    ("^ABD$", "ABDUL"),
    ("OE", "U"),
    ("DJ", "J"),
    ("TJ", "C"),
]
MASK = re.compile(r"\*|X{2,}|^[A-Z]?X$")
SHORTEST_CUT_NAME = 18  # banks cut names at 18 to 30 characters
LONGEST_COMPARED = 200
SIMILAR_ENOUGH = 0.8


def compare_names(legal_name: str, bank_name: str) -> NameMatch:
    """`match` for the same name apart from titles or a cut end; `review` where it may be; otherwise `mismatch`."""
    legal, bank = _words(legal_name), _words(bank_name)
    if not legal or not bank:
        return "review"
    if legal == bank:
        return "match"
    if COMPANY_MARKS.intersection(bank):
        return "mismatch"
    if JOINT_MARKS.intersection(bank).difference(legal):
        holders = re.split(rf"\b(?:{'|'.join(JOINT_MARKS)})\b", " ".join(bank))
        return "review" if any(_may_be_the_same(legal, _words(holder)) for holder in holders) else "mismatch"
    if _was_cut(legal, bank, bank_name):
        return "match"
    return "review" if _may_be_the_same(legal, bank) or _fits_mask(legal, bank) else "mismatch"


def _words(name: str) -> list[str]:
    """The name's words in plain capitals, without titles."""
    letters = unicodedata.normalize("NFKD", name[:LONGEST_COMPARED].replace("•", "*")).upper()
    letters = re.sub("[\u0300-\u036f'’`]", "", letters)
    words = re.findall(r"[\w*]+", re.sub("[/&]", " OR ", letters))
    while len(words) > 1 and words[0] in LEADING_TITLES:
        del words[0]
    return TRAILING_TITLES.sub("", " ".join(words)).split()


def _was_cut(legal: list[str], bank: list[str], bank_name: str) -> bool:
    kept = " ".join(bank)
    # A title uses up some of the bank's field, but most of what is left has to be the name.
    is_long_enough = len(" ".join(bank_name.split())) >= SHORTEST_CUT_NAME and len(kept) >= SHORTEST_CUT_NAME - 4
    # A degree at the end shows that nothing was cut off.
    ends_in_the_name = bank_name.strip().upper().endswith(bank[-1])
    return is_long_enough and ends_in_the_name and " ".join(legal).startswith(kept)


def _may_be_the_same(legal: list[str], bank: list[str]) -> bool:
    """Every word of the shorter name is in the longer, allowing for initials, spelling and order."""
    if "".join(legal) == "".join(bank):
        return True
    shorter, longer = sorted(([_modern(word) for word in name] for name in (legal, bank)), key=len)
    shares_a_whole_word = False
    for word in sorted(shorter, key=len, reverse=True):
        similar = [other for other in longer if SequenceMatcher(None, word, other).ratio() >= SIMILAR_ENOUGH]
        candidates = similar or [other for other in longer if other.startswith(word) or word.startswith(other)]
        if not candidates:
            return False
        longer.remove(word if word in candidates else candidates[0])
        shares_a_whole_word |= bool(similar) and len(word) > 1
    return shares_a_whole_word


def _modern(word: str) -> str:
    for old, new in SPELLINGS:
        word = re.sub(old, new, word)
    return word


def _fits_mask(legal: list[str], bank: list[str]) -> bool:
    """E-wallets show only a few letters of a name. Such a name can be ruled out by its initial, but never proved."""
    if not any(MASK.search(word) for word in bank):
        return False
    return bank[0][0] in {"*", "X", *(word[0] for word in legal)}
