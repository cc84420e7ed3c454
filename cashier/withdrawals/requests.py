"""Requesting a withdrawal, and cancelling or rejecting it before it is sent."""

from dataclasses import asdict, dataclass
from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.accounts import operations
from cashier.accounts.balances import require_available, require_available_when_last_read
from cashier.accounts.binding import denomination_of, lock_own, require_denomination, rupiah_denomination
from cashier.controls import pauses
from cashier.controls.policy import denomination, require_exact
from cashier.controls.two_person import require_not_own
from cashier.core.errors import Refused
from cashier.core.money import Money, percent_of
from cashier.db import audit
from cashier.db.one_use_tokens import open_token
from cashier.db.transactions import lock, lock_where, transaction
from cashier.deposits.eligibility import require_may_move_money
from cashier.mail import outbox
from cashier.rates.quotes import Market, Quote
from cashier.withdrawals import caps, finishing, outcomes, restore_holds
from cashier.withdrawals.destinations.saving import require_usable_destination
from models.accounts import Account, AccountType, Keeper
from models.audit import Event
from models.base import db
from models.destinations import ACTIVE_STATES, Destination, DestinationKind
from models.operations import Flow
from models.users import Feature, User
from models.withdrawals import UNSENT, Withdrawal
from models.withdrawals import WithdrawalState as State

TOKEN_PURPOSE = "withdrawal"


@dataclass(frozen=True)
class Ask:
    account_id: int  # the source: the LIVE account or a wallet
    amount: Decimal  # what the customer receives; the fee comes on top
    destination_id: int | None = None
    wallet_id: int | None = None


@dataclass(frozen=True)
class Preview:
    amount: Money
    fee: Money
    quote: Quote | None  # today's; the payout takes the rate at approval

    @property
    def gross(self) -> Money:
        """Return what leaves the account: the amount and the fee."""
        return Money(self.amount.amount + self.fee.amount, self.amount.currency)

    @property
    def expected_idr(self) -> int | None:
        """Return the rupiah at today's rate, or None if there is no rate."""
        return self.quote.to_rupiah(self.amount.amount) if self.quote else None


def preview(customer: User, ask: Ask) -> Preview:
    """Check a withdrawal and work out its fee and rate, without creating it."""
    with transaction():
        source = lock_own(customer, ask.account_id)
        terms = _checked(customer, source, ask)
        require_available_when_last_read(source, terms.gross.amount)
        return terms


def request(customer: User, ask: Ask, token: str, shown_fee: str | None = None) -> Withdrawal:
    """Create a withdrawal and request the debit of its amount and fee. A repeated token returns the same withdrawal."""
    with transaction():
        source = lock_own(customer, ask.account_id)
        reference, earlier = open_token(Withdrawal, TOKEN_PURPOSE, customer, token, **asdict(ask))
        if earlier:
            return earlier
        terms = _checked(customer, source, ask)
        if shown_fee not in (None, str(terms.fee.amount)):
            raise Refused(_("The fee has changed since it was shown. Review the withdrawal again."), status=409)
        withdrawal = Withdrawal(
            reference=reference,
            customer_id=customer.id,
            account_id=source.id,
            destination_id=ask.destination_id,
            wallet_id=ask.wallet_id,
            denomination=denomination_of(source),
            fixed_rate=source.fixed_rate,
            amount=ask.amount,
            fee=terms.fee.amount,
            state=State.REQUESTED,
        )
        db.session.add(withdrawal)
        audit.entered(withdrawal, customer)
        operations.request(Flow.WITHDRAWAL, reference, source, withdrawal.denomination, -withdrawal.gross)
        outbox.queue(customer.id, "withdrawal_requested", reference=reference)
    return withdrawal


def _checked(customer: User, source: Account, ask: Ask) -> Preview:
    require_may_move_money(customer, Feature.WITHDRAW)
    quote = None
    if ask.wallet_id is not None and ask.destination_id is not None:
        raise Refused(_("Choose one of the saved destinations."), "destination")
    if ask.wallet_id is not None:
        wallet = lock_own(customer, ask.wallet_id)
        require_transferable(source, wallet)
        leaves_as = str(wallet.denomination)
    elif (destination := require_payable(customer, ask.destination_id)).kind is DestinationKind.ADDRESS:
        leaves_as = destination.bank
    else:
        leaves_as = rupiah_denomination(source)
        quote = Market().withdrawal_quote(leaves_as, source.fixed_rate)
    require_denomination(source, leaves_as)
    if source.denomination is None and source.keeper is Keeper.KASIR:
        raise Refused(_("This account holds nothing yet."), "amount")

    terms = denomination(denomination_of(source))
    require_exact(ask.amount, terms.code)
    fee = terms.withdrawal_fee + percent_of(ask.amount, terms.withdrawal_fee_percent, terms.places)
    if ask.amount < terms.minimum_withdrawal:
        least = Money(terms.minimum_withdrawal, terms.currency)
        raise Refused(_("The smallest withdrawal is %(amount)s.", amount=least), "amount")
    require_available(source, ask.amount + fee)
    caps.require_room(source, ask.amount + fee)
    return Preview(Money(ask.amount, terms.currency), Money(fee, terms.currency), quote)


def require_transferable(account: Account, wallet: Account) -> None:
    """Refuse a transfer, in either direction, that this LIVE account and wallet cannot make without converting."""
    if (account.type, wallet.type) != (AccountType.LIVE, AccountType.WALLET):
        raise Refused(_("A transfer is between your LIVE account and one of your wallets."))
    if account.fixed_rate:
        raise Refused(_("A fixed-rate account has no wallet transfers."))
    require_denomination(account, str(wallet.denomination))


def require_payable(customer: User, destination_id: int | None) -> Destination:
    """Return the customer's destination, or refuse it. It may still be in review, which approval then waits for."""
    destination = db.session.get(Destination, destination_id) if destination_id else None
    is_active = destination and destination.state in ACTIVE_STATES
    if destination is None or destination.customer_id != customer.id or not is_active:
        raise Refused(_("Choose one of the saved destinations."), "destination")
    require_usable_destination(destination)
    return destination


def is_unsent(withdrawal: Withdrawal) -> bool:
    """Return True if no payout exists for the withdrawal, and it has not finished."""
    return withdrawal.state in UNSENT and withdrawal.payout_id is None  # an adopted one may still wait for its debit


def can_cancel(withdrawal: Withdrawal) -> bool:
    """Return True if the customer can still cancel the withdrawal."""
    return is_unsent(withdrawal) and withdrawal.account_id is not None and not withdrawal.cancel_requested


def cancel(customer: User, reference: str) -> None:
    """Cancel the customer's unsent withdrawal, and refund it if it was debited."""
    with transaction():
        withdrawal = lock_where(Withdrawal, Withdrawal.reference == reference, Withdrawal.customer_id == customer.id)
        if withdrawal.state is State.CANCELLED or withdrawal.cancel_requested:
            return
        if not can_cancel(withdrawal):
            raise Refused(_("This withdrawal can no longer be cancelled."), status=409)
        _call_off(withdrawal, State.CANCELLED, customer)


def reject(withdrawal_id: int, reason: str, by: User) -> Withdrawal:
    """Reject an unsent withdrawal as staff, and refund it if it was debited."""
    with transaction():
        withdrawal = lock(Withdrawal, withdrawal_id)
        require_not_own(withdrawal.customer_id, by)
        if withdrawal.state is State.REJECTED or withdrawal.cancel_requested:
            return withdrawal
        if not is_unsent(withdrawal):
            raise Refused(_("This withdrawal has been sent or closed, so it cannot be rejected."), status=409)
        withdrawal.reason = reason
        _call_off(withdrawal, State.REJECTED, by)
    return withdrawal


def _call_off(withdrawal: Withdrawal, state: State, by: User) -> None:
    """End an unsent withdrawal as `cancelled` or `rejected`. If its debit may be booked, that waits for the outcome."""
    pauses.require_not_restoring(by)
    restore_holds.require_cleared(withdrawal)
    if withdrawal.state is not State.REQUESTED:
        finishing.finish_and_refund(withdrawal, state, by)
        return
    withdrawal.cancel_requested, withdrawal.called_off_as = True, state
    audit.record(Event.CANCEL_REQUESTED, by, customer_id=withdrawal.customer_id, reference=withdrawal.reference)
    debit = operations.lock_for(Flow.WITHDRAWAL, withdrawal.reference)
    if operations.void(debit):
        outcomes.on_debit_finished(debit)


def by_reference(reference: str) -> Withdrawal:
    """Return the withdrawal with this reference, for a mail about it."""
    return db.session.scalars(select(Withdrawal).filter_by(reference=reference)).one()
