"""Authenticator codes that work once."""

from typing import cast

import segno
from flask import current_app, session
from flask_security import Totp, UserMixin
from passlib.totp import TotpMatch
from sqlalchemy import select

from cashier.web.access import visitor
from cashier.web.brand import brand
from models.base import db
from models.users import User


class OneUseTotp(Totp):
    def for_storage(self, totp_secret: str) -> str:
        """Return the secret without Flask-Security's encryption, for storing.

        In the session cookie, SECRET_KEY encrypts the secret. In its column ENCRYPTION_KEYS does, and can be rotated.
        """
        return str(self._totp.from_source(totp_secret).to_json(encrypt=False))

    def verify_totp(self, token: str, totp_secret: str, user: UserMixin, window: int = 0) -> bool:
        # Locked until commit, so that two requests cannot both spend one code.
        db.session.execute(select(User.id).where(User.id == user.id).with_for_update(key_share=True))
        db.session.refresh(user, ["tf_last_counter"])
        if totp_secret != user.tf_totp_secret:
            cast(
                User, user
            ).tf_last_counter = None  # a new secret has spent no codes; a failure here is never committed
        return super().verify_totp(token, totp_secret, user, window)

    def get_last_counter(self, user: User) -> int | None:  # type: ignore[override]
        return user.tf_last_counter

    def set_last_counter(self, user: User, tmatch: TotpMatch) -> None:  # type: ignore[override]
        user.tf_last_counter = tmatch.counter

    def get_totp_uri(self, username: str, totp_secret: str) -> str:
        issuer = brand().name.replace(":", " ")
        return str(self._totp.from_source(totp_secret).to_uri(username.replace(":", " "), issuer))

    def generate_qrcode(self, username: str, totp: str) -> str:
        return segno.make(self.get_totp_uri(username, totp)).svg_data_uri(scale=4, light="#fff")


def key_being_set_up() -> dict[str, str]:
    """Return the new key and its QR code while set-up is unfinished, so that a wrong code does not lose them."""
    if session.get("tf_state") != "validating_profile" or not session.get("tf_totp_secret"):
        return {}
    user = visitor() or db.session.scalars(select(User).filter_by(fs_uniquifier=session["tf_user_id"])).one()
    shown = current_app.extensions["security"].totp_factory.fetch_setup_values(session["tf_totp_secret"], user)
    return {"authr_qrcode": shown["image"], "authr_key": shown["key"]}
