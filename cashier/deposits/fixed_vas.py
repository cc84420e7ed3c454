"""An account's own virtual accounts, which take any amount, any number of times."""

from functools import partial

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.accounts.binding import lock_own, takes
from cashier.core.errors import Refused
from cashier.core.references import new_token, reference_for
from cashier.core.times import now
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.transactions import each_alone, lock, lock_all, take_due, transaction, update_rows
from cashier.deposits import issuing, methods
from cashier.deposits.orders import payer_name, require_may_deposit
from cashier.gateways.provider import OrderRequest
from cashier.providers import routing
from models.accounts import Account
from models.audit import Event
from models.base import db
from models.deposits import FixedVa
from models.users import User


def usable(account: Account) -> list[FixedVa]:
    """Return the account's fixed VAs that the customer can pay into now."""
    issued = (FixedVa.account_id == account.id, FixedVa.retired_at.is_(None), FixedVa.code.is_not(None))
    is_live = FixedVa.expires_at.is_(None) | (FixedVa.expires_at > now())  # some providers end one after months
    vas = db.session.scalars(select(FixedVa).where(*issued, is_live).order_by(FixedVa.id))
    return [va for va in vas if takes(account, va.denomination, va.fixed_rate) and va.provider in routing.gateways()]


def _usable(account: Account, method: str) -> FixedVa | None:
    return next((va for va in usable(account) if va.method == method), None)


def open_for(customer: User, account_id: int, method: str) -> FixedVa:
    """Return the account's fixed VA at this bank. Ask a provider for one if the account has none."""
    with transaction():
        account = lock_own(customer, account_id)
        code = require_may_deposit(customer, account)
        methods.require_offered(method, None)
        if existing := _usable(account, method):
            gateway = routing.gateways()[str(existing.provider)]
            if not gateway.lists_payments:
                methods.watch(gateway.name, OrderRequest(existing.reference, method, "", None, None))
            return existing
        va = FixedVa(
            reference=reference_for(new_token()),
            customer_id=customer.id,
            account_id=account.id,
            denomination=code,
            fixed_rate=account.fixed_rate,
            method=method,
        )
        db.session.add(va)
        request = OrderRequest(va.reference, method, payer_name(customer), None, None)
    issuing.issue(request, partial(_store, va.id))
    with transaction():
        has_failed = va.retired_at is not None  # read first: it may be stored between the two readings
        if opened := _usable(va.account, method):
            return opened
    if has_failed:
        raise methods.no_instructions()
    raise Refused(_("This virtual account is still being opened. Try again in a moment."), "method", status=503)


def _store(va_id: int, issued: issuing.Issued) -> None:
    with transaction():
        va = lock(FixedVa, va_id)
        first = _usable(va.account, va.method)  # a double tap opened two: only the first is ever shown
        if issued:
            methods.store_instructions(va, *issued)
        if first or not issued or va.retired_at:
            _retire(va, None)
        else:
            customer = db.session.get_one(User, va.customer_id)
            audit.record(Event.FIXED_VA_OPENED, customer, customer_id=customer.id, reference=va.reference)


def retire_all(account: Account, by: User | None) -> None:
    """Retire the account's fixed VAs, inside the caller's transaction. Later payments into them go to review."""
    for va in lock_all(FixedVa, FixedVa.account_id == account.id, FixedVa.retired_at.is_(None)):
        _retire(va, by)


def _retire(va: FixedVa, by: User | None) -> None:
    va.retired_at = now()
    if va.order_id:
        va.due_at = now()
        audit.record(Event.FIXED_VA_RETIRED, by, customer_id=va.customer_id, reference=va.reference)
        enqueue("retired_vas")


def close_retired() -> None:
    """Ask the providers to close a batch of retired VAs."""
    each_alone(_close, take_due(FixedVa, limit=20))


def _close(va: FixedVa) -> None:
    if gateway := routing.gateways().get(str(va.provider)):
        gateway.cancel_order(str(va.order_id))
    with transaction():
        update_rows(FixedVa, [va], due_at=None)
