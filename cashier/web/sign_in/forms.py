"""Where Kasir's sign-in forms differ from Flask-Security's."""

from contextlib import suppress
from typing import Any

from flask import g
from flask_babel import gettext as _
from flask_babel import lazy_gettext as _l
from flask_security import ForgotPasswordForm, LoginForm, RegisterFormV2, TwoFactorVerifyCodeForm
from flask_security.forms import TwoFactorRescueForm, TwoFactorSetupForm
from flask_security.recovery_codes import MfRecoveryForm
from wtforms import RadioField, SelectChoice, StringField
from wtforms.validators import DataRequired

from cashier.core.errors import Refused
from cashier.parsing.identity import read_email
from cashier.users.credentials import AUTHENTICATOR, lock_email
from cashier.web.consent_fields import ConsentFields


class SignInForm(LoginForm):
    remember = None  # type: ignore[assignment]

    def validate(self, **options: Any) -> bool:
        if super().validate(**options):
            return True
        if self.requires_confirmation:  # the password was right, so the real cause gives nothing away
            self.email.errors = []
            self.form_errors.append(_("Confirm your email address first, with the link that we sent you."))
        return False


class RegisterForm(ConsentFields, RegisterFormV2):
    def validate(self, **options: Any) -> bool:
        with suppress(Refused):
            lock_email(read_email(self.email.data or ""))
        is_valid = super().validate(**options)
        g.accepted_versions = getattr(self, "accepted_versions", {})  # recorded when the new user is committed
        return is_valid


class ForgotForm(ForgotPasswordForm):
    def validate(self, **options: Any) -> bool:
        """Validate the form, and let an unconfirmed address reset too: following the link proves the address."""
        is_valid = super().validate(**options)
        if self.requires_confirmation:
            self.email.errors = []
        return is_valid or self.requires_confirmation


class CodeForm(TwoFactorVerifyCodeForm):
    code = StringField(_l("Six-digit code"), [DataRequired(_l("Enter the code from your authenticator app."))])


# Flask-Security gives the choices of these two forms as tuples, which WTForms has deprecated.
class SetupForm(TwoFactorSetupForm):
    setup = RadioField(choices=[SelectChoice(name, name) for name in (AUTHENTICATOR, "disable")], validate_choice=False)


class RescueForm(TwoFactorRescueForm):
    """A form that Flask-Security builds for the page that asks for the code. Kasir never shows it."""

    help_setup = RadioField(choices=[])


class RecoveryForm(MfRecoveryForm):
    code = StringField(_l("Recovery code"), [DataRequired(_l("Enter one of your recovery codes."))])
