"""The audit entries and mail that Flask-Security's changes cause, committed together with those changes."""

import time
from collections.abc import Callable
from typing import Any, cast

import flask_login
from flask import Flask, Response, after_this_request, g, session
from flask_security import MailUtil, SQLAlchemyUserDatastore, signals
from flask_security.mail_util import EmailValidateException
from flask_security.proxies import _datastore, _security

from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.customers import consent
from cashier.db import audit
from cashier.db.transactions import transaction
from cashier.mail import outbox
from cashier.parsing.identity import read_email
from cashier.users.credentials import end_sessions, record_change
from cashier.web import language, link_sessions
from cashier.web.access import visitor
from cashier.web.request_checks import SECOND_FACTOR_SHOWN, SEEN_AT
from cashier.web.sign_in import known_browsers
from cashier.web.sign_in.second_factor import OneUseTotp
from models.audit import Event
from models.users import User

# Maps each Flask-Security template to Kasir's template and the path of its link.
MAILS = {
    "welcome": ("confirm_email", "/confirm/{confirmation_token}"),
    "confirmation_instructions": ("confirm_email", "/confirm/{confirmation_token}"),
    "reset_instructions": ("reset_password", "/reset/{reset_token}"),
    # Send a reset link, never a confirmation link: an unconfirmed account's password may be a stranger's.
    "welcome_existing": ("already_registered", "/reset/{reset_token}"),
    "change_email_instructions": ("confirm_new_email", "/change-email/{token}"),
}


def _with_commit(record: Callable[[], object]) -> None:
    g.setdefault("sign_in_records", []).append(record)

    @after_this_request
    def commit(response: Response) -> Response:  # the views that only send mail do not commit for themselves
        if g.get("sign_in_records"):
            cast(Datastore, _datastore).commit()
        return response


class Datastore(SQLAlchemyUserDatastore):
    def commit(self) -> None:
        with transaction():
            for record in g.pop("sign_in_records", []):
                record()

    def tf_set(self, user: Any, primary_method: str, totp_secret: str | None = None, phone: str | None = None) -> None:
        if totp_secret and totp_secret != user.tf_totp_secret:
            self._replace_second_factor(
                user, primary_method, cast(OneUseTotp, _security.totp_factory).for_storage(totp_secret)
            )

    def tf_reset(self, user: Any) -> None:
        if user.tf_totp_secret:
            self._replace_second_factor(user, None, None)

    def _replace_second_factor(self, user: User, method: str | None, secret: str | None) -> None:
        user.tf_primary_method, user.tf_totp_secret = method, secret
        end_sessions(user)
        if signed_in := visitor():
            flask_login.login_user(signed_in)  # only this session stays signed in
        _with_commit(lambda: record_change(user, Event.SECOND_FACTOR_CHANGED, user, enabled=bool(secret)))


class Outbox(MailUtil):
    def send_mail(self, template: str, subject: str, recipient: str, *_: Any, **context: Any) -> None:  # type: ignore[override]
        name, path = MAILS[template.rpartition("/")[2]]
        _with_commit(lambda: outbox.queue_private(context["user"].id, name, recipient, path=path.format(**context)))

    def normalize(self, email: str) -> str:
        try:
            return read_email(email)
        except Refused as refusal:
            raise EmailValidateException(refusal.message) from None

    validate = normalize


def _registered(app: Flask, user: User, **_: object) -> None:
    user.language = language.current()
    _with_commit(lambda: audit.record(Event.REGISTERED, user, customer_id=user.id))
    _with_commit(lambda: consent.record(user, g.accepted_versions))


def _signed_in(app: Flask, user: User, authn_via: list[str] | None, **_: object) -> None:
    if authn_via == ["change"]:
        return  # the same session, carried over a password change
    session.pop(link_sessions.LINK, None)
    known_browsers.remember(user)
    session[SEEN_AT] = time.time()
    session[SECOND_FACTOR_SHOWN] = g.get(SECOND_FACTOR_SHOWN, False)
    user.language = session.pop(language.CHOSEN_BEFORE_SIGN_IN, user.language)
    language.follow(user)
    language.remember(user.language)
    _with_commit(lambda: audit.record(Event.SIGNED_IN, user, customer_id=user.id))


def _code_confirmed(app: Flask, **_: object) -> None:
    setattr(g, SECOND_FACTOR_SHOWN, True)


def _password_changed(app: Flask, user: User, **_: object) -> None:
    known_browsers.remember(user)
    _with_commit(lambda: record_change(user, Event.PASSWORD_CHANGED, user))


def _password_reset(app: Flask, user: User, **_: object) -> None:
    user.confirmed_at = user.confirmed_at or now()  # following the mailed link proves the address
    _password_changed(app, user)


def _email_changed(app: Flask, user: User, old_email: str, **_: object) -> None:
    end_sessions(user)  # this also voids any reset link in the old mailbox

    def record() -> None:
        record_change(user, Event.EMAIL_CHANGED, user, old_email=old_email, email=user.email)
        outbox.queue_private(user.id, "credentials_changed", old_email, event=Event.EMAIL_CHANGED, at=now())

    _with_commit(record)


def listen(app: Flask) -> None:
    signals.user_registered.connect(_registered, app)
    signals.user_authenticated.connect(_signed_in, app)
    signals.tf_code_confirmed.connect(_code_confirmed, app)
    signals.password_changed.connect(_password_changed, app)
    signals.password_reset.connect(_password_reset, app)
    signals.change_email_confirmed.connect(_email_changed, app)
