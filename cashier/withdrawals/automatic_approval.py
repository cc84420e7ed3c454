"""The optional rule that approves small withdrawals. Whatever it passes over waits for staff."""

from contextlib import suppress
from datetime import timedelta

from cashier.controls.policy import denomination, policy
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.withdrawals import approval, second_approval
from models.destinations import DestinationKind
from models.trading_checks import TradingCheck
from models.users import User
from models.withdrawals import Withdrawal

RECENT_DEPOSIT = timedelta(days=30)


def changed_credentials_recently(customer: User) -> bool:
    """Return True if the customer's sign-in details changed within the policy's hours of extra checks."""
    changed_at = customer.credentials_changed_at
    return changed_at is not None and now() - changed_at < timedelta(hours=policy().credentials_hold_hours)


def changed_identity_recently(customer: User) -> bool:
    """Return True if staff corrected the customer's name or phone number within the policy's hours."""
    changed_at = customer.identity_changed_at
    return changed_at is not None and now() - changed_at < timedelta(hours=policy().credentials_hold_hours)


def follows_an_untraded_deposit(check: TradingCheck | None) -> bool:
    """Return True if the customer deposited recently and no later trade is known.

    Such money may only be passing through.
    """
    if check is None or check.trades:
        return False
    return now() - (check.deposit.credited_at or check.deposit.created_at) < RECENT_DEPOSIT


def approve_if_allowed(withdrawal: Withdrawal, check: TradingCheck | None) -> None:
    """Approve a small withdrawal to a bank account if no rule asks for staff.

    The caller has locked it, and it is held.
    """
    is_small = withdrawal.gross <= denomination(withdrawal.denomination).automatic_approval_up_to
    is_to_bank = withdrawal.destination is not None and withdrawal.destination.kind is DestinationKind.BANK
    if not (is_small and is_to_bank) or changed_credentials_recently(withdrawal.customer):
        return
    if changed_identity_recently(withdrawal.customer):
        return
    if follows_an_untraded_deposit(check) or second_approval.is_needed(withdrawal, None):
        return
    with suppress(Refused):
        quote = approval.require_approvable(withdrawal)
        approval.record_approval(withdrawal, quote, None)
        approval.dispatch(withdrawal)
