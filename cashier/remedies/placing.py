"""Whose account a payment in suspense goes to, and at what rate."""

from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.accounts.binding import denomination_of, live_account_of, takes
from cashier.core.errors import Refused
from cashier.core.money import rupiah
from cashier.db.queries import any_row
from cashier.deposits.suspense import order_of
from cashier.rates.plausibility import require_plausible
from cashier.rates.quotes import Market, Quote
from models.accounts import Account, AccountType
from models.bank import LineState, StatementLine
from models.base import db
from models.payments import Payment
from models.policy import currency_of
from models.rates import RateSource
from models.users import User

LEEWAY = Decimal("0.02")  # how far above the usual rate one person may go alone


def own_account(payment: Payment) -> Account | None:
    """Return the account that the payment was made for, or None if that account can no longer take it."""
    order = order_of(payment)
    if order is None or not payment.customer_id == order.customer_id == order.account.customer_id:
        return None
    return order.account if takes(order.account, denomination_of(order.account), order.account.fixed_rate) else None


def has_left_its_statement(payment: Payment) -> bool:
    """Return True if the payment's line has left the statement, and staff have not found it on another date."""
    if not payment.is_from_statement:
        return False
    line = db.session.scalar(select(StatementLine).filter_by(payment_id=payment.id))
    if line is None or line.vanished_at is None:
        return False
    return not any_row(StatementLine.counterpart == line.twin_key, StatementLine.state == LineState.VOID)


def find_customer(text: str) -> User:
    """Find a customer by email address or LIVE login."""
    by_login = select(User).join(Account, Account.customer_id == User.id)
    by_login = by_login.where(Account.login == text, Account.type == AccountType.LIVE, Account.deleted_at.is_(None))
    found = db.session.scalars(select(User).where(User.email == text.lower()) if "@" in text else by_login).all()
    if len(found) != 1:
        raise Refused(_("No single customer has that email address or LIVE login."), "customer")
    return found[0]


def find_account(text: str) -> Account:
    account = live_account_of(find_customer(text))
    if account is None:
        raise Refused(_("That customer has no LIVE account yet."), "customer")
    return account


def going_quote(payment: Payment, account: Account) -> Quote | None:
    return Market([payment.paid_at]).deposit_quote(denomination_of(account), account.fixed_rate, payment.paid_at)


def stated_quote(payment: Payment, account: Account, rate: Decimal | None, *, is_alone: bool) -> Quote | None:
    """Return the quote for the rate that staff typed.

    With no rate, return the usual quote. That is None while the rate is stale, and the conversion then waits.
    """
    going = going_quote(payment, account)
    if rate is None or (going and rate == going.rate):
        return going
    if going and going.source in (RateSource.FIXED, RateSource.NONE):
        raise Refused(_("This account converts only at %(rate)s.", rate=rupiah(going.rate)), "rate")
    require_plausible(currency_of(denomination_of(account)), rate, is_floating=True)
    outside = Market([payment.paid_at]).outside_rate(currency_of(denomination_of(account)), payment.paid_at)
    if is_alone and not (going and outside and outside.rate <= rate <= going.rate * (1 + LEEWAY)):
        message = _(
            "A rate below the market's, or more than 2 percent above the deposit rate, needs a second person. "
            "Use “Place on an account”."
        )
        raise Refused(message, "rate")
    return Quote(rate, Decimal(0), RateSource.STAFF)
