"""What staff can pause, by name. cashier.controls.pauses stores and enforces them."""

from collections.abc import Sequence

from flask_babel import gettext as _
from sqlalchemy import Row, func, select

from cashier.controls import pauses
from cashier.core.errors import Refused
from cashier.db.enqueue import enqueue_now, job_of
from cashier.deposits.labels import method_label
from cashier.providers.routing import gateways
from models.bank_transfers import BANK_TRANSFER_METHOD
from models.base import db
from models.policy import Pause
from models.users import User

LONGEST_ID_DIGITS = 18


def provider_methods() -> list[str]:
    return sorted({method for gateway in gateways().values() for method in gateway.methods})


def shared_scopes() -> list[str]:
    """Return everything that can be paused, except single customers."""
    methods = [*provider_methods(), BANK_TRANSFER_METHOD]
    return [pauses.MONEY, pauses.PAYOUTS, *map(pauses.of_provider, gateways()), *map(pauses.of_method, methods)]


def find_customer(email_or_id: str) -> User:
    text = email_or_id.strip().lower()
    is_id = text.isascii() and text.isdigit() and len(text) <= LONGEST_ID_DIGITS
    user = db.session.scalar(select(User).where(User.id == int(text) if is_id else func.lower(User.email) == text))
    if user is None or user.is_staff:
        raise Refused(_("No customer has this email address or number."), "customer")
    return user


def describe(scope: str) -> str:
    kind, _colon, name = scope.partition(":")
    if kind == "provider":
        return str(_("Provider %(name)s", name=name.title()))
    if kind == "method":
        return str(_("Deposits by %(method)s", method=method_label(name)))
    if customer_id := pauses.customer_in(scope):
        return str(_("Customer %(email)s", email=db.session.get_one(User, customer_id).email))
    names = {
        pauses.MONEY: _("All money"),
        pauses.PAYOUTS: _("All payouts"),
        pauses.RESTORE: _("All money, after a database restore"),
    }
    return str(names[scope])


def active() -> Sequence[Row[Pause, str, User]]:
    """Return each active pause, with the address of whoever paused it. Its customer is loaded for `describe`."""
    paused_by = select(User.email).where(User.id == Pause.paused_by_id).correlate(Pause).scalar_subquery()
    query = select(Pause, paused_by, User).outerjoin(User, User.id == pauses.PAUSED_CUSTOMER_ID)
    return db.session.execute(query.order_by(Pause.id)).all()


def require_known(scope: str) -> None:
    """Refuse an unknown name. An active pause stays known when its provider is no longer configured."""
    if scope not in shared_scopes() and not pauses.paused_among(scope):
        known = ", ".join(shared_scopes())
        raise Refused(_("There is no pause named %(name)s. The pauses are: %(known)s.", name=scope, known=known))


def resume(scope: str, by: User | None) -> None:
    if scope == pauses.RESTORE:
        raise Refused(
            _("Only “kasir reconcile” lifts this pause, after it has checked the time since the backup."), status=409
        )
    pauses.resume(scope, by)
    for queue in (*job_of("payouts").queues(), *job_of("operations").queues()):
        enqueue_now(queue)
