"""Which language a page is in: the user's choice, then the cookie, then the browser's."""

from flask import Response, after_this_request, current_app, g, has_request_context, request, session

from cashier.web.headers import YEAR_SECONDS
from models.users import User

LANGUAGES = {"id": "Bahasa Indonesia", "en": "English"}
COOKIE = "language"
CHOSEN_BEFORE_SIGN_IN = "chosen_language"


def current() -> str:
    """Return the request's language. It never queries the database, so that error pages can use it."""
    if not has_request_context():
        return "en"  # the command line and the logs
    chosen = g.get("language") or request.cookies.get(COOKIE)
    return str(chosen if chosen in LANGUAGES else request.accept_languages.best_match(LANGUAGES, default="id"))


def follow(user: User | None) -> None:
    g.language = user.language if user else None


def follow_without_saving(user: User) -> None:
    """Set the language for a session from a sign-in link, whose choice of language lasts only for that session."""
    g.language = session.get(CHOSEN_BEFORE_SIGN_IN, user.language)


def remember(language: str) -> None:
    """Store the language in a cookie, for the pages that this browser opens while signed out."""

    @after_this_request
    def set_cookie(response: Response) -> Response:
        secure = current_app.config["SESSION_COOKIE_SECURE"]
        response.set_cookie(COOKIE, language, max_age=YEAR_SECONDS, secure=secure, httponly=True, samesite="Lax")
        return response
