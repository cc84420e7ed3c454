"""Payouts that staff make from the broker's own bank account or address."""

import re
import unicodedata

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.controls import pauses
from cashier.controls.two_person import require_not_own
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db import audit
from cashier.db.transactions import lock, lock_customers, transaction
from cashier.withdrawals import approval, finishing, outcomes, payout_in_doubt, restore_holds
from models.base import db
from models.providers import BANK
from models.users import User
from models.withdrawals import Withdrawal
from models.withdrawals import WithdrawalState as State


def plain_reference(text: str) -> str:
    """Normalise a bank reference or transaction id, so that retyping it cannot let it be used twice."""
    plain = re.sub("[^A-Z0-9]", "", unicodedata.normalize("NFKC", text).upper()).removeprefix("0X")
    if not 4 <= len(plain) <= 128 or plain.isalpha():
        raise Refused(
            _(
                "Enter the bank's reference or the transaction id: 4 to 128 letters and digits, "
                "with at least one digit."
            ),
            "bank_reference",
        )
    return plain


def take(withdrawal_id: int, by: User) -> Withdrawal:
    """Reserve a withdrawal for a member of staff to pay by hand, and approve it first if it is held.

    From then on no worker sends it, and the customer cannot cancel it.
    """
    with transaction():
        withdrawal = lock(Withdrawal, withdrawal_id)
        restore_holds.require_cleared(withdrawal)
        if withdrawal.state is State.SENDING and withdrawal.taken_by_id == by.id:
            return withdrawal  # a double click; a colleague is refused, or both would make the transfer
        if withdrawal.state is not State.HELD or approval.approve_locked(withdrawal, by):
            _take(withdrawal, by)
    return withdrawal


def _take(withdrawal: Withdrawal, by: User) -> None:
    require_not_own(withdrawal.customer_id, by)
    if withdrawal.state is not State.APPROVED or withdrawal.wallet_id:
        raise Refused(_("Only an approved payout that nobody has sent or taken can be paid by hand."), status=409)
    approval.require_sendable(withdrawal)
    withdrawal.taken_by_id, withdrawal.wait_reason = by.id, None
    withdrawal.provider, withdrawal.sent_at, withdrawal.due_at = BANK, now(), None
    audit.move(withdrawal, State.SENDING, by)


def mark_paid(withdrawal_id: int, bank_reference: str, by: User) -> bool:
    """Record the transfer's bank reference. Return False while that waits for a second person."""
    payout_id = plain_reference(bank_reference)
    with transaction():
        lock_customers([None])  # two withdrawals must not take one reference at once
        withdrawal = lock(Withdrawal, withdrawal_id)
        require_not_own(withdrawal.customer_id, by)
        holder = db.session.scalar(select(Withdrawal).filter_by(provider=BANK, payout_id=payout_id))
        if holder is withdrawal:
            return True
        if holder:
            message = _("That reference belongs to withdrawal %(reference)s.", reference=holder.reference)
            raise Refused(message, "bank_reference", status=409)
        if (withdrawal.state, withdrawal.provider) != (State.SENDING, BANK):
            _take(withdrawal, by)
        if not payout_in_doubt.agree(withdrawal, "", by, was_paid=True, bank_reference=payout_id):
            return False
        withdrawal.payout_id = payout_id
        outcomes.paid(withdrawal, by)
    return True


def mark_failed(withdrawal_id: int, reason: str, by: User) -> bool:
    """Refund a transfer that was not made or came back. Return False while that waits for a second person."""
    with transaction():
        withdrawal = lock(Withdrawal, withdrawal_id)
        require_not_own(withdrawal.customer_id, by)
        pauses.require_not_restoring()
        restore_holds.require_cleared(withdrawal)
        if withdrawal.provider != BANK:
            raise Refused(_("Only a payout made by hand can be marked as failed."), status=409)
        if withdrawal.state in (State.SENDING, State.PAID):
            if not finishing.is_refundable(withdrawal):
                withdrawal.account = finishing.account_for_refund(withdrawal)
            if not payout_in_doubt.agree(withdrawal, reason, by, was_paid=False):
                return False
            withdrawal.reason = reason
            outcomes.came_back(withdrawal, State.FAILED, None, by)
    return True
