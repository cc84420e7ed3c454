"""A test client that checks every page that it fetches, and sends forms as a browser would."""

import contextvars
import time
from collections import Counter
from functools import cached_property
from urllib.parse import urljoin

import pytest
from bs4 import BeautifulSoup
from flask import has_app_context
from flask.testing import FlaskClient
from werkzeug.datastructures import MultiDict

from cashier.web.request_checks import SECOND_FACTOR_SHOWN, SEEN_AT
from models.base import db

CONTROLS = "input[name], select[name], textarea[name]"


def words_of(element):
    return " ".join(element.get_text(" ").split())


class Readable:
    @cached_property
    def page(self):
        return BeautifulSoup(self.text, "html.parser")

    @property
    def words(self):
        """Return the text of <main>, with each run of spaces, no-break ones too, as one plain space."""
        return words_of(self.page.main or self.page)

    @property
    def path(self):
        """Return the path where the redirects ended."""
        return self.request.path


def check_page(page):
    if page.html:
        assert page.title.text.partition("·")[0].strip(), "the page has no title"
        assert len(page.select("h1")) == 1, "a page has exactly one h1"
    repeated = [name for name, count in Counter(tag["id"] for tag in page.select("[id]")).items() if count > 1]
    assert not repeated, f"duplicate ids: {repeated}"
    labelled = {label["for"] for label in page.select("label[for]")}
    for control in page.select("input:not([type=hidden], [type=submit]), select, textarea"):
        named = control.get("id") in labelled or control.get("aria-label") or control.get("aria-labelledby")
        assert named or control.find_parent("label"), f"no label: {control}"
    assert not page.select("img:not([alt])"), "an image has no alt"
    assert not page.select("[style], style, script:not([src]), [onclick]"), "the CSP blocks inline style and script"
    for form in page.select("form[method=post]"):
        assert form.select("[name=csrf_token]"), f"no CSRF token in the form for {form.get('action')}"


def find_form(page, which):
    """Return the form and the button that was named. `which` is a button's text or a CSS selector."""
    if which is None:
        forms = page.select("main form[method=post]") or page.select("main form")
        assert len(forms) == 1, f"the page has {len(forms)} forms: name a button or give a selector"
        return forms[0], None
    buttons = [button for button in page.select("main button") + page.select("button") if words_of(button) == which]
    found = buttons[0] if buttons else page.select_one(which)
    assert found, f"no {which!r} among the buttons {[words_of(button) for button in page.select('button')]}"
    if found.name == "form":
        return found, None
    return page.find(id=found["form"]) if found.has_attr("form") else found.find_parent("form"), found


def default_values(control):
    if control.has_attr("disabled") or control.get("type") in ("submit", "file"):
        return []
    if control.get("type") in ("checkbox", "radio"):
        return [control.get("value", "on")] if control.has_attr("checked") else []
    if control.name == "select":
        chosen = control.select("[selected]") or ([] if control.has_attr("multiple") else control.select("option")[:1])
        return [option.get("value", option.text) for option in chosen]
    return [control.text.removeprefix("\r\n") if control.name == "textarea" else control.get("value", "")]


class Client(FlaskClient):
    def open(self, *args, expect=None, **kwargs):
        """Send a request. Fail on a 5xx, or on any status but `expect` when that is given."""
        if not has_app_context():  # a redirect being followed
            return super().open(*args, **kwargs)
        db.session.commit()
        # In an empty context the request gets its own `g` and database session, as it does in production.
        response = contextvars.Context().run(super().open, *args, **{"buffered": True, **kwargs})
        db.session.expire_all()
        is_page = response.mimetype == "text/html" and response.data and "Content-Encoding" not in response.headers
        is_expected = response.status_code == expect if expect else response.status_code < 500
        assert is_expected, f"{response.status} from {response.path}: {response.words if is_page else ''}"
        if is_page and not 300 <= response.status_code < 400:
            check_page(response.page)
        return response

    def visit(self, url, expect=200):
        return self.get(url, expect=expect, follow_redirects=True)

    def submit(self, where, which=None, /, *, expect=200, follow_redirects=True, **fields):
        """Send a form of the page at `where`, a URL or an earlier response.

        A value is text, a list, True or False for a checkbox, None to leave the field out, or (file, name).
        """
        response = self.visit(where) if isinstance(where, str) else where
        form, button = find_form(response.page, which)
        controls = [control for control in form.select(CONTROLS) if not control.has_attr("form")]
        controls += response.page.select(f"[name][form='{form.get('id')}']:not(button)")
        data = MultiDict((control["name"], value) for control in controls for value in default_values(control))
        if button and button.has_attr("name"):
            data.add(button["name"], button.get("value", ""))
        by_name = {control["name"]: control for control in controls}
        for name, value in fields.items():
            assert name in by_name, f"the form has no field {name!r}, only {sorted(by_name)}"
            if isinstance(value, bool):
                value = by_name[name].get("value", "on") if value else None
            values = value if isinstance(value, list) else [] if value is None else [value]
            data.setlist(name, [each if isinstance(each, tuple) else str(each) for each in values])
        url = urljoin(response.request.url, (button and button.get("formaction")) or form.get("action", ""))
        options = {"expect": expect, "follow_redirects": follow_redirects, "headers": {"Referer": response.request.url}}
        if form.get("method") == "post":
            return self.post(url, data=data, **options)
        return self.get(url.partition("?")[0], query_string=data, **options)

    def forge(self, url, /, *, expect=None, **fields):
        """POST what no page offers, with a valid CSRF token."""
        token = self.visit("/reset").page.select_one("[name=csrf_token]")["value"]
        return self.post(url, data={"csrf_token": token, **fields}, expect=expect)


def signed_in_session(user):
    return {"_user_id": user.fs_uniquifier, "fs_paa": time.time(), SEEN_AT: time.time(), SECOND_FACTOR_SHOWN: True}


@pytest.fixture
def new_client(app):
    def new_client():
        client = Client(app, type("Response", (Readable, app.response_class), {}), use_cookies=True)
        client.environ_base["HTTP_ACCEPT_LANGUAGE"] = "en"
        return client

    return new_client


@pytest.fixture
def client(new_client):
    """A client that is signed out and asks for English."""
    return new_client()


@pytest.fixture
def sign_in(new_client):
    """`sign_in(user)` gives a new client with that user's session, and sets their language."""

    def sign_in(user, language="en"):
        user.language = language
        db.session.commit()
        client = new_client()
        with client.session_transaction() as session:
            session.update(signed_in_session(user))
        return client

    return sign_in
