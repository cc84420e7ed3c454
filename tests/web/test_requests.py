import gzip
import io

import pytest
from PIL import Image
from sqlalchemy import event

from app import create_app
from cashier.controls.policy import policy
from cashier.core.settings import settings
from cashier.web.brand import contrast_on_white
from models.base import db
from sandbox.demo.servers import free_port
from tests.support.people import new_customer


@pytest.fixture
def trader(sign_in):
    return sign_in(new_customer())


@pytest.mark.parametrize("url", ["/profile%00", "/profile?q=%00", "/profile?%00=1", "/brand.css?v=%00"])
def test_a_nul_in_the_address_is_refused(trader, url):
    trader.get(url, expect=400)


def test_a_nul_in_a_form_or_a_file_name_is_refused(trader):
    trader.submit("/samples/components", "Send", amount="1\0", expect=400)
    trader.forge("/samples/upload", file=(io.BytesIO(b"x"), "a\0.png"), expect=400)


@pytest.mark.parametrize(
    ("number", "status"), [(2**63 - 1, 200), (2**63, 404), ("9" * 5000, 404), (-1, 404), ("٣", 404), (0, 404)]
)
def test_an_id_in_an_address_fits_a_column_or_is_not_found(trader, number, status):
    trader.get(f"/samples/customer/{number}", expect=status)


def test_a_body_is_limited_to_64_kb_unless_its_view_allows_more(trader):
    assert "64 KB" in trader.submit("/samples/components", "Send", note="x" * 70_000, expect=413).words
    assert trader.forge("/samples/upload", file=(io.BytesIO(b"x" * 900_000), "a.png")).json == {"size": 900_000}
    assert "1 MB" in trader.forge("/samples/upload", file=(io.BytesIO(b"x" * 1_100_000), "a.png"), expect=413).words


@pytest.mark.parametrize(("url", "usual_status"), [("/samples/hook", 200), ("/login", 400)])
def test_a_chunked_body_past_the_limit_is_refused_and_not_cut_short(client, url, usual_status):
    chunked = {"HTTP_TRANSFER_ENCODING": "chunked", "wsgi.input_terminated": True}
    client.post(url, data=b"x" * 65536, environ_overrides=chunked, expect=usual_status)
    client.post(url, data=b"x" * 65537, environ_overrides=chunked, expect=413)


def test_a_post_without_its_csrf_token_is_refused(trader):
    assert "This form has expired" in trader.post("/logout", expect=400).words
    assert trader.visit("/profile").path == "/profile"


def test_pages_take_no_json(client):
    client.post("/login", json=["anything"], expect=415)


def test_a_machine_route_touches_no_session_user_or_database(trader):
    statements = []

    def note(connection, cursor, statement, *_):
        statements.append(statement)

    event.listen(db.engine, "before_cursor_execute", note)
    try:
        response = trader.post("/samples/hook", json={"a": 1}, expect=200)
    finally:
        event.remove(db.engine, "before_cursor_execute", note)
    assert (statements, {name for name, _ in response.headers}) == ([], {"Content-Type", "Content-Length"})
    assert trader.post("/samples/hook", data=b"x" * 70_000, expect=413).mimetype == "text/plain"


def test_pages_are_not_stored_and_allow_only_the_frames_that_their_view_names(trader):
    usual, framing = trader.get("/profile").headers, trader.get("/samples/customer/1").headers
    assert usual["Cache-Control"] == "no-store"
    assert usual["Content-Security-Policy"].endswith("frame-src 'none'")
    assert "unsafe" not in usual["Content-Security-Policy"]
    assert framing["Content-Security-Policy"].endswith("frame-src https://terminal.example.com")


def test_an_https_site_has_secure_cookies_and_hsts(client):
    secure = create_app(settings().model_copy(update={"base_url": "https://kasir.example.com"}))
    headers = secure.test_client().get("/login", headers={"X-Forwarded-Proto": "https"}).headers
    assert all(part in headers["Set-Cookie"] for part in ("__Host-kasir=", "Secure", "HttpOnly", "SameSite=Lax"))
    assert headers["Strict-Transport-Security"] == "max-age=31536000"
    assert "Strict-Transport-Security" not in client.get("/login").headers


@pytest.mark.parametrize("headers", [{}, {"X-Forwarded-Proto": "http"}, {"X-Forwarded-Proto": "https, http"}])
def test_an_https_site_serves_no_page_over_plain_http(app, headers):
    client = create_app(settings().model_copy(update={"base_url": "https://kasir.example.com"})).test_client()
    for method, path in [("GET", "/login?next=%2Fprofile"), ("POST", "/login"), ("GET", "/no%20where%3F")]:
        response = client.open(f"http://other.example.com{path}", method=method, headers=headers)
        assert (response.status_code, response.headers.get("Set-Cookie")) == (308, None)
        assert response.location == f"https://kasir.example.com{path}"
    assert "money" in client.get("/healthz", headers=headers).json  # a platform's probe comes without TLS
    assert client.post("/webhooks/xendit", data="{}", headers=headers).status_code == 401


def test_error_pages_render_while_the_database_is_down(app):
    url = f"postgresql+psycopg://kasir@127.0.0.1:{free_port()}/kasir"
    client = create_app(settings().model_copy(update={"database_url": url})).test_client()
    down, missing = client.get("/login"), client.get("/nowhere")
    assert (down.status_code, down.headers["Retry-After"], missing.status_code) == (503, "60", 404)
    assert "Layanan sedang tidak tersedia" in down.text
    assert "Halaman tidak ditemukan" in missing.text


def test_a_crash_shows_the_request_id_and_no_detail(app, client, monkeypatch):
    monkeypatch.setitem(app.config, "PROPAGATE_EXCEPTIONS", False)
    response = client.get("/samples/broken", expect=500)
    assert response.headers["X-Request-Id"] in response.words
    assert "a secret detail" not in response.text


def test_a_wrong_method_names_the_right_one(client):
    assert "POST" in client.get("/logout", expect=405).headers["Allow"]


def test_a_page_and_all_its_assets_weigh_under_60_kb_and_the_assets_are_kept(trader):
    page = trader.visit("/samples/components")
    size_bytes = len(gzip.compress(page.data))
    for tag in page.page.select("link[href], script[src]"):
        response = trader.get(tag.get("href") or tag["src"], headers={"Accept-Encoding": "gzip, br"}, expect=200)
        assert response.headers["Cache-Control"] == "public, max-age=31536000, immutable"
        assert "Cookie" not in response.vary
        size_bytes += len(response.data)
    assert size_bytes < 60_000


def test_pages_carry_the_brokers_brand_in_a_colour_that_can_be_read(client):
    logo = io.BytesIO()
    Image.new("RGB", (8, 8)).save(logo, "PNG")
    client.get("/brand/logo", expect=404)
    row = policy()
    row.brand_name, row.brand_colour, row.support_contact = "<Contoh> FX", "#ffee00", "help@example.com"
    row.brand_logo, row.brand_logo_digest = logo.getvalue(), "abc"
    page = client.visit("/login").page
    assert (page.title.text, "help@example.com" in page.footer.text) == ("Sign in · <Contoh> FX", True)
    assert client.get(page.select_one(".wordmark img")["src"]).mimetype == "image/png"
    styles = client.get(page.select_one("link[href^='/brand.css']")["href"]).text
    red, green, blue = bytes.fromhex(styles.partition("--brand:#")[2][:6])
    assert red > green > blue
    assert contrast_on_white((red, green, blue)) > 4.5 > contrast_on_white((0x77, 0x77, 0x77)) > 4.47


@pytest.mark.parametrize(
    ("accepted", "language"), [("", "id"), ("fr", "id"), ("en-GB,en;q=0.9", "en"), ("id-ID", "id")]
)
def test_a_stranger_gets_their_browsers_language_or_indonesian(client, accepted, language):
    client.environ_base["HTTP_ACCEPT_LANGUAGE"] = accepted
    assert client.visit("/login").page.html["lang"] == language


def test_the_language_switch_returns_to_the_page_and_is_remembered(client, sign_in):
    response = client.submit("/register", "Bahasa Indonesia")
    assert (response.path, response.page.h1.text) == ("/register", "Daftar")
    user = new_customer()
    assert sign_in(user, "id").submit("/profile", "English").page.h1.text == "Profile and security"
    assert user.language == "en"


@pytest.mark.parametrize(
    "target",
    [
        "//example.com",
        "/\\example.com",
        "https://example.com",
        "http://[",
        "http://localhost.example.com/",
        "/\t/example.com",
    ],
)
def test_next_never_leads_off_the_site(client, target):
    client.forge("/language", language="en", next=target, expect=400)
    client.get("/login", query_string={"next": target}, expect=400)
