"""Flask-Security's settings, and which of its views are open to whom."""

from datetime import timedelta
from pathlib import Path
from typing import Any, NoReturn

from flask import Flask, Response, abort
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_security import Security
from flask_security.views import logout
from passlib.exc import PasswordSizeError

from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.users import recovery_codes
from cashier.users.credentials import AUTHENTICATOR, end_sessions
from cashier.web import link_sessions
from cashier.web.access import me, public, signed_in, visitor
from cashier.web.errors import error_page
from cashier.web.forms import render
from cashier.web.sign_in import forms, records
from cashier.web.sign_in.messages import MESSAGES
from cashier.web.sign_in.recovery import HashedRecoveryCodes
from cashier.web.sign_in.second_factor import OneUseTotp, key_being_set_up
from cashier.web.sign_in.throttles import throttled
from models.base import db
from models.users import Role, User

SHORTEST_PASSWORD = 10
CONFIG = {
    **dict.fromkeys(("REGISTERABLE", "CONFIRMABLE", "RECOVERABLE", "CHANGEABLE", "CHANGE_EMAIL", "TWO_FACTOR"), True),
    "RETURN_GENERIC_RESPONSES": True,
    "API_ENABLED_METHODS": ["session"],
    "DATETIME_FACTORY": now,
    "STATIC_FOLDER": None,
    "CLI_USERS_NAME": None,  # these commands would bypass the audit trail
    "CLI_ROLES_NAME": None,
    "I18N_DOMAIN": "messages",
    # Argon2 salts each hash itself. With no second salt, SECRET_KEY can change without locking everyone out.
    "PASSWORD_SCHEMES": ["argon2"],
    "PASSWORD_SINGLE_HASH": True,
    "PASSWORD_HASH_PASSLIB_OPTIONS": {"argon2__memory_cost": 19456, "argon2__rounds": 2, "argon2__parallelism": 1},
    "PASSWORD_LENGTH_MIN": SHORTEST_PASSWORD,
    "PASSWORD_CONFIRM_REQUIRED": False,
    "HASHING_SCHEMES": ["hex_sha256"],  # only for fingerprints inside signed links
    "FRESHNESS": timedelta(minutes=5),
    "FRESHNESS_GRACE_PERIOD": timedelta(0),
    "TWO_FACTOR_ENABLED_METHODS": [AUTHENTICATOR],
    "TWO_FACTOR_IMPLEMENTATIONS": {"code": "flask_security.twofactor.CodeTfPlugin"},
    "TWO_FACTOR_AUTHENTICATOR_VALIDITY": 30,
    "TWO_FACTOR_RESCUE_EMAIL": False,
    "MULTI_FACTOR_RECOVERY_CODES": True,
    "TOTP_ISSUER": "Kasir",
    # The mail job renders mail, and records.py announces changes.
    "EMAIL_PLAINTEXT": False,
    "EMAIL_HTML": False,
    "SEND_PASSWORD_CHANGE_EMAIL": False,
    "SEND_PASSWORD_RESET_NOTICE_EMAIL": False,
    "POST_LOGOUT_VIEW": "/login",
    "POST_REGISTER_VIEW": "/login",
    "POST_CHANGE_EMAIL_VIEW": "/login",
    "CHANGE_EMAIL_ERROR_VIEW": "/profile",
    "POST_CHANGE_VIEW": "/profile",
    "POST_VERIFY_VIEW": "/profile",
    "TWO_FACTOR_POST_SETUP_VIEW": "/profile",
    **{f"MSG_{name}": message for name, message in MESSAGES.items()},
}
PUBLIC_VIEWS = (
    "login",
    "logout",
    "register",
    "send_confirmation",
    "confirm_email",
    "forgot_password",
    "reset_password",
    "change_email_confirm",
    "two_factor_setup",
    "two_factor_token_validation",
    "mf_recovery",
)
SIGNED_IN_VIEWS = ("verify", "change_password", "change_email", "mf_recovery_codes")
# No code is ever mailed. The set-up link is not tied to a user, so set-up goes through the session instead.
UNUSED_VIEWS = ("two_factor_rescue", "two_factor_setup_validate", "tf_select")


class KasirSecurity(Security):
    def _check_modules(self, module: str, config_name: str) -> Any:
        return module == "qrcode" or super()._check_modules(module, config_name)  # type: ignore[no-untyped-call]


@public
def _not_offered(**path_values: object) -> NoReturn:
    abort(404)


def _sign_out() -> ResponseReturnValue:
    """Sign the user out everywhere.

    A session lives in its cookie, so only ending all of them stops a copy from working.
    """
    link_sessions.end()
    if user := visitor():
        with transaction():
            end_sessions(user)
    return logout()


def _password_too_long(error: Exception) -> Response:
    return error_page(422, _("This could not be done"), _("This password is too long."))


def init_app(app: Flask) -> None:
    own = {"TOTP_SECRETS": {"1": app.secret_key}, "I18N_DIRNAME": [str(Path(app.root_path, "translations"))]}
    app.config.update({f"SECURITY_{name}": value for name, value in (CONFIG | own).items()})
    security = KasirSecurity(
        app,
        records.Datastore(db, User, Role),
        login_form=forms.SignInForm,
        register_form=forms.RegisterForm,
        forgot_password_form=forms.ForgotForm,
        two_factor_verify_code_form=forms.CodeForm,
        two_factor_setup_form=forms.SetupForm,
        two_factor_rescue_form=forms.RescueForm,
        mf_recovery_form=forms.RecoveryForm,
        mail_util_cls=records.Outbox,
        totp_cls=OneUseTotp,
        mf_recovery_codes_util_cls=HashedRecoveryCodes,
        render_template=render,  # type: ignore[arg-type]
    )
    security.want_json(lambda request: False)
    security.login_manager.request_loader(lambda request: None)  # no API tokens
    security.mf_recovery_codes_context_processor(lambda: {"codes_left": recovery_codes.count_left(me())})
    security.tf_token_validation_context_processor(key_being_set_up)
    records.listen(app)
    app.register_error_handler(PasswordSizeError, _password_too_long)

    views = app.view_functions
    views["security.logout"] = _sign_out
    for names, mark in ((PUBLIC_VIEWS, public), (SIGNED_IN_VIEWS, signed_in)):
        for name in names:
            views[f"security.{name}"] = mark(throttled(name, views[f"security.{name}"]))
    views.update({f"security.{name}": _not_offered for name in UNUSED_VIEWS})
