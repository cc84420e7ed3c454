"""One-use codes that stand in for a lost authenticator. Callers open the transaction.

Only a digest of each code is stored. Its key is the authenticator's secret, which is encrypted, so a copy of the
database does not help to guess a code.
"""

import hmac
import re
import secrets

from sqlalchemy import delete, func, select

from cashier.core.references import ALPHABET
from models.base import db
from models.recovery_codes import RecoveryCode
from models.users import User

COUNT = 10
_MISREAD = str.maketrans("OIL", "011")


def new_codes() -> list[str]:
    """Return codes such as `7K2M-9QX4-RB3D`, of 60 bits each."""
    return ["-".join("".join(secrets.choice(ALPHABET) for _ in range(4)) for _ in range(3)) for _ in range(COUNT)]


def replace_all(user: User, codes: list[str]) -> None:
    db.session.execute(delete(RecoveryCode).filter_by(user_id=user.id))
    db.session.add_all(RecoveryCode(user_id=user.id, digest=_digest(user, code)) for code in codes)


def spend(user: User, typed: str) -> bool:
    """Use up a code. Return False if it is wrong or already used. Of two requests with one code, only one gets True."""
    spent = delete(RecoveryCode).filter_by(user_id=user.id, digest=_digest(user, typed)).returning(RecoveryCode.id)
    return db.session.scalar(spent) is not None


def count_left(user: User) -> int:
    return db.session.scalar(select(func.count()).select_from(RecoveryCode).filter_by(user_id=user.id)) or 0


def _digest(user: User, typed: str) -> str:
    code = re.sub("[^0-9A-Z]", "", typed.upper()).translate(_MISREAD)
    return hmac.new((user.tf_totp_secret or "").encode(), code.encode(), "sha256").hexdigest()
