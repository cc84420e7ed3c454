"""The journal's accounts: their names, and the codes that the broker's own accounting system gives them."""

from collections.abc import Mapping
from dataclasses import dataclass

from flask_babel import lazy_gettext as _l
from sqlalchemy import select

from cashier.accounting import journal, labels
from cashier.db import audit
from cashier.db.locks import Lock, acquire
from cashier.db.transactions import transaction
from cashier.history.labels import book
from cashier.providers.routing import gateways
from models.accounting import AccountCode, JournalTotal
from models.audit import Event
from models.bank import BankAccount
from models.base import db
from models.ledger import Book
from models.users import User

EXCHANGE_RESULTS = {
    journal.SPREAD: _l("Spread income"),
    journal.REALISED: _l("Realised exchange result"),
    journal.UNREALISED: _l("Unrealised exchange result"),
}


@dataclass(frozen=True)
class JournalAccount:
    name: str
    code: str  # until the broker sets one, the account's key


def name_of(account: str) -> str:
    its_book, _, provider = account.partition(":")
    return str(labels.source(provider) if provider else EXCHANGE_RESULTS.get(its_book) or book(its_book))


def accounts() -> dict[str, JournalAccount]:
    providers = {*gateways(), *(account.provider for account in db.session.scalars(select(BankAccount)))}
    providers.update(filter(None, db.session.scalars(select(JournalTotal.provider).distinct())))
    keys = [f"{Book.PROVIDER}:{provider}" for provider in sorted(providers)]
    keys += [*(str(book) for book in Book if book is not Book.PROVIDER), *EXCHANGE_RESULTS]
    codes = {row.account: row.code for row in db.session.scalars(select(AccountCode))}
    return {key: JournalAccount(name_of(key), codes.get(key, key)) for key in keys}


def set_codes(codes: Mapping[str, str], by: User) -> None:
    """Store the account codes. An empty code resets to the account's key."""
    with transaction():
        acquire(Lock.CLOSE, "account codes")
        changes = {}
        for key, account in accounts().items():
            if key in codes and (code := codes[key] or key) != account.code:
                db.session.merge(AccountCode(account=key, code=code))
                changes[key] = [account.code, code]
        if changes:
            audit.record(Event.ACCOUNT_CODES_CHANGED, by, changes=changes)
