"""Rate limits, counted in Redis, and in each process while Redis is down."""

from flask import Flask, request
from flask_limiter import Limiter

from cashier.core.settings import settings
from cashier.web.access import visitor


def by_address() -> str:
    return f"address:{request.remote_addr}"


def by_visitor() -> str:
    """Return the limiter's key. Many phones share one IP address, so a signed-in person is counted alone."""
    user = visitor()
    return f"user:{user.id}" if user else by_address()


limiter = Limiter(
    by_visitor,
    default_limits=["120/minute"],
    default_limits_exempt_when=lambda: request.method in ("GET", "HEAD", "OPTIONS"),
    in_memory_fallback_enabled=True,
    swallow_errors=True,
)
limiter.request_filter(lambda: not settings().rate_limits)


def init_app(app: Flask) -> None:
    app.config["RATELIMIT_STORAGE_URI"] = "redis://"
    app.config["RATELIMIT_STORAGE_OPTIONS"] = {"connection_pool": app.extensions["redis"].connection_pool}
    limiter.init_app(app)
