"""The remedies for review items about an account. Its page and the item's page both offer them."""

from collections.abc import Callable

from flask import Blueprint, redirect
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _

from admin.account_forms import trading_account
from admin.notices import flash_done_or_proposed
from cashier.account_admin import login_confirmation
from cashier.accounts import passwords, reviews
from cashier.controls import two_person
from cashier.controls.permissions import Permission
from cashier.remedies import moved_logins, wrong_logins
from cashier.web.access import me, staff_only
from cashier.web.forms import ReasonForm, refusals_as_notices
from models.accounts import Account
from models.base import db
from models.proposals import Proposal, ProposalKind
from models.reviews import ReviewItem, ReviewKind
from models.users import User

blueprint = Blueprint("account_reviews", __name__, url_prefix="/forex/account/<int:account_id>")

_REMEDIES = {
    ReviewKind.WRONG_FIXED_RATE: (ProposalKind.FIXED_RATE,),
    ReviewKind.LOGIN_UNCONFIRMED: (ProposalKind.LOGIN, ProposalKind.LOGIN_REMOVAL),
    ReviewKind.GROUP_CHANGED: (ProposalKind.GROUP,),
}


@blueprint.app_template_global()
def account_review(item: ReviewItem) -> dict[str, object] | None:
    """Return the values that admin/accounts/reviews.html needs, or None for an item that is not about an account."""
    if item.kind not in reviews.KINDS:
        return None
    account = db.session.get_one(Account, item.evidence["account_id"])
    proposals = (two_person.open_proposal(kind, account.id) for kind in _REMEDIES.get(item.kind, ()))
    return {
        "account": account,
        "proposal": next(filter(None, proposals), None),
        "group_obstacle": item.kind is ReviewKind.GROUP_CHANGED and moved_logins.obstacle(account),
        "can_change_password": wrong_logins.can_change_password(account),
        "is_changing_password": item.kind is ReviewKind.LOGIN_REUSED and passwords.is_resetting(account),
    }


def _act(account_id: int, remedy: Callable[[int, str, User], Proposal | None]) -> ResponseReturnValue:
    account, form = trading_account(account_id), ReasonForm()
    form.require_valid()
    with refusals_as_notices():
        flash_done_or_proposed(remedy(account_id, form.reason.data or "", me()), _("Done."))
    return redirect(reviews.page_of(account))


@blueprint.post("/keep-login")
@staff_only(Permission.OPERATE)
def keep_login(account_id: int) -> ResponseReturnValue:
    return _act(account_id, login_confirmation.propose)


@blueprint.post("/remove-login")
@staff_only(Permission.OPERATE)
def remove_login(account_id: int) -> ResponseReturnValue:
    return _act(account_id, wrong_logins.take_off)


@blueprint.post("/accept-group")
@staff_only(Permission.OPERATE)
def accept_group(account_id: int) -> ResponseReturnValue:
    return _act(account_id, moved_logins.propose)


@blueprint.post("/new-password")
@staff_only(Permission.OPERATE)
def new_password(account_id: int) -> ResponseReturnValue:
    return _act(account_id, wrong_logins.change_password)
