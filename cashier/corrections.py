"""The flow that brings MT5 back to the ledger after a duplicate, missing or stray deal."""

from cashier import reviews
from models.operations import Operation, OperationState
from models.reviews import ReviewItem


def settled(correction: Operation) -> None:
    if correction.state is OperationState.DONE:
        reviews.close(ReviewItem.evidence["correction"].astext == correction.reference, resolution="corrected")
