"""Giving up a login that MT5 no longer has. The account then waits for a new one, with Kasir as its keeper."""

from flask_babel import gettext as _
from sqlalchemy import ColumnElement, delete, select

from cashier.account_admin import closing
from cashier.accounts import balances, keeper, operations, reviews
from cashier.accounts.binding import denomination_of
from cashier.controls import review_items
from cashier.core.errors import Refused
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.transactions import lock, lock_all
from cashier.gateways.mt5.connection import NOT_FOUND
from cashier.operation_runner.lost_logins import has_no_answer
from cashier.operation_runner.outcomes import call_flows, refuse
from cashier.remedies.deals import ask_mt5, may_yet_land
from models.accounts import Account, Keeper, PasswordReset, Problem
from models.audit import Event
from models.base import db
from models.operations import OFF_LEDGER, UNFINISHED, Operation, OperationState
from models.policy import currency_of
from models.reviews import ReviewItem, ReviewKind
from models.users import User

RESOLUTION = "login_given_up"


def account_of(item: ReviewItem) -> Account | None:
    """Return the account whose login this item says is gone, or None if it no longer has that login."""
    if item.evidence.get("retcode") != NOT_FOUND:
        return None
    operation = item.operation
    account = db.session.get_one(Account, operation.account_id if operation else item.evidence["account_id"])
    login = operation.login if operation else item.evidence["login"]
    return account if account.group and account.login == login and not account.deleted_at else None


def require_gone(account: Account) -> None:
    """Refuse if MT5 has the login after all. Call it outside a transaction."""
    login = str(account.login)
    if ask_mt5(account.server_id or 0, lambda connection: connection.user(login)):
        raise Refused(_("MT5 has this login again, so it cannot be given up."), status=409)


def effect(account: Account) -> dict[str, str]:
    net_transfers = account.balance if account.keeper is Keeper.MT5 else 0
    its_open = select(Operation).where(*_on_mt5(account), operations.is_open()).order_by(Operation.id)
    unanswered = [
        f"{each.reference} ({each.amount:+.2f})" for each in db.session.scalars(its_open) if has_no_answer(each)
    ]
    effect = {"net_transfers": f"{net_transfers:.2f}", "currency": currency_of(denomination_of(account))}
    return {**effect, "unanswered": ", ".join(unanswered)} if unanswered else effect


def _on_mt5(account: Account) -> tuple[ColumnElement[bool], ...]:
    return Operation.account_id == account.id, Operation.server_id.is_not(None)


def give_up(account_id: int, by: User, reason: str) -> None:
    """Take the lost login off the account, and make Kasir its keeper.

    The login's balance is not known, so none of it is carried over. Operations that MT5 refused are retried on the
    ledger.
    """
    account = lock(Account, account_id)
    _refuse_unfinished(account, by, reason)
    refused = lock_all(Operation, *_on_mt5(account), operations.is_open())
    changes = {"login": [account.login, None], "server_id": [account.server_id, None]}
    about = {"account_id": account.id, "changes": changes, "mt5_balance": account.mt5_balance, "reason": reason}
    audit.record(Event.ACCOUNT_EDITED, by, customer_id=account.customer_id, reference=None, **about)
    if account.keeper is Keeper.MT5:
        closing.write_off_net_transfers(account)
    _drop_login(account)
    keeper.release(account)
    for operation in refused:
        operations.close_items(operation.id, RESOLUTION, by, reason)
        if operation.flow in OFF_LEDGER:
            operations.void(operation)
        else:
            operation.server_id = operation.login = operation.mt5_amount = None
            operations.retry(operation, by, reason)
    review_items.close(*balances.is_about_lost_login(account), resolution=RESOLUTION, by=by, reason=reason)
    about_the_login = (ReviewKind.LOGIN_UNCONFIRMED, ReviewKind.GROUP_CHANGED, ReviewKind.LOGIN_REUSED)
    reviews.close(account, *about_the_login, resolution=RESOLUTION, by=by, reason=reason)
    enqueue("waiting_accounts")


def _refuse_unfinished(account: Account, by: User, reason: str) -> None:
    """Refuse the account's unfinished operations.

    Whatever an unanswered attempt did was lost with the login, so it counts as never booked.
    """
    for operation in lock_all(Operation, *_on_mt5(account), Operation.state.in_(UNFINISHED)):
        if may_yet_land(operation):
            raise Refused(_("Kasir's own attempt may still be booked. Wait a few minutes."), status=409)
        operations.close_items(operation.id, RESOLUTION, by, reason)
        if operation.state is OperationState.UNKNOWN:
            operation.move_to(OperationState.QUEUED)
        if refuse(operation, NOT_FOUND):
            call_flows([operation])


def _drop_login(account: Account) -> None:
    db.session.execute(delete(PasswordReset).filter_by(account_id=account.id))
    # The database lets a bound account lose only a login that has failed its check.
    account.keeper, account.group, account.problem = Keeper.KASIR, None, Problem.NOT_FOUND
    db.session.flush()
    account.server = account.login = account.password = account.mt_version = account.problem = None
    account.checked_at = account.found_group = account.due_at = None
    account.mt5_balance = account.mt5_free_margin = account.mt5_read_at = None
    account.active = False
