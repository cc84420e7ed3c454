"""Flask-Security's recovery codes, stored as digests and audited."""

from typing import Any

from flask import g
from flask_babel import gettext as _
from flask_security import MfRecoveryCodesUtil

from cashier.core.errors import Refused
from cashier.db.transactions import lock, transaction
from cashier.users import recovery_codes
from cashier.users.credentials import record_change
from cashier.web.request_checks import SECOND_FACTOR_SHOWN
from models.audit import Event
from models.users import User


class HashedRecoveryCodes(MfRecoveryCodesUtil):
    def create_recovery_codes(self, user: Any) -> list[str]:
        codes = recovery_codes.new_codes()
        with transaction():
            owner = lock(User, user.id)
            if not owner.tf_totp_secret:
                raise Refused(_("Turn on two-step verification first."), status=409)
            recovery_codes.replace_all(owner, codes)
            record_change(owner, Event.RECOVERY_CODES_CREATED, owner)
        return codes

    def get_recovery_codes(self, user: Any) -> list[str]:
        """Return no codes, because a stored code cannot be shown again."""
        return []

    def check_recovery_code(self, user: Any, code: str) -> bool:
        """Check and spend the code in one step, so that two requests cannot both sign in with it."""
        with transaction():
            if is_right := user.active and recovery_codes.spend(user, code):
                record_change(user, Event.RECOVERY_CODE_USED, user)
        setattr(g, SECOND_FACTOR_SHOWN, is_right)
        return bool(is_right)

    def delete_recovery_code(self, user: Any, code: str) -> bool:
        return True  # checking the code has already spent it
