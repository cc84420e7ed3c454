"""When one person's approval of a withdrawal is not enough."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

from flask_babel import gettext as _
from sqlalchemy import ColumnElement, func, or_, select
from sqlalchemy.orm import QueryableAttribute

from cashier.accounts import dealer_deals
from cashier.controls import two_person
from cashier.controls.policy import denomination, policy
from cashier.core.money import Money, round_down, rupiah
from cashier.core.times import now
from cashier.db.transactions import is_in
from cashier.deposits.suspense import order_of
from cashier.rates.quotes import Market
from models.base import db
from models.proposals import ProposalKind
from models.users import User
from models.withdrawals import Withdrawal
from models.withdrawals import WithdrawalState as State

WINDOW = timedelta(hours=24)
_IS_APPROVED = Withdrawal.state.in_((State.APPROVED, State.SENDING, State.UNKNOWN, State.PAID))


def is_needed(withdrawal: Withdrawal, by: User | None) -> bool:
    """Return True if `by` needs a second person for this withdrawal. Pass None for automatic approval."""
    has_first_approval = two_person.open_proposal(ProposalKind.WITHDRAWAL, withdrawal.id) is not None
    return has_first_approval or any(Rules([withdrawal], by).reasons(withdrawal))


def worth_idr(withdrawal: Withdrawal, market: Market) -> int | None:
    """Return the gross amount in rupiah: at the market rate, or at the account's fixed rate if that is higher."""
    at_market = market.worth_idr(Money(withdrawal.gross, withdrawal.currency))
    at_fixed_rate = int(round_down(withdrawal.gross * withdrawal.fixed_rate, 0)) if withdrawal.fixed_rate else None
    return max((worth for worth in (at_market, at_fixed_rate) if worth is not None), default=None)


class Rules:
    """Reads what the rules need for a whole page of withdrawals at once."""

    def __init__(self, withdrawals: Sequence[Withdrawal], by: User | None) -> None:
        self._by, self._market = by, Market()
        self._approved_idr = _approved_lately(
            Withdrawal.customer_id, is_in(Withdrawal.customer_id, {each.customer_id for each in withdrawals})
        )
        self._paid_destination_ids = _destinations_with_a_payout(withdrawals)
        self._funded_by_a_dealer = dealer_deals.with_an_unexplained_deposit(each.customer_id for each in withdrawals)
        self._same_person_ids: set[int] = set()
        self._approved_alone_idr = 0
        if by:
            same_person = select(User.id).where(or_(User.id == by.person_id, User.sponsor_id == by.person_id))
            self._same_person_ids = set(db.session.scalars(same_person))
            alone = _approved_lately(Withdrawal.lone_approver_id, Withdrawal.lone_approver_id == by.person_id)
            self._approved_alone_idr = alone.get(by.person_id, 0)

    def reasons(self, withdrawal: Withdrawal) -> Iterator[str]:
        """Yield each reason why this approver needs a second person, in the reader's language."""
        yield from self._about_the_amount(withdrawal)
        destination, account = withdrawal.destination, withdrawal.account
        is_first_payout = destination is not None and destination.id not in self._paid_destination_ids
        if destination and is_first_payout and self._is_the_approver(destination.approved_by_id):
            yield _("This is the first payout to a destination that you approved alone.")
        if account and self._is_the_approver(account.set_up_by_id):
            yield _("This is the first withdrawal from an account whose login or rate you set up alone.")
        if withdrawal.customer_id in self._funded_by_a_dealer:
            yield _("A dealer made a deposit for this customer on MT5, and it has not been explained.")
        if withdrawal.payment and not _returns_to_its_own_customer(withdrawal):
            yield _("Staff chose whose money this payment is.")

    def _about_the_amount(self, withdrawal: Withdrawal) -> Iterator[str]:
        threshold = Money(denomination(withdrawal.denomination).second_approval_above, withdrawal.currency)
        its_worth_idr = worth_idr(withdrawal, self._market)
        if its_worth_idr is None:
            yield _("It has no current rupiah value, so it cannot be counted against the limits.")
            return
        threshold_idr = self._market.worth_idr(threshold)
        if threshold_idr is None:  # only the account's fixed rate is known
            threshold_idr = int(round_down(threshold.amount * (withdrawal.fixed_rate or Decimal(0)), 0))
        if self._approved_idr.get(withdrawal.customer_id, 0) + its_worth_idr > threshold_idr:
            yield _("It takes this customer's withdrawals of the last 24 hours above %(amount)s.", amount=threshold)
        limit_idr = policy().lone_approval_limit_idr
        if self._by and self._approved_alone_idr + its_worth_idr > limit_idr:
            yield _("It takes what you have approved alone in 24 hours above %(amount)s.", amount=rupiah(limit_idr))

    def _is_the_approver(self, user_id: int | None) -> bool:
        """Automatic approval adds no second pair of eyes, so it counts as whoever acted alone."""
        return user_id is not None and (self._by is None or user_id in self._same_person_ids)


def _approved_lately(key: QueryableAttribute[Any], where: ColumnElement[bool]) -> dict[int, int]:
    total = func.sum(func.coalesce(Withdrawal.worth_idr, Withdrawal.amount_idr, 0))
    query = select(key, total).where(where, _IS_APPROVED, Withdrawal.approved_at > now() - WINDOW).group_by(key)
    return {key_id: int(total_idr) for key_id, total_idr in db.session.execute(query)}


def _destinations_with_a_payout(withdrawals: Sequence[Withdrawal]) -> set[int | None]:
    approved_alone = [each.destination for each in withdrawals if each.destination and each.destination.approved_by_id]
    if not approved_alone:
        return set()
    theirs = is_in(Withdrawal.customer_id, {destination.customer_id for destination in approved_alone})
    return set(db.session.scalars(select(Withdrawal.destination_id).where(theirs, _IS_APPROVED).distinct()))


def _returns_to_its_own_customer(refund: Withdrawal) -> bool:
    order = refund.payment and order_of(refund.payment)
    return order is not None and order.customer_id == refund.customer_id
