"""Running the ledger's checks, and opening a review item for each failure."""

from itertools import islice

from cashier.controls import review_items
from cashier.db.transactions import transaction
from cashier.ledger import checks
from cashier.reconciliation import runs
from models.reconciliation import Run
from models.reviews import ReviewItem, ReviewKind

MOST_BREAKS = 500  # any more would share one cause, and `kasir verify` lists them all


def step(run: Run) -> bool:
    breaks = {f"{one.check}:{one.subject}": one for one in islice(checks.breaks(), MOST_BREAKS)}
    with transaction():
        for cause, one in breaks.items():
            evidence = {"check": one.check, "subject": one.subject, "found": one.found, "expected": one.expected}
            runs.open_item(run, ReviewKind.BOOKS_BROKEN, cause, evidence)
        runs.note(run, checked=len(checks.CHECKS))
        if len(breaks) < MOST_BREAKS:
            review_items.close(
                ReviewItem.kind == ReviewKind.BOOKS_BROKEN,
                ReviewItem.cause.not_in(breaks),
                resolution=review_items.GONE,
            )
    return True
