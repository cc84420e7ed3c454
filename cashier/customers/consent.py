"""Publishing the broker's terms and privacy notice, and recording who accepted which version."""

from collections.abc import Sequence

from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from cashier.configuration import edits
from cashier.controls.policy import policy
from cashier.core.errors import Refused
from cashier.db import audit
from cashier.db.transactions import transaction
from models.audit import Event
from models.base import db
from models.consents import Consent, DocumentKind, LegalDocument
from models.policy import Policy
from models.users import User

TITLES = {DocumentKind.TERMS: _l("Terms and conditions"), DocumentKind.PRIVACY: _l("Privacy notice")}
Versions = dict[DocumentKind, int]


def in_force() -> Versions:
    return {kind: version for kind in DocumentKind if (version := getattr(policy(), f"{kind}_version"))}


def as_text(versions: Versions) -> str:
    """Spell the versions for a form, so that consent is recorded for those that the page showed."""
    return " ".join(f"{kind}:{version}" for kind, version in versions.items())


def require_in_force(shown: str | None) -> Versions:
    versions = in_force()
    if (shown or "") != as_text(versions):
        raise Refused(_("These documents have just changed. Read them again, then accept."), "accepts", 409)
    return versions


def document(kind: DocumentKind, version: int | None = None) -> LegalDocument | None:
    """Return this version, or the one in force."""
    return db.session.scalar(select(LegalDocument).filter_by(kind=kind, version=version or in_force().get(kind)))


def publish(kind: DocumentKind, text: str, version_seen: int, by: User) -> None:
    """Publish the text as the next version, unless it is the one in force."""
    with transaction():
        row, last = edits.locked(Policy, Policy.id == 1), document(kind)
        if last and last.text == text:
            return
        version = last.version if last else 0
        if version != version_seen:
            raise Refused(_("A colleague has published a newer version. Open this page again to see it."), status=409)
        db.session.add(LegalDocument(kind=kind, version=version + 1, text=text))
        setattr(row, f"{kind}_version", version + 1)
        edits.record("policy", by, {f"{kind}_version": version or None}, {f"{kind}_version": version + 1})


def record(customer: User, versions: Versions) -> None:
    """Record consent inside the caller's transaction."""
    if versions:
        db.session.flush()
        rows = [{"customer_id": customer.id, "kind": kind, "version": version} for kind, version in versions.items()]
        if db.session.scalars(insert(Consent).values(rows).on_conflict_do_nothing().returning(Consent.id)).all():
            accepted = {f"{kind}_version": version for kind, version in versions.items()}
            audit.record(Event.CONSENT_GIVEN, customer, customer_id=customer.id, reference=None, **accepted)


def accept(customer: User, shown: str | None) -> None:
    with transaction():
        record(customer, require_in_force(shown))


def given_by(customer: User) -> Sequence[Consent]:
    return db.session.scalars(select(Consent).filter_by(customer_id=customer.id).order_by(Consent.id.desc())).all()


def is_outstanding(customer: User) -> bool:
    """Return True if a version in force is new to the customer, or they joined without the registration page."""
    wanted = set(in_force().items())
    return bool(wanted) and not wanted <= {(each.kind, each.version) for each in given_by(customer)}
