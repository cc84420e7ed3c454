"""The staff's how-to pages, read from docs/how-to/staff in the reader's language."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from flask import Blueprint, Response, request, url_for
from markupsafe import Markup

from cashier.controls.permissions import Permission
from cashier.web import language
from cashier.web.access import staff_only
from cashier.web.forms import render

blueprint = Blueprint("guides", __name__, url_prefix="/guides")

FOLDER = Path(__file__).resolve().parent.parent / "docs/how-to/staff"
# Each guide, in the order of their list, with the sections that link to it. A section is the word after /admin/.
GUIDES = {
    "morning": ("", "days", "switches"),
    "missing-deposit": ("search", "deposits", "movements"),
    "review-item": ("review",),
    "proposals": ("proposals",),
    "withdrawals": ("withdrawals",),
    "payout-in-doubt": ("restored-withdrawals",),
    "bank-statement": ("bank",),
    "bank-transfers": ("bank-transfers",),
    "reconciliation": ("reconciliation",),
    "close": ("client-money", "income", "months", "exports"),
    "customers": ("customers", "verifications", "destinations", "audit"),
    "accounts": ("forex", "clients"),
    "adjustments": ("adjustments", "credits", "investments"),
    "settings": ("settings", "setup", "staff", "events"),
}
_GUIDE_OF_SECTION = {section: name for name, sections in GUIDES.items() for section in sections}


@dataclass(frozen=True)
class Guide:
    title: str
    body: Markup


@cache
def read_guide(name: str, locale: str) -> Guide:
    """Render a guide. Its first line is its title, and any HTML in it is shown as text."""
    from markdown_it import MarkdownIt  # only these pages need it, and every process imports this module

    text = ((FOLDER if locale == "en" else FOLDER / locale) / f"{name}.md").read_text(encoding="utf-8")
    heading, _, rest = text.partition("\n")
    linked = re.sub(r"\]\(([\w-]+)\.md\)", r"](\1)", rest)
    html = MarkdownIt("commonmark", {"html": False}).enable("table").render(linked)
    return Guide(heading.removeprefix("# "), Markup(html))


@blueprint.app_template_global()
def guide_url(name: str | None = None) -> str:
    """Return the address of this guide, or of the present page's. A page with no guide gets the list."""
    if name is None and request.path.startswith("/admin"):
        name = _GUIDE_OF_SECTION.get(request.path.removeprefix("/admin").removeprefix("/").partition("/")[0])
    return url_for("guides.show", name=name) if name else url_for("guides.index")


@blueprint.get("")
@staff_only(Permission.VIEW)
def index() -> Response:
    return render("admin/guides/index.html", guides={name: read_guide(name, language.current()) for name in GUIDES})


@blueprint.get(f"/<any({', '.join(map(repr, GUIDES))}):name>")
@staff_only(Permission.VIEW)
def show(name: str) -> Response:
    return render("admin/guides/show.html", guide=read_guide(name, language.current()))
