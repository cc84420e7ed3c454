"""Adding sign-in, templates, headers and request checks to the app."""

from datetime import timedelta

from flask import Flask
from flask_babel import Babel
from flask_bootstrap import Bootstrap5
from flask_wtf import CSRFProtect
from werkzeug.middleware.proxy_fix import ProxyFix

from cashier.core.settings import Settings
from cashier.web import body_limits, brand, errors, language, rate_limits, request_checks, templating
from cashier.web.application import compress
from cashier.web.sign_in import setup as sign_in


def init_app(app: Flask, settings: Settings) -> None:
    is_https = settings.base_url.startswith("https:")
    app.config.update(
        MAX_CONTENT_LENGTH=body_limits.USUAL_BODY_LIMIT_BYTES,
        SESSION_COOKIE_NAME="__Host-kasir" if is_https else "kasir",
        SESSION_COOKIE_SECURE=is_https,
        SESSION_COOKIE_SAMESITE="Lax",
        PERMANENT_SESSION_LIFETIME=timedelta(hours=12),  # since it was last used
        WTF_CSRF_TIME_LIMIT=None,  # a form lasts as long as its session
        WTF_CSRF_SSL_STRICT=False,  # some in-app browsers send no Referer
        BOOTSTRAP_SERVE_LOCAL=True,
        COMPRESS_REGISTER=False,
    )
    if proxies := settings.trusted_proxies:
        app.wsgi_app = ProxyFix(app.wsgi_app, x_for=proxies, x_proto=1)  # type: ignore[method-assign]
    app.url_map.converters["int"] = request_checks.BigintConverter
    Babel(app, default_locale="id", locale_selector=language.current)
    Bootstrap5(app)
    compress.init_app(app)
    templating.init_app(app)
    errors.init_app(app)
    app.register_blueprint(brand.blueprint)

    # Hooks run in this order, so a stranger's upload is turned away before anything reads it.
    app.before_request(request_checks.check_request)
    app.teardown_request(body_limits.end_turn)
    CSRFProtect(app)
    rate_limits.init_app(app)
    sign_in.init_app(app)
