"""Whether the name on a statement line is a given person's."""

from cashier.gateways.bank.parties import without_note
from cashier.parsing.names import Reason, compare_names
from models.bank import StatementLine


def is_from_or_to(line: StatementLine, legal_name: str | None, reference: str | None = None) -> bool:
    """Return True if the name on the line is this person's.

    `reference` is the one that the sender was asked to write. Where the note touches the name, it is cut off.
    """
    if not line.party or not legal_name:
        return False
    party = without_note(line.party, line.description, reference) if reference else line.party
    comparison = compare_names(legal_name, party, cut_at=line.party_limit)
    return comparison.outcome == "match" or comparison.reason is Reason.CUT_AT_LIMIT
