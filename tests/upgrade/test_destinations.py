"""The upgrade finds who approved each destination alone, and withdraws the earlier name check's doubtful matches."""

from flask_migrate import upgrade
from sqlalchemy import text

from app import create_app
from models.base import db

ROWS = """
INSERT INTO users (id, email, fs_uniquifier) SELECT n, 'user' || n || '@example.com', n FROM generate_series(1, 4) n;
INSERT INTO destinations (id, customer_id, kind, bank, number, holder_name, bank_name, name_match, state, created_at)
SELECT id, customer_id, 'bank', 'bca', id, 'Budi Santoso', bank_name, name_match, state, now() - age::interval
FROM (VALUES
    (1, 3, 'BUDI SANTOSO', 'match', 'approved', '1 day'),
    (2, 3, NULL, NULL, 'approved', '0'),  -- imported by page
    (3, 4, NULL, NULL, 'approved', '0'),  -- imported by command
    (4, 3, 'NY BUDI SANTOSO', 'match', 'pending', '1 day'),
    (5, 3, 'BUDI SANTOSO', 'match', 'pending', '1 day')
) AS given (id, customer_id, bank_name, name_match, state, age);
INSERT INTO audit_entries (event, actor_id, customer_id, details) VALUES
    ('destinations.approved', 1, 3, '{"destination_id": 1}'),
    ('clients_imported', 2, 3, '{"banks": ["BCA 2"]}'),
    ('clients_imported', NULL, 4, '{"banks": ["BCA 3"]}');
"""


def test_the_upgrade_fills_in_approvers_from_the_audit_trail(app, postgres_server, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", postgres_server.create_database("destinations_upgrade"))
    with create_app().app_context():
        upgrade(revision="0002")
        db.session.execute(text(ROWS))
        db.session.commit()
        upgrade()
        rows = db.session.execute(text("SELECT approved_by_id, name_match FROM destinations ORDER BY id")).all()
        db.session.remove()
        db.engine.dispose()
    assert rows == [(1, "match"), (2, None), (None, None), (None, "review"), (None, "match")]
