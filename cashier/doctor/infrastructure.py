"""Kasir's own parts: the settings, the database, Redis and the processes."""

from collections.abc import Iterator
from pathlib import Path

from flask import current_app
from redis import RedisError
from sqlalchemy import func, select, text

from cashier.controls import pauses
from cashier.core.settings import Settings, settings
from cashier.core.startup import Reading
from cashier.core.times import now
from cashier.db.enqueue import WORKER_PROCESSES, redis
from cashier.db.queries import any_row
from cashier.doctor.findings import Finding, failed, ok, warning
from cashier.monitoring import heartbeats
from models.base import db
from models.users import StaffRole, User

LARGEST_SKEW_SECONDS = 5
_CONNECTION_LIMIT = text(
    "SELECT least(current_setting('max_connections')::int, nullif(rolconnlimit, -1), nullif(datconnlimit, -1))"
    " FROM pg_roles, pg_database WHERE rolname = current_user AND datname = current_database()"
)


def most_database_connections(given: Settings) -> int:
    """Return the most connections that Kasir opens, with one of each process type.

    Every web process and every worker has a pool, and the clock has one thread.
    """
    return (given.web_concurrency + len(WORKER_PROCESSES)) * given.database_connections + 1


def check_settings(reading: Reading) -> Iterator[Finding]:
    fix = "Correct the environment and restart. docs/reference/settings.md lists every variable."
    for problem in reading.problems:
        yield failed(problem, fix if problem == reading.problems[-1] else "")
    if not reading.settings.is_production:
        fix = "Before going live, set BASE_URL to the public https:// address."
        yield warning("BASE_URL is this machine, so production's safeguards are off", fix)
    elif reading.settings.rehearsal:
        fix = "To go live, remove the rehearsal's settings and use a new database."
        yield warning("this is a rehearsal: production's safeguards are on, and no money is real", fix)
    elif not reading.problems:
        yield ok(f"fit for production at {reading.settings.base_url}")


def check_database() -> Iterator[Finding]:
    yield ok(f"PostgreSQL {db.session.scalar(text('SHOW server_version'))} answers")
    skew_seconds = abs((db.session.scalars(select(func.clock_timestamp())).one() - now()).total_seconds())
    if skew_seconds > LARGEST_SKEW_SECONDS:
        yield failed(f"its clock is {skew_seconds:.0f} s from this machine's", "Run NTP on both.")
    if db.session.scalar(text("SHOW fsync")) == "off" or db.session.scalar(text("SHOW synchronous_commit")) == "off":
        yield warning("a crash could lose committed money movements", "Turn fsync and synchronous_commit on.")
    limit, needed = db.session.scalar(_CONNECTION_LIMIT), most_database_connections(settings())
    summary = f"it allows {limit} connections, and Kasir opens up to {needed} with three separate workers"
    fix = "Choose a larger plan, or lower DATABASE_CONNECTIONS or WEB_CONCURRENCY."
    yield ok(summary) if needed < limit else failed(summary, fix)


def check_migrations() -> Iterator[Finding]:
    from alembic.script import ScriptDirectory  # every command imports this module, and Alembic takes 8 MB

    scripts = ScriptDirectory(Path(current_app.root_path) / "migrations")
    has_begun = db.session.scalar(text("SELECT to_regclass('alembic_version')"))
    applied = set(db.session.scalars(text("SELECT version_num FROM alembic_version")) if has_begun else ())
    if applied == set(scripts.get_heads()):
        yield ok("every migration is applied")
    elif applied <= {script.revision for script in scripts.walk_revisions()}:
        yield failed("migrations are waiting", "Run: kasir db upgrade")
    else:
        yield failed("a newer Kasir migrated this database", "Deploy that version again.")


def check_readiness() -> Iterator[Finding]:
    if not any_row(User.active.is_(True), User.roles.any(name=StaffRole.ADMINISTRATOR)):
        yield warning("there is no administrator", "Run: kasir staff add EMAIL --role administrator")
    for scope in sorted(pauses.paused_among(pauses.MONEY, pauses.PAYOUTS, pauses.RESTORE)):
        command = "reconcile" if scope == pauses.RESTORE else "resume"
        yield warning(f"the {scope} pause is active", f"When it is safe, see: kasir {command} --help")


def check_redis() -> Iterator[Finding]:
    try:
        redis().ping()
    except RedisError as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            fix = "Add ?ssl_ca_certs=FILE to REDIS_URL. Heroku's is self-signed: set REDIS_VERIFY_TLS=false."
            yield failed("its certificate is not trusted", fix)
        else:
            yield failed(f"no answer: {type(error).__name__}", "Check REDIS_URL, and that Redis is running.")
        return
    yield ok("it answers")
    if settings().redis_is_unverified:
        fix = "Expected on Heroku. Elsewhere, unset REDIS_VERIFY_TLS and add ?ssl_ca_certs=FILE to REDIS_URL."
        yield warning("the connection is encrypted, but the certificate is not verified", fix)


def check_processes() -> Iterator[Finding]:
    alive = heartbeats.alive() or {}
    for process in heartbeats.PROCESSES:
        is_clock = process == heartbeats.CLOCK
        name = "the clock" if is_clock else f"the {process} worker"
        command = "`kasir clock`" if is_clock else f"`kasir worker`, which runs every job, or `kasir worker {process}`"
        fix = f"Start {command}. If it has stopped, read its log."
        yield ok(f"{name} is running") if alive.get(process) else failed(f"{name} is not running", fix)
