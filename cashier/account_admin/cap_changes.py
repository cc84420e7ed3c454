"""Changing an account's caps. Raising one above its default takes two people."""

from decimal import Decimal

from flask_babel import gettext as _

from cashier.accounts import own_caps
from cashier.accounts.binding import denomination_of
from cashier.controls import two_person
from cashier.controls.policy import denomination
from cashier.core.money import Money
from cashier.db import audit
from cashier.db.transactions import lock, transaction
from models.accounts import Account
from models.audit import Event
from models.policy import currency_of
from models.proposals import Proposal, ProposalKind
from models.users import User

Caps = dict[str, Decimal | None]


def apply_allowed(account: Account, wanted: Caps) -> Caps:
    """Store the changes that one person may make, and return the others."""
    defaults, present = denomination(denomination_of(account)), own_caps.of(account)

    def takes_two(name: str, cap: Decimal | None) -> bool:
        default = getattr(defaults, name)
        return cap is not None and default is not None and cap > max(default, present[name] or 0)

    raised: Caps = {name: cap for name, cap in wanted.items() if takes_two(name, cap)}
    own_caps.store(account, {name: cap for name, cap in wanted.items() if name not in raised})
    return raised


def propose(account: Account, raised: Caps, reason: str, by: User) -> Proposal:
    terms = {"denomination": denomination_of(account), "old": _in_force(account, raised), "new": raised}
    return two_person.propose(ProposalKind.CAPS, account.id, account.customer_id, by, reason, secret=None, **terms)


def _in_force(account: Account, names: Caps) -> Caps:
    defaults, present = denomination(denomination_of(account)), own_caps.of(account)
    return {name: getattr(defaults, name) if present[name] is None else present[name] for name in names}


def describe(proposal: Proposal) -> two_person.Summary:
    highest = Money(max(map(Decimal, proposal.terms["new"].values())), currency_of(proposal.terms["denomination"]))
    link = f"/admin/forex/account/{proposal.subject_id}"
    return two_person.Summary(_("Raise an account's caps"), link, proposal.terms, highest)


def confirm(proposal_id: int, by: User) -> None:
    with transaction():
        if not (proposal := two_person.accept(ProposalKind.CAPS, proposal_id, by)):
            return
        account, terms = lock(Account, proposal.subject_id), proposal.terms
        raised: Caps = {name: Decimal(cap) for name, cap in terms["new"].items()}
        seen = (proposal.customer_id, terms["denomination"], {name: Decimal(cap) for name, cap in terms["old"].items()})
        if account.deleted_at or seen != (account.customer_id, denomination_of(account), _in_force(account, raised)):
            raise two_person.Lapsed
        own_caps.store(account, raised)
        about = {"account_id": account.id, "reason": proposal.reason, **terms}
        audit.record(Event.ACCOUNT_EDITED, by, customer_id=account.customer_id, reference=proposal.reference, **about)
