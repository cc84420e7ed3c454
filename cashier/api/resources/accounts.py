"""Customers' trading accounts and wallets."""

from typing import Any

from marshmallow import Schema, fields
from sqlalchemy import select
from sqlalchemy.orm import selectinload

from cashier.accounts import balances, reviews
from cashier.accounts.binding import denomination_of
from cashier.api.cursors import ChangesQuery, changes_page, page_of
from cashier.api.endpoints import Resource
from cashier.api.fields import Money, Number, Time, about, choice, nullable, optional, row_id
from cashier.db.changes import committed_before
from cashier.db.transactions import NoSuchRow
from models import accounts as models
from models.api import Scope
from models.base import db

resource = Resource("accounts", "Each customer's DEMO account, LIVE account and wallets. Passwords are never given.")


class Account(Schema):
    id = row_id(**about("Kasir's id."))
    customer_id = row_id(**nullable("The owner. Null if the account has been taken from its customer."))
    type = choice(models.AccountType, **about("A DEMO account holds practice money."))
    state = choice(("open", "blocked", "deleted"), **about("Money can move only on an `open` account."))
    login = fields.String(**nullable("The MetaTrader login. Null for a wallet, and until the login is ready."))
    server = fields.String(**nullable("The login's MetaTrader server."))
    leverage = fields.Integer(**nullable("100 means 1:100."))
    denomination = fields.String(**about("What it holds, such as `FIAT USD`."))
    fixed_rate = Number(**nullable("Rupiah for one unit. Null is the floating rate."))
    keeper = choice(models.Keeper, **about("The system that holds the true balance."))
    balance = fields.Nested(Money, **nullable("For `mt5`, the last reading. Null while it is not known."))
    balance_read_at = Time(**nullable("When MT5 was last read. A reading of the same balance is not a change."))
    created_at = Time(**about("When the account was created."))
    updated_at = Time(**about("When it last changed."))


class AccountQuery(ChangesQuery):
    customer_id = row_id(**optional("Only this customer's accounts."))


def _shown(account: models.Account) -> dict[str, Any]:
    # As on the dashboard: a login that may be another person's is kept from the customer, and so is its balance.
    has_login = account.login is not None and account.problem is not models.Problem.UNCONFIRMED
    is_balance_known = not account.blocker and not (account.awaits_keeper and not account.balance)
    stored = ("id", "customer_id", "type", "fixed_rate", "keeper", "created_at", "updated_at")
    return {
        **{name: getattr(account, name) for name in stored},
        "state": "deleted" if account.deleted_at else "blocked" if reviews.why_unusable(account) else "open",
        "login": account.login if has_login else None,
        "server": account.server.name if has_login and account.server else None,
        "leverage": account.leverage if has_login else None,
        "denomination": denomination_of(account),
        "balance": balances.balance_of(account) if is_balance_known else None,
        "balance_read_at": account.mt5_read_at,
    }


@resource.endpoint("GET", "/accounts", Scope.READ_ACCOUNTS, query=AccountQuery, returns=page_of(Account))
def list_accounts(query: dict[str, Any]) -> dict[str, Any]:
    """List accounts

    In the order in which they last changed.
    """
    model = models.Account
    rows = select(model).where(model.updated_at < committed_before())
    if "customer_id" in query:
        rows = rows.where(model.customer_id == query["customer_id"])
    rows = rows.options(selectinload(model.server), selectinload(model.group))
    return changes_page(rows, model.updated_at, model.id, query, lambda found: [_shown(row.Account) for row in found])


@resource.endpoint("GET", "/accounts/<int:account_id>", Scope.READ_ACCOUNTS, returns=Account)
def get_account(account_id: int) -> dict[str, Any]:
    """Read an account

    If MT5's balance is over 30 seconds old, Kasir also asks for a new reading, which a later request will show.
    """
    account = db.session.get(models.Account, account_id)
    if account is None or account.updated_at is None:
        raise NoSuchRow("Account")
    shown = _shown(account)
    if account.customer_id and not account.deleted_at:
        balances.ask_for_reading(account)
    return shown
