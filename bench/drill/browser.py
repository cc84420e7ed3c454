"""A person at Kasir's pages: cookies, forms, and trying again when the answer does not come."""

import html
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from typing import Any, TypeVar
from urllib.parse import urlencode, urlsplit

from passlib.totp import TOTP
from urllib3 import encode_multipart_formdata

from bench.drill.record import PASSWORD, TOTP_SECRET

ANSWER_SECONDS = 90  # outlasts every freeze, so that no request is still being served when it is sent again
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.3, 2
NO_ANSWER = 0

_FORM = re.compile(r'<form method="post"([^>]*)>(.*?)</form>', re.DOTALL)
_ACTION = re.compile(r'action="([^"]*)"')
_HIDDEN = re.compile(r'<input type="hidden" name="([^"]*)" value="([^"]*)">')
_COMPLAINT = re.compile(r'role="alert"[^>]*>(.*?)</div>', re.DOTALL)

Fields = Mapping[str, Any]  # a pair of a name and bytes is a file
Answer = TypeVar("Answer")


class GaveUp(Exception):
    """A simulated person stopped retrying."""


class Refusal(Exception):
    """Kasir refused a form, for a reason that the person was prepared for."""


@dataclass(frozen=True)
class Form:
    action: str
    fields: Fields

    def filled(self, **fields: object) -> "Form":
        return Form(self.action, {**self.fields, **fields})


@dataclass(frozen=True)
class Page:
    path: str
    status: int
    location: str = ""
    text: str = ""
    review: str = ""  # the address of a form's review step, if the answer leads there and not to a location

    @property
    def is_trouble(self) -> bool:
        return self.status == NO_ANSWER or self.status >= HTTPStatus.INTERNAL_SERVER_ERROR

    def form(self, sign: str) -> Form | None:
        """Return the first form whose markup contains `sign`, with its hidden fields."""
        for match in _FORM.finditer(self.text):
            if sign in match[0]:
                action = _ACTION.search(match[1])
                hidden = {name: html.unescape(value) for name, value in _HIDDEN.findall(match[2])}
                return Form(html.unescape(action[1]) if action else self.path, hidden)
        return None

    def raise_if_it_says(self, words: str | None) -> None:
        if words and words in self.text:
            raise Refusal(str(self))

    def __str__(self) -> str:
        complaint = re.sub(r"<[^>]*>", " ", " ".join(_COMPLAINT.findall(self.text)))
        return " ".join(f"{self.path} answered {self.status or 'nothing'} {self.location} {complaint}".split())


@dataclass
class Site:
    """Kasir's web address. Each thread keeps one connection alive, whoever it acts for."""

    host: str
    port: int
    patience_seconds: float
    closing: threading.Event = field(default_factory=threading.Event)
    paused_until: float = 0  # the end of the latest failover, by the monotonic clock
    _connections: dict[int, HTTPConnection] = field(default_factory=dict)

    def exchange(self, path: str, body: bytes | None, headers: Mapping[str, str]) -> tuple[Page, list[str]]:
        """The page, and the cookies that came with it. A body makes it a POST."""
        fresh = HTTPConnection(self.host, self.port, timeout=ANSWER_SECONDS)
        connection = self._connections.setdefault(threading.get_ident(), fresh)
        try:
            connection.request("GET" if body is None else "POST", path, body, dict(headers))
            reply = connection.getresponse()
            text = reply.read().decode()
        except (OSError, HTTPException):
            connection.close()
            return Page(path, NO_ANSWER), []
        onward, cookies = urlsplit(reply.headers.get("Location", "")), reply.headers.get_all("Set-Cookie", [])
        if "review=" in onward.query:
            return Page(path, reply.status, review=f"{onward.path}?{onward.query}"), cookies
        return Page(path, reply.status, onward.path, text), cookies

    def tries(self) -> Iterator[None]:
        """Yield once for each try, with a growing pause between tries, until `patience_seconds` have passed."""
        deadline, pause_seconds = time.monotonic() + self.patience_seconds, FIRST_PAUSE_SECONDS
        while time.monotonic() < deadline and not self.closing.is_set():
            yield
            self.closing.wait(pause_seconds)
            pause_seconds = min(pause_seconds * 1.5, LONGEST_PAUSE_SECONDS)

    def close(self) -> None:
        self.closing.set()
        for connection in list(self._connections.values()):
            connection.close()


def twice_at_once(send: Callable[[], Answer]) -> list[Answer]:
    with ThreadPoolExecutor(1) as other_thread:
        second = other_thread.submit(send)
        return [send(), second.result()]


def _encoded(fields: Fields) -> tuple[bytes, str]:
    if any(isinstance(value, tuple) for value in fields.values()):
        return encode_multipart_formdata(fields)
    return urlencode(fields, doseq=True).encode(), "application/x-www-form-urlencoded"


class Browser:
    def __init__(self, site: Site) -> None:
        self.site = site
        self._cookies: dict[str, str] = {}

    def send(self, path: str, fields: Fields | None = None) -> Page:
        """Send one request. Redirects are not followed."""
        headers = {"Accept-Language": "en", "Cookie": "; ".join(self._cookies.values())}
        body = None
        if fields is not None:
            body, headers["Content-Type"] = _encoded(fields)
        page, cookies = self.site.exchange(path, body, headers)
        self._cookies = self._cookies | {cookie.partition("=")[0]: cookie.partition(";")[0] for cookie in cookies}
        return page

    def tap(self, form: Form, *, twice: bool = False) -> Page:
        """After a double tap, the person sees the better of the two answers."""
        send = partial(self.send, form.action, form.fields)
        pages = twice_at_once(send) if twice else [send()]
        return max(pages, key=lambda page: (bool(page.location), not page.is_trouble))

    def wait_for(self, path: str, sign: str) -> Page:
        page = None
        for _ in self.site.tries():
            page = self.send(path)
            if page.status == HTTPStatus.OK and sign in page.text:  # an error page repeats the address
                return page
        raise GaveUp(f"no {sign!r} appeared: {page}")

    def open_form(self, path: str, sign: str) -> Form:
        return self._next_form(path, None, sign)

    def go_on(self, form: Form, sign: str, *, unless: str | None = None) -> Form:
        """Send the first step of a form, until the next one appears. A page that says `unless` raises Refusal."""
        return self._next_form(form.action, form.fields, sign, unless)

    def _next_form(self, path: str, fields: Fields | None, sign: str, unless: str | None = None) -> Form:
        page = None
        for _ in self.site.tries():
            page = self.send(path, fields)
            page = self.send(page.review) if page.review else page
            if page.status == HTTPStatus.OK and (form := page.form(sign)):
                return form
            page.raise_if_it_says(unless)
        raise GaveUp(f"no form with {sign!r} appeared: {page}")

    def submit(self, form: Form, *, twice: bool = False, unless: str | None = None) -> str:
        """Send the same form until it is accepted, and give the path that it leads to."""
        page = None
        for _ in self.site.tries():
            page = self.tap(form, twice=twice)
            if page.location not in ("", "/login"):
                return page.location
            page.raise_if_it_says(unless)
        raise GaveUp(f"a form was never accepted: {page}")

    def submit_while_offered(self, path: str, sign: str, *, twice: bool) -> None:
        """Send the page's form if it has one, and again if a failover's pause may have refused it with a redirect."""
        for _ in self.site.tries():
            if (form := self.wait_for(path, "</html>").form(sign)) is None:
                return
            sent_at = time.monotonic()
            self.submit(form, twice=twice)
            if sent_at > self.site.paused_until:
                return
        raise GaveUp(f"{path} still has a form with {sign!r}")

    def sign_in(self, email: str) -> str:
        return self.submit(self.open_form("/login", 'name="password"').filled(email=email, password=PASSWORD))

    def sign_in_with_code(self, email: str) -> None:
        form = self.open_form(self.sign_in(email), 'name="code"')
        self.submit(form.filled(code=TOTP(key=TOTP_SECRET).generate().token))
