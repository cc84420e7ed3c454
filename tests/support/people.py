"""Users, their codes and their mail."""

import re

import pytest
from passlib.totp import TOTP

from cashier.mail import delivery
from cashier.users.invitations import add_staff, create_customer
from models.base import db
from models.users import StaffRole

PASSWORD = "contoh-kata-sandi"
TOTP_SECRET = "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP"


def new_customer(email="trader@example.com"):
    return create_customer(email, PASSWORD)


def new_staff(role=StaffRole.ADMINISTRATOR, email=None):
    return add_staff(email or f"{role}@example.com", StaffRole(role), PASSWORD, TOTP_SECRET)


def fresh_code(user):
    """Return a code that works now, even if this half minute's code has been spent."""
    user.tf_last_counter = None
    db.session.commit()
    return TOTP.from_source(user.tf_totp_secret).generate().token


def link_in(mail):
    return re.search(r"https?://\S+", mail.text)[0]


@pytest.fixture
def sent_mail(app, sandbox):
    """`sent_mail(to)` sends the outbox, and lists what has arrived."""

    def sent_mail(to=None):
        while delivery.send_due():
            pass
        return sandbox.mail(to)

    return sent_mail
