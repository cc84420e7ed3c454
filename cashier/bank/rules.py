"""Rules that classify the bank's own recurring lines, such as its monthly charge. Adding one takes two people."""

import re
from collections.abc import Sequence

from flask_babel import gettext as _
from sqlalchemy import delete, select
from sqlalchemy.dialects.postgresql import insert

from cashier.bank import labels
from cashier.controls import two_person
from cashier.controls.two_person import Summary
from cashier.core.errors import Refused
from cashier.core.money import rupiah
from cashier.db import audit
from cashier.db.transactions import transaction
from models.audit import Event
from models.bank import BankAccount, BankRule, HouseClass, StatementLine
from models.base import db
from models.proposals import Proposal, ProposalKind
from models.users import User

KIND = ProposalKind.BANK_RULE
SHORTEST_WORDS, LONGEST_WORDS = 4, 60


def _plain(text: str) -> str:
    return " ".join(text.upper().split())


def all_rules() -> Sequence[BankRule]:
    return db.session.scalars(select(BankRule).order_by(BankRule.id)).all()


def class_for(line: StatementLine, rules: Sequence[BankRule]) -> HouseClass | None:
    """Return the class that a rule gives the line, or None.

    A line that names a sender or receiver is somebody's transfer, whatever its note says, so no rule applies to it.
    """
    if line.party or not rules:
        return None
    description, side = _plain(line.description), (line.bank_account_id, line.amount > 0)
    for rule in rules:
        is_its_side = (rule.bank_account_id, rule.is_credit) == side
        if is_its_side and abs(line.amount) <= rule.most_idr and description.startswith(rule.words):
            return rule.house_class
    return None


def usual_words(line: StatementLine) -> str:
    """Suggest a rule's words: the description up to its first number, which changes from month to month."""
    return re.split("[0-9]", _plain(line.description))[0].strip()[:LONGEST_WORDS]


def propose(line: StatementLine, house_class: HouseClass, words: str, most_idr: int, reason: str, by: User) -> Proposal:
    """Propose a rule for lines like this one, inside the transaction that classifies it."""
    words = _plain(words)
    if line.party:
        raise Refused(_("A line that names a sender or receiver is classified one at a time."), "words")
    if len(words) < SHORTEST_WORDS or not _plain(line.description).startswith(words):
        message = _(
            "Enter the first words of this line's description: %(count)s characters or more.", count=SHORTEST_WORDS
        )
        raise Refused(message, "words")
    terms = {"bank_account_id": line.bank_account_id, "is_credit": line.amount > 0, "words": words}
    subject_id = two_person.subject_id_for(repr(terms))
    return two_person.propose(KIND, subject_id, None, by, reason, **terms, most_idr=most_idr, house_class=house_class)


def confirm(proposal_id: int, by: User) -> None:
    with transaction():
        if proposal := two_person.accept(KIND, proposal_id, by):
            terms = proposal.terms | {"house_class": HouseClass(proposal.terms["house_class"])}
            same = ["bank_account_id", "is_credit", "words"]
            db.session.execute(insert(BankRule).values(terms).on_conflict_do_update(index_elements=same, set_=terms))


def remove(rule_id: int, by: User) -> None:
    with transaction():
        if words := db.session.scalar(delete(BankRule).filter_by(id=rule_id).returning(BankRule.words)):
            audit.record(Event.SETTINGS_CHANGED, by, old={"words": words}, new={"words": None})


def describe(proposal: Proposal) -> Summary:
    terms = proposal.terms
    account = db.session.get_one(BankAccount, terms["bank_account_id"])
    title = _(
        "Rule for %(account)s: %(side)s up to %(amount)s that starts with “%(words)s” is %(kind)s",
        account=labels.account_name(account),
        side=labels.side(is_credit=terms["is_credit"]).lower(),
        amount=rupiah(terms["most_idr"]),
        words=terms["words"],
        kind=labels.house_class(HouseClass(terms["house_class"])).lower(),
    )
    return Summary(title, f"/admin/bank/{account.id}")
