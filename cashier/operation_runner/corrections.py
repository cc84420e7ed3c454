"""The flow that brings MT5 back to the ledger after a duplicate, missing or stray deal."""

from cashier.controls import review_items
from models.operations import Operation, OperationState
from models.reviews import ReviewItem


def on_finished(correction: Operation) -> None:
    """Close the review items that a correction has put right."""
    if correction.state is OperationState.DONE:
        review_items.close(ReviewItem.evidence["correction"].astext == correction.reference, resolution="corrected")
