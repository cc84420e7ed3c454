"""Flask-Security's messages in Kasir's words. It translates them itself."""


def N_(text: str) -> str:
    """Mark a string for the translation check."""
    return text


_BAD_LINK = (N_("This link has expired or has already been used. Ask for a new one."), "error")
_MAYBE_SENT = (N_("If %(email)s has an account that needs it, a link is on its way there."), "success")
_NOT_AVAILABLE = (N_("This option is not available."), "error")
_SIGN_IN_AGAIN = (N_("Your session has ended. Sign in again."), "info")

MESSAGES = {
    "API_ERROR": _BAD_LINK,
    "CHANGE_EMAIL_EXPIRED": _BAD_LINK,
    "CONFIRMATION_EXPIRED": _BAD_LINK,
    "INVALID_CONFIRMATION_TOKEN": _BAD_LINK,
    "INVALID_RESET_PASSWORD_TOKEN": _BAD_LINK,
    "PASSWORD_RESET_EXPIRED": _BAD_LINK,
    "CONFIRMATION_REQUEST": _MAYBE_SENT,
    "PASSWORD_RESET_REQUEST": _MAYBE_SENT,
    "INVALID_REDIRECT": _NOT_AVAILABLE,
    "TWO_FACTOR_METHOD_NOT_AVAILABLE": _NOT_AVAILABLE,
    "TWO_FACTOR_PERMISSION_DENIED": _SIGN_IN_AGAIN,
    "UNAUTHENTICATED": _SIGN_IN_AGAIN,
    "GENERIC_AUTHN_FAILED": (N_("The email address or the password is wrong."), "error"),
    "CONFIRM_REGISTRATION": (N_("One more step: open the link that we sent to %(email)s."), "success"),
    "EMAIL_CONFIRMED": (N_("Your email address is confirmed. You can sign in."), "success"),
    "ALREADY_CONFIRMED": (N_("Your email address is confirmed. You can sign in."), "success"),
    "EMAIL_NOT_PROVIDED": (N_("Enter an email address, such as name@example.com."), "error"),
    "PASSWORD_NOT_PROVIDED": (N_("Enter a password."), "error"),
    "PASSWORD_INVALID_LENGTH": (N_("Use at least %(length)s characters."), "error"),
    "INVALID_PASSWORD": (N_("This is not your current password."), "error"),
    "RETYPE_PASSWORD_MISMATCH": (N_("The two passwords differ."), "error"),
    "PASSWORD_IS_THE_SAME": (N_("The new password must differ from this one."), "error"),
    "PASSWORD_CHANGE": (N_("Your password is changed, and your other devices are signed out."), "success"),
    "PASSWORD_RESET_NO_LOGIN": (N_("Your password is set. Sign in with it."), "success"),
    "REAUTHENTICATION_REQUIRED": (N_("For your safety, enter your password again."), "info"),
    "REAUTHENTICATION_SUCCESSFUL": (N_("Thank you. You can continue."), "success"),
    "CHANGE_EMAIL_SENT": (N_("One more step: open the link that we sent to %(email)s."), "success"),
    "CHANGE_EMAIL_CONFIRMED": (N_("Your email address is changed. Sign in with the new one."), "success"),
    "TWO_FACTOR_INVALID_TOKEN": (N_("This code is wrong or already used. Wait for the next one."), "error"),
    "INVALID_RECOVERY_CODE": (N_("This recovery code is wrong or already used."), "error"),
    "TWO_FACTOR_LOGIN_SUCCESSFUL": (N_("You are signed in."), "success"),
    "TWO_FACTOR_CHANGE_METHOD_SUCCESSFUL": (N_("Two-step verification is on."), "success"),
    "TWO_FACTOR_DISABLED": (N_("Two-step verification is off."), "success"),
}
