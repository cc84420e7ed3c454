"""The unique code (kode unik) that is added to a transfer's amount, so that the amount identifies its request."""

import secrets
from datetime import timedelta

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db.locks import Lock, acquire
from models.bank_transfers import BankTransfer
from models.base import db

REQUEST_LIFE = timedelta(days=4)  # banks date a Friday night's transfer on the Monday
CODE_RESTS = timedelta(days=7)  # after its request expires, so that a late transfer is not taken for another's
CODE_RANGES = (range(1, 1_000), range(1_000, 10_000))  # four digits only when a popular amount has used up three


def unused_code(amount_idr: int) -> int:
    """Return a code that gives an amount no other recent request has. The caller stores it in this transaction."""
    acquire(Lock.TRANSFER_CODES)
    coded = BankTransfer.coded_amount_idr
    for codes in CODE_RANGES:
        in_use = (
            coded.between(amount_idr + codes[0], amount_idr + codes[-1]),
            BankTransfer.expires_at > now() - CODE_RESTS,
        )
        taken = set(db.session.scalars(select(coded).where(*in_use)))
        # A round amount is one that anybody might send.
        if free := [code for code in codes if amount_idr + code not in taken and (amount_idr + code) % 100]:
            return secrets.choice(free)
    raise Refused(_("Many people are sending that amount just now. Enter a different one."), "amount")
