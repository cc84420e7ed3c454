"""A demo database of the last release migrates, verifies and finishes its open work. make_dump.py makes it."""

import gzip
import json
import subprocess
from contextlib import closing
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import select

from bench.inside import app_on
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.proposals import deciding
from cashier.withdrawals import approval, manual_payouts
from models.base import db
from models.deposits import Deposit
from models.investments import Investment
from models.operations import Operation
from models.proposals import Proposal
from models.users import User
from models.withdrawals import Withdrawal
from sandbox.ageing import aged
from sandbox.control import SandboxControl
from sandbox.demo.seed.passing_time import Calendar
from sandbox.demo.stack import KASIR, PROCESS_TYPES, SOURCE_FOLDER, Stack
from sandbox.server import RECORDS
from tests.support.world import wait_until

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).parent / "released"
ABOUT = json.loads((RELEASED / "about.json").read_text())
WORK = ABOUT["work"]
FINISHED = {
    Deposit: dict.fromkeys(("unpaid", "unread", "uncredited", "short", "bank_transfer"), "credited"),
    Withdrawal: {**dict.fromkeys(("sent", "approved", "first_approval", "by_hand"), "paid"), "in_doubt": "failed"},
    Investment: {"investment": "completed"},
}


def restore(stack):
    """Load the database and the stand-ins' records, with every time moved on as if they were saved just now."""
    age = timedelta(seconds=int((now() - datetime.fromisoformat(ABOUT["made_at"])).total_seconds()))
    records = RECORDS.validate_json(gzip.decompress((RELEASED / "sandbox.json.gz").read_bytes()))
    (stack.folder / "sandbox.state").write_bytes(RECORDS.dump_json(aged(records, -age)))
    with stack.postgres, psycopg.connect(stack.postgres.create_database("kasir"), autocommit=True) as connection:
        connection.execute(gzip.decompress((RELEASED / "database.sql.gz").read_bytes()))
        connection.execute("RESET search_path")
        assert connection.execute("TABLE alembic_version").fetchall() == [("0002",)]
        Calendar(connection, None)  # defines age_all
        connection.execute("CALL pg_temp.age_all(%s)", [-age])


@pytest.fixture
def upgraded(tmp_path):
    stack = Stack(tmp_path, settings=ABOUT["settings"] | {"CLOCK_SECONDS": "1"}, durable=False, seed=True, processes=())
    restore(stack)
    with stack, app_on(stack):  # entering it migrates, and points the MT5 server at the stand-in's new port
        yield stack


def verify(stack):
    done = subprocess.run([*KASIR, "verify"], env=stack.environment, cwd=SOURCE_FOLDER, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "The books hold" in done.stdout


def row(model, name):
    return db.session.scalars(select(model).filter_by(reference=WORK[name])).one()


def unfinished():
    """Return the state of each piece of work, and of each balance operation, that has not reached its end."""
    states = dict(db.session.execute(select(Operation.comment, Operation.state).filter_by(finished_at=None)).all())
    for model, ends in FINISHED.items():
        for name, end in ends.items():
            if (state := db.session.scalar(select(model.state).filter_by(reference=WORK[name]))) != end:
                states[name] = state
    return states


def decide_as_staff():
    staff = db.session.scalars(select(User).where(User.email.in_(("admin@example.com", "finance@example.com"))))
    administrator, finance = sorted(staff, key=lambda user: user.email)

    # Finance gave the first approval before the upgrade. It must still count, and only once.
    with pytest.raises(Refused):
        approval.approve(row(Withdrawal, "first_approval").id, finance)
    assert row(Withdrawal, "first_approval").state == "held"
    approval.approve(row(Withdrawal, "first_approval").id, administrator)
    assert row(Withdrawal, "first_approval").state == "approved"

    manual_payouts.mark_paid(row(Withdrawal, "by_hand").id, "CONTOH-KELUAR-1", finance)

    proposal_ids = db.session.scalars(select(Proposal.id).filter_by(state="open")).all()
    assert len(proposal_ids) == 6  # an adjustment, a remedy, a bank transfer, an investment result, two payouts
    for proposal_id in proposal_ids:
        assert deciding.describe(db.session.get_one(Proposal, proposal_id)).title
        deciding.confirm(proposal_id, administrator)
        assert db.session.get_one(Proposal, proposal_id).state == "confirmed"


def test_the_released_database_migrates_verifies_and_finishes_its_open_work(upgraded):
    verify(upgraded)
    assert unfinished().keys() >= WORK.keys()
    with closing(SandboxControl(upgraded.sandbox_url)) as sandbox:
        deals_before, payouts_before = len(sandbox.deals()), len(sandbox.payouts())
        decide_as_staff()
        for process_type in PROCESS_TYPES:
            upgraded.start(process_type)
        upgraded.wait_until_healthy()
        sandbox.set_payouts(delay_seconds=0)
        for payout in sandbox.payouts():
            if payout.status == "pending":
                sandbox.finish_payout(payout.id, "succeeded")
        sandbox.pay(WORK["unpaid"])
        try:
            wait_until(lambda: not unfinished(), 90)
        except TimeoutError:
            pytest.fail(f"still open: {unfinished()}")

        new_deals = {deal.comment[4:14]: deal.amount for deal in sandbox.deals(skip=deals_before)}
        assert len(sandbox.deals()) - deals_before == len(new_deals) == 8  # those below, and the adjustment
        for name in FINISHED[Deposit]:
            assert new_deals.pop(WORK[name]) == row(Deposit, name).amount
        assert new_deals.pop(WORK["in_doubt"]) == Decimal(51)  # the amount and its fee come back
        assert new_deals.pop(WORK["investment"]) == Decimal("42.50")
        assert list(new_deals.values()) == [Decimal(1)]
        assert len(sandbox.payouts()) - payouts_before == 2  # the approved one, and the one with a first approval
    verify(upgraded)
