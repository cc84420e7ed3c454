"""One statement line: what it is, whose it may be, and what staff can decide about it."""

from flask import Blueprint, Response, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from wtforms import BooleanField, SelectChoice, SelectField, StringField
from wtforms.validators import DataRequired

from admin.notices import flash_done_or_proposed
from cashier.bank import decisions, items, labels, rules, suggestions, twins
from cashier.bank.decisions import Action, Choice
from cashier.controls import two_person
from cashier.controls.permissions import Permission
from cashier.parsing.amounts import read_rupiah
from cashier.proposals import deciding
from cashier.web.access import me, staff_only
from cashier.web.forms import Form, ReasonForm, refusals, render
from models.bank import HouseClass, StatementLine
from models.base import db
from models.proposals import Proposal

blueprint = Blueprint("admin_bank_lines", __name__, url_prefix="/bank/lines")
blueprint.record_once(lambda state: state.app.jinja_env.globals.update(likely_customers=suggestions.customers_for))


class RequestForm(ReasonForm):
    subject = StringField(_l("The transfer request's reference"), [DataRequired()])


class LinkForm(ReasonForm):
    subject = SelectField(_l("Movement"), [DataRequired()])


class ClassifyForm(ReasonForm):
    subject = SelectField(_l("What it is"), [DataRequired()])
    save_rule = BooleanField(_l("Save a rule for the next time. A second person confirms it."))
    words = StringField(_l("The rule takes lines that start with"))
    most = StringField(_l("Largest amount that the rule takes"))


FORMS = {Action.CREDIT_REQUEST: RequestForm, Action.LINK: LinkForm, Action.CLASSIFY: ClassifyForm}


def _form(line: StatementLine, action: Action, *, is_posted: bool = False) -> ReasonForm:
    kind = FORMS.get(action, ReasonForm)
    form: ReasonForm = kind() if is_posted else kind(formdata=None)
    if isinstance(form, LinkForm):
        form.subject.choices = [SelectChoice(each.key, labels.counterpart(each)) for each in decisions.linkable(line)]
    elif isinstance(form, ClassifyForm):
        form.subject.choices = [SelectChoice("", "—"), *(SelectChoice(c, labels.house_class(c)) for c in HouseClass)]
        if not is_posted:
            form.words.data, form.most.data = rules.usual_words(line), str(2 * int(abs(line.amount)) + 1)
    elif isinstance(form, RequestForm) and not is_posted:
        form.subject.data = request.args.get("request", "")[:20]
    return form


@blueprint.get("/<int:line_id>")
@staff_only(Permission.VIEW)
def show(line_id: int) -> Response:
    return _page(db.get_or_404(StatementLine, line_id), {})


def _page(line: StatementLine, posted: dict[Action, ReasonForm]) -> Response:
    forms = {action: _form(line, action) for action in decisions.offered(line)}
    forms = {action: form for action, form in forms.items() if not isinstance(form, LinkForm) or form.subject.choices}
    proposal = two_person.open_proposal(decisions.KIND, line.id)
    return render(
        "admin/bank/line.html",
        line=line,
        forms=forms | posted,
        posted=next(iter(posted.values()), None),
        need_two=[action for action in forms if decisions.takes_two(line, action)],
        proposal=proposal,
        summary=decisions.describe(proposal) if proposal else None,
        open_items=items.open_about(line),
        twin=twins.twin_of(line),
        returning_debit=decisions.returning_debit(line),
    )


@blueprint.post(f"/<int:line_id>/<any({', '.join(Action)}):name>")
@staff_only(Permission.MOVE_MONEY)
def act(line_id: int, name: str) -> ResponseReturnValue:
    line, action = db.get_or_404(StatementLine, line_id), Action(name)
    form = _form(line, action, is_posted=True)
    if form.validate_on_submit():
        with refusals(form):
            subject = form["subject"].data if action in FORMS else ""
            choice = Choice(action, subject.upper() if action is Action.CREDIT_REQUEST else subject)
            proposal = decisions.decide(line_id, choice, form.reason.data or "", me(), _rule_in(form))
            flash_done_or_proposed(proposal, _("Done."))
            return redirect(url_for(".show", line_id=line_id))
    return _page(line, {action: form})


def _rule_in(form: ReasonForm) -> tuple[str, int] | None:
    if isinstance(form, ClassifyForm) and form.save_rule.data:
        return form.words.data or "", read_rupiah(form.most.data or "")
    return None


@blueprint.post("/proposals/<int:proposal_id>/<any(confirm, decline):decision>")
@staff_only(Permission.MOVE_MONEY)
def decide(proposal_id: int, decision: str) -> ResponseReturnValue:
    Form().require_valid()
    (deciding.confirm if decision == "confirm" else deciding.decline)(proposal_id, me(), decisions.KIND)
    return redirect(url_for(".show", line_id=db.session.get_one(Proposal, proposal_id).subject_id))
