"""Finding out whether a login may be another person's, in which case two people must confirm it."""

from enum import StrEnum, auto

from cashier.accounts import reviews, used_logins
from cashier.controls.policy import policy
from cashier.core.money import Money
from cashier.parsing.names import compare_names
from models.accounts import Account, Keeper, LoginSource, Problem
from models.reviews import ReviewKind


class Doubt(StrEnum):
    CANNOT_ASK = auto()  # MT4, or a server without credentials
    USED_BEFORE = auto()
    HOLDS_MONEY = auto()
    OTHER_NAME = auto()


def was_anothers(account: Account) -> bool:
    """Return True if one member of staff gave the account a login that another customer once had."""
    if account.login_source is not LoginSource.ONE_PERSON or not (account.server and account.login):
        return False
    return not used_logins.is_free_for(account.server, account.login, account.customer_id)


def bears_other_name(account: Account, name_on_mt5: str) -> bool:
    """Return True if the login's name on MT5 is not the customer's.

    A similar or hidden name is accepted when two people gave the login. A pool login is not compared, because its name
    is a placeholder.
    """
    if account.login_source is LoginSource.POOL or name_on_mt5 == account.mt5_name or account.customer is None:
        return False
    match = compare_names(account.customer.legal_name or "", name_on_mt5).outcome
    if account.login_source is LoginSource.ONE_PERSON:
        return match != "match"
    return match == "mismatch" and policy().brand_name.casefold() not in name_on_mt5.casefold()


def doubts_after_check(account: Account, name_on_mt5: str, *, holds_money: bool) -> list[Doubt]:
    # If the ledger has money too, two people must decide between the two balances anyway.
    has_unexplained_money = holds_money and not account.balance and account.login_source is not LoginSource.TWO_PEOPLE
    found = {
        Doubt.USED_BEFORE: was_anothers(account),
        Doubt.HOLDS_MONEY: has_unexplained_money,
        Doubt.OTHER_NAME: bears_other_name(account, name_on_mt5),
    }
    return [doubt for doubt, is_found in found.items() if is_found]


def send_to_review(
    account: Account, doubts: list[Doubt], name_on_mt5: str | None = None, balance: Money | None = None
) -> None:
    """Open a review item and deactivate the account, so that no money moves until two people confirm the login."""
    if account.keeper is Keeper.KASIR:
        account.problem = Problem.UNCONFIRMED
        account.active, account.to_announce = False, account.active or account.to_announce
    held = {"mt5_balance": balance.amount, "currency": balance.currency} if balance else {}
    reviews.send_to_review(account, ReviewKind.LOGIN_UNCONFIRMED, doubts=doubts, mt5_name=name_on_mt5, **held)
