"""Browsers on a stack's web process. Their sessions are signed with its key, because signing in is rate-limited."""

import time
from typing import Any

import requests
from flask import Flask
from flask.sessions import SecureCookieSessionInterface

from bench.speed.large.data import rows_of
from cashier.web.request_checks import SECOND_FACTOR_SHOWN, SEEN_AT
from sandbox.demo.stack import Stack


def browser(app: Flask, uniquifier: str | None) -> requests.Session:
    session = requests.Session()
    session.trust_env = False
    if uniquifier:
        signer = SecureCookieSessionInterface().get_signing_serializer(app)
        if signer is None:
            raise RuntimeError("the stack has no secret key")
        values = {"_user_id": uniquifier, "fs_paa": time.time(), SEEN_AT: time.time(), SECOND_FACTOR_SHOWN: True}
        session.cookies.set(app.config["SESSION_COOKIE_NAME"], signer.dumps(values), domain="127.0.0.1")
    return session


def staff_browser(app: Flask, stack: Stack) -> requests.Session:
    (staff,) = rows_of(stack, "SELECT fs_uniquifier FROM users WHERE email = 'staff1@example.com'")
    return browser(app, staff["fs_uniquifier"])


def ask(session: requests.Session, method: str, url: str, **options: Any) -> requests.Response:
    """Send a request that must succeed. Redirects are followed, and count towards the time."""
    response = session.request(method, url, timeout=300, **options)
    if response.status_code != 200:
        raise RuntimeError(f"{method} {url} answered {response.status_code}")
    return response
