"""Checking a request's API key, its scope and its rate."""

from flask import g, request
from flask_babel import gettext as _

from cashier.core.errors import Refused
from cashier.core.settings import settings
from cashier.db import audit
from cashier.users import api_keys
from cashier.web.language import LANGUAGES
from cashier.web.rate_limits import limiter
from models.api import ApiKey, Scope


def current_key() -> ApiKey:
    key: ApiKey = g.api_key
    return key


def require(scope: Scope) -> None:
    """Refuse the request unless it has an active key with this scope. Cookies are ignored."""
    g.language = request.accept_languages.best_match(LANGUAGES, default="en")
    given = request.authorization
    key = api_keys.authenticate(given.token) if given and given.type == "bearer" and given.token else None
    if key is None:
        raise Refused(_("Send an active API key, as “Authorization: Bearer KEY”."), status=401)
    g.api_key = key
    _count_request()
    if scope not in key.scopes:
        raise Refused(_("This key lacks the scope %(scope)s.", scope=scope), status=403, code="missing_scope")
    audit.name_api_key(key.name)


@limiter.shared_limit(
    lambda: f"{settings().api_requests_per_minute}/minute", scope="api", key_func=lambda: f"key:{current_key().id}"
)
def _count_request() -> None:
    """Count the request against its key's rate limit. The decorator does the counting, and answers 429."""
