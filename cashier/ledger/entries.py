"""Posting to the ledger."""

from datetime import date, datetime

from cashier.core.money import Money
from cashier.core.periods import start_of
from cashier.db.transactions import append
from models.ledger import Book, Entry


def post(
    cause: str,
    step: str,
    money: Money,
    debit: Book,
    credit: Book,
    *,
    account_id: int | None = None,
    provider: str | None = None,
    on: date | datetime | None = None,
) -> None:
    """Post an entry that debits `debit` and credits `credit`. A negative amount swaps them. A cause has each step once.

    `on` is the moment, or the day in WIB, when it happened, if that is not now. When that month is closed, the database
    dates the entry now and keeps its true time beside it.
    """
    if money.amount < 0:
        debit, credit = credit, debit
    if money.amount:
        append(
            Entry,
            cause=cause,
            step=step,
            debit=debit,
            credit=credit,
            amount=abs(money.amount),
            currency=money.currency,
            account_id=account_id,
            provider=provider,
            backdated_to=on if on is None or isinstance(on, datetime) else start_of(on),
        )
