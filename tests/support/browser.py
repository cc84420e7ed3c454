"""Chromium, which reaches only this machine and fails a test on any console error."""

import os
import shutil
import threading
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright
from werkzeug.serving import make_server

from cashier.core.settings import settings
from cashier.gateways.urls import is_loopback
from models.base import db
from tests.support.client import signed_in_session
from tests.support.people import PASSWORD, fresh_code

SIZES = {"phone": {"width": 360, "height": 740}, "desktop": {"width": 1280, "height": 800}}
BLOCKED_FRAME = '<!doctype html><html lang="en"><title>Blocked</title><main><h1>Blocked by the test</h1></main></html>'


@pytest.fixture(scope="module")
def chromium():
    """Start Chromium for one module at a time: while Playwright runs, its thread cannot start another event loop."""
    program = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Install Chromium, or name its program in CHROMIUM."
    no_dns = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[no_dns, "--no-proxy-server"])
        yield browser
        browser.close()


@pytest.fixture
def live_server(app, sandbox):
    """The app on a real port. The sandbox sends its webhooks there."""
    server = make_server("127.0.0.1", 0, app, threaded=True)
    thread = threading.Thread(target=server.serve_forever, args=[0.02])
    thread.start()
    settings().base_url = url = f"http://127.0.0.1:{server.port}"
    sandbox.set_kasir_url(url)
    yield url
    sandbox.set_kasir_url(None)
    server.shutdown()
    thread.join()


def _stay_on_this_machine(route):
    request = route.request
    if request.is_navigation_request() and request.frame.parent_frame:
        route.fulfill(content_type="text/html", body=BLOCKED_FRAME)
    elif is_loopback(urlsplit(request.url).hostname or ""):
        route.continue_()
    else:
        route.abort()


@pytest.fixture
def open_browser(chromium):
    """`open_browser(base_url)` gives a page for any running Kasir, such as the demo."""
    contexts, errors = [], []

    def note(message):
        # Chromium also logs a page's own 4xx, which is how a refused form is meant to answer.
        if message.type == "error" and not ("status of 4" in message.text and message.location["url"] in documents):
            errors.append(f"{message.text} ({message.location['url']})")

    documents = set()

    def open_browser(base_url, size="phone", javascript=True, language="en"):
        context = chromium.new_context(
            base_url=base_url, viewport=SIZES[size], java_script_enabled=javascript, locale=language
        )
        contexts.append(context)
        context.set_default_timeout(30_000)
        context.route("**/*", _stay_on_this_machine)
        context.on("request", lambda request: request.is_navigation_request() and documents.add(request.url))
        context.on("console", note)
        context.on("weberror", lambda error: errors.append(str(error.error)))
        return context.new_page()

    yield open_browser
    for context in contexts:
        context.close()
    assert not errors, f"console errors: {errors}"


@pytest.fixture
def browse(app, live_server, open_browser):
    """`browse(user)` gives a page with that user's session, and sets their language. With no user it is signed out."""

    def browse(user=None, size="phone", javascript=True, language="en"):
        page = open_browser(live_server, size, javascript, language)
        if user:
            user.language = language
            value = app.session_interface.get_signing_serializer(app).dumps(signed_in_session(user))
            page.context.add_cookies([{"name": app.config["SESSION_COOKIE_NAME"], "value": value, "url": live_server}])
        db.session.commit()
        return page

    return browse


def type_sign_in(page, email, password=PASSWORD, code=None):
    page.goto("/login")
    page.fill("[name=email]", email)
    page.fill("[name=password]", password)
    page.click("main [type=submit]")
    if code:
        page.fill("[name=code]", code)
        page.click("main [type=submit]")
    page.wait_for_url(lambda url: urlsplit(url).path not in ("/login", "/tf-validate"))


def sign_in_as(page, user):
    """Sign in through the real pages, with a code where the user needs one."""
    type_sign_in(page, user.email, code=fresh_code(user) if user.tf_totp_secret else None)


SPLIT_AMOUNTS = """() => {
    const split = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    for (let text; (text = texts.nextNode()); ) {
        for (const { 0: amount, index } of text.data.matchAll(/[0-9]{1,3}([.,][0-9]{3})+([.,][0-9]+)?/g)) {
            const range = new Range();
            range.setStart(text, index);
            range.setEnd(text, index + amount.length);
            if (new Set([...range.getClientRects()].map((line) => line.top)).size > 1) split.push(amount);
        }
    }
    return split;
}"""


def check_accessibility(page):
    """Fail on a serious axe-core finding, sideways scrolling, or an amount split over two lines. Needs JavaScript."""
    found = Axe().run(page, options={"resultTypes": ["violations"], "iframes": 0, "preload": 0}).response["violations"]
    serious = [
        (finding["id"], [node["html"] for node in finding["nodes"]])
        for finding in found
        if finding["impact"] in ("serious", "critical")
    ]
    assert not serious, f"{page.url}: {serious}"
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), f"{page.url} scrolls sideways"
    assert page.evaluate(SPLIT_AMOUNTS) == [], f"{page.url} splits an amount"
