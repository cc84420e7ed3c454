"""The upgrade finds who paid each payment that is on no deposit of theirs, and dates each movement's last change."""

from flask_migrate import upgrade
from sqlalchemy import text

from app import create_app
from models.base import db

ROWS = """
INSERT INTO users (id, email, fs_uniquifier) SELECT n, 'user' || n || '@example.com', n FROM generate_series(1, 2) n;
INSERT INTO accounts (id, customer_id, type) VALUES (1, 1, 'LIVE');
INSERT INTO deposits
    (reference, customer_id, account_id, denomination, method, state, amount_idr, created_at, credited_at)
VALUES ('ORDER', 1, 1, 'FIAT USD', 'qris', 'credited', 50000, '2026-03-01 00:00Z', '2026-03-02 00:00Z');
INSERT INTO payments (payment_id, reference, state, customer_id, provider, amount_idr, paid_at)
SELECT *, 'xendit', 50000, now() FROM (VALUES
    ('first', 'ORDER', 'placed', 1),
    ('second', 'ORDER', 'suspense', 1),
    ('given away', 'ORDER', 'placed', 2),
    ('unknown', 'NOBODYS', 'suspense', NULL)
) AS given;
"""


def test_the_upgrade_fills_in_payers_and_times(app, postgres_server, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", postgres_server.create_database("history_upgrade"))
    with create_app().app_context():
        upgrade(revision="0002")
        db.session.execute(text(ROWS))
        db.session.commit()
        upgrade()
        payers = dict(db.session.execute(text("SELECT payment_id, payer_id FROM payments")).all())
        is_dated = db.session.scalar(text("SELECT updated_at = credited_at FROM deposits"))
        db.session.remove()
        db.engine.dispose()
    assert (payers, is_dated) == ({"first": None, "second": 1, "given away": 1, "unknown": None}, True)
