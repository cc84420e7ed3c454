"""Finding every form in a scene, and filling it in well enough that one bad field reaches the code behind it."""

from dataclasses import dataclass
from datetime import timedelta
from io import BytesIO
from urllib.parse import urljoin, urlsplit

from bs4 import BeautifulSoup

from cashier.core.times import WIB, now
from tests.support.client import CONTROLS, default_values
from tests.support.people import PASSWORD
from tests.support.settings import picture


@dataclass(frozen=True)
class Upload:
    content: bytes
    name: str = "picture.png"


@dataclass
class FoundForm:
    user: object
    method: str
    url: str
    endpoint: str
    fields: dict

    def data(self, **changes):
        return {
            name: (BytesIO(value.content), value.name) if isinstance(value, Upload) else value
            for name, value in (self.fields | changes).items()
        }


def good_values(scene, path):
    """For fields that their page leaves empty."""
    is_rupiah = path.startswith(("/forex/deposit", "/forex/bank-transfer", "/admin/bank-transfers"))
    return {
        "amount": "2000000" if is_rupiah else "20",
        "password": PASSWORD,
        "new_password": "contoh-kata-sandi-baru",
        "new_password_confirm": "contoh-kata-sandi-baru",
        "login": "900002",
        "server": scene.world.server.name,
        "currency": "EUR",
        "email": "someone@example.com",
        "customer": scene.stranger.email,
        "payer": scene.owner.email,
        "legal_name": "Contoh Empat",
        "nik": "3171011708900002",
        "birth_date": "17-08-1990",
        "phone": "081234567890",
        "number": "1234567890",
        "rate": "16100",
        "received_at": f"{now().astimezone(WIB) - timedelta(minutes=1):%Y-%m-%dT%H:%M}",
        "result": "5",
        "percent": "1",
        "ticket": "1",
        "url": f"{scene.world.sandbox.url}/events",
        "reason": "A reason",
    }


def _good_value(control, known):
    name, kind = control["name"], control.get("type")
    if kind == "file":
        return Upload(b"login,password\n1,x\n", "list.csv") if name == "file" else Upload(picture()[0].read())
    if values := [value for value in default_values(control) if value]:
        return values[0]
    if control.name == "select":
        offered = [option["value"] for option in control.select("option[value]") if option["value"]]
        return offered[0] if offered and control.has_attr("required") else ""
    if kind in ("radio", "checkbox"):
        return control.get("value", "y")
    if kind == "hidden":
        return ""
    return known.get(name, "" if not control.has_attr("required") else "7" if kind == "number" else "Sample")


def forms_in(scene, user, url, html):
    page, routes = BeautifulSoup(html, "html.parser"), scene.world.app.url_map.bind("")
    for form in page.select("form"):
        controls = form.select(CONTROLS) + page.select(f"[name][form='{form.get('id')}']:not(button)")
        known = good_values(scene, urlsplit(url).path)
        fields = {control["name"]: _good_value(control, known) for control in reversed(controls)}
        fields.pop("csrf_token", None)
        buttons = form.select("button") + page.select(f"button[form='{form.get('id')}']")
        for button in buttons or [form]:
            action = urljoin(url, button.get("formaction") or form.get("action", "")).partition("#")[0]
            pressed = {button["name"]: button.get("value", "")} if button.has_attr("name") else {}
            method = button.get("formmethod", form.get("method", "get")).upper()
            endpoint, _ = routes.match(urlsplit(action).path, method)
            yield FoundForm(
                user, method, action if method == "POST" else urlsplit(action).path, endpoint, fields | pressed
            )


def submit(senders, form, **changes):
    sender = senders[form.user]
    if form.method == "GET":
        return sender.send("GET", form.url, query_string=form.data(**changes))
    return sender.send("POST", form.url, data={"csrf_token": sender.csrf_token, **form.data(**changes)})


def every_form(scene, senders):
    """Those on every page, those that follow them, and a made-up one for each POST route that neither leads to."""
    found, waiting = {}, []
    pages = [(scene.reader_of(address), address.path) for address in scene.addresses("GET")]
    for user, url in [*pages, (scene.owner, f"/forex/transfer?wallet={scene.wallet.id}")]:
        response = senders[user].send("GET", url)
        if response.status_code == 200 and response.mimetype == "text/html":
            waiting += forms_in(scene, user, url, response.text)
    while waiting:
        form = waiting.pop(0)
        key = (form.method, form.endpoint, *sorted(form.fields))
        if key not in found:
            found[key] = form
            response = submit(senders, form)
            if form.method == "POST":
                if response.status_code == 200 and response.mimetype == "text/html":
                    waiting += forms_in(scene, form.user, form.url, response.text)
                scene.restore()
    forms = list(found.values())
    reached = {form.endpoint for form in forms if form.method == "POST"}
    usual = {"reason": "A reason", "password": PASSWORD, "owner_seen": "1", "scope": "all"}
    for address in scene.addresses("POST"):
        if address.endpoint not in reached:
            forms.append(FoundForm(scene.reader_of(address), "POST", address.path, address.endpoint, usual))
    return forms
