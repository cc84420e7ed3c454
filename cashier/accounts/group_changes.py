"""Noticing that a dealer has moved a login to a group with another currency or multiplier."""

from collections.abc import Sequence

from sqlalchemy import select

from cashier.accounts import keeper, reviews
from cashier.accounts.binding import join_group
from cashier.accounts.server_names import group_named
from cashier.core.times import next_try, now
from cashier.db import audit
from cashier.gateways.mt5 import Mt5User
from models.accounts import Account, Keeper
from models.audit import Event
from models.base import db
from models.reviews import ReviewKind
from models.servers import Group
from models.users import User
from models.withdrawals import Withdrawal, WithdrawalState

LONGEST_WAIT_SECONDS = 300  # between reads of a blocked login


def note(account: Account, user: Mt5User, *, deals_in_doubt: Sequence[str] = ()) -> bool:
    """Compare MT5's record with the locked account's group. Return True if its amounts still mean the same.

    `deals_in_doubt` are the references of operations that may have been booked after the move.
    """
    bound = account.group
    if bound is None or account.deleted_at or account.login != user.login:
        return False
    found = bound if user.group == bound.name else group_named(account.server_id, user.group)
    is_unused = account.denomination is None and not user.balance
    account.found_group = user.group
    if found and (is_unused or (found.denomination, found.multiplier) == (bound.denomination, bound.multiplier)):
        move_to(account, found)
        item = reviews.find_open(account, ReviewKind.GROUP_CHANGED) if account.blocker else None
        if item and not item.evidence.get("deals_in_doubt"):
            reviews.close(account, ReviewKind.GROUP_CHANGED, resolution="moved_back")
        return True
    if account.customer_id is None:
        keeper.restart_check(account)
    else:
        _block(account, bound, user, deals_in_doubt)
    return False


def move_to(account: Account, group: Group, by: User | None = None) -> None:
    if account.group and account.group is not group:
        changes = {"group": [account.group.name, group.name]}
        audit.record(Event.ACCOUNT_EDITED, by, customer_id=account.customer_id, account_id=account.id, changes=changes)
        join_group(account, group)


def _block(account: Account, bound: Group, user: Mt5User, deals_in_doubt: Sequence[str]) -> None:
    item = reviews.find_open(account, ReviewKind.GROUP_CHANGED)
    in_doubt = {*deals_in_doubt, *(item.evidence["deals_in_doubt"] if item else _debited_before_any_read(account))}
    reviews.send_to_review(
        account,
        ReviewKind.GROUP_CHANGED,
        bound_group=bound.name,
        found_group=user.group,
        mt5_units=user.balance,
        deals_in_doubt=sorted(in_doubt),
    )
    account.due_at = next_try(item.created_at if item else now(), LONGEST_WAIT_SECONDS)


def _debited_before_any_read(account: Account) -> Sequence[str]:
    """Return the debited, unpaid withdrawals' references, if the login's group is unread since the upgrade."""
    if account.mt5_name is not None or account.keeper is not Keeper.MT5:
        return ()
    is_debited = Withdrawal.state.in_((WithdrawalState.HELD, WithdrawalState.APPROVED))
    its_own = (Withdrawal.customer_id == account.customer_id, Withdrawal.account_id == account.id)
    return db.session.scalars(select(Withdrawal.reference).where(is_debited, *its_own)).all()
