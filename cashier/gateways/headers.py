"""Finding the header row of a table, for imports and settlement reports alike."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice

Rows = Iterable[tuple[int, Sequence[str]]]

HEAD_ROWS = 51  # the header has to be among these


def heading_key(heading: str) -> str:
    """Reduce a heading to its letters and digits, without a currency: `Amount (IDR)` gives `amount`."""
    return "".join(re.findall(r"[^\W_]+", re.sub(r"[\W_]idr\W*$", "", heading.casefold())))


class Headings:
    """The columns that one kind of file has: each column's name, and its possible headings, best first."""

    def __init__(self, columns: Mapping[str, Iterable[str]], required: Collection[str]) -> None:
        self.required = required
        self._keys = {name: list(dict.fromkeys(map(heading_key, headings))) for name, headings in columns.items()}

    def key_of(self, cell: str) -> str:
        return heading_key(cell)

    def positions_in(self, cells: Sequence[str]) -> dict[str, list[int]]:
        """Return the positions of the cells that name each column, best first."""
        by_key: dict[str, list[int]] = {}
        for position, cell in enumerate(cells):
            by_key.setdefault(self.key_of(cell), []).append(position)
        found = {name: [at for key in keys for at in by_key.get(key, ())] for name, keys in self._keys.items()}
        return {name: positions for name, positions in found.items() if positions}


@dataclass(frozen=True)
class Header:
    number: int
    cells: Sequence[str]
    headings: Headings
    candidates: dict[str, list[int]]

    @property
    def positions(self) -> dict[str, int]:
        return {name: positions[0] for name, positions in self.candidates.items()}

    @property
    def missing(self) -> list[str]:
        return [name for name in self.headings.required if name not in self.candidates]

    @property
    def fit(self) -> int:
        """Return a score that is above zero when no required column is missing, and higher for a likelier header."""
        return -len(self.missing) or len(self.candidates)


def find_header(rows: Rows, kinds: Sequence[Headings]) -> tuple[Header | None, Iterator[tuple[int, Sequence[str]]]]:
    """Return the likeliest header among the first rows, and the rows below it. A file with no rows has no header.

    Where a row suits several kinds of file, the first kind is taken.
    """
    remaining = iter(rows)
    head = list(islice(remaining, HEAD_ROWS))
    headers = [_as_header(number, cells, kinds) for number, cells in head]
    best = max(headers, key=lambda header: (header.fit, len(header.candidates)), default=None)
    return best, chain(head[headers.index(best) + 1 :] if best else (), remaining)


def fit_of(head: Iterable[Sequence[str]], kinds: Sequence[Headings]) -> int:
    """Return the fit of the likeliest header among these rows."""
    return max((_as_header(0, cells, kinds).fit for cells in head), default=-HEAD_ROWS)


def _as_header(number: int, cells: Sequence[str], kinds: Sequence[Headings]) -> Header:
    headers = [Header(number, cells, headings, headings.positions_in(cells)) for headings in kinds]
    return max(headers, key=lambda header: min(header.fit, 1))
