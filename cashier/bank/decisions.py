"""What staff decide about a line, and which of those decisions take two people."""

from dataclasses import asdict, dataclass
from enum import StrEnum, auto

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.accounts import reviews
from cashier.bank import counterparts, items, labels, names, postings, recording, rules, twins
from cashier.bank.counterparts import Counterpart
from cashier.bank_transfers import booking as transfers
from cashier.controls import pauses, review_items, two_person
from cashier.controls.two_person import Lapsed, Summary
from cashier.core.errors import Refused
from cashier.core.money import rupiah
from cashier.core.times import now
from cashier.db import audit
from cashier.db.enqueue import enqueue
from cashier.db.transactions import NoSuchRow, lock, lock_customers, transaction
from cashier.deposits import crediting, suspense
from cashier.rates.quotes import Market
from models.bank import HouseClass, LineState, StatementLine
from models.bank_transfers import RECEIVED, BankTransfer
from models.base import db
from models.payments import Payment, PaymentState
from models.proposals import Proposal, ProposalKind
from models.reviews import ReviewItem, ReviewKind
from models.users import User

KIND = ProposalKind.BANK_LINE
MOST_ALONE_IDR = 1_000_000


class Action(StrEnum):
    CREDIT_REQUEST = auto()
    LINK = auto()
    CLASSIFY = auto()
    RETURN = auto()
    SAME_LINE = auto()
    SEPARATE = auto()
    REOPEN = auto()
    REVERSE = auto()


@dataclass(frozen=True)
class Choice:
    action: Action
    subject: str = ""  # a request's reference, a counterpart's key or a house class


def offered(line: StatementLine) -> list[Action]:
    is_in_suspense = line.payment is not None and line.payment.state is PaymentState.SUSPENSE
    if line.vanished_at and not twins.has_twin(line) and line.state in (LineState.PAYMENT, LineState.UNEXPLAINED):
        return [Action.REVERSE]
    match line.state:
        case LineState.PAYMENT if is_in_suspense:
            is_nobodys = line.payment is not None and line.payment.customer_id is None
            return [*[Action.CREDIT_REQUEST] * is_nobodys, Action.RETURN, Action.LINK, Action.CLASSIFY]
        case LineState.UNEXPLAINED:
            return [Action.LINK, Action.SEPARATE] if line.amount >= 1 else [Action.LINK, Action.CLASSIFY]
        case LineState.DOUBTED:
            return [Action.SAME_LINE, Action.SEPARATE]
        case LineState.VOID if not line.vanished_at:
            return [Action.SEPARATE]
        case LineState.HOUSE | LineState.MATCHED:
            return [Action.REOPEN]
        case LineState.RETURNED if not returning_debit(line):
            return [Action.REOPEN]
    return []


def returning_debit(line: StatementLine) -> StatementLine | None:
    key = f"{counterparts.Kind.RETURN}:{line.reference}"
    return db.session.scalar(select(StatementLine).filter_by(counterpart=key))


def linkable(line: StatementLine) -> list[Counterpart]:
    """Return the unmatched movements of the line's amount, the nearest in time first."""
    found = counterparts.unmatched([line.amount])[line.amount]
    return sorted(found, key=lambda each: abs(each.day - line.day))


def takes_two(line: StatementLine, action: Action) -> bool:
    """Return True if the decision needs a second person.

    One person may classify a small line, unless it is known to be a customer's or has been used before.
    """
    has_history = line.payment is not None and (line.payment.customer_id is not None or line.payment.releases > 0)
    return action is not Action.CLASSIFY or abs(line.amount) > MOST_ALONE_IDR or has_history


def decide(line_id: int, choice: Choice, reason: str, by: User, rule: tuple[str, int] | None = None) -> Proposal | None:
    """Carry the choice out, or propose it. With CLASSIFY, `rule` also proposes a rule: its words and largest amount."""
    with transaction():
        line = _lock(line_id, choice, by)
        _require_possible(line, choice)
        if rule and choice.action is Action.CLASSIFY:
            rules.propose(line, HouseClass(choice.subject), *rule, reason, by)
        if takes_two(line, choice.action):
            return two_person.propose(KIND, line.id, None, by, reason, **asdict(choice), version=_version(line))
        _carry_out(line, choice, by, reason)
    return None


def confirm(proposal_id: int, by: User) -> None:
    with transaction():
        seen = db.session.get_one(Proposal, proposal_id)
        choice = _choice_in(seen)
        line = _lock(seen.subject_id, choice, by)
        if proposal := two_person.accept(KIND, proposal_id, by):
            two_person.require_unchanged(proposal.terms["version"], _version(line))
            try:
                _require_possible(line, choice)
            except Refused as refusal:
                raise Lapsed(refusal.message) from None
            _carry_out(line, choice, by, proposal.reason)


def _choice_in(proposal: Proposal) -> Choice:
    return Choice(Action(proposal.terms["action"]), proposal.terms["subject"])


def _version(line: StatementLine) -> str:
    return f"{line.state} {line.postings} {line.payment.releases if line.payment else 0}"


def _lock(line_id: int, choice: Choice, by: User) -> StatementLine:
    recording.lock_lines()
    line = db.session.get(StatementLine, line_id)
    if line is None:
        raise NoSuchRow("StatementLine")
    concerned = (line.payment, _request(choice), _counterpart(line, choice))
    customer_ids = [row.customer_id for row in concerned if row]
    lock_customers([None, *customer_ids])
    for customer_id in customer_ids:
        two_person.require_not_own(customer_id, by)
    pauses.require_not_restoring()
    return line


def _request(choice: Choice) -> BankTransfer | None:
    if choice.action is not Action.CREDIT_REQUEST:
        return None
    return db.session.scalar(select(BankTransfer).filter_by(reference=choice.subject))


def _counterpart(line: StatementLine, choice: Choice) -> Counterpart | None:
    found = linkable(line) if choice.action is Action.LINK else []
    return next((each for each in found if each.key == choice.subject), None)


def _require_possible(line: StatementLine, choice: Choice) -> None:
    if choice.action not in offered(line):
        raise Refused(_("That does not apply to this line now."), status=409)
    if choice.action is Action.LINK and not _counterpart(line, choice):
        raise Refused(_("That movement has another amount, or has been matched to another line."), "subject")
    if choice.action is Action.CREDIT_REQUEST:
        request = _request(choice)
        if request is None or not request.is_rupiah or request.state in RECEIVED:
            raise Refused(_("No unpaid rupiah transfer request has that reference."), "subject")
        if transfers.has_other_binding(request):
            raise Refused(_("The account of that request has changed since. Place the payment on an account instead."))
        reviews.require_takes_payments(request.account)


def _carry_out(line: StatementLine, choice: Choice, by: User, reason: str) -> None:
    if request := _request(choice):
        _credit_request(line, request, by, reason)
    elif counterpart := _counterpart(line, choice):
        postings.link(line, counterpart, by, reason)
    elif choice.action is Action.CLASSIFY:
        postings.classify(line, HouseClass(choice.subject), by, reason)
    elif choice.action is Action.RETURN:
        postings.return_to_sender(line, by, reason)
    elif choice.action is Action.SAME_LINE:
        _drop_repeat(line, by, reason)
    elif choice.action is Action.REVERSE:
        postings.void(line, by, reason)
    elif line.state in (LineState.DOUBTED, LineState.VOID):
        _book_as_separate(line, by, reason)
    else:
        postings.wait_for_staff(line, by, reason)


def _credit_request(line: StatementLine, request: BankTransfer, by: User, reason: str) -> None:
    """Credit the line to a request.

    The payment keeps the line's reference, so after a reversal one person still cannot credit it again.
    """
    payment = lock(Payment, line.payment_id or 0)
    deposit = transfers.deposit_for(request, payment, postings.use_of(line), by)
    crediting.place(payment, deposit, Market([payment.paid_at]), by=by)
    line.movement = request.reference
    about_it = (ReviewItem.payment_id == payment.id, ReviewItem.kind.in_(suspense.SUSPENSE_KINDS))
    review_items.close(*about_it, resolution="credited", by=by, reason=reason)


def _drop_repeat(line: StatementLine, by: User, reason: str) -> None:
    audit.move(line, LineState.VOID, by, amount_idr=line.amount, reason=reason)
    for each in filter(None, (line, twins.twin_of(line))):
        items.close(each, "explained", by, reason, (ReviewKind.LINE_IN_DOUBT, ReviewKind.LINE_VANISHED))


def _book_as_separate(line: StatementLine, by: User, reason: str) -> None:
    twin = twins.twin_of(line)
    audit.move(line, LineState.NEW, by, amount_idr=line.amount, reason=reason)
    line.counterpart, line.due_at = None, now()
    items.close(line, "explained", by, reason)
    if twin and twin.vanished_at:
        items.open_once(ReviewKind.LINE_VANISHED, twin)
    enqueue(recording.BOOKING_JOB)


def describe(proposal: Proposal) -> Summary:
    line, choice = db.session.get_one(StatementLine, proposal.subject_id), _choice_in(proposal)
    title = labels.action(choice.action)[0]
    details: dict[str, object] = {"description": line.description, "amount_idr": line.amount}
    if request := _request(choice):
        details |= {"customer": request.customer.email, "transfer": request.reference}
        if not names.is_from_or_to(line, request.customer.legal_name, request.reference):
            title = _("Credit a transfer whose sender is not shown to be %(name)s", name=request.customer.legal_name)
    elif counterpart := _counterpart(line, choice):
        title = f"{title}: {labels.counterpart(counterpart)}"
    elif choice.action is Action.CLASSIFY:
        title = f"{title}: {labels.house_class(HouseClass(choice.subject))}"
    return Summary(title, f"/admin/bank/lines/{line.id}", details, rupiah(abs(line.amount)))
