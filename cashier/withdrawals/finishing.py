"""Moving a withdrawal to its final state, with or without a refund. Callers hold the transaction."""

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.accounts import operations
from cashier.accounts.binding import takes
from cashier.controls import two_person
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db import audit
from cashier.mail import outbox
from cashier.withdrawals import caps, payment_refunds, restore_holds
from models.accounts import Account, AccountType
from models.base import db
from models.operations import Flow
from models.proposals import ProposalKind
from models.users import User
from models.withdrawals import Withdrawal, WithdrawalState


def is_refundable(withdrawal: Withdrawal) -> bool:
    """Return True if the source account can still take a refund.

    It may have been deleted or rebound between the payout and the payout's return.
    """
    return withdrawal.account is None or takes(withdrawal.account, withdrawal.denomination, withdrawal.fixed_rate)


def account_for_refund(withdrawal: Withdrawal) -> Account:
    """Return the same customer's LIVE account, or else wallet, under the binding that the money left."""
    if withdrawal.customer.closed_at:
        raise Refused(_("This customer is closed. Reopen them first."), status=409)
    theirs = select(Account).filter_by(customer_id=withdrawal.customer_id).order_by(Account.type == AccountType.WALLET)
    for account in db.session.scalars(theirs):
        if takes(account, withdrawal.denomination, withdrawal.fixed_rate):
            return account
    message = _("This customer has no account or wallet in that denomination and rate mode. Give them one first.")
    raise Refused(message, status=409)


def require_refundable(withdrawal: Withdrawal) -> None:
    """Refuse if the source account can no longer take a refund."""
    if not is_refundable(withdrawal):
        raise Refused(_("The source account has been deleted or rebound, so it cannot take the refund."), status=409)


def finish(withdrawal: Withdrawal, state: WithdrawalState, by: User | None) -> None:
    """Move the withdrawal to a final state, close what waits on it, and mail the customer. No money moves."""
    audit.move(withdrawal, state, by, reason=withdrawal.reason, failure_code=withdrawal.failure_code)
    withdrawal.due_at, withdrawal.wait_reason, withdrawal.finished_at = None, None, now()
    two_person.drop(ProposalKind.WITHDRAWAL, withdrawal.id)
    restore_holds.release(withdrawal, state, by)
    outbox.queue(withdrawal.customer_id, "withdrawal_finished", state=state, reference=withdrawal.reference)


def finish_and_refund(withdrawal: Withdrawal, state: WithdrawalState, by: User | None) -> None:
    """Finish a debited withdrawal, and return its amount and fee to the account or to suspense."""
    finish(withdrawal, state, by)
    if source := withdrawal.account:
        caps.give_back(source, withdrawal)
        operations.request(
            Flow.REFUND,
            withdrawal.reference,
            source,
            withdrawal.denomination,
            withdrawal.gross,
            caused_at=withdrawal.created_at,
        )
    elif withdrawal.payment_id:
        payment_refunds.back_to_suspense(withdrawal)
