"""The queue of withdrawals, and everything that staff do to one."""

from flask import Blueprint, Response, abort, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from flask_babel import pgettext
from sqlalchemy import select
from sqlalchemy.orm import joinedload, selectinload
from wtforms import StringField
from wtforms.validators import Length

from admin import bulk
from admin.list_filters import ListFilters, Options, providers_of
from admin.notices import flash_result
from cashier.controls import two_person
from cashier.controls.permissions import Permission
from cashier.core.errors import Refused
from cashier.db.enqueue import redis
from cashier.history import labels
from cashier.providers.routing import gateways
from cashier.reconciliation.restore_detection import Watch
from cashier.web.access import me, staff_only
from cashier.web.forms import Form, refusals, render
from cashier.web.paging import paginate
from cashier.withdrawals import approval, manual_payouts, payout_in_doubt, requests
from cashier.withdrawals.approval_context import backgrounds
from models.base import db
from models.destinations import Destination, DestinationKind
from models.proposals import ProposalKind
from models.reviews import ReviewItem
from models.withdrawals import IN_FLIGHT, UNSENT, Withdrawal
from models.withdrawals import WithdrawalState as State

blueprint = Blueprint("admin_withdrawals", __name__)

LISTS: dict[str, tuple[State, ...]] = {state: (state,) for state in State} | {"sending": IN_FLIGHT, "all": ()}


class ActionForm(Form):
    reason = StringField(_l("Reason, which the customer will read"), [Length(max=500)])
    bank_reference = StringField(_l("Bank reference or transaction id"))

    def required_reason(self) -> str:
        if not self.reason.data:
            raise Refused(_("Give the reason."), "reason")
        return str(self.reason.data)


@blueprint.get("/withdrawals")
@staff_only(Permission.VIEW)
def index() -> ResponseReturnValue:
    return _queue(ActionForm())


def _tab_labels() -> dict[str, str]:
    return {
        State.HELD: pgettext("withdrawal", "Awaiting approval"),
        State.APPROVED: pgettext("withdrawal", "Approved"),
        State.SENDING: pgettext("withdrawal", "On its way"),
        State.PAID: pgettext("withdrawal", "Paid"),
        State.FAILED: pgettext("withdrawal", "Failed"),
        **{state: labels.state(state)[0] for state in (State.RETURNED, State.REJECTED, State.CANCELLED)},
        "all": pgettext("withdrawal", "All"),
    }


def _methods() -> Options:
    kinds = {
        DestinationKind.BANK: _("Bank account"),
        DestinationKind.EWALLET: _("E-wallet"),
        DestinationKind.ADDRESS: _("Crypto address"),
    }
    outside = {
        kind.value: (label, Withdrawal.destination.has(Destination.kind == kind)) for kind, label in kinds.items()
    }
    return outside | {"wallet": (_("Wallet"), Withdrawal.wallet_id.is_not(None))}


def _queue(form: ActionForm) -> Response:
    shown = request.args.get("state", State.HELD)
    if shown not in LISTS:
        abort(400)
    related = (Withdrawal.customer, Withdrawal.account, Withdrawal.destination)
    filters = ListFilters(Withdrawal, _methods(), providers_of(Withdrawal.provider))
    query = select(Withdrawal).where(*filters.conditions()).options(*map(joinedload, related))
    query = query.options(selectinload(Withdrawal.wallet))
    if LISTS[shown]:
        query = query.where(Withdrawal.state.in_(LISTS[shown]))
    # No index orders several states by id, and `+ 0` keeps the planner from scanning every id for the few in flight.
    key = Withdrawal.id + 0 if len(LISTS[shown]) > 1 else Withdrawal.id
    page = paginate(query, key, descending=shown not in (*UNSENT, *IN_FLIGHT))
    return render(
        "admin/withdrawals/index.html",
        page=page,
        shown=shown,
        about=backgrounds(page.rows, me()),
        form=form,
        filters=filters,
        tabs=filters.tabs("state", _tab_labels(), shown),
    )


@blueprint.post("/withdrawals")
@staff_only(Permission.MOVE_MONEY)
def decide_many() -> ResponseReturnValue:
    form, action = ActionForm(), request.form.get("action")
    if action not in ("approve", "reject"):
        abort(400)
    if form.validate_on_submit():
        with refusals(form):
            references = bulk.selected(Withdrawal)
            if action == "approve":
                bulk.decide_each(references, lambda withdrawal_id: _outcome_of(approval.approve(withdrawal_id, me())))
            else:
                reason = form.required_reason()
                bulk.decide_each(
                    references, lambda withdrawal_id: _outcome_of(requests.reject(withdrawal_id, reason, me()))
                )
            return redirect(request.full_path.removesuffix("?"))
    return _queue(form)


def _outcome_of(withdrawal: Withdrawal) -> tuple[str, str]:
    if withdrawal.state is State.HELD:
        return _("Your approval is recorded. A second person must approve too."), "info"
    if withdrawal.state in (State.REJECTED, State.REQUESTED, State.CANCELLED):
        return _("Rejected. Whatever was debited goes back to the customer."), "success"
    return _("Approved."), "success"


def _find(reference: str) -> Withdrawal:
    withdrawal: Withdrawal = db.first_or_404(select(Withdrawal).filter_by(reference=reference))
    return withdrawal


@blueprint.get("/withdrawals/<reference>")
@staff_only(Permission.VIEW)
def show(reference: str) -> ResponseReturnValue:
    return _page(reference, ActionForm())


def _page(reference: str, form: ActionForm) -> Response:
    withdrawal = _find(reference)
    is_unpriced = withdrawal.state is State.HELD and approval.is_in_rupiah(withdrawal)
    open_items = select(ReviewItem).where(ReviewItem.reference == reference, ReviewItem.resolved_at.is_(None))
    return render(
        "admin/withdrawals/show.html",
        withdrawal=withdrawal,
        background=backgrounds([withdrawal], me())[withdrawal.id],
        is_unpriced=is_unpriced,
        approvers=approval.approvers(withdrawal),
        proposed_outcome=two_person.open_proposal(ProposalKind.PAYOUT_OUTCOME, withdrawal.id),
        can_reject=requests.is_unsent(withdrawal) and not withdrawal.cancel_requested,
        gateway=gateways().get(withdrawal.provider or ""),
        items=db.session.scalars(open_items).all(),
        form=form,
    )


@blueprint.post("/withdrawals/<reference>/<any(approve, reject, take, paid, failed, ask):action>")
@staff_only(Permission.MOVE_MONEY)
def act(reference: str, action: str) -> ResponseReturnValue:
    form = ActionForm()
    if form.validate_on_submit():
        with refusals(form):
            flash_result(*_act(_find(reference), action, form))
            return redirect(url_for(".show", reference=reference))
    return _page(reference, form)


def _act(withdrawal: Withdrawal, action: str, form: ActionForm) -> tuple[str, str]:
    match action:
        case "approve":
            return _outcome_of(approval.approve(withdrawal.id, me()))
        case "reject":
            return _outcome_of(requests.reject(withdrawal.id, form.required_reason(), me()))
        case "take":
            if manual_payouts.take(withdrawal.id, me()).state is State.HELD:
                return _outcome_of(withdrawal)
            Watch(redis()).beat()  # so that a failover which loses this commit counts as a restore
            return _("You are now paying this by hand. Make the transfer, then enter its reference."), "success"
        case "paid":
            if not manual_payouts.mark_paid(withdrawal.id, form.bank_reference.data or "", me()):
                Watch(redis()).beat()  # marking it as paid also takes the payout, if nobody had
                return _("Recorded. A second person must find the transfer at the bank and confirm it."), "info"
            return _("Marked as paid."), "success"
        case "failed":
            if not manual_payouts.mark_failed(withdrawal.id, form.required_reason(), me()):
                return _("Recorded. A second person must confirm it before the refund."), "info"
            return _("Marked as not paid. The money goes back to the customer."), "success"
    if payout_in_doubt.ask_again(withdrawal.reference, me()):
        return _("The provider has answered, and this page is up to date."), "success"
    return _("The provider shows no such payout so far."), "warning"
