"""What staff need beside each withdrawal to decide on it, read for a whole page at once."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import joinedload

from cashier.controls import pauses
from cashier.core.errors import Refused
from cashier.core.money import Money, round_down
from cashier.db.transactions import is_in
from cashier.rates.quotes import Market
from cashier.withdrawals import approval, automatic_approval, caps, restore_holds, second_approval
from cashier.withdrawals.destinations.review import other_owners
from models.base import db
from models.deposits import Debt, DebtState, Deposit, DepositState
from models.proposals import Proposal, ProposalKind, ProposalState
from models.trading_checks import TradingCheck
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
    may_be_paid_already: bool  # by hand, before a restore
    is_over_cap: bool
    has_new_identity: bool
    has_new_credentials: bool
    expected_idr: int | None
    reasons_for_two: list[str]  # why this reader could not approve it alone
    first_approval: Proposal | None
    trading: TradingCheck | None
    follows_an_untraded_deposit: bool
    rate_gain_idr: int
    destination_problem: str | None


def backgrounds(withdrawals: Sequence[Withdrawal], reader: User) -> dict[int, Background]:
    """Return the facts that staff see beside each withdrawal, by withdrawal id.

    Load each withdrawal's customer, account and destination with it, or each row costs more queries.
    """
    customer_ids = {withdrawal.customer_id for withdrawal in withdrawals}
    deposits = _tallies(Deposit, DepositState.CREDITED, customer_ids)
    payouts = _tallies(Withdrawal, WithdrawalState.PAID, customer_ids)
    debts = db.session.scalars(select(Debt).where(is_in(Debt.customer_id, customer_ids), Debt.state == DebtState.OPEN))
    owed = [(debt.customer_id, Money(debt.amount, debt.currency)) for debt in debts]
    owners = other_owners([withdrawal.destination for withdrawal in withdrawals if withdrawal.destination])
    for_everyone = {pauses.MONEY, pauses.RESTORE, pauses.PAYOUTS}
    paused = pauses.paused_among(*for_everyone, *map(pauses.of_customer, customer_ids))
    ids, market = [withdrawal.id for withdrawal in withdrawals], Market()
    rules = second_approval.Rules(withdrawals, reader)
    first_approvals = _first_approvals(ids)
    checks = (
        select(TradingCheck).where(is_in(TradingCheck.withdrawal_id, ids)).options(joinedload(TradingCheck.deposit))
    )
    trading = {check.withdrawal_id: check for check in db.session.scalars(checks)}

    held_after_restore = restore_holds.held_among(withdrawals)

    def background(withdrawal: Withdrawal) -> Background:
        customer_id, is_held = withdrawal.customer_id, withdrawal.state is WithdrawalState.HELD
        windows = caps.windows(withdrawal.account) if withdrawal.account else ()
        scopes = (for_everyone | {pauses.of_customer(customer_id)}) - (
            {pauses.PAYOUTS} if withdrawal.wallet_id else set()
        )
        check, expected_idr = trading.get(withdrawal.id), approval.expected_idr(withdrawal, market)
        return Background(
            deposits=deposits.get(customer_id, Tally()),
            payouts=payouts.get(customer_id, Tally()),
            debts=[money for debtor_id, money in owed if debtor_id == customer_id],
            windows=windows,
            other_owners=owners.get(withdrawal.destination_id or 0, []),
            is_paused=bool(paused & scopes),
            may_be_paid_already=withdrawal.reference in held_after_restore,
            is_over_cap=is_held and any(withdrawal.gross > window.remaining.amount for window in windows),
            has_new_identity=automatic_approval.changed_identity_recently(withdrawal.customer),
            has_new_credentials=automatic_approval.changed_credentials_recently(withdrawal.customer),
            expected_idr=expected_idr,
            reasons_for_two=list(rules.reasons(withdrawal)) if is_held else [],
            first_approval=first_approvals.get(withdrawal.id),
            trading=check,
            follows_an_untraded_deposit=automatic_approval.follows_an_untraded_deposit(check),
            rate_gain_idr=_rate_gain_idr(withdrawal, expected_idr, check.deposit) if check else 0,
            destination_problem=_destination_problem(withdrawal),
        )

    return {withdrawal.id: background(withdrawal) for withdrawal in withdrawals}


def _first_approvals(withdrawal_ids: list[int]) -> dict[int, Proposal]:
    counts = Proposal.state.in_((ProposalState.OPEN, ProposalState.CONFIRMED))
    query = select(Proposal).where(
        Proposal.kind == ProposalKind.WITHDRAWAL, is_in(Proposal.subject_id, withdrawal_ids), counts
    )
    return {
        proposal.subject_id: proposal
        for proposal in db.session.scalars(query.options(joinedload(Proposal.proposed_by)))
    }


def _rate_gain_idr(withdrawal: Withdrawal, payout_idr: int | None, deposit: Deposit) -> int:
    """Return how many more rupiah the last deposit's money takes out than it cost, or zero."""
    if not (payout_idr and deposit.amount and deposit.denomination == withdrawal.denomination):
        return 0
    rate_gain = payout_idr / withdrawal.amount - deposit.amount_idr / deposit.amount
    return max(int(round_down(rate_gain * min(withdrawal.amount, deposit.amount), 0)), 0)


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
