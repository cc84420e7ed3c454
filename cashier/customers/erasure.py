"""Erasing a closed customer's personal data once the retention period is over. It takes two people."""

import json
import re
from datetime import datetime, timedelta
from math import ceil
from typing import Any

from flask_babel import gettext as _
from sqlalchemy import delete, func, select, update

from cashier.controls import pauses, two_person
from cashier.controls.policy import policy
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.customers import closing
from cashier.customers.personal_data import STORES, Store, emails_of
from cashier.db import audit
from cashier.db.transactions import flush, transaction
from models.audit import Event
from models.base import db
from models.destinations import Destination
from models.payments import Payment
from models.proposals import Proposal, ProposalKind
from models.users import User
from models.verifications import Verification
from models.withdrawals import Withdrawal

DAYS_IN_A_YEAR = 365.25
ERASED = "[erased]"
PERSONAL_KEYS = {
    *("email", "legal_name", "phone", "external_id", "partner_code"),
    *("mt5_name", "sender", "destination", "reason"),
}


def allowed_from(customer: User) -> datetime | None:
    """Return when the retention period ends. It counts from the closing, or from money that moved after that."""
    if customer.closed_at is None:
        return None
    last_paid = select(func.max(Payment.created_at)).where(
        Payment.customer_id == customer.id, Payment.paid_at > customer.closed_at
    )
    last_paid_out = select(func.max(Withdrawal.finished_at)).filter_by(customer_id=customer.id)
    times = [customer.closed_at, db.session.scalar(last_paid), db.session.scalar(last_paid_out)]
    return max(filter(None, times)) + timedelta(days=ceil(policy().retention_years * DAYS_IN_A_YEAR))


def obstacles(customer: User) -> list[str]:
    if customer.erased_at:
        return [_("This customer's data has been erased, so they must register again.")]
    ends_at = allowed_from(customer)
    if ends_at is None or ends_at > now():
        return [_("Data can be erased only after the customer is closed and the retention period is over.")]
    if pauses.paused_among(pauses.of_customer(customer.id)):
        return [_("This customer's money is paused.")]
    return closing.obstacles(customer)


def propose(customer_id: int, reason: str, by: User) -> Proposal:
    with transaction():
        customer = closing.lock_customer(customer_id)
        if found := obstacles(customer):
            raise Refused(" ".join(found), status=409)
        return two_person.propose(
            ProposalKind.ERASURE, customer.id, customer.id, by, reason, closed_at=customer.closed_at
        )


def describe(proposal: Proposal) -> two_person.Summary:
    link = f"/admin/customers/{proposal.customer_id}/closing"
    return two_person.Summary(_("Erase personal data"), link, proposal.terms)


def confirm(proposal_id: int, by: User) -> None:
    with transaction():
        proposal = two_person.accept(ProposalKind.ERASURE, proposal_id, by)
        if proposal is None:
            return
        customer = closing.lock_customer(proposal.subject_id)
        if found := obstacles(customer):
            raise two_person.Lapsed(" ".join(found))
        details = _details_of(customer)
        customer.erased_at = now()
        audit.record(Event.CUSTOMER_ERASED, by, customer_id=customer.id)
        flush()
        for store in STORES:
            _erase(store, customer, details)
    db.session.expire_all()


def _details_of(customer: User) -> re.Pattern[str]:
    """Return a pattern for each address, name and number that the customer has had, as whole words."""
    submitted = select(Verification.legal_name, Verification.phone, Verification.nik).filter_by(customer_id=customer.id)
    saved = select(Destination.number, Destination.holder_name, Destination.bank_name).filter_by(
        customer_id=customer.id
    )
    known = {*emails_of(customer), customer.legal_name, customer.phone}
    known.update(value for query in (submitted, saved) for row in db.session.execute(query) for value in row)
    longest_first = sorted((value for value in known if value), key=len, reverse=True)
    return re.compile(rf"(?<!\w)({'|'.join(map(re.escape, longest_first))})(?!\w)", re.IGNORECASE)


def _erase(store: Store, customer: User, details: re.Pattern[str]) -> None:
    if not (store.is_deleted or store.blanked or store.scrubbed):
        return
    rows, options = store.rows(store.model, customer), {"synchronize_session": False}
    for row in db.session.scalars(select(store.model).where(rows)).all() if store.scrubbed else ():
        for name in store.scrubbed.split():
            value = getattr(row, name)
            is_text = isinstance(value, str)
            setattr(row, name, json.dumps(_scrub(json.loads(value), details)) if is_text else _scrub(value, details))
    flush()
    if store.is_deleted:
        db.session.execute(delete(store.model).where(rows), execution_options=options)
    elif store.blanked:
        db.session.execute(update(store.model).where(rows).values(dict(store.blanked)), execution_options=options)


def _scrub(value: Any, details: re.Pattern[str]) -> Any:
    """Remove the customer's details from JSON and keep its shape, because pages still read the amounts in it."""
    if isinstance(value, dict):
        return {
            key: ERASED if key in PERSONAL_KEYS and isinstance(each, str) else _scrub(each, details)
            for key, each in value.items()
        }
    if isinstance(value, list):
        return [_scrub(each, details) for each in value]
    return details.sub(ERASED, value) if isinstance(value, str) else value
