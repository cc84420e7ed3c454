"""The addresses that events go to. Adding, changing or switching one on takes two people. Switching off takes one."""

import hmac
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Any

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.controls import first_setup, two_person
from cashier.core.errors import Refused
from cashier.core.settings import settings
from cashier.core.times import now
from cashier.db import audit
from cashier.db.locks import Lock, acquire
from cashier.db.queries import any_row
from cashier.db.transactions import lock, transaction
from cashier.gateways.event_receiver import SECRET_PREFIX, is_acceptable_url
from models.audit import Event
from models.base import db
from models.events import EventEndpoint
from models.proposals import Proposal, ProposalKind
from models.users import User

KIND = ProposalKind.EVENT_ENDPOINT
PAGE = "/admin/events"
MOST_ACTIVE = 10  # each has a worker thread of its own
SECRET_OVERLAP = timedelta(hours=24)


@dataclass(frozen=True)
class Draft:
    name: str
    url: str


@dataclass(frozen=True)
class Saved:
    proposal: Proposal | None  # None when the change is in force already
    secret: str | None  # a new one, which nobody can see again


def active_ids() -> Sequence[int]:
    return db.session.scalars(select(EventEndpoint.id).where(EventEndpoint.active).order_by(EventEndpoint.id)).all()


def allows_loopback() -> bool:
    return not settings().is_production


def signing_secrets(endpoint: EventEndpoint) -> list[str]:
    """Return the secrets to sign with.

    A replaced secret also signs for a day, so that the receiver can change over without losing an event.
    """
    overlaps = endpoint.previous_secret_until is not None and endpoint.previous_secret_until > now()
    return [endpoint.secret, *([endpoint.previous_secret] if overlaps and endpoint.previous_secret else [])]


def save(endpoint_id: int | None, draft: Draft, token: str, by: User, *, replaces_secret: bool = False) -> Saved:
    """Propose a new endpoint, or a change, which also switches it on. During the first setup, save it at once."""
    if not is_acceptable_url(draft.url, allows_loopback=allows_loopback()):
        message = _(
            "Enter a public https:// address with no user name, spaces or #, such as https://crm.example.com/kasir."
        )
        raise Refused(message, "url")
    secret = _secret_for(token, by) if replaces_secret or endpoint_id is None else None
    with transaction():
        endpoint = _lock(endpoint_id)
        _require_room(endpoint, draft)
        if endpoint and not secret and _values(endpoint) == {**asdict(draft), "active": True}:
            raise Refused(_("Nothing has been changed."))
        if first_setup.may_act_alone(by):
            _apply(endpoint, draft, secret, by)
            return Saved(None, secret)
        subject_id = two_person.subject_id_for(f"{endpoint.id}" if endpoint else f"new {draft.name}")
        terms = {"row": endpoint_id, "version": endpoint and endpoint.version, **_change(endpoint, draft, secret)}
        return Saved(two_person.propose(KIND, subject_id, None, by, "", secret=secret, **terms), secret)


def _secret_for(token: str, by: User) -> str:
    """Derive the secret from the form's one-use token, so that a double click shows the secret that was stored."""
    key = settings().secret_key.get_secret_value().encode()
    return SECRET_PREFIX + b64encode(hmac.digest(key, f"event secret {by.id} {token}".encode(), "sha256")).decode()


def _lock(endpoint_id: int | None) -> EventEndpoint | None:
    acquire(Lock.EVENT_ENDPOINTS)
    return None if endpoint_id is None else lock(EventEndpoint, endpoint_id)


def _require_room(endpoint: EventEndpoint | None, draft: Draft) -> None:
    own_id = endpoint.id if endpoint else 0
    if any_row(EventEndpoint.name == draft.name, EventEndpoint.id != own_id):
        raise Refused(_("Another endpoint has this name."), "name", status=409)
    if len(set(active_ids()) - {own_id}) >= MOST_ACTIVE:
        raise Refused(_("At most %(count)s endpoints can be on. Switch one off first.", count=MOST_ACTIVE), status=409)


def _values(endpoint: EventEndpoint) -> dict[str, Any]:
    return {"name": endpoint.name, "url": endpoint.url, "active": endpoint.active}


def _change(endpoint: EventEndpoint | None, draft: Draft, secret: str | None) -> dict[str, Any]:
    """Describe the change for the second person and the audit trail. It always names the address."""
    details: dict[str, Any] = {"endpoint": draft.name, "address": draft.url}
    if endpoint:
        details["previous_name"] = endpoint.name if endpoint.name != draft.name else None
        details["previous_address"] = endpoint.url if endpoint.url != draft.url else None
        details["active"] = None if endpoint.active else True
        details["new_secret"] = True if secret else None
    return details


def _apply(endpoint: EventEndpoint | None, draft: Draft, secret: str | None, by: User) -> None:
    audit.record(Event.ENDPOINT_SAVED, by, **_change(endpoint, draft, secret))
    if endpoint is None:
        db.session.add(EventEndpoint(name=draft.name, url=draft.url, secret=secret, active=True))
        return
    if secret and secret != endpoint.secret:
        endpoint.previous_secret, endpoint.previous_secret_until = endpoint.secret, now() + SECRET_OVERLAP
        endpoint.secret = secret
    endpoint.name, endpoint.url, endpoint.active, endpoint.version = draft.name, draft.url, True, endpoint.version + 1


def describe(proposal: Proposal) -> two_person.Summary:
    title = _("Change an event endpoint") if proposal.terms["row"] else _("Add an event endpoint")
    return two_person.Summary(title, PAGE, proposal.terms)


def confirm(proposal_id: int, by: User) -> None:
    with transaction():
        acquire(Lock.EVENT_ENDPOINTS)  # before the proposal's lock, as in `save`
        proposal = two_person.accept(KIND, proposal_id, by)
        if proposal is None:
            return
        terms = proposal.terms
        endpoint, draft = _lock(terms["row"]), Draft(terms["endpoint"], terms["address"])
        two_person.require_unchanged(terms["version"], endpoint and endpoint.version)
        _require_room(endpoint, draft)
        _apply(endpoint, draft, two_person.take_secret(proposal), by)


def switch_off(endpoint_id: int, by: User) -> None:
    """Stop sending at once. Deliveries that are waiting go on if it is switched on again; later events get none."""
    with transaction():
        endpoint = lock(EventEndpoint, endpoint_id)
        if endpoint.active:
            endpoint.active, endpoint.version = False, endpoint.version + 1
            audit.record(Event.ENDPOINT_SWITCHED_OFF, by, endpoint=endpoint.name)
