"""Inviting imported customers to set a password.

Each link is made when its mail is sent, so none expires in a queue.
"""

from collections.abc import Iterable

from sqlalchemy import func, select, update

from cashier.core.times import now
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.queries import count_up_to
from cashier.db.transactions import is_in, transaction, update_rows
from cashier.users import invitations
from cashier.users.staff import IS_STAFF
from models.audit import Event
from models.base import db
from models.clients import MovedClient
from models.mail import Mail
from models.users import User

JOB = "invitations"
MOST_IN_OUTBOX = 20  # so that other mail never waits behind more invitations than this
MOST_COUNTED = 1000

_NEEDS_ONE = (User.id == MovedClient.customer_id, User.password.is_(None), User.active.is_(True), ~IS_STAFF)
_UNINVITED = (MovedClient.due_at.is_(None), MovedClient.invited_at.is_(None), *_NEEDS_ONE)


def uninvited() -> int:
    return count_up_to(MOST_COUNTED, select(MovedClient.id).where(*_UNINVITED))


def under_way() -> int:
    return count_up_to(MOST_COUNTED, select(MovedClient.id).where(MovedClient.due_at.is_not(None)))


def ask_for(customer_ids: Iterable[int] | None, by: User | None) -> int:
    """Schedule invitations inside the caller's transaction, and return how many.

    With `customer_ids` None, invite every imported customer who has had no invitation and has no password.
    """
    these = () if customer_ids is None else (is_in(MovedClient.customer_id, customer_ids),)
    asking = update(MovedClient).where(*_UNINVITED, *these).values(due_at=now()).returning(MovedClient.id).cte()
    if asked := db.session.scalars(select(func.count()).select_from(asking)).one():
        audit.record(Event.CLIENTS_INVITED, by, clients=asked)
        enqueue(JOB)
    return asked


def ask_for_all(by: User | None) -> int:
    with transaction():
        return ask_for(None, by)


def feed_outbox() -> None:
    with transaction():
        due = select(MovedClient).where(MovedClient.due_at <= now()).order_by(MovedClient.due_at)
        clients = db.session.scalars(due.limit(MOST_IN_OUTBOX).with_for_update(skip_locked=True)).all()
        if not clients:
            return
        unsent = select(func.count()).where(Mail.due_at.is_not(None), Mail.template == "invitation")
        clients = clients[: max(0, MOST_IN_OUTBOX - db.session.scalars(unsent).one())]
        for user in db.session.scalars(select(User).where(*_NEEDS_ONE, is_in(MovedClient.id, [c.id for c in clients]))):
            invitations.invite(user)
        update_rows(MovedClient, clients, due_at=None, invited_at=now())
