"""Settings from the environment. What staff change is in models.policy; each provider reads its own."""

from typing import Self, cast
from urllib.parse import parse_qs, urlsplit

from flask import current_app
from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
from redis.connection import parse_url
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from cashier.gateways.jisdor import JISDOR_URL
from cashier.gateways.urls import check_url, is_loopback


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True, hide_input_in_errors=True, allow_inf_nan=False)

    database_url: str = Field(repr=False)
    """PostgreSQL's address, `postgresql://` or `postgres://`. libpq's options, such as `?sslmode=`, pass through."""
    redis_url: str = Field(repr=False)
    """Redis's address, `redis://` or `rediss://`. Add `?ssl_ca_certs=FILE` for a private authority."""
    redis_verify_tls: bool = True
    """`false` accepts any certificate, as Heroku's Redis needs. Each process then logs a warning."""
    secret_key: SecretStr
    """Signs sessions and emailed links. Make one with `openssl rand -hex 32`."""
    encryption_keys: SecretStr
    """Random texts with commas between. The first encrypts, and any decrypts. Keep a copy apart from backups."""
    base_url: str  # no default: it decides whether this is production
    """The public address, with no path. `https://` turns on secure cookies, HSTS and the redirect from HTTP."""
    rehearsal: bool = False
    """`true` runs with production's safeguards against the sandbox, on a database of its own."""
    host: str = "0.0.0.0"
    """The address on which the web server listens."""
    port: int = Field(default=8000, ge=0, le=65535)
    """The port on which the web server listens."""
    web_concurrency: int = Field(default=1, ge=1)
    """The number of web processes. Allow a core and 500 MB for each, with its decoders."""
    web_threads: int = Field(default=32, ge=1)
    """The requests that each web process handles at once."""
    trusted_proxies: int = Field(default=1, ge=0)
    """Proxies that add to `X-Forwarded-For`. Too many lets visitors forge an address; too few gives all the same."""
    database_connections: int = Field(default=8, ge=2)
    """The most PostgreSQL connections that one process opens."""
    rate_limits: bool = True
    """`false` turns the rate limits off, which production refuses."""
    api_requests_per_minute: int = Field(default=1200, ge=1)
    """The rate limit of each API key."""

    smtp_url: str | None = Field(default=None, repr=False)
    """`smtp://user:password@host:587` (STARTTLS) or `smtps://`. Percent-encode symbols in the password."""
    mail_from: str = "kasir@localhost"
    """The address from which mail is sent."""
    chat_webhook_url: str | None = Field(default=None, repr=False)
    """A Slack-style incoming webhook, which gets alarms and new review items."""
    metrics_token: SecretStr | None = None
    """The bearer token that `/metrics` asks for. Without it, `/metrics` is off."""
    jisdor_url: str = JISDOR_URL
    """Where Bank Indonesia publishes its dollar rate."""
    mt5_proxy_url: str | None = Field(default=None, repr=False)
    """A CONNECT proxy for every MT5 server, `http://user:password@host:port`."""

    clock_seconds: float = Field(default=3, gt=0)
    """The time between the clock's ticks, and so the delay that a lost job causes."""
    lease_seconds: float = Field(default=30, gt=0)
    """The time before work that a dead worker took comes due again."""
    job_timeout_seconds: int = Field(default=180, gt=0)
    """The time before RQ stops a job, which then counts as stuck. Imports and other long jobs get more."""
    retry_seconds: float = Field(default=2, gt=0)
    """The shortest wait before another try."""
    sweep_seconds: float = Field(default=60, gt=0)
    """The time between payment polls, which find lost webhooks, and between reads of the bank's feed."""
    order_poll_seconds: float = Field(default=20, gt=0)
    """The time between reads of each open order, at a provider that cannot list its payments."""
    provider_rest_seconds: float = Field(default=60, ge=0)
    """How long a failing provider is asked last."""
    mt5_timeout_seconds: float = Field(default=20, gt=0)
    """The time allowed for each MT5 command."""
    mt5_quiet_seconds: float = Field(default=300, gt=0)
    """The quiet period before an unanswered MT5 call is sent again. Keep it above 180 plus the history's lag."""

    @property
    def is_production(self) -> bool:
        return self.rehearsal or not is_loopback(urlsplit(self.base_url).hostname or "")

    @property
    def all_encryption_keys(self) -> list[str]:
        return [key.strip() for key in self.encryption_keys.get_secret_value().strip(", ").split(",")]

    @property
    def redis_is_unverified(self) -> bool:
        parts = urlsplit(self.redis_url)
        return parts.scheme == "rediss" and "none" in parse_qs(parts.query).get("ssl_cert_reqs", ())

    @field_validator("database_url")
    @classmethod
    def _name_the_driver(cls, url: str) -> str:
        scheme, _, rest = url.partition("://")
        if scheme not in ("postgres", "postgresql", "postgresql+psycopg"):
            raise ValueError("must start with postgresql://")
        try:
            make_url(url)
        except (ArgumentError, ValueError):
            raise ValueError("must look like postgresql://user:password@host:5432/name") from None
        return f"postgresql+psycopg://{rest}"

    @field_validator("redis_url")
    @classmethod
    def _be_redis(cls, url: str) -> str:
        try:
            parse_url(url)  # type: ignore[no-untyped-call]
        except ValueError:
            raise ValueError("must look like redis://host:6379/0") from None
        return url

    @field_validator("base_url")
    @classmethod
    def _be_an_origin(cls, url: str) -> str:
        if not _is_address(url, "http", "https") or url.rstrip("/").count("/") > 2 or set(url) & set("?#@\\ "):
            raise ValueError("must look like https://kasir.example.com")
        return url.rstrip("/").lower()

    @field_validator("smtp_url")
    @classmethod
    def _be_smtp(cls, url: str | None) -> str | None:
        if url and not _is_address(url, "smtp", "smtps"):
            raise ValueError("must look like smtp://user:password@host:587, with symbols percent-encoded")
        return url

    @field_validator("mt5_proxy_url")
    @classmethod
    def _be_a_proxy(cls, url: str | None) -> str | None:
        if url and not _is_address(url, "http"):
            raise ValueError("must look like http://user:password@host:port")
        return url

    @field_validator("jisdor_url", "chat_webhook_url")
    @classmethod
    def _be_encrypted(cls, url: str | None) -> str | None:
        try:
            if url:
                check_url(url)
        except ValueError:
            raise ValueError("must be an https:// address with no user name or password") from None
        return url

    @model_validator(mode="after")
    def _carry_verification_in_the_address(self) -> Self:
        """Put REDIS_VERIFY_TLS into the Redis address, so that every Redis client follows it.

        A host that rotates REDIS_URL would lose an option that was written there by hand.
        """
        if not self.redis_verify_tls and self.redis_url.startswith("rediss:") and not self.redis_is_unverified:
            self.redis_url += f"{'&' if '?' in self.redis_url else '?'}ssl_cert_reqs=none"
        return self


def _is_address(url: str, *schemes: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in schemes and bool(parts.hostname) and parts.port != 0
    except ValueError:  # the error's text would quote the address
        return False


def settings() -> Settings:
    return cast(Settings, current_app.extensions["settings"])
