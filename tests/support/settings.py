"""Helpers for the tests of verification, settings and staff."""

from io import BytesIO

import pytest
from click.testing import CliRunner
from PIL import Image
from sqlalchemy import select

from app import cli
from models.audit import AuditEntry
from models.base import db
from tests.support.people import new_staff


def picture(colour="red", size=(320, 200)):
    """Return a picture for a file field."""
    file = BytesIO()
    Image.new("RGBA", size, colour).save(file, "PNG")
    file.seek(0)
    return file, "picture.png"


def audited(event):
    return db.session.scalars(select(AuditEntry).where(AuditEntry.event == event).order_by(AuditEntry.id)).all()


def run_kasir(*arguments, expect=0):
    """Run a `kasir` command in this process, on the test's app."""
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert result.exit_code == expect, result.output
    db.session.expire_all()
    return result.output


@pytest.fixture
def administrator(sign_in):
    """A client that is signed in as an administrator."""
    return sign_in(new_staff())
