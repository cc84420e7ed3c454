"""Making, finding and revoking API keys."""

import hashlib
import secrets
from collections.abc import Collection, Sequence
from datetime import timedelta

from flask_babel import gettext as _
from sqlalchemy import select, update

from cashier.controls import first_setup, two_person
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db import audit, locks
from cashier.db.transactions import lock, lock_customers, transaction
from models.api import ApiKey, KeyState, Scope
from models.base import db
from models.proposals import Proposal, ProposalKind
from models.users import User

PREFIX = "kasir_"  # the log hides whatever follows it, and a secret scanner can search for it
LONGEST_NAME = 60
LAST_USE_PRECISION = timedelta(minutes=1)


def _digest(secret: str) -> str:
    """Hash a key. It is 256 random bits, so a fast hash protects it as well as a slow one."""
    return hashlib.sha256(secret.encode()).hexdigest()


def add(name: str, scopes: Collection[Scope]) -> str:
    """Make a key that works at once, and return it. This is for commands on the host."""
    with transaction():
        return _create(name, scopes, KeyState.ACTIVE, None)[1]


def request(name: str, scopes: Collection[Scope], reason: str, by: User) -> tuple[ApiKey, str]:
    """Make a key for a member of staff. It works once a second person confirms it, or at once in the first setup."""
    with transaction():
        if first_setup.may_act_alone(by):
            return _create(name, scopes, KeyState.ACTIVE, by)
        key, secret = _create(name, scopes, KeyState.PROPOSED, by)
        two_person.propose(ProposalKind.API_KEY, key.id, None, by, reason, name=key.name, scopes=key.scopes)
    return key, secret


def describe(proposal: Proposal) -> two_person.Summary:
    return two_person.Summary(_("Add an API key"), "/admin/settings/api-keys", proposal.terms)


def confirm(proposal_id: int, by: User) -> None:
    with transaction():
        if proposal := two_person.accept(ProposalKind.API_KEY, proposal_id, by):
            key = lock(ApiKey, proposal.subject_id)
            audit.move(key, KeyState.ACTIVE, by, name=key.name, scopes=key.scopes)


def decline(proposal_id: int, by: User) -> None:
    with transaction():
        if two_person.turn_down(ProposalKind.API_KEY, proposal_id, by):
            _revoke(db.session.get_one(Proposal, proposal_id).subject_id, by)


def revoke(key_id: int, by: User | None) -> None:
    """Stop a key from its next request on. One person is enough."""
    with transaction():
        lock_customers([None])  # the lock that its proposal is decided under
        two_person.drop(ProposalKind.API_KEY, key_id)
        _revoke(key_id, by)


def _revoke(key_id: int, by: User | None) -> None:
    key = lock(ApiKey, key_id)
    if key.state is not KeyState.REVOKED:
        audit.move(key, KeyState.REVOKED, by, name=key.name)


def _create(name: str, scopes: Collection[Scope], state: KeyState, by: User | None) -> tuple[ApiKey, str]:
    name = " ".join(name.split())
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise Refused(_("Give the key a name of up to %(most)s characters.", most=LONGEST_NAME), "name")
    if not scopes:
        raise Refused(_("Choose at least one scope."), "scopes")
    locks.acquire(locks.Lock.API_KEYS)
    if named(name):
        raise Refused(_("There is a key named %(name)s already.", name=name), "name", 409)
    secret = PREFIX + secrets.token_hex(32)
    key = ApiKey(
        name=name,
        digest=_digest(secret),
        ending=secret[-4:],
        scopes=[scope.value for scope in Scope if scope in scopes],
        state=state,
        created_by_id=by.id if by else None,
    )
    db.session.add(key)
    db.session.flush()
    audit.entered(key, by, name=name, scopes=key.scopes)
    return key, secret


def unrevoked() -> Sequence[ApiKey]:
    return db.session.scalars(select(ApiKey).where(ApiKey.state != KeyState.REVOKED).order_by(ApiKey.name)).all()


def named(name: str) -> ApiKey | None:
    return db.session.scalar(select(ApiKey).where(ApiKey.name == name, ApiKey.state != KeyState.REVOKED))


def authenticate(secret: str) -> ApiKey | None:
    """Return the active key that this secret is, and note that it has been used."""
    key = db.session.scalar(select(ApiKey).where(ApiKey.digest == _digest(secret), ApiKey.state == KeyState.ACTIVE))
    if key and (key.last_used_at is None or now() - key.last_used_at > LAST_USE_PRECISION):
        with transaction():
            db.session.execute(update(ApiKey).where(ApiKey.id == key.id).values(last_used_at=now()))
    return key
