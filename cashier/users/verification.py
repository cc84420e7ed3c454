"""Proving who a customer is: they submit, and staff approve a level or reject."""

import hmac
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from flask_babel import gettext as _
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from cashier.controls import two_person
from cashier.controls.policy import is_verified, is_verified_level
from cashier.core.errors import Refused
from cashier.core.times import WIB, now
from cashier.db import audit
from cashier.db.transactions import NoSuchRow, lock, lock_customers, transaction
from cashier.mail import outbox
from cashier.parsing.identity import nik_agrees_with
from models.audit import Event
from models.base import db
from models.proposals import Proposal, ProposalKind
from models.users import Level, User
from models.verifications import LookupKey, Verification
from models.verifications import VerificationState as State

MINIMUM_AGE_YEARS = 18
UNDECIDED = (State.PROVISIONAL, State.PENDING)


class Photo(StrEnum):
    KTP = "ktp"
    SELFIE = "selfie"

    @property
    def column(self) -> str:
        return f"{self}_image"


@dataclass(frozen=True, repr=False)
class Identity:
    """A person's details, as cashier.parsing.identity returns them. An old system may have kept only the name."""

    legal_name: str
    nik: str | None = None
    birth_date: date | None = None
    phone: str | None = None


def latest(customer_id: int, *, with_draft: bool = False) -> Verification | None:
    query = select(Verification).where(Verification.customer_id == customer_id).order_by(Verification.id.desc())
    return db.session.scalar((query if with_draft else query.where(Verification.state != State.DRAFT)).limit(1))


def photos_of(verification: Verification | None) -> set[Photo]:
    """Return which photos the verification has, without loading them."""
    if verification is None:
        return set()
    present = select(*(getattr(Verification, photo.column).is_not(None) for photo in Photo))
    row = db.session.execute(present.where(Verification.id == verification.id)).one()
    return {photo for photo, is_present in zip(Photo, row, strict=True) if is_present}


def is_adult(born: date) -> bool:
    today = now().astimezone(WIB).date()
    return (born.year + MINIMUM_AGE_YEARS, born.month, born.day) <= (today.year, today.month, today.day)


def require_adult(born: date) -> None:
    if not is_adult(born):
        message = _("You must be at least %(age)s years old to open an account.", age=MINIMUM_AGE_YEARS)
        raise Refused(message, "birth_date")


def keep_photos(customer: User, photos: Mapping[Photo, bytes]) -> None:
    """Store photos on the draft at once, because a browser forgets chosen files when a form has an error."""
    with transaction():
        draft = _draft(customer)
        for photo, image in photos.items():
            setattr(draft, photo.column, image)


def submit(customer: User, identity: Identity) -> Verification:
    """Submit the identity for review, with the photos that are stored on the draft."""
    if identity.birth_date:
        require_adult(identity.birth_date)
    with transaction():
        draft = _draft(customer)
        _require_same_name(customer, identity.legal_name)
        if missing := set(Photo) - photos_of(draft):
            raise Refused(_("Add this photo."), min(missing))
        _fill(draft, identity)
        audit.move(draft, State.PENDING, customer, verification_id=draft.id)
    return draft


def approve(verification_id: int, level_id: int, by: User, checked_email: str | None = None) -> Proposal | None:
    """Approve an identity, or propose that if it replaces the name that a CRM verified.

    For a CRM's own verification, staff must also name the email address that they checked.
    """
    with transaction():
        verification = _lock_undecided(verification_id, by)
        customer = verification.customer
        if customer.is_provisional and checked_email != customer.email:
            raise Refused(_("Check that the email address is this person's own, and tick the box to say so."))
        level = _level_to_give(customer, level_id)
        if crm_name := replaced_crm_name(verification):
            old, new = {"legal_name": crm_name}, {"legal_name": verification.legal_name}
            terms = {"old": old, "new": new, "level_id": level.id, "level": level.name}
            return two_person.propose(ProposalKind.VERIFICATION, verification.id, customer.id, by, "", **terms)
        _grant(verification, level, by)
        outbox.queue(customer.id, "verification_approved")
    return None


def _level_to_give(customer: User, level_id: int) -> Level:
    _require_not_closed(customer)
    level = db.session.get(Level, level_id)
    if level is None:
        raise NoSuchRow("Level")
    if not is_verified_level(level):
        message = _("At %(level)s the customer would be asked to verify again. Choose another level.", level=level.name)
        raise Refused(message, "level_id")
    return level


def replaced_crm_name(verification: Verification) -> str | None:
    """Return the name that a CRM verified and staff rejected, if this submission would put another in its place.

    The CRM still sends that person's deposits here. If it had their address wrong, a stranger reads the mailbox, and
    the stranger's own KTP and selfie are genuine.
    """
    if verification.state is not State.PENDING or verification.customer.legal_name:
        return None
    theirs = select(Verification.legal_name).filter_by(customer_id=verification.customer_id, state=State.REJECTED)
    crm_name = db.session.scalar(theirs.where(Verification.ktp_image.is_(None)))  # a customer's own has photos
    return crm_name if crm_name and crm_name.casefold() != str(verification.legal_name).casefold() else None


def describe(proposal: Proposal) -> two_person.Summary:
    details = {name: proposal.terms[name] for name in ("old", "new", "level")}
    link = f"/admin/verifications/{proposal.subject_id}"
    return two_person.Summary(_("Verify another name than the CRM's"), link, details)


def confirm(proposal_id: int, by: User) -> None:
    with transaction():
        if proposal := two_person.accept(ProposalKind.VERIFICATION, proposal_id, by):
            verification = _lock_undecided(proposal.subject_id, by)
            _grant(verification, _level_to_give(verification.customer, proposal.terms["level_id"]), by)
            verification.customer.identity_changed_at = now()
            outbox.queue(verification.customer_id, "verification_approved")


def reject(verification_id: int, reason: str, by: User) -> None:
    with transaction():
        verification = _lock_undecided(verification_id, by)
        two_person.drop(ProposalKind.VERIFICATION, verification.id)
        verification.rejection_reason, verification.decided_at, verification.decided_by = reason, now(), by
        if verification.customer.is_provisional:  # only the CRM vouched for the name, so it is not locked
            verification.customer.is_provisional, verification.customer.legal_name = False, None
        audit.move(verification, State.REJECTED, by, verification_id=verification.id, reason=reason)
        outbox.queue(verification.customer_id, "verification_rejected", reason=reason)


def store_approved(customer: User, identity: Identity, level: Level, by: User | None = None) -> Verification:
    """Store an identity that was checked elsewhere as approved.

    It runs in the caller's transaction, mails nobody and can be repeated.
    """
    lock_customers([customer.id])
    _require_same_name(customer, identity.legal_name)
    known = latest(customer.id)
    if known and known.state is State.APPROVED:
        return known
    if known and known.state in UNDECIDED:
        raise Refused(_("This customer's own submission is waiting. Decide that first."), status=409)
    verification = Verification(customer=customer, state=State.PENDING)
    if (draft := latest(customer.id, with_draft=True)) and draft.state is State.DRAFT:
        db.session.delete(draft)
        db.session.flush()
    _fill(verification, identity)
    db.session.add(verification)
    db.session.flush()
    _grant(verification, level, by)
    return verification


def store_provisional(customer: User, identity: Identity) -> None:
    """Store an identity that a CRM has checked, inside the caller's transaction. It allows deposits only.

    The phone number is not copied to the customer yet, because staff call that number before they reset a sign-in.
    """
    lock_customers([customer.id])
    if customer.legal_name or customer.level_id or customer.closed_at or latest(customer.id):
        message = _("This customer has been verified before, or has asked to be. Only staff can change that.")
        raise Refused(message, status=409, code="already_verified")
    if identity.birth_date:
        require_adult(identity.birth_date)
    verification = Verification(customer_id=customer.id, state=State.PROVISIONAL)
    if draft := latest(customer.id, with_draft=True):
        db.session.delete(draft)
    _fill(verification, identity)
    db.session.add(verification)
    customer.legal_name, customer.is_provisional = identity.legal_name, True
    db.session.flush()
    audit.entered(verification, verification_id=verification.id)


def ask_for_staff_check(customer: User) -> None:
    """Put a CRM's verification in the staff's queue, because the customer wants to withdraw."""
    with transaction():
        lock_customers([customer.id])
        if (last := latest(customer.id)) and last.state is State.PROVISIONAL:
            last.submitted_at = now()  # the queue's age alarm counts from here
            audit.move(last, State.PENDING, customer, verification_id=last.id)


def view_photo(verification_id: int, photo: Photo, by: User) -> bytes:
    with transaction():
        verification = submitted(verification_id)
        image: bytes | None = getattr(verification, photo.column)
        if image is None:
            raise NoSuchRow("Photo")
        audit.record(
            Event.DOCUMENT_VIEWED,
            by,
            customer_id=verification.customer_id,
            verification_id=verification.id,
            document=photo,
        )
    return image


def submitted(verification_id: int) -> Verification:
    """Return a submitted verification. A draft counts as not found, because staff never see drafts."""
    verification = db.session.get(Verification, verification_id)
    if verification is None or verification.state is State.DRAFT:
        raise NoSuchRow("Verification")
    return verification


def earlier_rejections(verification: Verification) -> Sequence[Verification]:
    """Return the same customer's last few rejected submissions before this one, newest first."""
    theirs = select(Verification).filter_by(customer_id=verification.customer_id, state=State.REJECTED)
    return db.session.scalars(
        theirs.where(Verification.id < verification.id).order_by(Verification.id.desc()).limit(10)
    ).all()


def others_with_same_nik(verification: Verification) -> Sequence[Verification]:
    if verification.nik_digest is None:
        return []
    same = (Verification.nik_digest == verification.nik_digest, Verification.customer_id != verification.customer_id)
    return db.session.scalars(select(Verification).where(*same).order_by(Verification.id).limit(10)).all()


def nik_disagrees_with_birth_date(verification: Verification) -> bool:
    """Return True if the birth date is not the one in digits 7 to 12 of the NIK.

    That can be innocent: a corrected birth date leaves the NIK as it was.
    """
    if not (verification.nik and verification.birth_date):
        return False
    return not nik_agrees_with(verification.nik, date.fromisoformat(verification.birth_date))


def _draft(customer: User) -> Verification:
    lock_customers([customer.id])
    _require_not_closed(customer)
    last = latest(customer.id, with_draft=True)
    if is_verified(customer) or (last and last.state in UNDECIDED):
        raise Refused(_("We already have your details."), status=409)
    if last and last.state is State.DRAFT:
        return last
    draft = Verification(customer_id=customer.id, state=State.DRAFT)
    if last:
        draft.ktp_image, draft.selfie_image = last.ktp_image, last.selfie_image
    db.session.add(draft)
    db.session.flush()
    return draft


def _require_not_closed(customer: User) -> None:
    if customer.closed_at:
        raise Refused(_("This customer is closed. Reopen them first."), status=409)


def _require_same_name(customer: User, legal_name: str) -> None:
    """Refuse a name other than the locked one, because bank accounts were approved against that name."""
    if customer.legal_name and customer.legal_name.casefold() != legal_name.casefold():
        raise Refused(_("The name on this account is locked as %(name)s.", name=customer.legal_name), "legal_name", 409)


def _fill(verification: Verification, identity: Identity) -> None:
    with db.session.no_autoflush:
        verification.nik_digest = nik_digest(nik_key(), identity.nik) if identity.nik else None
    verification.legal_name, verification.phone, verification.nik = identity.legal_name, identity.phone, identity.nik
    verification.birth_date = identity.birth_date.isoformat() if identity.birth_date else None
    verification.submitted_at = now()


def nik_key() -> bytes:
    stored_key = select(LookupKey.key).where(LookupKey.name == "nik")
    key = db.session.scalar(stored_key)
    if key is None:
        db.session.execute(insert(LookupKey).values(name="nik", key=secrets.token_bytes(32)).on_conflict_do_nothing())
        key = db.session.scalars(stored_key).one()
    return key


def nik_digest(key: bytes, nik: str) -> str:
    return hmac.new(key, nik.encode(), "sha256").hexdigest()


def _lock_undecided(verification_id: int, by: User) -> Verification:
    verification = lock(Verification, submitted(verification_id).id)
    if verification.customer_id == by.id:
        raise Refused(_("You cannot decide your own verification. Ask a colleague."), status=403)
    if verification.state not in UNDECIDED:
        raise Refused(_("This verification has been decided already."), status=409)
    return verification


def _grant(verification: Verification, level: Level, by: User | None) -> None:
    customer = verification.customer
    verification.level, verification.decided_at, verification.decided_by = level, now(), by
    customer.legal_name, customer.phone = verification.legal_name, verification.phone or customer.phone
    customer.level, customer.is_provisional = level, False
    audit.move(verification, State.APPROVED, by, verification_id=verification.id, level=level.name)
