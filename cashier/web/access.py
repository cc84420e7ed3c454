"""Who may open a view. A view that does not say is closed to everyone."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, TypeVar, cast

from flask import current_app, g, request
from flask_login import current_user
from werkzeug.exceptions import HTTPException

from cashier.controls.permissions import Permission, can
from cashier.web.body_limits import USUAL_BODY_LIMIT_BYTES
from models.api import Scope
from models.users import User

View = TypeVar("View", bound=Callable[..., Any])


class Audience(Enum):
    PUBLIC = auto()
    SIGNED_IN = auto()
    CUSTOMER = auto()
    MACHINE = auto()
    ASSET = auto()


Access = Audience | Permission | Scope


def _marker(name: str, value: object) -> Callable[[View], View]:
    def mark(view: View) -> View:
        setattr(view, name, value)
        return view

    return mark


def public(view: View) -> View:
    return _marker("access", Audience.PUBLIC)(view)


def signed_in(view: View) -> View:
    """Open the view to both customers and staff."""
    return _marker("access", Audience.SIGNED_IN)(view)


def customer_only(view: View) -> View:
    return _marker("access", Audience.CUSTOMER)(view)


def open_to_links(*methods: str) -> Callable[[View], View]:
    """Let a session from a sign-in link use this view by these methods. It is signed out for every other view."""
    return _marker("link_methods", methods)


def staff_only(permission: Permission) -> Callable[[View], View]:
    return _marker("access", permission)


def machine(view: View) -> View:
    """Mark a probe's view, which checks its own caller. No request hook runs: no CSRF, user, limiter or compression."""
    return _marker("access", Audience.MACHINE)(view)


def asset(view: View) -> View:
    """Mark a view that is the same for everyone. It is cached for a year when its address has a `v`."""
    return _marker("access", Audience.ASSET)(view)


def body_limit(size_bytes: int) -> Callable[[View], View]:
    """Let this view take a body larger than the usual 64 KB."""
    return _marker("body_limit_bytes", size_bytes)


def upload_limit(files_bytes: int) -> Callable[[View], View]:
    """Let this view take files of this size in all, with the rest of their form."""
    return body_limit(files_bytes + USUAL_BODY_LIMIT_BYTES)


def access_of(endpoint: str | None) -> Access | None:
    if endpoint in ("static", "bootstrap.static"):
        return Audience.ASSET
    return getattr(current_app.view_functions.get(endpoint or ""), "access", None)


def visitor() -> User | None:
    user = current_user._get_current_object()
    return cast(User, user) if user.is_authenticated else link_customer()


def link_customer() -> User | None:
    """Return the visitor if they came by a sign-in link, and so have not shown their own credentials."""
    return cast(User | None, g.get("link_customer"))


def me() -> User:
    """Return the signed-in user."""
    user = visitor()
    if user is None:
        raise RuntimeError(f"nobody is signed in to {request.endpoint}")
    return user


def allows(access: Access | None, user: User | None) -> bool:
    if isinstance(access, Permission):
        return user is not None and can(user, access)
    if access in (Audience.SIGNED_IN, Audience.CUSTOMER):
        return user is not None and (access is Audience.SIGNED_IN or not user.is_staff)
    return access is not None and not isinstance(access, Scope)


def access_of_path(path: str) -> Access | None:
    try:
        endpoint, _ = current_app.url_map.bind("").match(path, "GET")
    except HTTPException:
        return None
    return access_of(endpoint)


def can_open(path: str) -> bool:
    """Return True if the visitor may open this path."""
    return allows(access_of_path(path), visitor())
