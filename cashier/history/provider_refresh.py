"""Asking a provider again, now. It only reads, and the answer is recorded in the same way as after a webhook."""

from typing import Any

from flask_babel import gettext as _

from cashier.core.errors import Refused
from cashier.db import audit
from cashier.db.transactions import transaction
from cashier.deposits import payments
from cashier.gateways.provider import Gateway, ProviderError
from cashier.history.timelines import subject_of
from cashier.providers.routing import gateways
from cashier.withdrawals import payout_calls, payout_status
from models.audit import Event
from models.base import db
from models.deposits import Deposit, FixedVa
from models.payments import Payment
from models.users import User
from models.withdrawals import Withdrawal


def can_ask(row: Any) -> bool:
    return isinstance(row, Deposit | FixedVa | Payment | Withdrawal) and row.provider in gateways()


def ask_again(reference: str, by: User) -> str:
    """Ask the provider, record its answer, and return that answer as a message for staff."""
    with transaction():
        row = subject_of(reference).row
        if not can_ask(row):
            raise Refused(_("No provider has this movement, so there is nobody to ask."), status=409)
        audit.record(Event.PROVIDER_ASKED, by, customer_id=row.customer_id, reference=reference, provider=row.provider)
        payment = row if isinstance(row, Payment) else row.payment if isinstance(row, Deposit) else None
        payment_id = payment.payment_id if payment and payment.provider == row.provider else None
        db.session.expunge(row)
    gateway = gateways()[row.provider]
    try:
        return _ask_payout(gateway, row) if isinstance(row, Withdrawal) else _ask_payments(gateway, row, payment_id)
    except ProviderError as error:
        message = _("%(provider)s did not answer (%(error)s). Try again later.", provider=gateway.label, error=error)
        raise Refused(message, status=409) from None


def _ask_payments(gateway: Gateway, row: Deposit | FixedVa | Payment, payment_id: str | None) -> str:
    found = [reported] if payment_id and (reported := gateway.get_payment(payment_id)) else []
    # A payment into a fixed VA makes a deposit that the provider has never heard of.
    if not isinstance(row, Payment) and (row.order_id or not payment_id):
        found += gateway.order_payments(row.reference, order_id=row.order_id)
    recorded = payments.record(gateway.name, found)
    if recorded.failed:
        raise Refused(_("The provider's answer could not be recorded. The log says why."), status=409)
    with transaction():
        known = payments.recorded_states(gateway.name, [reported.payment_id for reported in found])
    if any(ours.awaits_undoing for ours in known.values()):
        message = _(
            "%(provider)s has this payment, and Kasir's books say that it is gone. A review item is open to undo that.",
            provider=gateway.label,
        )
        return str(message)
    if recorded.news:
        return str(_("%(provider)s reported a change, and it is recorded below.", provider=gateway.label))
    if any(
        reported.amount_idr != known[reported.payment_id].amount_idr
        for reported in found
        if reported.payment_id in known
    ):
        return str(_("%(provider)s gives another amount than is recorded here.", provider=gateway.label))
    if found:
        return str(_("%(provider)s confirms what is recorded here.", provider=gateway.label))
    return str(_("%(provider)s has received no payment for this.", provider=gateway.label))


def _ask_payout(gateway: Gateway, seen: Withdrawal) -> str:
    if (reported := payout_calls.read_status(gateway, seen)) is None:
        return str(
            _("%(provider)s shows no such payout. That is no proof that it was not paid.", provider=gateway.label)
        )
    payout_status.apply(seen, reported)
    if db.session.get_one(Withdrawal, seen.id).state is not seen.state:
        return str(_("%(provider)s reported a change, and it is recorded below.", provider=gateway.label))
    return str(_("%(provider)s answered, and the status has not changed.", provider=gateway.label))
