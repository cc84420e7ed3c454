"""Remedies that depend on a deal in MT5. The deal is read again before anything is booked."""

from collections.abc import Callable
from datetime import timedelta
from decimal import Decimal
from typing import TypeVar

from flask_babel import gettext as _
from sqlalchemy import and_, exists, literal, select

from cashier.accounts import operations
from cashier.accounts.binding import bind, denomination_of
from cashier.controls import review_items
from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.core.settings import settings
from cashier.core.times import now
from cashier.db import audit
from cashier.db.transactions import lock
from cashier.deposits.suspense import SUSPENSE_KINDS
from cashier.gateways.mt5 import Connection, Deal, Mt5Error
from cashier.ledger import entries
from cashier.operation_runner.deal_search import MARGIN, is_its_deal
from cashier.operation_runner.lost_logins import has_no_answer
from cashier.operation_runner.outcomes import call_flows, complete
from cashier.providers.mt5_servers import pool_for
from models.accounts import Account, Keeper
from models.audit import Event
from models.base import db
from models.ledger import Book
from models.operations import UNFINISHED, Flow, Operation, OperationState
from models.policy import currency_of
from models.reviews import ReviewItem, ReviewKind
from models.servers import Server
from models.users import User
from models.withdrawals import IN_FLIGHT, UNSENT, Withdrawal

Answer = TypeVar("Answer")


def read_deal(server_id: int, ticket: int) -> Deal | None:
    return ask_mt5(server_id, lambda connection: connection.deal(ticket))


def ask_mt5(server_id: int, question: Callable[[Connection], Answer]) -> Answer:
    """Ask MT5, and refuse if it does not answer. Call it outside a transaction."""
    try:
        return pool_for(server_id).call(question)
    except Mt5Error:
        raise Refused(_("MT5 did not answer, so nothing was changed. Try again soon."), status=409) from None


def awaits_a_deal(operation: Operation) -> bool:
    is_refused = operation.state is OperationState.REFUSED and operations.is_still_owed(operation)
    return is_refused or operation.state is OperationState.UNKNOWN


def may_yet_land(operation: Operation) -> bool:
    """Return True if the operation's last attempt can still be booked, or may be booked and not listed yet."""
    quiet = timedelta(seconds=settings().mt5_quiet_seconds)
    return has_no_answer(operation) and operation.deadline is not None and now() < operation.deadline + quiet


def attach(operation_id: int, deal: Deal | None, by: User, reason: str) -> None:
    """Complete the operation with a deal that a dealer made."""
    operation = lock(Operation, operation_id)
    if not awaits_a_deal(operation) or may_yet_land(operation):
        raise Refused(_("Kasir's own attempt may still be booked. Wait a few minutes."), status=409)
    if deal is None:
        raise Refused(_("MT5 has no deal with that ticket."), "ticket")
    if not is_its_deal(operation, deal):
        wanted = {"amount": f"{operation.mt5_amount or 0:.2f}", "login": operation.login}
        raise Refused(_("That is not a balance deal of %(amount)s on login %(login)s.", **wanted), "ticket")
    mark = operation.comment[-operations.DIGEST_LENGTH :]
    is_anothers = deal.comment.startswith(tuple(f"{flow}:" for flow in Flow)) and not deal.comment.endswith(mark)
    is_taken = exists().where(Operation.ticket == deal.ticket, Operation.server_id == operation.server_id)
    is_older = deal.time < (operation.caused_at - MARGIN).timestamp()
    if is_anothers or is_older or db.session.scalar(select(is_taken)):
        raise Refused(_("That deal belongs to another movement."), "ticket", 409)
    operation.ticket = deal.ticket
    complete(operation)
    call_flows([operation])
    operations.close_items(operation.id, "attached", by, reason)
    about = {"ticket": deal.ticket, "reason": reason}
    audit.record(
        Event.TICKET_ATTACHED, by, customer_id=operation.customer_id, reference=operation.reference, terms=about
    )


def account_of(item: ReviewItem) -> Account | None:
    """Return the account that a duplicate, missing or stray deal is on, or None unless MT5 is its keeper."""
    if operation := item.operation:
        has_that_login = operation.account.login == str(item.evidence.get("login", operation.login))
        account = operation.account if has_that_login else None
    else:
        on_login = select(Account).join(Account.server).where(Account.login == str(item.evidence.get("login")))
        account = db.session.scalar(
            on_login.where(Server.name == item.evidence.get("server"), Account.deleted_at.is_(None))
        )
    is_usable = account and account.keeper is Keeper.MT5 and account.customer_id and not account.deleted_at
    return account if is_usable and "ticket" in item.evidence else None


def may_yet_be_claimed(item: ReviewItem) -> bool:
    """Return True if a movement may still take this deal as its own. Undoing the deal too would count it twice."""
    if item.operation:
        return item.operation.state in UNFINISHED
    ticket, comment = item.evidence.get("ticket"), item.evidence.get("comment", "")
    is_its_payments = ReviewItem.kind.in_(SUSPENSE_KINDS) & ReviewItem.evidence.contains({"comment": comment})
    is_held_for = (ReviewItem.kind == ReviewKind.OPERATION_AMBIGUOUS) & ReviewItem.evidence.contains(
        {"tickets": [ticket]}
    )
    claims = exists().where(ReviewItem.resolved_at.is_(None), is_its_payments | is_held_for)
    is_refundable = exists().where(Withdrawal.reference == item.reference, Withdrawal.state.in_((*UNSENT, *IN_FLIGHT)))
    is_queued = exists().where(
        Operation.reference == item.reference, Operation.comment == comment, Operation.state.in_(UNFINISHED)
    )
    is_refund = comment.startswith(f"{Flow.REFUND}:")
    return bool(db.session.scalar(select(claims | is_queued | and_(is_refundable, literal(is_refund)))))


def amount_on(login: str, deal: Deal | None) -> Decimal:
    return deal.amount if deal and deal.login == login else Decimal(0)


def excess(item: ReviewItem, account: Account, deal: Deal | None) -> Money:
    """Return how much more MT5 gave the account than the ledger says. It is negative if MT5 gave less."""
    holder = {"server_id": account.server_id, "ticket": int(item.evidence["ticket"]), "state": OperationState.DONE}
    expected = db.session.scalar(select(Operation.mt5_amount).filter_by(**holder))
    found = amount_on(str(account.login), deal)
    multiplier = account.group.multiplier if account.group else 1
    difference = Money((found - (expected or 0)) / multiplier, currency_of(denomination_of(account)))
    if not difference.amount:
        raise Refused(_("MT5 and the ledger agree about this deal now. Close the item as explained."), status=409)
    return difference


def correct(item: ReviewItem, account: Account, too_much: Money, reference: str) -> None:
    """Request an operation that brings MT5 back to the ledger.

    The item closes when that is done, and stays open if MT5 refuses.
    """
    operations.request(Flow.CORRECTION, reference, account, denomination_of(account), -too_much.amount)
    item.evidence = {**item.evidence, "correction": reference}


def correction_of(item: ReviewItem) -> Operation | None:
    reference = item.evidence.get("correction")
    return (
        db.session.scalar(select(Operation).filter_by(reference=reference, flow=Flow.CORRECTION)) if reference else None
    )


def is_being_corrected(item: ReviewItem) -> bool:
    correction = correction_of(item)
    if correction is None or correction.state is OperationState.VOIDED:
        return False
    return correction.state is not OperationState.REFUSED or correction.amount > 0


def write_off(item: ReviewItem, account: Account, too_much: Money, by: User, reason: str, reference: str) -> None:
    """Leave MT5 as it is, and post the difference to the ledger as a write-off."""
    bind(account, denomination_of(account))
    entries.post(reference, "written_off", too_much, Book.WRITE_OFFS, Book.CUSTOMER, account_id=account.id)
    review_items.close(ReviewItem.id == item.id, resolution="written_off", by=by, reason=reason)
