"""The upgrade finds who has had each login, and sends reused logins and implausible rates to review."""

import json
from decimal import Decimal

import pytest
from flask_migrate import upgrade
from sqlalchemy import text

from app import create_app
from cashier.accounts import reviews
from cashier.core.errors import Refused
from cashier.db.transactions import lock, transaction
from cashier.remedies import applying
from cashier.withdrawals import approval
from models.accounts import Account
from models.base import db
from models.deposits import DepositState
from models.reviews import ReviewKind
from models.withdrawals import WithdrawalState

STAFF, ANI, BUDI, CITRA, DEWI, EKO = range(1, 7)
ROWS = """
INSERT INTO users (id, email, fs_uniquifier) SELECT n, 'user' || n || '@example.com', n FROM generate_series(1, 6) n;
INSERT INTO servers (id, name) VALUES (1, 'Kasir-Live');
INSERT INTO accounts (id, customer_id, type, server_id, login, deleted_at, fixed_rate) VALUES
    (1, 2, 'LIVE', 1, '102', NULL, 10000),   -- had 101 until staff changed it
    (2, 3, 'LIVE', 1, '101', NULL, 10),
    (3, 4, 'LIVE', 1, '103', now(), 10),
    (4, NULL, 'LIVE', 1, '0103', NULL, NULL),
    (5, 5, 'LIVE', 1, '105', NULL, 1000000), -- a typo, 104, was corrected while it was in the pool
    (7, 6, 'DEMO', 1, '106', NULL, NULL),    -- waited, and took the login of row 6, which is gone
    (8, NULL, 'LIVE', 1, '104', NULL, NULL);
"""
TRAIL = [
    ("account_edited", STAFF, ANI, {"account_id": 1, "changes": {"login": ["101", "102"]}}),
    ("account_claimed", BUDI, BUDI, {"account_id": 2, "login": "101"}),
    ("account_edited", STAFF, None, {"account_id": 5, "changes": {"login": ["104", "105"]}}),
    ("account_claimed", DEWI, DEWI, {"account_id": 5, "login": "105"}),
    ("account_claimed", CITRA, CITRA, {"account_id": 6, "login": "106"}),
    ("account_edited", STAFF, None, {"account_id": 6, "changes": {"customer_id": [CITRA, None]}}),
    ("account_claimed", None, EKO, {"account_id": 7, "login": "106"}),
]


@pytest.fixture
def rows_after_upgrade(app, postgres_server, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", postgres_server.create_database("logins_upgrade"))
    with create_app().app_context():
        upgrade(revision="0002")
        db.session.execute(text(ROWS))
        insert = text("INSERT INTO audit_entries (event, actor_id, customer_id, details) VALUES (:a, :b, :c, :d)")
        for event, actor_id, customer_id, details in TRAIL:
            db.session.execute(insert, {"a": event, "b": actor_id, "c": customer_id, "d": json.dumps(details)})
        db.session.commit()
        upgrade()
        yield lambda query: set(map(tuple, db.session.execute(text(query))))
        db.session.remove()
        db.engine.dispose()


def test_the_upgrade_fills_the_history_and_opens_the_items(rows_after_upgrade):
    assert rows_after_upgrade("SELECT login, customer_id FROM login_owners") == {
        *[("101", ANI), ("101", BUDI), ("102", ANI), ("103", CITRA), ("105", DEWI), ("106", CITRA), ("106", EKO)]
    }
    assert rows_after_upgrade("SELECT kind, (evidence ->> 'account_id')::int FROM review_items") == {
        *[("login_reused", 2), ("login_reused", 4), ("login_reused", 7)],
        *[("wrong_fixed_rate", 2), ("wrong_fixed_rate", 5)],
    }
    assert rows_after_upgrade("SELECT id, problem FROM accounts WHERE problem IS NOT NULL") == {(4, "used_before")}
    assert rows_after_upgrade("SELECT id FROM accounts WHERE blocker = 'rate'") == {(2,), (5,)}
    assert rows_after_upgrade("SELECT id, set_up_by_id FROM accounts WHERE login_source = 'one_person'") == {(1, STAFF)}


def as_the_upgrade_leaves_it(account, kind, **evidence):
    with transaction():
        reviews.send_to_review(lock(Account, account.id), kind, **evidence)


def test_money_at_an_implausible_rate_waits_until_two_people_have_corrected_it(world, sign_in, confirm_all):
    account, staff = world.new_account(fixed_rate=10_000), sign_in(world.staff)
    world.deposit(1_000_000, account=account)
    withdrawal, unpaid, uncredited = (
        world.withdraw(40, account=account),
        *(world.start_deposit(account=account) for _ in "ab"),
    )
    world.pay(uncredited.reference)
    world.run_jobs("payments")
    as_the_upgrade_leaves_it(account, ReviewKind.WRONG_FIXED_RATE, fixed_rate=10_000)

    world.pay(unpaid.reference)
    world.run_jobs()
    with pytest.raises(Refused, match="under review"):
        approval.approve(withdrawal.id, world.staff)
    assert (unpaid.state, uncredited.state) == (DepositState.REVIEW, DepositState.PAID)
    assert [deal.amount for deal in world.deals(account)] == [100, -40]

    staff.submit(f"/admin/withdrawals/{withdrawal.reference}", "Reject and refund", reason="Wrong rate")
    applying.reverse_deposit(uncredited.reference, "Wrong rate", world.staff)
    world.run_jobs()
    assert withdrawal.state is WithdrawalState.REJECTED
    staff.submit(f"/admin/forex/account/{account.id}/rate?fixed_rate=12500", "Propose the correction", reason="A typo")
    confirm_all()
    world.run_jobs()
    assert (account.blocker, world.sandbox.account(int(account.login)).balance) == (None, Decimal(80))


def test_a_new_password_settles_a_reused_login(world, sign_in):
    as_the_upgrade_leaves_it(world.account, ReviewKind.LOGIN_REUSED, former_owners="first@example.com")
    assert world.deposit().state is DepositState.CREDITED  # no amount is in doubt
    page = f"/admin/review/{world.open_items()[0].id}"
    sign_in(world.staff).submit(page, "Set a new trading password", reason="Reused")
    world.run_jobs("trading_passwords")
    assert world.sandbox.account(int(world.account.login)).password == world.account.password != "Trader#123"
    assert world.open_items() == []
