"""Recognising a top-up, sweep or separate charge that another source has shown under another name.

Such a movement belongs to no payment or payout, and an API and a file may each give it an id or none. Two rows are
one movement if they have the same kind, amount and minute, unless their ids differ. Equal rows of one source stay two.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import text

from cashier.db.transactions import append, run
from models.reconciliation import Sighting

# A spreadsheet drops the seconds.
_STAGED = """
SELECT DISTINCT kind, amount_idr, date_trunc('minute', at) AS minute, subject_id, own_id FROM lines
WHERE own_id IS NOT NULL
"""
_KNOWN = f"""
SELECT * FROM settlement_sightings
WHERE provider = :provider AND (kind, amount_idr, minute) IN (SELECT kind, amount_idr, minute FROM ({_STAGED}) staged)
ORDER BY id
"""
_RENAME = """
UPDATE lines SET subject_id = known_as
FROM unnest(CAST(:names AS text[]), CAST(:known_names AS text[])) AS renamed (name, known_as) WHERE subject_id = name
"""
_LEARN_ID = "UPDATE settlement_sightings SET own_id = :own_id WHERE id = :id"


def use_known_names(provider: str) -> None:
    """Give each staged movement the name that it was first booked under, and remember the new ones."""
    staged, known = _alike(f"{_STAGED} ORDER BY subject_id", provider), _alike(_KNOWN, provider)
    renamed = {}
    for alike, lines in staged.items():
        for line, sighting in _pairs(lines, known[alike]):
            if sighting is None:
                append(Sighting, provider=provider, **line._asdict())
                continue
            if line.subject_id != sighting.subject_id:
                renamed[line.subject_id] = sighting.subject_id
            if line.own_id and not sighting.own_id:
                run(text(_LEARN_ID), id=sighting.id, own_id=line.own_id)
    if renamed:
        run(text(_RENAME), names=list(renamed), known_names=list(renamed.values()))


def _alike(query: str, provider: str) -> dict[tuple[Any, ...], list[Any]]:
    found = defaultdict(list)
    for row in run(text(query), provider=provider):
        found[row.kind, row.amount_idr, row.minute].append(row)
    return found


def _pairs(lines: Sequence[Any], sightings: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    """Pair each line with a different sighting, or with None: first by id or name, and then where one has no id."""
    by_id, by_name = ({getattr(each, key): each for each in sightings} for key in ("own_id", "subject_id"))
    free, unnamed = {each.id: each for each in sightings}, []
    for line in lines:
        if same := (line.own_id and by_id.get(line.own_id)) or by_name.get(line.subject_id):
            free.pop(same.id, None)
            yield line, same
        else:
            unnamed.append(line)
    with_id, without_id = ([each for each in free.values() if bool(each.own_id) is has] for has in (True, False))
    for line in sorted(unnamed, key=lambda line: not line.own_id):
        candidates = without_id if line.own_id else with_id or without_id
        yield line, candidates.pop() if candidates else None
