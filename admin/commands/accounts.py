"""`kasir accounts`."""

import click
from flask_babel import force_locale
from sqlalchemy import func, select

from cashier.account_admin import closing
from models.accounts import Account, AccountType
from models.base import db
from models.users import User


@click.group("accounts")
def command() -> None:
    """Manage trading accounts."""


@command.command()
@click.argument("email_or_login")
@click.option("--reason", default="", help="For the audit trail.")
def unbind(email_or_login: str, reason: str) -> None:
    """Free an empty LIVE account from its denomination and rate mode.

    Nothing may be open on it. Its fixed VAs are retired and its caps are reset.
    """
    name = email_or_login.strip().lower()
    is_named = func.lower(User.email) == name if "@" in name else Account.login == name
    is_live = (Account.type == AccountType.LIVE, Account.deleted_at.is_(None))
    found = db.session.execute(select(Account.id, User.email).join(Account.customer).where(is_named, *is_live)).all()
    if not found:
        raise click.ClickException(f"No customer's LIVE account has the email or login {name}.")
    if len(found) > 1:
        raise click.ClickException("Several servers have that login. Give the owner's email instead.")
    with force_locale("en"):
        held = closing.unbind(found[0].id, reason)
    click.echo(f"The LIVE account of {found[0].email} is no longer bound to {held}.")
