"""Posting to the ledger."""

from cashier.core.money import Money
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
) -> None:
    """Move money from `debit` to `credit`; a negative amount goes the other way. A cause has each step once."""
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
        )
