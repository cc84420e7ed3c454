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
    redis_url: str = Field(repr=False)
    redis_verify_tls: bool = True
    secret_key: SecretStr
    encryption_keys: SecretStr
    base_url: str  # no default: it decides whether this is production
    host: str = "0.0.0.0"
    port: int = Field(default=8000, ge=0, le=65535)
    web_concurrency: int = Field(default=1, ge=1)
    web_threads: int = Field(default=32, ge=1)
    trusted_proxies: int = Field(default=1, ge=0)
    database_connections: int = Field(default=8, ge=2)
    rate_limits: bool = True
    api_requests_per_minute: int = Field(default=1200, ge=1)

    smtp_url: str | None = Field(default=None, repr=False)
    mail_from: str = "kasir@localhost"
    chat_webhook_url: str | None = Field(default=None, repr=False)
    metrics_token: SecretStr | None = None
    jisdor_url: str = JISDOR_URL
    mt5_proxy_url: str | None = Field(default=None, repr=False)

    clock_seconds: float = Field(default=3, gt=0)
    lease_seconds: float = Field(default=30, gt=0)
    job_timeout_seconds: int = Field(default=180, gt=0)
    retry_seconds: float = Field(default=2, gt=0)
    sweep_seconds: float = Field(default=60, gt=0)
    order_poll_seconds: float = Field(default=20, gt=0)
    provider_rest_seconds: float = Field(default=60, ge=0)
    mt5_timeout_seconds: float = Field(default=20, gt=0)
    mt5_quiet_seconds: float = Field(default=300, gt=0)

    @property
    def is_production(self) -> bool:
        return not is_loopback(urlsplit(self.base_url).hostname or "")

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
