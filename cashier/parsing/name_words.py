"""Whether two words of a name may be the same word, abbreviated or spelled another way."""

import re
from functools import cache, lru_cache

from rapidfuzz.distance import OSA, LCSseq

Words = tuple[str, ...]

MOST_WORDS = 10  # later words are left out, which bounds the search
LONGEST_RUN = 4  # "I Gusti Ayu Made" is written IGAM
# Applied in order: the spelling before 1972, then Arabic and European sounds, then a silent H.
SOUNDS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"^(M[OU]C?H(AM+[AE]D)?|MHD|MD)$", "MUHAMMAD"),
        ("OE", "U"),
        ("DJ", "J"),
        ("TJ", "C"),
        ("S[JYH]", "S"),
        ("[CK]H", "H"),
        ("DZ", "Z"),
        ("X", "KS"),
        ("(?<=.)H", ""),
    )
]
SAME_LETTERS = str.maketrans("JYEOWQCVPZ", "IIIUUKKFFS")


@lru_cache(4096)
def sound_of(word: str) -> str:
    """Return one spelling for the words that sound alike: RIZQY and RISKI both give RISKI."""
    for pattern, replacement in SOUNDS:
        word = pattern.sub(replacement, word)
    return re.sub(r"(.)\1+", r"\1", word.translate(SAME_LETTERS))


def may_be_one_word(first: str, second: str) -> bool:
    """Return True if one word abbreviates or respells the other."""
    spellings = ((first, second), (sound_of(first), sound_of(second)))
    return any(_is_near(*pair) or _is_abbreviation(*sorted(pair, key=len)) for pair in spellings)


def accounts_for(name: Words, words: Words) -> bool:
    """Return True if each of `words` is a different word of `name`, in any order. Words may be joined or split."""
    name, words = name[:MOST_WORDS], words[:MOST_WORDS]
    # For each position in `words`: the position after the words that it uses, and the part of `name` that they are.
    choices = [
        [
            (start + count, frozenset(range(place, place + length)))
            for place in range(len(name))
            for count in range(1, min(LONGEST_RUN, len(words) - start) + 1)
            for length in range(1, min(LONGEST_RUN if count == 1 else 1, len(name) - place) + 1)
            if _may_be_one_run(words[start : start + count], name[place : place + length])
        ]
        for start in range(len(words))
    ]

    @cache
    def fits(start: int, used: frozenset[int]) -> bool:
        return start == len(words) or any(fits(end, used | part) for end, part in choices[start] if not used & part)

    return fits(0, frozenset())


def _may_be_one_run(first: Words, second: Words) -> bool:
    """Compare one word with one or more: NURHASANAH with NUR HASANAH or NUR H, and AA with ANAK AGUNG."""
    (word,), run = sorted((first, second), key=len)
    if len(run) == 1:
        return may_be_one_word(word, run[0])
    if word == "".join(part[0] for part in run):
        return True
    whole, joined, head = sound_of(word), sound_of("".join(run)), sound_of("".join(run[:-1]))
    spans_the_run = whole[0] == joined[0] and len(whole) > len(head)
    return spans_the_run and (_is_near(whole, joined) or whole.startswith(joined) or joined.startswith(whole))


def _is_near(first: str, second: str) -> bool:
    """Return True if the words differ by at most one typo in four letters, or two in eight."""
    slips = min(max(len(first), len(second)) // 4, 2)
    return OSA.distance(first, second, score_cutoff=slips) <= slips


def _is_abbreviation(short: str, word: str) -> bool:
    """Return True if `short` keeps the word's first letter, and any others in order: ST for SITI, NST for NASUTION."""
    return short[0] == word[0] and LCSseq.similarity(short, word) == len(short)
