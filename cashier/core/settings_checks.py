"""Settings that can be read, but that Kasir must not run with. No text here quotes a value."""

import re
from collections.abc import Iterator

from pydantic import SecretStr

from cashier.core import rehearsal
from cashier.core.settings import Settings
from cashier.gateways.bank.bca import BcaSettings
from cashier.gateways.mt5.wire import HANG_UP_SECONDS
from cashier.gateways.registry import PROVIDERS
from cashier.gateways.settings import GatewayMisconfigured, GatewaySettings, TransportSettings

SHORTEST_SECRET = 32
SHORTEST_PROVIDER_SECRET = 16
FEWEST_DISTINCT_CHARACTERS = 8
WORDS_OF_A_SAMPLE = re.compile(r"change.?(me|this)|example|password|secret|sandbox|12345678", re.IGNORECASE)
# A frozen worker can still post until MT5 hangs up on it, and that deal then needs time to show in history.
SHORTEST_QUIET_SECONDS = HANG_UP_SECONDS + 60
MAKE_ONE = "Make one with: openssl rand -hex 32"


def is_guessable(secret: str) -> bool:
    repeats_itself = secret in (secret * 2)[1:-1]
    return repeats_itself or len(set(secret)) < FEWEST_DISTINCT_CHARACTERS or bool(WORDS_OF_A_SAMPLE.search(secret))


def of_settings(settings: Settings) -> Iterator[tuple[str, str]]:
    """Yield the name of each unsafe setting, with the reason."""
    secrets = {"secret_key": [settings.secret_key.get_secret_value()], "encryption_keys": settings.all_encryption_keys}
    if settings.is_production and settings.metrics_token:
        secrets["metrics_token"] = [settings.metrics_token.get_secret_value()]
    for name, values in secrets.items():
        if any(len(value) < SHORTEST_SECRET for value in values):
            yield name, f"needs {SHORTEST_SECRET} random characters or more. {MAKE_ONE}"
        elif settings.is_production and is_guessable(values[0]):  # a weak old key must still decrypt, to be retired
            yield name, f"is not random. {MAKE_ONE}"
    if settings.is_production:
        yield from _of_production(settings)


def _of_production(settings: Settings) -> Iterator[tuple[str, str]]:
    if not settings.base_url.startswith("https:"):
        yield "base_url", "must start with https://"
    if not settings.smtp_url:
        yield "smtp_url", "is not set, so nobody could register or reset a password"
    if settings.mail_from.endswith("@localhost") or "@" not in settings.mail_from:
        yield "mail_from", "must be an address that your mail server may send from"
    if not settings.rate_limits:
        yield "rate_limits", "must be on, or passwords could be guessed without limit"
    if settings.mt5_quiet_seconds < SHORTEST_QUIET_SECONDS:
        yield "mt5_quiet_seconds", f"must be {SHORTEST_QUIET_SECONDS} or more, or a deal could be booked twice"


def of_providers(settings: Settings) -> list[str]:
    problems, has_provider = [], False
    for kind in GatewaySettings.__subclasses__():
        is_provider = kind not in (TransportSettings, BcaSettings)
        try:
            found = kind.from_environment()
        except GatewayMisconfigured as error:
            problems.append(str(error))
            has_provider |= is_provider
            continue
        if found and kind is not TransportSettings:
            has_provider |= is_provider
            problems += _of_keys(found, settings)
    if settings.is_production and not has_provider:
        variables = " or ".join(f"{name.upper()}_*" for name in PROVIDERS)
        problems.append(f"No payment provider is set up. Set {variables}, as in docs/reference/providers.md")
    return problems


def _of_keys(provider: GatewaySettings, settings: Settings) -> Iterator[str]:
    for name, value in provider:
        if isinstance(value, SecretStr) and (key := value.get_secret_value()):
            variable = f"{provider.model_config.get('env_prefix')}{name}".upper()
            if rehearsal.is_marked(key) and not settings.rehearsal:
                yield f"{variable} is a rehearsal's key. Copy yours from the provider's dashboard"
            elif not settings.is_production or name == "private_key":  # a PEM key is no use without the client secret
                continue
            elif settings.rehearsal and not rehearsal.is_marked(key):
                yield f"{variable} is not a rehearsal's key, and REHEARSAL is set. See python -m sandbox.rehearsal"
            elif "sandbox" in key.lower():  # each of the sandbox's public keys contains this word
                yield f"{variable} is the sandbox's public one. Copy yours from the provider's dashboard"
            elif len(key) < SHORTEST_PROVIDER_SECRET or is_guessable(key):
                yield f"{variable} is too short or plain to be real. Copy it from the provider's dashboard"
