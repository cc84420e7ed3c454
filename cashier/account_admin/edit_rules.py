"""The rules by which the account editor refuses a change, whoever asks for it."""

from flask_babel import gettext as _

from cashier.account_admin import closing, fixed_rates
from cashier.account_admin.drafts import Changes, Draft
from cashier.accounts import used_logins
from cashier.accounts.provisioning import accounts_of, has_given_instructions
from cashier.core.errors import Refused
from cashier.db.queries import any_row
from models.accounts import Account, AccountType, Keeper
from models.deposits import FixedVa
from models.servers import Server
from models.users import User


def require_allowed(
    account: Account, draft: Draft, owner: User | None, server: Server | None, changes: Changes
) -> None:
    _require_whole(draft, changes.is_new or changes.has_new_login)
    _require_unique(account, draft, owner, server)
    if changes.has_new_login and server and not owner and not used_logins.is_free_for(server, str(draft.login), None):
        raise Refused(_("A customer has had this login, so it cannot go into the pool."), "login", 409)
    if owner and changes.has_new_owner:
        _require_usable_by(owner, is_on_server=changes.has_new_login or not account.to_create)
    if changes.changes_hands:
        _require_free_to_change_hands(account, draft, changes.has_new_owner)
    if changes.has_new_login and account.login:
        _require_free_to_change_login(account)
    elif account.login and account.customer and account.mt_version != draft.mt_version:
        _require_free_to_change_version(account)
    is_or_was_demo = AccountType.DEMO in (draft.type, account.type)
    if draft.demo_balance and not is_or_was_demo:
        raise Refused(_("Only a DEMO balance is typed here. A LIVE balance changes by an adjustment."), "balance")
    if draft.type is AccountType.LIVE and account.fixed_rate != draft.fixed_rate:
        if account.denomination:
            message = _(
                "The rate mode is locked, because money has moved on this account. "
                "Two people can correct a wrong fixed rate."
            )
            raise Refused(message, "rate_mode", 409)
        fixed_rates.require_valid(draft.fixed_rate)


def _require_whole(draft: Draft, has_new_login: bool) -> None:
    if not draft.login and (draft.server_name or draft.password or not draft.owner_email):
        raise Refused(_("Enter the login. Only an account with an owner and no server can be without one."), "login")
    if draft.login and not draft.server_name:
        raise Refused(_("Enter the server that this login is on."), "server")
    if has_new_login and not draft.owner_email and not draft.password:
        raise Refused(_("A login in the pool needs its password."), "password")


def _require_unique(account: Account, draft: Draft, owner: User | None, server: Server | None) -> None:
    if owner and accounts_of(owner).get(draft.type, account) is not account:
        message = _(
            "%(email)s already has a %(type)s account. Edit that one instead.", email=owner.email, type=draft.type
        )
        raise Refused(message, "owner", 409)
    others = (Account.login == draft.login, Account.deleted_at.is_(None), Account.id.is_distinct_from(account.id))
    if server and any_row(Account.server_id == server.id, *others):
        message = _("Login %(login)s on %(server)s is already in use.", login=draft.login, server=server.name)
        raise Refused(message, "login", 409)


def _require_usable_by(owner: User, *, is_on_server: bool) -> None:
    if owner.is_staff:  # staff cannot open a customer's pages
        raise Refused(_("This address belongs to a member of staff."), "owner")
    if owner.closed_at:
        raise Refused(_("This customer is closed. Reopen them first."), "owner", 409)
    if not is_on_server:  # the refill finishes only logins that are in the pool
        raise Refused(_("Kasir is still creating this login on the server. Give it an owner afterwards."), "owner", 409)


def _require_free_to_change_hands(account: Account, draft: Draft, has_new_owner: bool) -> None:
    has_had_va = any_row(FixedVa.account_id == account.id)  # even a retired VA can still be paid
    if account.denomination or account.moved_at or has_had_va or has_given_instructions(account):
        message = _("This account has a money history, so its owner and type are fixed.")
        raise Refused(message, "owner" if has_new_owner else "type", 409)
    closing.require_empty(account)
    if has_new_owner and draft.owner_email and account.login and account.login == draft.login and not draft.password:
        message = _("The present owner knows this password. Change it on the server, and enter the new one here.")
        raise Refused(message, "password")


def _require_free_to_change_login(account: Account) -> None:
    if account.denomination and not account.problem:
        raise Refused(_("Money has moved on this account, so its server and login are fixed."), "login", 409)
    if account.keeper is Keeper.MT5:
        closing.require_empty(account)


def _require_free_to_change_version(account: Account) -> None:
    if account.group or account.awaits_keeper:
        raise Refused(_("This login is on a connected MT5 server, so its version is fixed."), "mt", 409)
