"""Accepting the group that a dealer has moved a login to. It changes what the login's balance is worth."""

from decimal import Decimal
from typing import Any

from flask_babel import gettext as _

from cashier.accounts import group_changes, operations, reviews
from cashier.accounts.server_names import group_named
from cashier.controls import pauses, two_person
from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.core.times import now
from cashier.db.transactions import lock, lock_all, transaction
from cashier.operation_runner.lost_logins import has_no_answer
from models.accounts import Account
from models.operations import Operation, OperationState
from models.policy import currency_of
from models.proposals import Proposal, ProposalKind
from models.reviews import ReviewKind
from models.servers import Group
from models.users import User


def obstacle(account: Account) -> str | None:
    """Return why the login's present group cannot be accepted, or None if it can."""
    found = group_named(account.server_id, account.found_group)
    if found is None:
        return str(_("Its group, %(group)s, is not configured in the server's settings.", group=account.found_group))
    if account.denomination not in (None, found.denomination):
        message = _(
            "The account is bound to %(held)s and this group is in %(found)s. "
            "Have the login moved back, or unbind the account once it is empty.",
            held=account.denomination,
            found=found.denomination,
        )
        return str(message)
    return None


def _groups(account: Account) -> tuple[Group, Group, dict[str, Any]]:
    """Return the account's stored group, the group that the login is in now, and the review item's evidence."""
    item = reviews.find_open(account, ReviewKind.GROUP_CHANGED)
    found = group_named(account.server_id, account.found_group)
    if item and (reason := obstacle(account)):
        raise Refused(reason, status=409)
    if not (item and found and account.group):
        raise Refused(_("This account changed after you opened it. Check it again."), status=409)
    return account.group, found, item.evidence


def propose(account_id: int, reason: str, by: User) -> Proposal:
    with transaction():
        account = lock(Account, account_id)
        bound, found, evidence = _groups(account)
        units = Decimal(evidence["mt5_units"])
        terms = {
            side: {"group": group.name, "amount": units / group.multiplier, "currency": currency_of(group.denomination)}
            for side, group in (("old", bound), ("new", found))
        } | {"login": account.login, "deals_in_doubt": evidence["deals_in_doubt"]}
        return two_person.propose(ProposalKind.GROUP, account.id, account.customer_id, by, reason, secret=None, **terms)


def describe(proposal: Proposal) -> two_person.Summary:
    terms = proposal.terms
    old, new = (Money(Decimal(terms[side]["amount"]), terms[side]["currency"]) for side in ("old", "new"))
    link = f"/admin/forex/account/{proposal.subject_id}"
    details = {"login": terms["login"], "deals_in_doubt": terms["deals_in_doubt"]}
    if terms["old"] == terms["new"]:
        return two_person.Summary(_("Let an account's money move again"), link, details)
    details["old"] = {"group": terms["old"]["group"], "balance_worth": str(old)}
    details["new"] = {"group": terms["new"]["group"], "balance_worth": str(new)}
    return two_person.Summary(_("Accept a login's new group"), link, details, new)


def confirm(proposal_id: int, by: User) -> None:
    with transaction():
        if not (proposal := two_person.accept(ProposalKind.GROUP, proposal_id, by)):
            return
        account, terms = lock(Account, proposal.subject_id), proposal.terms
        pauses.require_not_restoring()
        two_person.require_unchanged(terms["new"]["group"], account.found_group)
        _bound, found, evidence = _groups(account)
        two_person.require_unchanged(terms["deals_in_doubt"], evidence["deals_in_doubt"])
        if Decimal(evidence["mt5_units"]) / found.multiplier > 2 * abs(Decimal(terms["new"]["amount"])):
            raise two_person.Lapsed  # trading changes a balance, but more than double is not what was proposed
        group_changes.move_to(account, found, by)
        _recount_waiting_operations(account, found)
        account.mt5_balance = account.mt5_free_margin = account.mt5_read_at = None
        account.due_at = now()
        reviews.close(account, ReviewKind.GROUP_CHANGED, resolution="group_accepted", by=by, reason=proposal.reason)


def _recount_waiting_operations(account: Account, group: Group) -> None:
    on_mt5 = (Operation.account_id == account.id, Operation.server_id.is_not(None))
    for operation in lock_all(Operation, *on_mt5, operations.is_open()):
        if has_no_answer(operation):  # its deal, if there is one, has the old amount
            raise Refused(_("Kasir's own attempt may still be booked. Wait a few minutes."), status=409)
        operation.mt5_amount = group.in_mt5_units(operation.amount)
        operation.attempt += 1  # a worker that read the old amount can no longer claim the operation
        if operation.state is OperationState.QUEUED:
            operations.make_due(operation)
