"""Health endpoints, for the platform's health check and an uptime monitor."""

from flask import Blueprint
from sqlalchemy import text
from sqlalchemy.exc import SQLAlchemyError

from cashier.db.enqueue import BACKGROUND
from cashier.monitoring import health_checks, heartbeats
from cashier.web.access import machine
from models.base import db

blueprint = Blueprint("health", __name__)


@blueprint.get("/healthz")
@machine
def healthz() -> tuple[dict[str, object], int]:
    alive = heartbeats.alive()
    parts = {"database": _database_answers(), "redis": alive is not None, **(alive or {})}
    parts["money_jobs"] = not heartbeats.is_money_stuck()
    parts["mt5"] = parts["database"] and health_checks.all_servers_are_up()
    is_healthy = all(parts.values())
    money_moves = all(is_up for part, is_up in parts.items() if part != BACKGROUND)
    health = {"status": "ok" if is_healthy else "degraded", "money": "moving" if money_moves else "waiting"}
    return {**health, "up": parts, "stuck_jobs": heartbeats.stuck_queues()}, 200 if is_healthy else 503


def _database_answers() -> bool:
    try:
        db.session.execute(text("SELECT 1"))
    except SQLAlchemyError:
        return False
    return True
