"""The page on which a customer proves who they are."""

from datetime import date
from typing import NamedTuple

from flask import Blueprint, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import lazy_gettext as _l
from flask_babel import pgettext
from flask_wtf.file import FileField

from cashier.controls import policy
from cashier.parsing.identity import read_birth_date, read_legal_name, read_nik, read_phone
from cashier.parsing.images import MAX_IMAGE_BYTES, read_image
from cashier.users import verification
from cashier.users.verification import Identity, Photo
from cashier.web.access import customer_only, me, upload_limit
from cashier.web.forms import Form, ReadField, refusals, render
from cashier.web.rate_limits import limiter
from models.users import Level
from models.verifications import Verification, VerificationState

blueprint = Blueprint("verification", __name__)


class IdentityCheck(NamedTuple):
    state: VerificationState | None  # None while documents have yet to be sent
    rejection_reason: str | None = None


@blueprint.app_template_global()
def identity_check() -> IdentityCheck:
    """Return the state of the visitor's verification, for the pages that depend on it."""
    if policy.is_verified(me()):
        return IdentityCheck(VerificationState.APPROVED)
    last = verification.latest(me().id)
    if last is None or last.state is VerificationState.APPROVED:
        return IdentityCheck(None)
    return IdentityCheck(last.state, last.rejection_reason)


@blueprint.app_template_filter()
def level_name(level: Level) -> str:
    """Translate the names of the levels that Kasir starts with. A broker's own names are shown as they are."""
    starting_names = {"Basic": pgettext("level", "Basic"), "Verified": pgettext("level", "Verified")}
    return str(starting_names.get(level.name, level.name))


def _read_adult_birth_date(text: str) -> date:
    born = read_birth_date(text)
    verification.require_adult(born)
    return born


class VerificationForm(Form):
    legal_name = ReadField(_l("Full name"), read_legal_name)
    nik = ReadField(_l("NIK"), read_nik)
    birth_date = ReadField(_l("Date of birth"), _read_adult_birth_date)
    phone = ReadField(_l("Phone number"), read_phone)
    ktp = FileField(_l("Photo of your KTP"))
    selfie = FileField(_l("Selfie with your KTP"))


def _as_typed(last: Verification | None) -> dict[str, str | None]:
    if last is None:
        return {"legal_name": me().legal_name, "phone": me().phone}
    born = f"{date.fromisoformat(last.birth_date):%d-%m-%Y}" if last.birth_date else None
    return {"legal_name": last.legal_name, "nik": last.nik, "birth_date": born, "phone": last.phone}


def _send(form: VerificationForm) -> None:
    form.validate()
    photos = {}
    for photo in Photo:
        if form[photo].data:
            with refusals(form, photo):
                photos[photo] = read_image(form[photo].data.stream)
    with refusals(form):
        if photos:
            verification.keep_photos(me(), photos)
        if not form.errors:
            identity = Identity(form.legal_name.value, form.nik.value, form.birth_date.value, form.phone.value)
            verification.submit(me(), identity)


@blueprint.route("/forex/verification", methods=["GET", "POST"])
@customer_only
@upload_limit(len(Photo) * MAX_IMAGE_BYTES)
@limiter.limit("10/minute", methods=["POST"])
def show() -> ResponseReturnValue:
    last = verification.latest(me().id)
    is_verified = policy.is_verified(me())
    if is_verified or (last and last.state in verification.UNDECIDED):
        if request.method == "POST":  # otherwise a double tap
            verification.ask_for_staff_check(me())
            return redirect(url_for(".show"))
        return render(
            "verification/status.html", verification=last, is_verified=is_verified, level=policy.level_of(me())
        )
    form = VerificationForm(data=_as_typed(last))
    if form.is_submitted():
        _send(form)
        if not form.errors:
            return redirect(url_for(".show"))
    kept = verification.photos_of(verification.latest(me().id, with_draft=True))
    return render("verification/form.html", form=form, last=last, kept=kept, limit_mb=MAX_IMAGE_BYTES // 10**6)
