"""What every provider's settings share."""

from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field, FilePath, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from cashier.gateways.urls import check_url


class GatewayMisconfigured(ValueError):
    """A provider's settings are wrong. The text names the variables to correct, and contains no secret."""


def _base_url(url: str) -> str:
    check_url(url)
    return url.rstrip("/")


BaseUrl = Annotated[str, AfterValidator(_base_url)]


class GatewaySettings(BaseSettings):
    """One provider's settings. A subclass sets `env_prefix`, and may list variables that must be set together."""

    model_config = SettingsConfigDict(env_ignore_empty=True, hide_input_in_errors=True, str_strip_whitespace=True)
    all_or_none: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def from_environment(cls) -> Self | None:
        """Read the settings, or return None if none of the variables is set."""
        try:
            settings = cls()
        except SettingsError as error:
            raise GatewayMisconfigured(f"{cls._variable('*')}: {error}") from None
        except ValidationError as error:
            faults = error.errors()
            if all(fault["type"] == "missing" and not fault["input"] for fault in faults):
                return None
            problems = [
                f"{cls._variable(fault['loc'][0])}: {'not set' if fault['type'] == 'missing' else fault['msg']}"
                for fault in faults
            ]
        else:
            unset = [name for name in cls.all_or_none if name not in settings.model_fields_set]
            if len(unset) in (0, len(cls.all_or_none)):
                return settings
            problems = [f"{cls._variable(name)}: not set" for name in unset]
        raise GatewayMisconfigured("The provider's settings are incomplete or wrong. " + "; ".join(problems))

    @classmethod
    def _variable(cls, field_name: str | int) -> str:
        return f"{cls.model_config.get('env_prefix')}{field_name}".upper()


class TransportSettings(GatewaySettings):
    model_config = SettingsConfigDict(env_prefix="PROVIDER_")

    timeout_seconds: float = Field(default=15, gt=0)
    """The time allowed for connecting, and for each read. A deposit's instructions get 16 seconds in all."""
    ca_file: FilePath | None = None
    """A PEM file to trust instead of the public authorities."""
    proxy_url: SecretStr | None = None
    """A CONNECT proxy, `http://user:password@host:port`, for a fixed outbound address."""
