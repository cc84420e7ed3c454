"""Staff's check of a destination, before its first payout."""

from collections import defaultdict
from collections.abc import Sequence

from flask_babel import gettext as _
from sqlalchemy import Select, select
from sqlalchemy.orm import aliased

from cashier.controls.two_person import require_not_own
from cashier.core.errors import Refused
from cashier.db import audit
from cashier.db.transactions import NoSuchRow, cached_statement, is_among, lock, transaction
from cashier.withdrawals.destinations.saving import decide, require_in_verified_name
from models.audit import Event
from models.base import db
from models.destinations import ACTIVE_STATES, Destination
from models.destinations import DestinationState as State
from models.users import User


def approve(destination_id: int, by: User) -> None:
    """Approve a destination for payouts, once its name check has finished and any proof has come."""
    with transaction():
        destination = lock(Destination, destination_id)
        require_not_own(destination.customer_id, by)
        if destination.state is State.APPROVED:
            return
        if destination.state is not State.PENDING:
            raise Refused(_("This destination has been decided already."), status=409)
        if destination.due_at:
            raise Refused(_("The bank has not answered the name check yet."), status=409)
        if destination.needs_proof:
            raise Refused(_("The name is unconfirmed, and the customer has not sent proof yet."), status=409)
        require_in_verified_name(destination, status=409)
        destination.approved_by_id = by.id
        decide(destination, State.APPROVED, by)


def reject(destination_id: int, reason: str, by: User) -> None:
    """Reject a pending or approved destination. That stops every payout to it that has not been sent."""
    with transaction():
        destination = lock(Destination, destination_id)
        require_not_own(destination.customer_id, by)
        if destination.state in ACTIVE_STATES:
            destination.reason = reason
            decide(destination, State.REJECTED, by)


def view_proof(destination_id: int, by: User) -> bytes:
    """Return the destination's proof image, and audit who saw it."""
    with transaction():
        destination = db.session.get(Destination, destination_id)
        if destination is None or destination.proof is None:
            raise NoSuchRow("proof")
        audit.record(Event.DOCUMENT_VIEWED, by, customer_id=destination.customer_id, destination_id=destination.id)
        return destination.proof


@cached_statement
def _with_the_same_number() -> Select[int, User]:
    other = aliased(Destination)
    is_same = (other.number == Destination.number) & (other.bank == Destination.bank) & (other.number != "")
    return (
        select(Destination.id, User)
        .join(other, is_same & (other.customer_id != Destination.customer_id))
        .join(User, User.id == other.customer_id)
        .where(is_among(Destination.id, "ids"))
    )


def other_owners(destinations: Sequence[Destination]) -> dict[int, list[User]]:
    """Return, by destination id, the other customers who have ever added the same number."""
    owners, ids = defaultdict(list), [destination.id for destination in destinations]
    for destination_id, user in db.session.execute(_with_the_same_number(), {"ids": ids}).unique():
        owners[destination_id].append(user)
    return owners
