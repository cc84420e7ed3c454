"""The trade server's accounts and deals."""

from datetime import datetime, timedelta
from decimal import Decimal

from sandbox.records import Account, Deal, now
from sandbox.world import World

BALANCE, CREDIT, BONUS = 2, 3, 6
COMMENT_LENGTH = 31


def next_login(world: World) -> int:
    records = world.records
    records.last_login += 1
    while records.last_login in records.accounts:
        records.last_login += 1
    return records.last_login


def book(
    world: World, account: Account, action: int, amount: Decimal, comment: str, dealer: int, at: datetime | None = None
) -> Deal:
    booked_at = at or now()
    world.records.last_ticket += 1
    deal = Deal(
        ticket=world.records.last_ticket,
        login=account.login,
        action=action,
        amount=amount,
        comment=comment[:COMMENT_LENGTH],
        dealer=dealer,
        booked_at=booked_at,
        visible_at=booked_at + timedelta(seconds=world.behaviour.mt5_history_lag_seconds),
    )
    if action in (CREDIT, BONUS):
        account.credit += amount
    else:
        account.balance += amount
    world.store.add_deal(deal)
    world.unsaved = True
    return deal
