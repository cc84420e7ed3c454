"""Whether a name that a bank, an e-wallet or a trading server holds is the customer's.

Two rules decide. An abbreviation or a respelling of the customer's name is never a mismatch, so staff see it.
A name that differs in a whole word is never a match, because relatives often share all the other words.
"""

import re
import unicodedata
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Literal

from flask_babel import lazy_gettext as _l

from cashier.parsing.name_words import Words, accounts_for, may_be_one_word, sound_of

NameMatch = Literal["match", "review", "mismatch"]

MENS_SALUTATIONS = {"BPK", "BP", "BAPAK", "TN", "TUAN", "MR"}
WIVES_SALUTATIONS = {"NY", "NYONYA", "MRS"}  # often followed by the husband's name
WOMENS_SALUTATIONS = WIVES_SALUTATIONS | {"IBU", "SDRI", "SAUDARI", "NN", "MS"}
SALUTATIONS = MENS_SALUTATIONS | WOMENS_SALUTATIONS | {"SDR", "SAUDARA"}
# At the end of a name, with no comma before them, these are as likely to be initials or a word of the name.
LEADING_SALUTATIONS = {"BP", "TN", "TUAN", "MR", "NN", "MS"}
WOMENS_TITLES = {"DRA", "HJ", "HAJJAH"}
LEADING_TITLES = WOMENS_TITLES | {"PROF", "IR", "DR", "DRS", "DRG", "H", "HAJI"}
DEGREES = r"S\.?(?:E|H|T|KOM|PD|SOS|SI|AG|IP|KED|PSI|FARM)|M\.?(?:M|H|T|BA|SI|PD|KOM|SC)|A\.?MD|PH\.?D"
TRAILING_DEGREES = re.compile(rf"(?:[ ,.]+(?:{DEGREES})\b)+[ ,.]*$")
JOINT_MARKS = {"QQ", "OR", "ATAU", "DAN", "AND"}
COMPANY_MARKS = {"PT", "CV", "UD", "TBK", "YAYASAN", "KOPERASI"}
FATHER_MARKS = {"BIN", "BINTI", "BT", "BTE"}
# What an e-wallet puts before a name, or in its place.
WALLET_WORDS = {"DANA", "DNID", "GOPAY", "GO", "PAY", "OVO", "SHOPEEPAY", "SHOPEE", "LINKAJA", "TOP", "UP", "TOPUP"} | {
    *("CUSTOMER", "USER", "PENGGUNA", "PELANGGAN", "UNVERIFIED", "UNKNOWN")
}
MASK = re.compile(r"\*|XX|^[A-Z]?X$")
LONGEST_COMPARED = 200


class Reason(StrEnum):
    """Why a name is only similar."""

    SALUTATION = auto()
    CUT_AT_LIMIT = auto()
    CUT = auto()
    SPELLING = auto()
    FEWER_WORDS = auto()
    MORE_WORDS = auto()
    JOINT = auto()
    MASKED = auto()
    NO_NAME = auto()


REASONS = {
    Reason.SALUTATION: _l("The title before or after the name may mean the customer's wife or husband."),
    Reason.CUT_AT_LIMIT: _l("The name agrees as far as the length at which the bank cuts names."),
    Reason.CUT: _l("The end of the name is missing. It may have been cut off, or this may be a relative."),
    Reason.SPELLING: _l("The name is abbreviated, spelled differently or in another order."),
    Reason.FEWER_WORDS: _l("A word of the customer's name is missing, so this may be a relative."),
    Reason.MORE_WORDS: _l("The name has a word that the customer's lacks, so this may be a relative."),
    Reason.JOINT: _l("The account is shared with someone else, or held on someone's behalf."),
    Reason.MASKED: _l("Part of the name is hidden."),
    Reason.NO_NAME: _l("No name was given, only a number or a placeholder."),
}


@dataclass(frozen=True)
class Comparison:
    outcome: NameMatch
    reason: Reason | None = None  # set exactly when the outcome is `review`

    @property
    def shows_no_name(self) -> bool:
        return self.reason in (Reason.MASKED, Reason.NO_NAME)


MATCH, MISMATCH = Comparison("match"), Comparison("mismatch")


@dataclass(frozen=True)
class _Name:
    words: Words  # without titles
    with_titles: Words  # a title may turn out to be an initial: "H. SANTOSO", "BUDI S.H."
    salutations: frozenset[str]


def compare_names(
    legal_name: str, other_name: str, *, cut_at: int | None = None, is_woman: bool | None = None
) -> Comparison:
    """Compare the customer's verified name with the name that someone else holds.

    `cut_at` is the length at which the source is known to cut names. A name that agrees for that whole length gets
    the reason CUT_AT_LIMIT, which a caller with other evidence may accept. `is_woman`, where a NIK tells, explains or
    contradicts a salutation.
    """
    legal, other = _read(legal_name), _read(other_name)
    if not legal.words or not other.words:
        return Comparison("review", Reason.NO_NAME)
    is_same = _is_same(legal, other)
    if is_same or (cut_at and _is_cut_at(cut_at, legal, other, other_name.strip().upper())):
        if (other.salutations - legal.salutations) & _doubtful_salutations(is_woman):
            return Comparison("review", Reason.SALUTATION)
        return MATCH if is_same else Comparison("review", Reason.CUT_AT_LIMIT)
    reason = _why_similar(legal.words, other.words) or _why_similar(legal.with_titles, other.with_titles)
    return Comparison("review", reason) if reason else MISMATCH


def _read(name: str) -> _Name:
    text = unicodedata.normalize("NFKD", " ".join(name.split())[:LONGEST_COMPARED].replace("•", "*")).upper()
    text = re.sub("[/&]", " OR ", re.sub("[\u0300-\u036f'’‘`]", "", text))  # noqa: RUF001
    salutations = set()
    while len(parts := list(re.finditer(r"[\w*]+", text))) > 1:
        first, last = parts[0], parts[-1]
        ends_the_name = last[0] in LEADING_SALUTATIONS and "," not in text[parts[-2].end() : last.start()]
        found = first if first[0] in SALUTATIONS or ends_the_name else last
        if found[0] not in SALUTATIONS:
            break
        salutations.add(found[0])
        text = text[: found.start()] + text[found.end() :]
    words = re.findall(r"[\w*]+", TRAILING_DEGREES.sub("", text))
    while len(words) > 1 and words[0] in LEADING_TITLES:
        salutations |= WOMENS_TITLES & {words.pop(0)}
    return _Name(tuple(words), tuple(part[0] for part in parts), frozenset(salutations))


def _is_same(legal: _Name, other: _Name) -> bool:
    # Beside a single word, what looks like a title is as likely to be the initials of a longer name.
    return legal.with_titles == other.with_titles or (legal.words == other.words and len(legal.words) > 1)


def _is_cut_at(limit: int, legal: _Name, other: _Name, as_written: str) -> bool:
    if not as_written.endswith(other.words[-1]):  # a title after the name shows that nothing was cut
        return False
    whole, kept = " ".join(legal.words), " ".join(other.words)
    lost_a_space = len(as_written) == limit - 1 and whole.startswith(f"{kept} ")
    return lost_a_space or (len(as_written) == limit and whole != kept and whole.startswith(kept))


def _doubtful_salutations(is_woman: bool | None) -> set[str]:
    if is_woman is None:
        return WIVES_SALUTATIONS
    return MENS_SALUTATIONS if is_woman else WOMENS_SALUTATIONS | WOMENS_TITLES


def _why_similar(legal: Words, other: Words) -> Reason | None:
    """Return why the names are similar enough for staff to decide, or None if the name is someone else's."""
    named = tuple(word for word in other if word in legal or not (word in WALLET_WORDS or re.search(r"\d", word)))
    if not named:
        return Reason.NO_NAME
    if any(MASK.search(word) and word not in legal for word in named):
        initials = {"*", "X"} | {spelling[0] for word in legal for spelling in (word, sound_of(word))}
        return Reason.MASKED if any({word[0], sound_of(word)[0]} & initials for word in named) else None
    if reason := _why_one_person(legal, named):
        return Reason.JOINT if reason is Reason.MORE_WORDS and JOINT_MARKS.intersection(named) else reason
    holders = re.split(rf"\b(?:{'|'.join(JOINT_MARKS)})\b", " ".join(named))
    if len(holders) > 1 and any(_why_one_person(legal, _read(holder).words) for holder in holders if holder.strip()):
        return Reason.JOINT
    return None


def _why_one_person(legal: Words, other: Words) -> Reason | None:
    if not other:
        return None
    if legal != other and " ".join(legal).startswith(" ".join(other)):
        return Reason.CUT
    has_no_other_word = accounts_for(legal, other)
    if not has_no_other_word and _is_company(legal, other):
        return None
    if accounts_for(other, legal):
        return Reason.SPELLING if has_no_other_word else Reason.MORE_WORDS
    if has_no_other_word:
        return Reason.FEWER_WORDS
    own_names = _before_fathers_name(legal), _before_fathers_name(other)
    return Reason.MORE_WORDS if own_names != (legal, other) and _why_one_person(*own_names) else None


def _is_company(legal: Words, other: Words) -> bool:
    """Return True if the name has a company's mark, such as `PT`.

    A mark does not count if it can stand for a word of the customer's name, as PT does for the Balinese Putu.
    """
    marks = COMPANY_MARKS.intersection((other[0], other[-1]))
    return any(not any(may_be_one_word(mark, word) for word in legal) for mark in marks)


def _before_fathers_name(words: Words) -> Words:
    return next((words[:position] for position, word in enumerate(words) if position and word in FATHER_MARKS), words)
