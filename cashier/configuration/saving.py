"""Saving the settings that guard money: at once if the change only tightens them, and otherwise as a proposal."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum, auto
from typing import Any

from flask_babel import gettext as _
from sqlalchemy import ARRAY

from cashier.configuration import denominations, edits, levels, loosening, policy, servers
from cashier.configuration.edits import Change, ChangedMeanwhile, Edit
from cashier.controls import first_setup, two_person
from cashier.db.transactions import NoSuchRow, transaction
from models.base import Base, db
from models.policy import Denomination, Policy
from models.proposals import Proposal, ProposalKind
from models.servers import Group, Server
from models.users import Level, User


class Section(StrEnum):
    POLICY = auto()
    DENOMINATION = auto()
    LEVEL = auto()
    SERVER = auto()
    GROUP = auto()


@dataclass(frozen=True)
class _Editor:
    model: type[Base]
    change: Callable[..., Change]  # takes the edit, and the keywords that name the row
    rules: loosening.Rules
    page: str


_EDITORS = {
    Section.POLICY: _Editor(Policy, policy.change_terms, loosening.POLICY, "policy"),
    Section.DENOMINATION: _Editor(Denomination, denominations.change_terms, loosening.DENOMINATION, "denominations"),
    Section.LEVEL: _Editor(Level, levels.change_level, loosening.LEVEL, "levels"),
    Section.SERVER: _Editor(Server, servers.change_server, loosening.SERVER, "servers"),
    Section.GROUP: _Editor(Group, servers.change_group, loosening.GROUP, "servers"),
}


class _NeedsTwo(Exception):
    """Rolls back a change that has passed every check, so that it can be proposed instead."""

    def __init__(self, change: Change) -> None:
        self.change = change


def save(section: Section, edit: Edit, **row: str | int | None) -> Proposal | None:
    """Save the edit. If any part needs a second person, save nothing and return a proposal for the whole edit."""
    editor = _EDITORS[section]
    try:
        with transaction(), db.session.no_autoflush:
            change = editor.change(edit, **row)
            if (edit.password or _loosens(editor, change)) and not first_setup.may_act_alone(edit.by):
                raise _NeedsTwo(change)
    except _NeedsTwo as waiting:
        return _propose(section, row, waiting.change, edit)
    return None


def _loosens(editor: _Editor, change: Change) -> bool:
    return any(rule(change.old[name], change.new[name]) for name, rule in editor.rules.items() if name in change.new)


def _propose(section: Section, row: dict[str, Any], change: Change, edit: Edit) -> Proposal:
    old, new = ({name: edits.plain(value) for name, value in side.items()} for side in (change.old, change.new))
    terms: dict[str, Any] = {"subject": change.subject, "old": old, "new": new, "section": section, "row": row}
    if edit.password:
        terms["manager_password"] = "replaced"
    with transaction():
        subject_id = two_person.subject_id_for(change.subject)
        return two_person.propose(ProposalKind.SETTING, subject_id, None, edit.by, "", secret=edit.password, **terms)


def describe(proposal: Proposal) -> two_person.Summary:
    terms = proposal.terms
    details = {name: terms.get(name) for name in ("subject", "old", "new", "manager_password")}
    if code := terms["row"].get("code"):
        details["currency"] = code
    return two_person.Summary(_("Change a setting"), f"/admin/settings/{_EDITORS[terms['section']].page}", details)


def confirm(proposal_id: int, by: User) -> None:
    with transaction():
        proposal = two_person.accept(ProposalKind.SETTING, proposal_id, by)
        if proposal is None:
            return
        editor, terms = _EDITORS[proposal.terms["section"]], proposal.terms
        values = {name: _typed(editor.model, name, value) for name, value in terms["new"].items()}
        seen = {name: edits.fingerprint(value) for name, value in terms["old"].items()}
        edit = Edit(by, values, seen, two_person.take_secret(proposal))
        try:
            with db.session.no_autoflush:
                editor.change(edit, **terms["row"])
        except (ChangedMeanwhile, NoSuchRow):
            raise two_person.Lapsed from None


def _typed(model: type[Base], name: str, value: Any) -> Any:
    """Turn a value that was stored as JSON back into its column's type."""
    column_type = model.__table__.c[name].type
    if isinstance(column_type, ARRAY):
        return [Decimal(each) for each in value]
    return column_type.python_type(value) if value is not None and column_type.python_type in (Decimal, int) else value
