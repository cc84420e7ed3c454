"""What the providers and the clearing house held when Kasir's books took over. It takes two people."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import ColumnElement, select

from cashier.accounting import held
from cashier.controls import two_person
from cashier.core.errors import Refused
from cashier.core.money import rupiah
from cashier.core.times import now
from cashier.db.locks import Lock, acquire
from cashier.db.transactions import transaction
from cashier.ledger import entries
from cashier.providers.routing import gateways
from models.accounting import OpeningBalance
from models.base import db
from models.ledger import Book, Entry
from models.proposals import Proposal, ProposalKind
from models.users import User

PAGE = "/admin/client-money/opening"


@dataclass(frozen=True)
class Source:
    label: str
    book: Book
    provider: str | None = None
    entries: tuple[ColumnElement[bool], ...] = ()


def sources() -> dict[str, Source]:
    found = {}
    for name, gateway in gateways().items():
        its_own, of_payouts = Entry.provider == name, held.is_of_payout_balance(name)
        if gateway.lists_payments:
            label = _("%(provider)s: balance and unsettled payments", provider=gateway.label)
            found[name] = Source(label, Book.PROVIDER, name, (its_own,))
            continue
        label = _("%(provider)s: payments not yet withdrawn", provider=gateway.label)
        found[held.payments_source(name)] = Source(label, Book.PROVIDER, name, (its_own, ~of_payouts))
        if gateway.payout_banks:
            label = _("%(provider)s: balance for payouts", provider=gateway.label)
            found[name] = Source(label, Book.PROVIDER, name, (its_own, of_payouts))
    return found | {"clearing-house": Source(_("Margin at the clearing house"), Book.CLEARING_HOUSE)}


def entered() -> dict[str, OpeningBalance]:
    return {balance.source: balance for balance in db.session.scalars(select(OpeningBalance))}


def propose(source: str, amount_idr: Decimal, held_at: datetime, reason: str, by: User) -> Proposal:
    """Propose a source's opening balance. Proposing it again corrects it."""
    if held_at > now():
        raise Refused(_("That time has not come yet."), "held_at")
    with transaction():
        terms = {"source": source, "amount_idr": amount_idr, "held_at": held_at}
        return two_person.propose(
            ProposalKind.OPENING_BALANCE, two_person.subject_id_for(source), None, by, reason, **terms
        )


def describe(proposal: Proposal) -> two_person.Summary:
    source, amount_idr = sources().get(proposal.terms["source"]), Decimal(proposal.terms["amount_idr"])
    title = _("Opening balance of %(source)s", source=source.label if source else proposal.terms["source"])
    details = {"amount_idr": amount_idr, "held_at": proposal.terms["held_at"]}
    return two_person.Summary(title, PAGE, details, rupiah(amount_idr))


def confirm(proposal_id: int, by: User) -> None:
    """Post what the source held beyond the ledger at that time, so that a ledger with history can be opened too."""
    with transaction():
        if (proposal := two_person.accept(ProposalKind.OPENING_BALANCE, proposal_id, by)) is None:
            return
        name, held_at = proposal.terms["source"], datetime.fromisoformat(proposal.terms["held_at"])
        if (source := sources().get(name)) is None:
            raise two_person.Lapsed
        acquire(Lock.CLOSE, "opening balances")
        balance = entered().get(name) or OpeningBalance(source=name)
        balance.amount_idr, balance.held_at = Decimal(proposal.terms["amount_idr"]), held_at
        db.session.add(balance)
        _post_difference(source, balance, proposal.reference)


def absorb_late_entries(close_id: int) -> None:
    """Keep the ledger at each opening balance. A fee from before it, whose report came later, was in it already."""
    with transaction():
        acquire(Lock.CLOSE, "opening balances")
        known = sources()
        for name, balance in entered().items():
            if name in known:
                _post_difference(known[name], balance, f"close#{close_id}")


def _post_difference(source: Source, balance: OpeningBalance, step: str) -> None:
    cause = held.opening_cause(balance.source)
    by_then = (balance.held_at > held.HAPPENED_AT) | (Entry.cause == cause)
    unbooked = rupiah(balance.amount_idr - held.balance_in(source.book, *source.entries, by_then))
    entries.post(cause, step, unbooked, source.book, Book.OPENING, provider=source.provider, on=balance.held_at)
