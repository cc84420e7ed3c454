"""Closes, and a broker whose providers' opening balances have been entered."""

import json
from datetime import timedelta
from decimal import Decimal

import pytest
from click.testing import CliRunner
from sqlalchemy import select, text

from app import cli
from cashier.accounting import closing, opening
from cashier.core.times import now
from cashier.db.transactions import transaction
from models.accounting import LoginReading
from models.alarms import Alarm
from models.base import db

OPENING_IDR = 20_000_000


@pytest.fixture
def opened(world):
    """Xendit and Iris each hold Rp 20 million, and the ledger knows it."""
    for provider in ("xendit", "midtrans"):
        world.sandbox.set_balance(provider, OPENING_IDR)
        proposal = opening.propose(provider, Decimal(OPENING_IDR), now() - timedelta(hours=1), "Dashboard", world.staff)
        opening.confirm(proposal.id, world.second_staff)
    return world


def run_close(exit_code=0):
    """Run `kasir close`, and return its last line as JSON."""
    result = CliRunner().invoke(cli, ["close"])
    assert result.exit_code == exit_code, (result.output, result.exception)
    return json.loads(result.stdout.splitlines()[-1])


def close_the_night():
    """Take a nightly close, whatever the time and however many there have been."""
    return closing.take(is_interim=False)


def reading_of(close, login):
    db.session.rollback()
    return db.session.scalars(select(LoginReading).filter_by(close_id=close.id, login=int(login))).one()


def figures(close):
    db.session.rollback()
    return {(line.part, line.source, line.currency): line.amount for line in closing.lines_of(close)}


def alarm_kinds(world):
    return {alarm.kind for alarm in world.all(Alarm, Alarm.cleared_at.is_(None))}


def move_back(table, days, *columns):
    """Make rows older, past the triggers that keep them from changing."""
    changes = ", ".join(f"{column} = {column} - interval '{days} days'" for column in columns or ["created_at"])
    with transaction():
        db.session.execute(text(f"SET LOCAL session_replication_role = replica; UPDATE {table} SET {changes}"))
