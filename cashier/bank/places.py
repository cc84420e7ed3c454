"""The identity of a statement line: its day, signed amount and place among that day's equal lines."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from itertools import count, groupby
from operator import attrgetter
from typing import NamedTuple

from cashier.gateways.bank.statement import BankLine
from cashier.parsing.text import loose_key


class Identity(NamedTuple):
    day: date
    amount: Decimal
    place: int


class Recorded(NamedTuple):
    id: int
    party: str | None
    has_vanished: bool
    is_from_feed: bool
    is_early: bool


def identities(lines: Iterable[BankLine]) -> Iterator[Identity]:
    """Return each line's identity, counting the places oldest first."""
    for day, its_lines in groupby(lines, attrgetter("day")):
        seen: dict[Decimal, int] = {}
        for line in its_lines:
            seen[line.amount] = place = seen.get(line.amount, 0) + 1
            yield Identity(day, line.amount, place)


def identities_beside(lines: Sequence[BankLine], recorded: Mapping[Identity, Recorded]) -> list[Identity]:
    """Give each line the identity under which it is recorded, or else a free one.

    When a day gains or loses one of several equal lines, the places after it shift. The names then tell which line
    came or went, so that one sender's money is not taken for another's.
    """
    shown = list(identities(lines))
    vanished = {identity for identity, line in recorded.items() if line.has_vanished}
    changed = {identity[:2] for identity in (recorded.keys() ^ shown) | vanished}
    known: defaultdict[tuple[date, Decimal], dict[int, Recorded]] = defaultdict(dict)
    for identity, line in recorded.items():
        if identity[:2] in changed:
            known[identity[:2]][identity.place] = line
    positions = defaultdict(list)
    for position, identity in enumerate(shown):
        if identity[:2] in known:
            positions[identity[:2]].append(position)
    for day_and_amount, equal in positions.items():
        places = _places([lines[position].party for position in equal], known[day_and_amount])
        for position, place in zip(equal, places, strict=True):
            shown[position] = Identity(*day_and_amount, place)
    return shown


def _places(parties: Sequence[str | None], recorded: Mapping[int, Recorded]) -> list[int]:
    """Pair equal lines with the recorded ones, the surest pairs first. What is left over is new."""
    in_order = sorted(recorded, key=lambda place: (recorded[place].has_vanished, place))
    free = {place: loose_key(recorded[place].party or "") for place in in_order}
    tests: tuple[Callable[[str, int], bool], ...] = (
        lambda name, place: name == free[place],
        # The feed and a file can differ in how much of the note they leave beside the name.
        lambda name, place: bool(name and free[place]) and (name in free[place] or free[place] in name),
        lambda name, place: not (recorded[place].has_vanished and name and free[place]),
    )
    names, places = [loose_key(party or "") for party in parties], dict[int, int]()
    for fits in tests:
        for index, name in enumerate(names):
            if index not in places and (place := next((each for each in free if fits(name, each)), None)):
                places[index] = place
                del free[place]
    unused = count(max(recorded) + 1)
    return [places.get(index) or next(unused) for index in range(len(names))]
