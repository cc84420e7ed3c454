"""The one queue of exceptions, each with its evidence and its remedies."""

from flask import Blueprint, Response, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from sqlalchemy import select
from sqlalchemy.orm import selectinload
from wtforms import IntegerField, SelectChoice, SelectField, StringField
from wtforms.validators import DataRequired, InputRequired, NumberRange

from admin.notices import flash_result
from cashier.controls import review_labels, two_person
from cashier.controls.permissions import Permission
from cashier.core.errors import Refused
from cashier.db.transactions import is_in
from cashier.parsing.amounts import read_rate
from cashier.parsing.banks import BANKS
from cashier.proposals import deciding
from cashier.remedies import applying, deals, differences, lost_logins, placing
from cashier.remedies.offers import DEAL_KINDS, Remedy, offered
from cashier.web.access import me, staff_only
from cashier.web.filters import for_typing
from cashier.web.forms import ReasonForm, refusals, render
from cashier.web.paging import paginate
from models.base import db
from models.destinations import Destination, DestinationKind, DestinationState
from models.proposals import Proposal, ProposalKind, ProposalState
from models.reviews import ReviewItem, ReviewKind
from models.withdrawals import Withdrawal

blueprint = Blueprint("review", __name__, url_prefix="/review")
blueprint.record_once(lambda state: state.app.jinja_env.globals.update(review_wording=review_labels))


class RemedyForm(ReasonForm):
    def terms(self) -> applying.Terms:
        return applying.Terms()


class CreditForm(RemedyForm):
    rate = StringField(_l("Rate"), description=_l("Blank takes the rate at the time of payment."))

    def terms(self) -> applying.Terms:
        return applying.Terms(rate=read_rate(self.rate.data) if self.rate.data else None)


class PlaceForm(CreditForm):
    customer = StringField(_l("Customer's email address or LIVE login"), [DataRequired()])

    def terms(self) -> applying.Terms:
        return applying.Terms(super().terms().rate, placing.find_account(self.customer.data or "").id)


class RefundForm(RemedyForm):
    destination = SelectField(_l("Reviewed bank account"), [InputRequired()], coerce=int)

    def terms(self) -> applying.Terms:
        return applying.Terms(destination_id=self.destination.data)


class AttachForm(RemedyForm):
    ticket = IntegerField(_l("The dealer's ticket"), [InputRequired(), NumberRange(min=1)])

    def terms(self) -> applying.Terms:
        return applying.Terms(ticket=self.ticket.data)


FORMS = {Remedy.CREDIT: CreditForm, Remedy.PLACE: PlaceForm, Remedy.REFUND: RefundForm, Remedy.ATTACH: AttachForm}


@blueprint.get("")
@staff_only(Permission.VIEW)
def queue() -> Response:
    is_resolved = request.args.get("show") == "settled"
    query = select(ReviewItem).where(
        ReviewItem.resolved_at.is_not(None) if is_resolved else ReviewItem.resolved_at.is_(None)
    )
    related = (selectinload(ReviewItem.customer), selectinload(ReviewItem.payment), selectinload(ReviewItem.operation))
    page = paginate(query.options(*related), ReviewItem.id, descending=is_resolved)
    proposed = select(Proposal.subject_id).filter_by(kind=ProposalKind.REMEDY, state=ProposalState.OPEN)
    about_a_payout = select(ReviewItem.id).join(Withdrawal, Withdrawal.reference == ReviewItem.reference)
    about_a_payout = about_a_payout.join(Proposal, Proposal.subject_id == Withdrawal.id).where(
        Proposal.kind == ProposalKind.PAYOUT_OUTCOME, two_person.IS_OPEN, ReviewItem.kind == ReviewKind.PAYOUT_IN_DOUBT
    )
    proposed_ids = set(db.session.scalars(proposed.union(about_a_payout)))
    amounts = select(Withdrawal.reference, Withdrawal.amount_idr)
    amounts = amounts.where(is_in(Withdrawal.reference, [item.reference for item in page if item.reference]))
    return render(
        "admin/review/queue.html",
        payout_amounts_idr=dict(db.session.execute(amounts).all()),
        page=page,
        is_resolved=is_resolved,
        proposed=proposed_ids,
    )


@blueprint.get("/<int:item_id>")
@staff_only(Permission.VIEW)
def show(item_id: int) -> Response:
    return _page(db.get_or_404(ReviewItem, item_id), {})


@blueprint.post(f"/<int:item_id>/<any({', '.join(Remedy)}):name>")
@staff_only(Permission.MOVE_MONEY)
def apply(item_id: int, name: str) -> ResponseReturnValue:
    item, remedy = db.get_or_404(ReviewItem, item_id), Remedy(name)
    form = _form(item, remedy, is_posted=True)
    if form.validate_on_submit():
        with refusals(form):
            flash_result(*_notice(applying.apply(item_id, remedy, form.terms(), form.reason.data or "", me())))
            return redirect(url_for(".show", item_id=item_id))
    return _page(item, {remedy: form})


def _notice(outcome: applying.Outcome) -> tuple[str, str]:
    return {
        applying.Outcome.DONE: (_("Done."), "success"),
        applying.Outcome.PROPOSED: (_("Proposed. A second person must confirm it."), "success"),
        applying.Outcome.RESOLVED_BEFORE: (_("This item had been settled already, as shown here."), "info"),
    }[outcome]


@blueprint.post("/<int:item_id>/proposals/<int:proposal_id>/<any(confirm, decline):decision>")
@staff_only(Permission.MOVE_MONEY)
def decide(item_id: int, proposal_id: int, decision: str) -> ResponseReturnValue:
    (deciding.confirm if decision == "confirm" else deciding.decline)(proposal_id, me())
    flash_result(_("Done."))
    return redirect(url_for(".show", item_id=item_id))


def _form(item: ReviewItem, remedy: Remedy, *, is_posted: bool) -> RemedyForm:
    form: RemedyForm = FORMS.get(remedy, RemedyForm)() if is_posted else FORMS.get(remedy, RemedyForm)(formdata=None)
    if isinstance(form, RefundForm):
        form.destination.choices = [
            SelectChoice(str(bank.id), f"{BANKS[bank.bank].label} {bank.number} · {bank.holder_name}")
            for bank in _reviewed_banks(item, form)
        ]
    elif remedy is Remedy.CREDIT and not is_posted and item.payment and (account := placing.own_account(item.payment)):
        going = placing.going_quote(item.payment, account)
        form["rate"].data = for_typing(going.rate) if going and going.rate != 1 else ""
    return form


def _reviewed_banks(item: ReviewItem, form: RefundForm) -> list[Destination]:
    """Return the payer's approved bank accounts.

    If the payer is unknown, use the customer that staff have looked up.
    """
    customer_id = item.customer_id
    if customer_id is None and (typed := request.args.get("payer", "").strip()):
        try:
            customer_id = placing.find_customer(typed).id
        except Refused as refusal:
            form.form_errors.append(refusal.message)
    banks = select(Destination).filter_by(customer_id=customer_id, kind=DestinationKind.BANK)
    return list(db.session.scalars(banks.filter_by(state=DestinationState.APPROVED))) if customer_id else []


def _page(item: ReviewItem, posted: dict[Remedy, RemedyForm]) -> Response:
    forms = {remedy: _form(item, remedy, is_posted=False) for remedy in offered(item)} | posted
    return render(
        "admin/review/item.html",
        item=item,
        forms=forms,
        posted=next(iter(posted.values()), None),
        need_two=[remedy for remedy in forms if applying.takes_two(item, remedy)],
        proposal=applying.waiting_proposal(item),
        correction=deals.correction_of(item),
        lost_account=lost_logins.account_of(item),
        may_yet_be_claimed=item.kind in DEAL_KINDS and deals.may_yet_be_claimed(item),
        shortfall_idr=differences.shortfall_idr(item),
        charges_booked_idr=differences.charges_booked_idr(item),
        withdrawal=differences.withdrawal_of(item),
        banks=BANKS,
    )
