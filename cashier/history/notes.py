"""What staff write down for each other. Customers never see it, and nobody edits it."""

from sqlalchemy import select

from cashier.db import audit
from cashier.db.transactions import lock_customers, transaction
from models.audit import Event
from models.base import db
from models.monitoring import Note
from models.users import User


def add(text: str, by: User, customer_id: int | None, reference: str | None = None) -> None:
    with transaction():
        lock_customers([customer_id])
        latest = select(Note).filter_by(customer_id=customer_id, reference=reference).order_by(Note.id.desc())
        last = db.session.scalar(latest.limit(1))
        if last and (last.author_id, last.text) == (by.id, text):
            return  # a double click
        db.session.add(Note(text=text, author_id=by.id, customer_id=customer_id, reference=reference))
        audit.record(Event.NOTE_ADDED, by, customer_id=customer_id, reference=reference)
