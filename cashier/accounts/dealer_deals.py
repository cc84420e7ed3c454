"""Recording the balance deals in MT5's history that Kasir did not make, inside the caller's transaction."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, exists, func, select

from cashier.controls import alarms
from cashier.core.periods import Period
from cashier.core.times import WIB, now
from cashier.db.locks import Lock, acquire
from cashier.db.queries import any_row, as_columns, insert_columns
from cashier.db.transactions import is_in
from cashier.gateways.mt5 import Deal
from cashier.gateways.mt5.connection import CREDIT_ACTIONS
from models.accounting import DealerDeal, DealerRule
from models.accounts import Account, AccountType
from models.alarms import AlarmKind
from models.base import db
from models.clients import ClientImport
from models.operations import UNFINISHED, Operation, OperationState
from models.policy import currency_of
from models.servers import Group

PAGE = "/admin/client-money/dealer-deals"
BALANCE_ACTIONS = (2, 4, 5)  # balance, charge and correction
TRADE_ACTIONS = (0, 1, 13, 14)  # buy and sell, and their cancellations

# A deal becomes Kasir's when staff attach it to an operation, or when it is recovered after a restore.
IS_A_DEALERS = ~exists().where(Operation.ticket == DealerDeal.ticket, Operation.server_id == DealerDeal.server_id)
IS_UNEXPLAINED: ColumnElement[bool] = DealerDeal.explained_at.is_(None) & IS_A_DEALERS


def is_balance_deal(deal: Deal) -> bool:
    """Return True if the deal changes the balance apart from trading.

    A commission or dividend counts if a manager booked it.
    """
    return deal.action in BALANCE_ACTIONS or not (deal.is_automatic or deal.action in TRADE_ACTIONS + CREDIT_ACTIONS)


def lock_list() -> None:
    acquire(Lock.CLOSE, "dealers' deals")


def with_an_unexplained_deposit(customer_ids: Iterable[int]) -> set[int | None]:
    owners = select(Account.customer_id).join_from(DealerDeal, Account).where(is_in(Account.customer_id, customer_ids))
    return set(db.session.scalars(owners.where(DealerDeal.amount > 0, IS_UNEXPLAINED)))


def made_by_kasir(server_id: int, deals: Sequence[Deal]) -> dict[int, int]:
    """Return the id of the operation that made each deal, by ticket.

    An operation may not have stored its ticket yet.
    """
    on_this_server = select(Operation.id).where(Operation.server_id == server_id)
    with_ticket = on_this_server.add_columns(Operation.ticket).where(is_in(Operation.ticket, [d.ticket for d in deals]))
    made = {ticket: operation_id for operation_id, ticket in db.session.execute(with_ticket) if ticket}
    rest = {(deal.comment, deal.login, deal.amount): deal.ticket for deal in deals if deal.ticket not in made}
    if references := {comment.partition(":")[2].partition("-")[0] for comment, _, _ in rest} - {""}:
        alike = on_this_server.add_columns(Operation.ticket, Operation.comment, Operation.login, Operation.mt5_amount)
        alike = alike.where(Operation.state.in_((*UNFINISHED, OperationState.DONE)))  # a dealer can copy a comment
        for operation_id, its_ticket, *deal in db.session.execute(alike.where(is_in(Operation.reference, references))):
            if (ticket := rest.get(tuple(deal))) and its_ticket in (None, ticket):
                made[ticket] = operation_id
    return made


def record(
    server_id: int, deals: Iterable[Deal], offset_seconds: int, groups: Mapping[str, Group] | None = None
) -> int:
    """Store the dealers' deals among these, and return how many are new. `groups` is for logins with no account."""
    balance_deals = [deal for deal in deals if is_balance_deal(deal) and deal.amount]
    ours = made_by_kasir(server_id, balance_deals) if balance_deals else {}
    if not (theirs := [deal for deal in balance_deals if deal.ticket not in ours]):
        return 0
    on_these_logins = (Account.server_id == server_id, is_in(Account.login, {deal.login for deal in theirs}))
    is_live = (Account.type == AccountType.LIVE, Account.deleted_at.is_(None))
    accounts = {a.login: a for a in db.session.scalars(select(Account).where(*on_these_logins, *is_live))}
    cut_over = db.session.scalar(select(func.min(ClientImport.cut_over)).where(ClientImport.finished_at.is_not(None)))
    rows = []
    for deal in theirs:
        account, booked_at = accounts.get(deal.login), datetime.fromtimestamp(deal.time - offset_seconds, UTC)
        group = (groups or {}).get(deal.login) or (account.group if account else None)
        if group and not (cut_over and booked_at < cut_over):  # earlier deals belong to the previous system
            rows.append(
                {
                    "server_id": server_id,
                    "ticket": deal.ticket,
                    "login": deal.login,
                    "account_id": account.id if account else None,
                    "amount": deal.amount / group.multiplier,
                    "currency": currency_of(group.denomination),
                    "comment": deal.comment,
                    "booked_at": min(booked_at, now()),
                }
            )
    if not rows:
        return 0
    lock_list()
    adding = insert_columns(DealerDeal, as_columns(rows)).on_conflict_do_nothing().returning(DealerDeal.id)
    if new_ids := db.session.scalars(adding).all():
        apply_rules(is_in(DealerDeal.id, new_ids))
        update_alarm()
    return len(new_ids)


def apply_rules(*where: ColumnElement[bool]) -> None:
    """Mark the deals that a rule covers as explained, oldest first, up to the rule's limit for the day."""
    lock_list()
    for rule in db.session.scalars(select(DealerRule).where(DealerRule.ended_at.is_(None)).order_by(DealerRule.id)):
        matching = select(DealerDeal).where(
            IS_UNEXPLAINED,
            func.starts_with(func.upper(DealerDeal.comment), rule.words),
            (DealerDeal.amount > 0) == rule.is_deposit,
            func.abs(DealerDeal.amount) <= rule.daily_limit,
            DealerDeal.currency == rule.currency,
            *where,
        )
        for deal in db.session.scalars(matching.order_by(DealerDeal.ticket)).all():
            day = deal.booked_at.astimezone(WIB).date()
            covered = select(func.sum(DealerDeal.amount)).filter_by(login=deal.login, rule_id=rule.id)
            so_far = db.session.scalar(covered.where(Period(day, day).holds(DealerDeal.booked_at))) or 0
            if abs(so_far + deal.amount) <= rule.daily_limit:
                deal.explained_at, deal.explanation, deal.rule_id = now(), rule.explanation, rule.id


def update_alarm() -> None:
    alarms.raise_while(any_row(IS_UNEXPLAINED), AlarmKind.DEALER_DEALS, "", PAGE)
