"""Remedies for a login that is not only this customer's: take it off the account, or lock its former owner out."""

from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import update

from cashier.account_admin import closing
from cashier.accounts import keeper, passwords, reviews
from cashier.controls import pauses, two_person
from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.transactions import flush, lock, transaction
from cashier.remedies import lost_logins
from models.accounts import Account, Keeper, LoginOwner
from models.audit import Event
from models.base import db
from models.policy import currency_of
from models.proposals import Proposal, ProposalKind
from models.reviews import ReviewKind
from models.users import User


def _require_item(account: Account, kind: ReviewKind) -> None:
    if not reviews.find_open(account, kind):
        raise Refused(_("This account changed after you opened it. Check it again."), status=409)


def take_off(account_id: int, reason: str, by: User) -> Proposal | None:
    """Take an unconfirmed login off the account. If MT5 has kept the account's money, that takes two people."""
    with transaction():
        account = closing.lock_trading(account_id, by)
        _require_item(account, ReviewKind.LOGIN_UNCONFIRMED)
        if account.keeper is Keeper.MT5:
            terms = {"login": account.login, "net_transfers": account.balance, "denomination": account.denomination}
            kind = ProposalKind.LOGIN_REMOVAL
            return two_person.propose(kind, account.id, account.customer_id, by, reason, secret=None, **terms)
        changes = {"login": [account.login, None], "server_id": [account.server_id, None]}
        about = {"account_id": account.id, "changes": changes, "reason": reason}
        audit.record(Event.ACCOUNT_EDITED, by, customer_id=account.customer_id, reference=None, **about)
        account.server = account.login = account.password = account.mt_version = None
        flush()  # flush while the account has its problem: only then may a bound account lose its login
        reviews.close(account, ReviewKind.LOGIN_UNCONFIRMED, resolution="login_removed", by=by, reason=reason)
        keeper.restart_check(account)
        enqueue("waiting_accounts")
        return None


def describe(proposal: Proposal) -> two_person.Summary:
    terms = proposal.terms
    worth = (
        Money(Decimal(terms["net_transfers"]), currency_of(terms["denomination"])) if terms["denomination"] else None
    )
    link = f"/admin/forex/account/{proposal.subject_id}"
    return two_person.Summary(_("Take a login off an account"), link, terms, worth)


def confirm(proposal_id: int, by: User) -> None:
    with transaction():
        if not (proposal := two_person.accept(ProposalKind.LOGIN_REMOVAL, proposal_id, by)):
            return
        account = lock(Account, proposal.subject_id)
        pauses.require_not_restoring()
        is_as_seen = (account.login, account.balance) == (
            proposal.terms["login"],
            Decimal(proposal.terms["net_transfers"]),
        )
        if not (is_as_seen and reviews.find_open(account, ReviewKind.LOGIN_UNCONFIRMED)):
            raise two_person.Lapsed
        if keeper.has_open_movement(account):
            message = _("Reject this account's waiting withdrawals and reverse its uncredited deposits first.")
            raise Refused(message, status=409)
        # The login is somebody else's, so Kasir must not disable it.
        this_owner = (LoginOwner.login == account.login, LoginOwner.customer_id == account.customer_id)
        unmanage = update(LoginOwner).where(*this_owner, LoginOwner.server_id == account.server_id)
        lost_logins.give_up(account.id, by, proposal.reason)
        db.session.execute(unmanage.values(is_managed=False, due_at=None))


def change_password(account_id: int, reason: str, by: User) -> None:
    """Have MT5 give a reused login a new password. Its review item closes when the server has taken it."""
    with transaction():
        account = closing.lock_trading(account_id, by)
        _require_item(account, ReviewKind.LOGIN_REUSED)
        if not can_change_password(account):
            raise Refused(
                _("Change the password on the server, and enter the new one in the account editor."), status=409
            )
        passwords.start_reset(account)
        about = {"account_id": account.id, "password_changed": True, "reason": reason}
        audit.record(Event.ACCOUNT_EDITED, by, customer_id=account.customer_id, reference=None, **about)


def can_change_password(account: Account) -> bool:
    return account.customer_id is not None and account.keeper is Keeper.MT5
