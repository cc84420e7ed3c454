"""Investments and their results, for staff."""

from flask import Blueprint, Response, abort, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from sqlalchemy import select
from sqlalchemy.orm import joinedload
from wtforms import DateField, SelectChoice, SelectField, StringField, TextAreaField
from wtforms.validators import DataRequired, InputRequired

from admin.notices import flash_result
from cashier.controls.permissions import Permission
from cashier.controls.policy import denomination
from cashier.investments import labels, requests, results
from cashier.investments.maturity import ALARM
from cashier.parsing.amounts import read_amount
from cashier.proposals import deciding
from cashier.web.access import me, staff_only
from cashier.web.forms import Form, MoneyForm, ReasonForm, refusals, render
from cashier.web.paging import paginate
from models.alarms import Alarm
from models.base import db
from models.investments import Cancellation, Investment, InvestmentState, Plan
from models.proposals import Proposal, ProposalState

blueprint = Blueprint("admin_investments", __name__, url_prefix="/investments")

PERCENT_PLACES = 4
WITHOUT_RESULT = (Investment.state == InvestmentState.ACTIVE, Investment.result.is_(None))
IS_ALARMED = (Alarm.kind == ALARM, Alarm.cleared_at.is_(None))


class EvidenceForm(Form):
    evidence = TextAreaField(
        _l("Evidence"),
        [DataRequired()],
        description=_l("The statement or report that shows this result. The customer sees this text."),
    )


class ResultForm(EvidenceForm):
    result = StringField(_l("Realised gain or loss"), [DataRequired()])


class CohortForm(EvidenceForm, MoneyForm):
    duration = SelectField(_l("Duration in days"), coerce=int)
    maturing_from = DateField(_l("Maturing from"), [InputRequired()])
    maturing_until = DateField(_l("Maturing until"), [InputRequired()])
    percent = StringField(_l("Realised gain or loss, as a percentage of the principal"), [DataRequired()])


def _find(reference: str) -> Investment:
    investment: Investment = db.one_or_404(select(Investment).filter_by(reference=reference))
    return investment


def _to_proposal(proposal: Proposal) -> ResponseReturnValue:
    flash_result(_("Recorded. A second person must confirm it."))
    return redirect(url_for(".show_results", proposal_id=proposal.id))


@blueprint.get("")
@staff_only(Permission.VIEW)
def index() -> Response:
    query = select(Investment).options(joinedload(Investment.customer), joinedload(Investment.plan))
    match shown := request.args.get("show", "open"):
        case "open":
            page = paginate(query.where(*WITHOUT_RESULT), Investment.matures_at, Investment.id, descending=False)
        case "alarmed":
            page = paginate(
                query.where(Investment.reference.in_(select(Alarm.cause).where(*IS_ALARMED))), Investment.id
            )
        case "all":
            page = paginate(query, Investment.id)
        case _:
            abort(404)
    waiting = select(Proposal).where(Proposal.kind == results.KIND, Proposal.state == ProposalState.OPEN)
    return render(
        "admin/investments/index.html",
        page=page,
        shown=shown,
        waiting=paginate(waiting, Proposal.id, descending=False, size=10, prefix="waiting_"),
        plans=db.session.scalars(select(Plan).order_by(Plan.name)).all(),
        status=labels.status,
    )


@blueprint.get("/<reference>")
@staff_only(Permission.VIEW)
def show(reference: str) -> Response:
    return _page(_find(reference), ResultForm())


def _page(investment: Investment, form: ResultForm) -> Response:
    return render(
        "admin/investments/show.html",
        investment=investment,
        form=form,
        status=labels.status(investment),
        objection=requests.why_not_cancellable(investment, Cancellation.BY_STAFF),
        is_alarmed=db.session.scalar(select(Alarm.id).where(*IS_ALARMED, Alarm.cause == investment.reference)),
    )


@blueprint.post("/<reference>")
@staff_only(Permission.MOVE_MONEY)
def record(reference: str) -> ResponseReturnValue:
    investment, form = _find(reference), ResultForm()
    if form.validate_on_submit():
        with refusals(form, "result"):
            places = denomination(investment.denomination).places
            result = read_amount(
                form.result.data or "", investment.currency, places, allow_zero=True, allow_negative=True
            )
            return _to_proposal(results.record(investment.id, result, form.evidence.data or "", me()))
    return _page(investment, form)


@blueprint.post("/<reference>/cancel")
@staff_only(Permission.MOVE_MONEY)
def cancel(reference: str) -> ResponseReturnValue:
    form = ReasonForm()
    form.require_valid()
    requests.cancel_by_staff(_find(reference).id, form.reason.data or "", me())
    return redirect(url_for(".show", reference=reference))


@blueprint.post("/<reference>/acknowledge")
@staff_only(Permission.MOVE_MONEY)
def acknowledge(reference: str) -> ResponseReturnValue:
    results.acknowledge_refund(_find(reference).id, me())
    return redirect(url_for(".index", show="alarmed"))


@blueprint.route("/plans/<int:plan_id>/results", methods=["GET", "POST"])
@staff_only(Permission.MOVE_MONEY)
def record_for_plan(plan_id: int) -> ResponseReturnValue:
    plan, form = db.get_or_404(Plan, plan_id), CohortForm()
    # A duration that the plan has since dropped may still be running.
    running = select(Investment.duration_days).where(Investment.plan_id == plan.id, *WITHOUT_RESULT).distinct()
    durations = sorted({*plan.durations_days, *db.session.scalars(running)})
    form.duration.choices = [SelectChoice(str(days), str(days)) for days in durations]
    if form.validate_on_submit() and form.maturing_from.data and form.maturing_until.data:
        with refusals(form, "percent"):
            percent = read_amount(form.percent.data or "", "%", PERCENT_PLACES, allow_zero=True, allow_negative=True)
            cohort = results.Cohort(plan.id, form.duration.data, form.maturing_from.data, form.maturing_until.data)
            evidence, token = form.evidence.data or "", form.token.data or ""
            return _to_proposal(results.record_for_cohort(cohort, percent, evidence, me(), token))
    return render("admin/investments/cohort.html", plan=plan, form=form, most=results.MOST_AT_ONCE)


@blueprint.get("/results/<int:proposal_id>")
@staff_only(Permission.VIEW)
def show_results(proposal_id: int) -> Response:
    proposal = db.one_or_404(select(Proposal).filter_by(id=proposal_id, kind=results.KIND))
    covered = select(Investment).filter_by(proposal_id=proposal.id).options(joinedload(Investment.customer))
    page = paginate(covered, Investment.id, descending=False)
    return render("admin/investments/results.html", proposal=proposal, page=page, most=results.MOST_AT_ONCE)


@blueprint.post("/results/<int:proposal_id>/<any(confirm, decline):decision>")
@staff_only(Permission.MOVE_MONEY)
def decide(proposal_id: int, decision: str) -> ResponseReturnValue:
    if decision == "confirm":
        deciding.confirm(proposal_id, me(), results.KIND)
    else:
        deciding.decline(proposal_id, me(), results.KIND)
    return redirect(url_for(".show_results", proposal_id=proposal_id))
