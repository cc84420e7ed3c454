"""After a database restore: taking over a payout that the provider has and Kasir has forgotten sending."""

from contextlib import suppress

from sqlalchemy import select

from cashier.db.transactions import lock_all, transaction
from cashier.gateways.provider import Gateway, PayoutStatus, ProviderPayout, ProviderRefused
from cashier.withdrawals import approval, outcomes, payout_attempts, payout_calls, payout_status
from models.base import db
from models.payout_attempts import EndedAttempt, split_attempt_reference
from models.providers import BANK
from models.withdrawals import IN_FLIGHT, UNSENT, Withdrawal
from models.withdrawals import WithdrawalState as State

_MOVED_NOTHING = (PayoutStatus.UNRELEASED, PayoutStatus.FAILED, PayoutStatus.UNFUNDED, PayoutStatus.RETURNED)


def adopt(provider: str, payout_reference: str, answer: ProviderPayout) -> bool:
    """Attach a payout that the provider lists to the withdrawal that its reference names.

    Return False if there is no such withdrawal. One whose debit is not recorded yet stays `requested` and cannot be
    cancelled. It goes on once the debit is done.
    """
    reference, number = split_attempt_reference(payout_reference)
    with transaction():
        found = lock_all(Withdrawal, Withdrawal.reference == reference)
        if not found:
            return False
        withdrawal = found[0]
        if (withdrawal.provider, withdrawal.payout_id) == (provider, answer.payout_id):
            return True
        if number < withdrawal.attempt:
            payout_attempts.apply_to_earlier(withdrawal, provider, number, answer)
            return True
        if number > withdrawal.attempt and not withdrawal.finished_at and withdrawal.provider != BANK:
            # The lost database made this attempt only after the provider had confirmed that the one before had failed.
            payout_attempts.end_live(withdrawal, None, next_number=number)
        if withdrawal.provider is None and withdrawal.state in UNSENT and approval.is_in_rupiah(withdrawal):
            _take_over(withdrawal, provider, answer)
        elif (withdrawal.provider, withdrawal.attempt) == (provider, number):
            _apply_listed(withdrawal, answer)
        elif answer.status not in _MOVED_NOTHING:  # it was called off, or paid another way too
            outcomes.open_extra_payout_item(withdrawal, provider, answer)
    return True


def _take_over(withdrawal: Withdrawal, provider: str, answer: ProviderPayout) -> None:
    withdrawal.provider, withdrawal.payout_id = provider, answer.payout_id
    withdrawal.amount_idr = withdrawal.amount_idr or answer.amount_idr
    if withdrawal.state is not State.REQUESTED:
        approval.record_as_sent(withdrawal)
        _apply_listed(withdrawal, answer)


def _apply_listed(withdrawal: Withdrawal, answer: ProviderPayout) -> None:
    """Apply a payout's status from the provider's list.

    A list gives no failure code, and the code decides what follows, so a failed payout is left to be read by id.
    """
    if answer.status is PayoutStatus.FAILED:
        withdrawal.payout_id = withdrawal.payout_id or answer.payout_id
    else:
        payout_status.apply_locked(withdrawal, answer)


def read_every_attempt(gateway: Gateway) -> None:
    """Read by id each attempt that is in flight, and each ended attempt of a withdrawal that is still open."""
    with transaction():
        in_flight = select(Withdrawal).where(Withdrawal.provider == gateway.name, Withdrawal.state.in_(IN_FLIGHT))
        live = [payout_calls.snapshot(withdrawal) for withdrawal in db.session.scalars(in_flight)]
        of_open_withdrawals = select(EndedAttempt).join(Withdrawal).where(Withdrawal.state.in_((*UNSENT, *IN_FLIGHT)))
        ended = db.session.scalars(of_open_withdrawals.where(EndedAttempt.provider == gateway.name)).all()
        for attempt in ended:
            db.session.expunge(attempt)
    for seen in live:
        with suppress(ProviderRefused):  # the provider does not know this id, which is no reason to stop the rest
            if answer := payout_calls.read_status(gateway, seen):
                payout_status.apply(seen, answer)
    for attempt in ended:
        with suppress(ProviderRefused):
            payout_calls.read_ended(gateway, attempt)
