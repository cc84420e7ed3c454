"""After a database restore: taking over a payout that the provider has and Kasir has forgotten sending."""

from cashier.db.transactions import lock_all, transaction
from cashier.gateways.provider import PayoutStatus, ProviderPayout
from cashier.withdrawals import approval, outcomes, payout_status
from models.reviews import ReviewKind
from models.withdrawals import UNSENT, Withdrawal
from models.withdrawals import WithdrawalState as State

_MOVED_NOTHING = (PayoutStatus.UNRELEASED, PayoutStatus.FAILED, PayoutStatus.RETURNED)


def adopt(provider: str, reference: str, report: ProviderPayout) -> bool:
    """False when Kasir has no such withdrawal.

    One whose debit is not recorded yet stays `requested`, beyond cancelling, and goes on once that is `done`.
    """
    with transaction():
        found = lock_all(Withdrawal, Withdrawal.reference == reference)
        if not found:
            return False
        withdrawal = found[0]
        if withdrawal.provider == provider:
            if withdrawal.payout_id != report.payout_id:
                payout_status.apply_locked(withdrawal, report)
        elif withdrawal.provider is None and withdrawal.state in UNSENT and approval.is_in_rupiah(withdrawal):
            withdrawal.provider, withdrawal.payout_id = provider, report.payout_id
            withdrawal.amount_idr = withdrawal.amount_idr or report.amount_idr
            if withdrawal.state is not State.REQUESTED:
                approval.record_as_sent(withdrawal)
                payout_status.apply_locked(withdrawal, report)
        elif report.status not in _MOVED_NOTHING:  # it was called off, or paid another way too
            was_refunded = withdrawal.state in (State.CANCELLED, State.REJECTED)
            kind = ReviewKind.PAID_AFTER_REFUND if was_refunded else ReviewKind.UNKNOWN_PAYOUT
            evidence = {"provider": provider, "payout_id": report.payout_id, "amount_idr": report.amount_idr}
            outcomes.open_item(kind, withdrawal, report.payout_id, **evidence)
    return True
