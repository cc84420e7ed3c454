"""Putting a database back as the migrations left it, in a few milliseconds."""

import pytest
from sqlalchemy import create_engine, text

SEQUENCES = "SELECT sequencename, coalesce(last_value, start_value), last_value IS NOT NULL FROM pg_sequences"


class Snapshot:
    def __init__(self, url, schema="snapshot"):
        self.engine = create_engine(url, pool_pre_ping=True, connect_args={"options": "-c lock_timeout=10s"})
        steps = ["SET LOCAL session_replication_role = replica"]  # no append-only triggers, no foreign keys
        with self.engine.begin() as connection:
            connection.execute(text(f"DROP SCHEMA IF EXISTS {schema} CASCADE; CREATE SCHEMA {schema}"))
            for table in connection.scalars(text("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")).all():
                steps.append(f'DELETE FROM "{table}"')
                if connection.scalar(text(f'SELECT EXISTS (SELECT FROM "{table}")')):
                    connection.execute(text(f'CREATE TABLE {schema}."{table}" AS TABLE "{table}"'))
                    steps.append(f'INSERT INTO "{table}" OVERRIDING SYSTEM VALUE TABLE {schema}."{table}"')
            for name, value, is_called in connection.execute(text(SEQUENCES)):
                steps.append(f"SELECT setval('{name}', {value}, {is_called})")
        self.script = ";\n".join(steps)

    def restore(self):
        with self.engine.begin() as connection:
            connection.exec_driver_sql(self.script)


@pytest.fixture(scope="session")
def database_snapshot(migrated_app):
    snapshot = Snapshot(migrated_app.config["SQLALCHEMY_DATABASE_URI"])
    yield snapshot
    snapshot.engine.dispose()
