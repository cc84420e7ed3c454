"""Settings from the environment. What staff change is in models.policy; each provider reads its own."""

from typing import cast
from urllib.parse import urlsplit

from flask import current_app
from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True, hide_input_in_errors=True)

    database_url: str = Field(repr=False)
    redis_url: str = Field(repr=False)
    secret_key: SecretStr
    encryption_keys: SecretStr
    base_url: str = "http://127.0.0.1:8000"
    host: str = "0.0.0.0"
    port: int = 8000
    web_concurrency: int = Field(default=2, ge=1)
    web_threads: int = Field(default=4, ge=1)
    trusted_proxies: int = Field(default=1, ge=0)
    database_connections: int = Field(default=8, ge=2)
    rate_limits: bool = True

    smtp_url: str | None = Field(default=None, repr=False)
    mail_from: str = "kasir@localhost"
    chat_webhook_url: str | None = Field(default=None, repr=False)
    metrics_token: SecretStr | None = None
    jisdor_url: str = "https://www.bi.go.id/biwebservice/wskursbi.asmx/getSubKursJisdor3"
    mt5_proxy_url: str | None = Field(default=None, repr=False)

    clock_seconds: float = Field(default=3, gt=0)
    lease_seconds: float = Field(default=30, gt=0)
    retry_seconds: float = Field(default=2, gt=0)
    sweep_seconds: float = Field(default=60, gt=0)
    order_poll_seconds: float = Field(default=20, gt=0)
    provider_rest_seconds: float = Field(default=60, ge=0)
    mt5_timeout_seconds: float = Field(default=20, gt=0)
    mt5_quiet_seconds: float = Field(default=300, gt=0)

    @field_validator("database_url")
    @classmethod
    def _name_the_driver(cls, url: str) -> str:
        scheme, _, rest = url.partition("://")
        if scheme not in ("postgres", "postgresql", "postgresql+psycopg"):
            raise ValueError("must start with postgresql://")
        return f"postgresql+psycopg://{rest}"

    @field_validator("base_url")
    @classmethod
    def _be_an_origin(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.path.strip("/"):
            raise ValueError("must look like https://kasir.example.com")
        return url.rstrip("/")


def settings() -> Settings:
    return cast(Settings, current_app.extensions["settings"])
