"""Giving every customer one DEMO and one LIVE account, and giving logins to the accounts that wait for one."""

from decimal import Decimal
from functools import partial

from sqlalchemy import bindparam, exists, or_, select

from cashier.accounts import keeper, own_caps, pool_stock
from cashier.accounts.binding import denomination_of
from cashier.controls.policy import has_feature, policy
from cashier.core.times import now
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.queries import any_row
from cashier.db.transactions import each_alone, lock, lock_customers, run, transaction
from models.accounts import TRADING_TYPES, WAITING, Account, AccountType
from models.audit import Event
from models.bank_transfers import BankTransfer
from models.base import db
from models.deposits import Deposit, FixedVa
from models.policy import FIAT_USD
from models.servers import Group
from models.users import Feature, User

BATCH = 50
LOGIN_COLUMNS = (
    *("server_id", "login", "password", "mt_version", "leverage"),
    *("checked_at", "found_group", "mt5_name", "login_source"),
)
_IS_THEIRS = Account.customer_id == bindparam("customer_id")
_IS_OF_TYPE = Account.type == bindparam("type")
_HELD = select(Account).where(_IS_THEIRS, Account.type != AccountType.WALLET, Account.deleted_at.is_(None))
_LAST_DELETED_LIVE = (
    select(Account)
    .where(_IS_THEIRS, Account.deleted_at.is_not(None), Account.type == AccountType.LIVE)
    .order_by(Account.deleted_at.desc())
    .limit(1)
)
_ANY_WAITING = select(exists().where(_IS_OF_TYPE, pool_stock.predicate(WAITING)))
_NEXT_IN_POOL = (
    select(Account)
    .where(pool_stock.is_offered(), _IS_OF_TYPE)
    .order_by(Account.id)
    .limit(1)
    .with_for_update(skip_locked=True, of=Account)
    .execution_options(populate_existing=True)
)


def accounts_of(customer: User) -> dict[AccountType, Account]:
    return {account.type: account for account in db.session.scalars(_HELD, {"customer_id": customer.id})}


def ensure_accounts(customer: User) -> dict[AccountType, Account]:
    """Return the customer's accounts, creating any that is missing. LIVE is absent only if their level forbids it."""
    held = accounts_of(customer)
    if not _missing(customer, held):
        return held
    with transaction(keeps_reads=True):  # the lock has them read again
        return provide_missing(customer)


def provide_missing(customer: User) -> dict[AccountType, Account]:
    """Give the customer each account that they lack, inside the caller's transaction. Return all their accounts."""
    lock_customers([customer.id])
    held = accounts_of(customer)
    return held | {account_type: _provide(customer, account_type) for account_type in _missing(customer, held)}


def _missing(customer: User, held: dict[AccountType, Account]) -> list[AccountType]:
    absent = [each for each in TRADING_TYPES if each not in held and not customer.closed_at]
    return [each for each in absent if each is AccountType.DEMO or has_feature(customer, Feature.CREATE_FOREX_ACCOUNT)]


def _has_a_spare_login(account_type: AccountType) -> bool:
    """Return False if the customers who already wait need all of the pool's logins of this type."""
    if not run(_ANY_WAITING, type=account_type).scalar():
        return True
    of_type = Account.type == account_type
    waiting = pool_stock.count(of_type, pool_stock.predicate(WAITING))
    return pool_stock.count(of_type, pool_stock.is_offered(), most=waiting + 1) > waiting


def _provide(customer: User, account_type: AccountType) -> Account:
    pooled = db.session.scalar(_NEXT_IN_POOL, {"type": account_type}) if _has_a_spare_login(account_type) else None
    account = pooled or Account(type=account_type)
    account.fixed_rate = account.fixed_rate or default_fixed_rate(account)
    account.customer_id, account.active, account.claimed_at = customer.id, pooled is not None, now()
    db.session.add(account)
    db.session.flush()
    inherit_caps(account)
    event = Event.ACCOUNT_CLAIMED if pooled else Event.ACCOUNT_CREATED
    audit.record(
        event, customer, customer_id=customer.id, account_id=account.id, type=account_type, login=account.login
    )
    if not pooled:
        enqueue("waiting_accounts")
        enqueue("pool_stock")
    return account


def inherit_caps(account: Account) -> None:
    """Carry the caps over from the owner's last deleted LIVE account, so that deleting it lifts no limit."""
    is_held_live = account.type is AccountType.LIVE and account.customer_id
    if is_held_live and (last := db.session.scalar(_LAST_DELETED_LIVE, {"customer_id": account.customer_id})):
        own_caps.inherit(account, last)


def default_fixed_rate(account: Account) -> Decimal | None:
    """Return the policy's fixed rate for a LIVE dollar account, and otherwise None: it is the price of a dollar."""
    takes_it = account.type is AccountType.LIVE and denomination_of(account) == FIAT_USD
    return policy().default_fixed_rate if takes_it else None


def has_given_instructions(account: Account) -> bool:
    """Return True if payment instructions were ever given for the account.

    Instructions name an owner and a denomination, and can be paid long after they were given.
    """
    return any_row(FixedVa.account_id == account.id, FixedVa.retired_at.is_(None)) or any(
        any_row(order.customer_id == account.customer_id, order.account_id == account.id)
        for order in (Deposit, BankTransfer)
    )


def fill_waiting() -> None:
    """Give pool logins to the accounts that wait for one, longest wait first.

    An account that cannot take a login now keeps its place, and does not block the others.
    """
    for account_type in TRADING_TYPES:
        of_type, last_id = Account.type == account_type, 0
        while True:
            waiting = select(Account.id).where(of_type, pool_stock.predicate(WAITING), Account.id > last_id)
            account_ids = db.session.scalars(waiting.order_by(Account.id).limit(BATCH)).all()
            if not account_ids or not pool_stock.count(of_type, pool_stock.is_offered(), most=1):
                break
            each_alone(partial(_fill, account_type), account_ids)
            last_id = account_ids[-1]


def _fill(account_type: AccountType, account_id: int) -> None:
    with transaction():
        account = lock(Account, account_id)
        if account.login or account.deleted_at or account.type is not account_type or keeper.has_open_movement(account):
            return
        suitable = _NEXT_IN_POOL
        if account.denomination or has_given_instructions(account):
            its_groups = select(Group.id).where(Group.denomination == denomination_of(account))
            suitable = suitable.where(or_(Account.group_id.is_(None), Account.group_id.in_(its_groups)))
        if pooled := db.session.scalar(suitable, {"type": account_type}):
            _move_login(pooled, account)


def _move_login(pooled: Account, account: Account) -> None:
    """Move a pool row's login to the customer's account, and delete the pool row.

    The customer's row is the one to keep, because their deposits and VAs refer to it. The pool row has no history.
    """
    login, group = {name: getattr(pooled, name) for name in LOGIN_COLUMNS}, pooled.group
    if group and group.denomination != denomination_of(account):
        account.fixed_rate = pooled.fixed_rate
    if account.type is AccountType.DEMO and not account.balance:
        account.balance = pooled.balance
    db.session.delete(pooled)
    db.session.flush()
    for name, value in login.items():
        setattr(account, name, value)
    account.to_announce = True
    audit.record(Event.ACCOUNT_CLAIMED, customer_id=account.customer_id, account_id=account.id, login=account.login)
    if group and account.type is AccountType.LIVE:
        keeper.hand_to_mt5(account, group)
    else:
        keeper.announce(account)
