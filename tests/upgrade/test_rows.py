"""What the migrations do to single rows of the released database. Each case first edits the rows that it needs."""

import gzip
from pathlib import Path

import psycopg
import pytest
from flask_migrate import upgrade

from app import create_app
from models.base import db

DUMP = Path(__file__).parent / "released" / "database.sql.gz"
SHORT_AND_CREDITED, POLL_HAS_ENDED = "2BY8EFQGHT", "YXAK138E4Z"
EDITS = f"""
CREATE TABLE called_off AS
SELECT id, (ARRAY['Wrong name', '', NULL])[row_number() OVER (ORDER BY id)] AS reason
FROM withdrawals WHERE state = 'paid' ORDER BY id LIMIT 3;
UPDATE withdrawals SET cancel_requested = true, reason = called_off.reason
FROM called_off WHERE called_off.id = withdrawals.id;

INSERT INTO provider_events (provider, subject, event, subject_id, body) VALUES
    ('midtrans', 'payout', 'failed', 'with-code', '{{"status": "failed", "error_code" : "016"}}'),
    ('midtrans', 'payout', 'failed', 'without-code', '{{"status": "failed"}}'),
    ('xendit', 'payout', 'failed', 'other-provider', '{{"error_code": "016"}}');

INSERT INTO debts (reference, customer_id, account_id, amount, currency, state)
SELECT reference, customer_id, account_id, amount, 'USD', 'open' FROM deposits WHERE reference = '{SHORT_AND_CREDITED}';

INSERT INTO review_items (kind, cause, reference, evidence)
VALUES ('amount_differs', 'partly refunded', '{POLL_HAS_ENDED}', '{{"error": "partial_refund"}}');

CREATE TABLE chosen AS
SELECT (SELECT min(id) FROM accounts WHERE type = 'LIVE' AND keeper = 'mt5' AND customer_id IS NOT NULL) AS moved_in,
       (SELECT max(id) FROM accounts WHERE denomination = 'FIAT USD' AND type = 'LIVE') AS capped;
INSERT INTO moved_clients (customer_id, email, live_login)
SELECT customer_id, 'moved@example.com', login || '@' || servers.name
FROM accounts JOIN servers ON servers.id = server_id WHERE accounts.id = (SELECT moved_in FROM chosen);
UPDATE accounts SET daily_cap = 100 WHERE id = (SELECT capped FROM chosen);

CREATE TABLE checked_pool AS SELECT id FROM accounts WHERE customer_id IS NULL AND checked_at IS NOT NULL;
CREATE TABLE ended_polls AS SELECT reference FROM order_watches WHERE due_at IS NULL;
"""


@pytest.fixture(scope="module")
def rows(postgres_server, kasir_settings):
    url = postgres_server.create_database("rows_upgrade")
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(gzip.decompress(DUMP.read_bytes()))
        connection.execute("RESET search_path")
        connection.execute(EDITS)
        with pytest.MonkeyPatch.context() as patch:
            for name, value in (kasir_settings | {"DATABASE_URL": url}).items():
                patch.setenv(name, value)
            with create_app().app_context():
                upgrade()
                db.engine.dispose()
        yield lambda query: connection.execute(query).fetchall()


def test_each_held_withdrawal_gets_a_trading_check_from_its_customers_last_deposit(rows):
    checks = rows("""
        SELECT deposits.credited_at = (SELECT max(credited_at) FROM deposits WHERE customer_id = w.customer_id)
        FROM withdrawals w LEFT JOIN trading_checks ON withdrawal_id = w.id
        LEFT JOIN deposits ON deposits.id = deposit_id
        WHERE w.state = 'held'""")
    assert checks == [(True,)] * 3
    assert rows("SELECT count(*) FROM trading_checks") == [(3,)]


def test_an_imported_login_counts_as_checked_and_own_caps_keep_their_currency(rows):
    assert rows("SELECT id FROM accounts WHERE login_source = 'two_people'") == rows("SELECT moved_in FROM chosen")
    assert rows("SELECT caps_denomination FROM accounts JOIN chosen ON id = capped") == [("FIAT USD",)]


def test_the_pool_is_checked_again(rows):
    assert rows("SELECT DISTINCT checked_at, check_due_at <= now() FROM accounts JOIN checked_pool USING (id)") == [
        (None, True)
    ]


def test_a_debt_keeps_its_deposit(rows):
    assert rows("SELECT reference, deposit_reference FROM debts") == [(SHORT_AND_CREDITED, SHORT_AND_CREDITED)]


def test_only_a_partly_refunded_order_is_polled_again(rows):
    revived = rows("SELECT reference FROM order_watches JOIN ended_polls USING (reference) WHERE due_at IS NOT NULL")
    assert revived == [(POLL_HAS_ENDED,)]


def test_a_withdrawal_that_was_called_off_with_a_reason_is_a_rejection(rows):
    ends = rows("SELECT called_off_as FROM withdrawals WHERE called_off_as IS NOT NULL ORDER BY id")
    assert ends == [("rejected",), ("cancelled",), ("cancelled",)]


def test_an_iris_failure_takes_its_code_from_the_stored_notification(rows):
    assert rows("SELECT subject_id, failure_code FROM provider_events WHERE failure_code IS NOT NULL") == [
        ("with-code", "016")
    ]


def test_a_short_payment_that_was_credited_gets_back_the_amount_ordered(rows):
    assert rows("SELECT reference, ordered_idr FROM deposits WHERE ordered_idr IS NOT NULL") == [
        (SHORT_AND_CREDITED, 2_000_000)
    ]


def test_a_payment_in_suspense_keeps_its_payer(rows):
    owned = "FROM payments WHERE state = 'suspense' AND customer_id IS NOT NULL"
    assert rows(f"SELECT DISTINCT payer_id = customer_id {owned}") == [(True,)]


def test_a_credited_deposit_last_changed_when_it_was_credited(rows):
    assert rows("SELECT DISTINCT updated_at = credited_at FROM deposits WHERE state = 'credited'") == [(True,)]


def test_an_existing_install_keeps_offering_investments(rows):
    assert rows("SELECT bool_or(features ? 'invest') FROM levels") == [(True,)]


def test_the_api_lists_every_customers_account_and_none_from_the_pool(rows):
    kinds = rows("SELECT DISTINCT customer_id IS NULL, updated_at IS NULL FROM accounts ORDER BY 1")
    assert kinds == [(False, False), (True, True)]
