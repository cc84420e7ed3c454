"""Reading what a customer has traded since their last deposit, before their withdrawal is approved."""

import logging
from datetime import timedelta
from decimal import Decimal
from functools import partial

from sqlalchemy import bindparam, select

from cashier.accounts.binding import live_account_of
from cashier.core.shutdown import stopping
from cashier.core.times import next_try, now
from cashier.db.enqueue import enqueue
from cashier.db.transactions import each_alone, lock, take_due, transaction, update_rows
from cashier.gateways.mt5 import Deal, Mt5Error
from cashier.providers.mt5_servers import pool_for
from cashier.withdrawals import automatic_approval
from models.accounts import Keeper
from models.base import db
from models.deposits import Deposit, DepositState
from models.policy import currency_of
from models.trading_checks import TradingCheck
from models.withdrawals import Withdrawal, WithdrawalState

log = logging.getLogger(__name__)

BATCH = 10
TRADE_ACTIONS = (0, 1)  # buy and sell
DAY_SECONDS = 24 * 3600
LONGEST_WAIT_SECONDS = 300
GIVE_UP_AFTER = timedelta(hours=6)
_IS_ON_SERVER = TradingCheck.server_id == bindparam("on_server")


def start(withdrawal: Withdrawal) -> None:
    """Note the customer's last deposit, and enqueue a read of the trading since. Call it when a withdrawal is held."""
    credited = select(Deposit).filter_by(customer_id=withdrawal.customer_id, state=DepositState.CREDITED)
    deposit = db.session.scalar(credited.order_by(Deposit.credited_at.desc()).limit(1))
    check = TradingCheck(withdrawal_id=withdrawal.id, deposit=deposit) if deposit else None
    account = live_account_of(withdrawal.customer)
    if check:
        db.session.add(check)
    if check and account and account.keeper is Keeper.MT5 and account.group:
        check.server_id, check.login, check.multiplier = account.server_id, account.login, account.group.multiplier
        check.currency, check.due_at = currency_of(account.group.denomination), now()
        enqueue(f"trading_checks:{account.server_id}")
    automatic_approval.approve_if_allowed(withdrawal, check)


def read_due(server_id: int) -> bool:
    """Read the trading behind one batch of withdrawals on a server. Return True if more may be due."""
    due = take_due(TradingCheck, _IS_ON_SERVER, limit=BATCH, on_server=server_id)
    each_alone(partial(_read, server_id), due)
    return len(due) == BATCH


def _read(server_id: int, seen: TradingCheck) -> None:
    if stopping.is_set():
        return
    try:
        trades = _trades_since_the_deposit(server_id, seen)
    except Mt5Error as error:
        log.warning("could not read a login's trading: %s", error)
        is_given_up = now() - seen.created_at > GIVE_UP_AFTER
        with transaction():
            update_rows(
                TradingCheck, [seen], due_at=None if is_given_up else next_try(seen.created_at, LONGEST_WAIT_SECONDS)
            )
        return
    with transaction():
        withdrawal, check = lock(Withdrawal, seen.withdrawal_id), lock(TradingCheck, seen.id)
        check.trades, check.due_at = len(trades), None
        check.result = sum((deal.amount + deal.charges for deal in trades), Decimal(0)) / (check.multiplier or 1)
        if withdrawal.state is WithdrawalState.HELD:
            automatic_approval.approve_if_allowed(withdrawal, check)


def _trades_since_the_deposit(server_id: int, check: TradingCheck) -> list[Deal]:
    """Return the login's trades after the deposit.

    Tickets are compared where possible, because times tie within a second and the clocks can drift.
    """
    with transaction():
        deposit = db.session.get_one(Deposit, check.deposit_id)
        credited_at = deposit.credited_at or deposit.created_at
        ticket = deposit.ticket if deposit.account.login == check.login else None
    pool = pool_for(server_id)
    offset_seconds = pool.server_offset_seconds()
    since = int(credited_at.timestamp()) + offset_seconds
    until = int(now().timestamp()) + offset_seconds + DAY_SECONDS
    deals = pool.call(lambda connection: connection.deals([str(check.login)], since - DAY_SECONDS, until))
    trades = (deal for deal in deals if deal.action in TRADE_ACTIONS)
    return [deal for deal in trades if (deal.ticket > ticket if ticket else deal.time > since)]
