"""Deleting and unbinding. Both need an empty account with nothing open, and neither removes any history."""

from functools import partial

from flask_babel import gettext as _

from cashier.accounts import balances, keeper, passwords, reviews
from cashier.accounts.login_checks import look_up
from cashier.accounts.server_names import group_named
from cashier.controls import two_person
from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.core.references import new_token, reference_for
from cashier.core.times import now
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.queries import any_row
from cashier.db.transactions import flush, lock, transaction
from cashier.deposits import fixed_vas
from cashier.gateways.mt5 import Mt5Error
from cashier.investments.holdings import has_active
from cashier.ledger import entries
from cashier.providers.mt5_servers import pool_for
from cashier.withdrawals import caps
from models.accounts import Account, AccountType, Keeper
from models.audit import Event
from models.bank_transfers import OPEN as OPEN_TRANSFER
from models.bank_transfers import BankTransfer
from models.base import db
from models.deposits import Debt, DebtState, Deposit, DepositState
from models.ledger import Book
from models.policy import currency_of
from models.proposals import Proposal, ProposalKind, ProposalState
from models.reviews import ReviewKind
from models.users import User


def obstacle(account: Account) -> str | None:
    """Return why the account cannot be deleted or unbound (it has money or open business), or None if it can."""
    if account.type is AccountType.DEMO or account.customer_id is None:
        return None
    return _open_business(account) or _money_held(account)


def _open_business(account: Account) -> str | None:
    is_payable = Deposit.state.in_((DepositState.ISSUING, DepositState.WAITING)) & (Deposit.expires_at > now())
    is_uncredited = Deposit.state.in_((DepositState.PAID, DepositState.REVIEW))
    its_deposits = (Deposit.customer_id == account.customer_id, Deposit.account_id == account.id)
    its_proposals = (Proposal.customer_id == account.customer_id, Proposal.state == ProposalState.OPEN)
    its_transfers = (BankTransfer.customer_id == account.customer_id, BankTransfer.account_id == account.id)
    if has_active(account):
        return str(_("This account has an active investment."))
    if any_row(Debt.customer_id == account.customer_id, Debt.account_id == account.id, Debt.state == DebtState.OPEN):
        return str(_("This account has a debt that is not settled."))
    if keeper.has_open_movement(account):
        return str(_("Money is moving on this account. Wait until that has finished."))
    has_open_transfer = any_row(*its_transfers, BankTransfer.state.in_(OPEN_TRANSFER))
    if has_open_transfer or any_row(*its_deposits, is_payable | is_uncredited):
        return str(_("This account has a deposit that can still be paid, or is not credited yet."))
    if any_row(*its_proposals, Proposal.kind.in_((ProposalKind.ADJUSTMENT, ProposalKind.REMEDY))):
        return str(_("A proposal about this customer's money is waiting. Confirm or decline it first."))
    if passwords.is_resetting(account):
        return str(_("This account's trading password is being reset."))
    return None


def _money_held(account: Account) -> str | None:
    if account.awaits_keeper:
        return str(_("This login has not passed its check on MT5, so its balance is not known."))
    if not balances.is_fresh(account):
        return str(_("MT5 is being asked for the balance. Try again in a few seconds."))
    if (balance := balances.balance_of(account)) and balance.amount:
        return str(_("This account holds %(balance)s. Withdraw the remaining balance first.", balance=balance))
    if account.keeper is Keeper.MT5 and account.mt5_free_margin:
        return str(_("This account still has open positions or credit in MT5."))
    return None


def require_empty(account: Account) -> None:
    if reason := obstacle(account):
        raise Refused(reason, status=409)


def lock_trading(account_id: int, by: User | None) -> Account:
    account = lock(Account, account_id)
    if account.type is AccountType.WALLET or account.deleted_at:
        raise Refused(_("This is a wallet or a deleted account, and cannot be changed here."), status=409)
    if by:
        two_person.require_not_own(account.customer_id, by)
    return account


def delete(account_id: int, owner_seen: int | None, by: User, reason: str) -> None:
    with transaction():
        account = lock_trading(account_id, by)
        if account.customer_id != owner_seen:  # a customer may have claimed it from the pool
            raise Refused(_("This account changed after you opened it. Check it again."), status=409)
        delete_locked(account, by, reason)


def delete_locked(account: Account, by: User, reason: str) -> None:
    """Delete an empty account or wallet, inside the caller's transaction."""
    _wind_up(account, by)
    account.deleted_at, account.active, account.due_at = now(), False, None
    reviews.close(account, *reviews.KINDS, resolution="account_deleted", by=by, reason=reason)
    keeper.clear_problem(account)
    about = {"account_id": account.id, "login": account.login, "reason": reason}
    audit.record(Event.ACCOUNT_DELETED, by, customer_id=account.customer_id, reference=None, **about)
    enqueue("pool_stock")


def unbind(account_id: int, reason: str, by: User | None = None) -> str:
    """Free an empty account from its binding, and return the denomination that it had. MT5 is asked for the balance."""
    account = db.session.get_one(Account, account_id)
    finding = None
    if account.keeper is Keeper.MT5 and account.server_id:
        ask = partial(look_up, str(account.login))
        try:
            finding = pool_for(account.server_id).call(ask)
        except Mt5Error as error:
            raise Refused(_("MT5 did not give the balance: %(error)s", error=error), status=409) from None
    with transaction():
        account = lock_trading(account_id, by)
        held, fixed_rate = account.denomination, account.fixed_rate
        if held is None:
            raise Refused(_("This account is not bound."), status=409)
        group = account.group
        if finding and account.group:
            group = group_named(account.server_id, finding.user.group if finding.user else None)
            if not (group and finding.funds):
                raise Refused(_("MT5 does not have this login in a configured group."), status=409)
            account.mt5_balance = finding.funds.balance / group.multiplier
            account.mt5_free_margin, account.mt5_read_at = (
                finding.funds.margin_free / group.multiplier,
                finding.asked_at,
            )
        _wind_up(account, by)
        caps.reset(account)
        account.denomination, account.group = None, group
        if group and group.denomination != held:
            account.fixed_rate = None  # the rate was for another currency
        account.check_due_at = now()
        reviews.close(account, ReviewKind.GROUP_CHANGED, resolution="group_accepted", by=by, reason=reason)
        about = {"account_id": account.id, "denomination": held, "fixed_rate": fixed_rate, "reason": reason}
        audit.record(Event.ACCOUNT_UNBOUND, by, customer_id=account.customer_id, reference=None, **about)
    return held


def _wind_up(account: Account, by: User | None) -> None:
    require_empty(account)
    fixed_vas.retire_all(account, by)
    write_off_net_transfers(account)


def write_off_net_transfers(account: Account) -> None:
    if account.denomination and account.balance:
        # MT5 holds nothing, so the balance left in the ledger was lost or won in trading. If it stayed, it would count
        # as real money in the next denomination, or under the next keeper.
        result, cause = Money(account.balance, currency_of(account.denomination)), reference_for(new_token())
        entries.post(cause, "written_off", result, Book.CUSTOMER, Book.ADJUSTMENTS, account_id=account.id)
        flush()
