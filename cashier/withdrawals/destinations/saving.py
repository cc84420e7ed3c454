"""Adding, listing and removing a customer's destinations."""

import re
from collections.abc import Sequence
from datetime import timedelta

from flask_babel import gettext as _
from sqlalchemy import exists, func, select

from cashier.controls.policy import plain_name, policy
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.transactions import lock_customers, lock_where, transaction
from cashier.mail import outbox
from cashier.parsing.banks import BANKS, read_account_number
from cashier.parsing.names import REASONS, Reason
from cashier.parsing.text import tidy
from models.accounts import Account
from models.base import db
from models.destinations import ACTIVE_STATES, Destination
from models.destinations import DestinationKind as Kind
from models.destinations import DestinationState as State
from models.policy import Denomination, WalletType
from models.users import User
from models.withdrawals import UNSENT, Withdrawal

MOST_ACTIVE = 10
MOST_ADDED = {timedelta(days=1): 5, timedelta(days=30): 20}  # each name inquiry is billed
ADDRESS = re.compile(r"[A-Za-z0-9:_-]{20,128}")


def label_of(bank: str) -> str:
    """Return the display name of a bank, e-wallet or network."""
    if bank in BANKS:
        return BANKS[bank].label
    return plain_name(bank) if bank.startswith(WalletType.SPOT) else bank


def short_name(destination: Destination) -> str:
    """Return the destination's bank and the last four characters of its number."""
    return f"{label_of(destination.bank)} ••{destination.number[-4:]}"


def why_similar(destination: Destination) -> str:
    """Return why the name at the bank is only similar to the verified name, or an empty string."""
    return str(REASONS[Reason(destination.name_reason)]) if destination.name_reason else ""


def offered_to(customer: User) -> dict[str, Kind]:
    """Return the banks, e-wallets and networks that the customer can add, each with its kind.

    A disabled denomination's network is offered only to a customer who still has a balance in it.
    """
    holds_some = exists().where(
        Account.customer_id == customer.id, Account.denomination == Denomination.code, Account.balance > 0
    )
    spot = select(Denomination.code).where(
        Denomination.code.startswith(WalletType.SPOT), Denomination.enabled | holds_some
    )
    banks = (bank for bank in BANKS.values() if not bank.is_wallet or policy().ewallet_payouts)
    offered = {bank.key: Kind.EWALLET if bank.is_wallet else Kind.BANK for bank in banks}
    return offered | dict.fromkeys(db.session.scalars(spot.order_by(Denomination.code)), Kind.ADDRESS)


def active_destinations(customer: User) -> Sequence[Destination]:
    """Return the customer's pending and approved destinations, oldest first."""
    query = select(Destination).where(Destination.customer_id == customer.id, Destination.state.in_(ACTIVE_STATES))
    return db.session.scalars(query.order_by(Destination.id)).all()


def is_in_verified_name(destination: Destination) -> bool:
    """Return True if the customer's verified name is still the one under which the destination was added."""
    return destination.holder_name == destination.customer.legal_name


def require_in_verified_name(destination: Destination, status: int = 422) -> None:
    """Refuse a destination that was added under another verified name."""
    if not is_in_verified_name(destination):
        raise Refused(_("That destination is not in the verified name. Add it again."), "destination", status)


def require_usable_destination(destination: Destination, status: int = 422) -> None:
    """Check what can change after a destination is added: the verified name, and whether e-wallets are offered."""
    require_in_verified_name(destination, status)
    if destination.kind is Kind.EWALLET and not policy().ewallet_payouts:
        raise Refused(_("Payouts to e-wallets are turned off. Choose a bank account."), "destination", status)


def add(customer: User, bank: str, typed_number: str) -> Destination:
    """Add a destination in the customer's verified name, and enqueue its name check."""
    with transaction():
        lock_customers([customer.id])
        if not customer.legal_name or customer.is_provisional:
            raise Refused(_("Verify your identity first: money is paid only to your verified name."), status=403)
        kind = offered_to(customer).get(bank)
        if kind is None:
            raise Refused(_("Choose one of the listed banks."), "bank")
        number = _read_address(typed_number) if kind is Kind.ADDRESS else read_account_number(BANKS[bank], typed_number)
        saved = list(active_destinations(customer))
        if same := next((each for each in saved if (each.bank, each.number) == (bank, number)), None):
            if is_in_verified_name(same):
                return same  # a double tap
            _move(same, State.REMOVED, customer)  # the verified name has changed, so it is checked afresh
            saved.remove(same)
            db.session.flush()
        _require_allowance(customer, len(saved))
        destination = Destination(
            customer_id=customer.id,
            kind=kind,
            bank=bank,
            number=number,
            holder_name=customer.legal_name,
            state=State.PENDING,
            due_at=None if kind is Kind.ADDRESS else now(),
        )
        db.session.add(destination)
        db.session.flush()
        audit.entered(destination, customer, destination_id=destination.id, destination=short_name(destination))
        outbox.queue(customer.id, "destination_added", destination=short_name(destination))
        enqueue("destinations")
    return destination


def _read_address(text: str) -> str:
    if not ADDRESS.fullmatch(address := tidy(text)):
        raise Refused(_("Paste the whole address: 20 to 128 letters and digits, with no spaces."))
    return address


def _require_allowance(customer: User, active_count: int) -> None:
    if active_count >= MOST_ACTIVE:
        raise Refused(_("You can keep %(most)s destinations. Remove one first.", most=MOST_ACTIVE))
    for period, most in MOST_ADDED.items():
        recent = (Destination.customer_id == customer.id, Destination.created_at > now() - period)
        if (db.session.scalar(select(func.count()).where(*recent)) or 0) >= most:
            raise Refused(_("You have added too many destinations lately. Try later, or contact support."), status=429)


def _lock_own(customer: User, destination_id: int) -> Destination:
    return lock_where(Destination, Destination.id == destination_id, Destination.customer_id == customer.id)


def attach_proof(customer: User, destination_id: int, image: bytes) -> None:
    """Store the customer's proof of ownership. It cannot be replaced, so staff approve the image that they saw."""
    with transaction():
        destination = _lock_own(customer, destination_id)
        if destination.state is not State.PENDING:
            raise Refused(_("This destination has been decided already."), status=409)
        if not destination.has_proof:
            destination.proof, destination.has_proof = image, True


def remove(customer: User, destination_id: int) -> None:
    """Remove a destination, unless an unsent withdrawal is waiting to go there."""
    with transaction():
        destination = _lock_own(customer, destination_id)
        its_own = (Withdrawal.customer_id == customer.id, Withdrawal.destination_id == destination.id)
        if destination.state not in ACTIVE_STATES:
            return
        if reference := db.session.scalar(select(Withdrawal.reference).where(*its_own, Withdrawal.state.in_(UNSENT))):
            message = _("Withdrawal %(reference)s is waiting to go there. Cancel it first.", reference=reference)
            raise Refused(message, status=409)
        _move(destination, State.REMOVED, customer)


def send_back_to_review(customer: User, by: User) -> None:
    """Have each saved destination checked again, against the locked customer's new name."""
    for destination in active_destinations(customer):
        if destination.state is State.APPROVED:
            _move(destination, State.PENDING, by)
        destination.holder_name = str(customer.legal_name)
        destination.bank_name = destination.name_match = destination.name_reason = destination.approved_by_id = None
        destination.proof, destination.has_proof = None, False
        destination.due_at = None if destination.kind is Kind.ADDRESS else now()
    enqueue("destinations")


def _move(destination: Destination, state: State, by: User | None, **details: object) -> None:
    destination.due_at = None
    audit.move(destination, state, by, destination_id=destination.id, destination=short_name(destination), **details)


def decide(destination: Destination, state: State, by: User | None) -> None:
    """Approve or reject a destination and mail the customer, inside the caller's transaction."""
    why = {"reason": destination.reason, "name_match": destination.name_match}
    _move(destination, state, by, **why)
    outbox.queue(
        destination.customer_id, "destination_decided", destination=short_name(destination), state=state, **why
    )
