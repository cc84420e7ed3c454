"""What staff need beside each withdrawal to decide on it, read for a whole page at once."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import func, select

from cashier.controls import pauses
from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.db.transactions import is_in
from cashier.withdrawals import approval, caps
from cashier.withdrawals.destinations.review import other_owners
from models.base import db
from models.deposits import Debt, DebtState, Deposit, DepositState
from models.users import User
from models.withdrawals import Withdrawal, WithdrawalState


@dataclass(frozen=True)
class Tally:
    count: int = 0
    amount_idr: int = 0


@dataclass(frozen=True)
class Background:
    deposits: Tally
    payouts: Tally
    debts: list[Money]
    windows: tuple[caps.Window, ...]
    other_owners: list[User]
    is_paused: bool
    is_over_cap: bool
    has_new_credentials: bool
    needs_two: bool
    destination_problem: str | None


def backgrounds(withdrawals: Sequence[Withdrawal]) -> dict[int, Background]:
    """By withdrawal id. Load each one's customer, account and destination with it."""
    customer_ids = {withdrawal.customer_id for withdrawal in withdrawals}
    deposits = _tallies(Deposit, DepositState.CREDITED, customer_ids)
    payouts = _tallies(Withdrawal, WithdrawalState.PAID, customer_ids)
    debts = db.session.scalars(select(Debt).where(is_in(Debt.customer_id, customer_ids), Debt.state == DebtState.OPEN))
    owed = [(debt.customer_id, Money(debt.amount, debt.currency)) for debt in debts]
    owners = other_owners([withdrawal.destination for withdrawal in withdrawals if withdrawal.destination])
    for_everyone = {pauses.MONEY, pauses.RESTORE, pauses.PAYOUTS}
    paused = pauses.paused_among(*for_everyone, *map(pauses.of_customer, customer_ids))

    def background(withdrawal: Withdrawal) -> Background:
        customer_id, is_held = withdrawal.customer_id, withdrawal.state is WithdrawalState.HELD
        windows = caps.windows(withdrawal.account) if withdrawal.account else ()
        scopes = (for_everyone | {pauses.of_customer(customer_id)}) - (
            {pauses.PAYOUTS} if withdrawal.wallet_id else set()
        )
        return Background(
            deposits=deposits.get(customer_id, Tally()),
            payouts=payouts.get(customer_id, Tally()),
            debts=[money for debtor_id, money in owed if debtor_id == customer_id],
            windows=windows,
            other_owners=owners.get(withdrawal.destination_id or 0, []),
            is_paused=bool(paused & scopes),
            is_over_cap=is_held and any(withdrawal.gross > window.remaining.amount for window in windows),
            has_new_credentials=approval.changed_credentials_recently(withdrawal.customer),
            needs_two=is_held and approval.needs_two(withdrawal),
            destination_problem=_destination_problem(withdrawal),
        )

    return {withdrawal.id: background(withdrawal) for withdrawal in withdrawals}


def _tallies(model: type[Deposit | Withdrawal], state: str, customer_ids: set[int]) -> dict[int, Tally]:
    query = select(model.customer_id, func.count(), func.sum(model.amount_idr)).group_by(model.customer_id)
    query = query.where(is_in(model.customer_id, customer_ids), model.state == state, model.amount_idr.is_not(None))
    return {customer_id: Tally(count, int(total or 0)) for customer_id, count, total in db.session.execute(query)}


def _destination_problem(withdrawal: Withdrawal) -> str | None:
    try:
        approval.require_reviewed(withdrawal)
    except Refused as refusal:
        return refusal.message
    return None
