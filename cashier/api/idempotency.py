"""Running a POST once for each Idempotency-Key, and giving every repeat the first answer.

A refused request has changed nothing, so it is not stored and its Idempotency-Key stays free.
"""

import hashlib
import json
import re
import time
from collections.abc import Callable
from typing import Any

from flask import request
from flask_babel import gettext as _
from sqlalchemy import delete, select, update
from sqlalchemy.dialects.postgresql import insert

from cashier.api.authentication import current_key
from cashier.core.errors import Refused
from cashier.core.times import in_seconds, now
from cashier.db.transactions import transaction
from models.api import ApiRequest
from models.base import db

HEADER = "Idempotency-Key"
PATTERN = "^[!-~]{1,255}$"
RUNNING_SECONDS = 30  # longer than any request, so a request that has held its claim this long has died
PATIENCE_SECONDS = 2.0  # how long a repeat waits for the first request's answer
POLL_SECONDS = 0.05

Answer = tuple[Any, bool]  # the JSON, and whether it was stored by an earlier request


def given_key() -> str:
    given = request.headers.get(HEADER, "")
    if not re.fullmatch(PATTERN, given):
        message = _("Send an Idempotency-Key header of up to 255 visible ASCII characters, such as a UUID.")
        raise Refused(message, status=400, code="idempotency_key_required")
    return given


def token() -> str:
    """Return the one-use token that this request stands for, as a form's would. Every repeat has the same token."""
    return hashlib.sha256(f"{current_key().digest}\n{given_key()}".encode()).hexdigest()


def in_one_transaction(work: Callable[[], Any]) -> Answer:
    """Commit the work and its answer together. A concurrent repeat waits on the claim's unique index."""
    with transaction():
        claim = _claim()
        if claim.answer is not None:
            return json.loads(claim.answer), True
        answer = work()
        claim.answer = _stored_form(answer)
        return answer, False


def around(work: Callable[[], Any]) -> Answer:
    """Run work that commits by itself. After a crash it runs again, so it must find its earlier result by `token()`."""
    claim = _wait_for_turn()
    if claim.answer is not None:
        return json.loads(claim.answer), True
    unanswered = (ApiRequest.id == claim.id, ApiRequest.answer.is_(None))
    try:
        answer = work()
    except Exception:
        db.session.rollback()
        with transaction():
            db.session.execute(delete(ApiRequest).where(*unanswered))
        raise
    with transaction():
        db.session.execute(
            update(ApiRequest).where(*unanswered).values(answer=_stored_form(answer), running_until=None)
        )
    return answer, False


def _stored_form(answer: Any) -> str:
    return json.dumps(answer, separators=(",", ":"))


def _wait_for_turn() -> ApiRequest:
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while True:
        with transaction():
            claim = _claim()
            if claim.answer is not None:
                return claim
            if claim.running_until is None or claim.running_until < now():
                claim.running_until = in_seconds(RUNNING_SECONDS)
                return claim
        if time.monotonic() > give_up_at:
            message = _("The first request with this Idempotency-Key is still running. Repeat it in a moment.")
            raise Refused(message, status=409, code="request_in_progress")
        time.sleep(POLL_SECONDS)


def _claim() -> ApiRequest:
    """Insert this request's row unless it is there, and lock it until commit."""
    body = json.dumps(request.get_json(silent=True), sort_keys=True)
    fingerprint = hashlib.sha256(f"{request.path}\n{body}".encode()).hexdigest()
    claiming = (
        insert(ApiRequest)
        .values(api_key_id=current_key().id, idempotency_key=given_key(), fingerprint=fingerprint)
        .on_conflict_do_update(
            index_elements=["api_key_id", "idempotency_key"], set_={"fingerprint": ApiRequest.fingerprint}
        )
        .returning(ApiRequest)
    )
    claim: ApiRequest = db.session.scalars(
        select(ApiRequest).from_statement(claiming).execution_options(populate_existing=True)
    ).one()
    if claim.fingerprint != fingerprint:
        raise Refused(_("This Idempotency-Key has been used for another request."), code="idempotency_key_reused")
    return claim
