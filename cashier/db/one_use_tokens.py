"""The one-use token of a form that moves money, which makes a double tap one request."""

from typing import TypeVar

from sqlalchemy import select

from cashier.core.references import reference_for, require_same_request
from cashier.db.transactions import lock_customers
from models.base import Row, db
from models.users import User

R = TypeVar("R", bound=Row)


def open_token(model: type[R], purpose: str, customer: User, token: str, **asked: object) -> tuple[str, R | None]:
    """Return the reference that the token stands for, and the row that it has made already, if any.

    It locks the customer, so two taps take turns. `asked` names the row's columns, which must equal the earlier ones.
    """
    lock_customers([customer.id])
    reference = reference_for(purpose, customer.id, token)
    earlier = _made(model, reference)
    if earlier:
        require_same_request({name: getattr(earlier, name) for name in asked}, asked)
    return reference, earlier


def is_used(model: type[Row], purpose: str, customer: User, token: str) -> bool:
    """Return True if a row has already been made with this token."""
    return _made(model, reference_for(purpose, customer.id, token)) is not None


def _made(model: type[R], reference: str) -> R | None:
    return db.session.scalar(select(model).filter_by(reference=reference))
