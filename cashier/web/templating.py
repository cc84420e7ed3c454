"""What every template can use without importing it."""

import hashlib
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from itertools import zip_longest
from pathlib import Path
from typing import Any

from flask import Flask, current_app, url_for
from jinja2 import Environment
from markupsafe import Markup, escape

from cashier.controls.permissions import Permission
from cashier.core.references import new_token
from cashier.core.settings import settings
from cashier.mail import outbox
from cashier.web import fragment_cache, language
from cashier.web.access import allows, can_open, link_customer, visitor
from cashier.web.brand import brand
from cashier.web.filters import FILTERS

COMPONENT_FILES = ("page", "forms", "data", "mail")
ICON = '<svg class="icon" viewBox="0 0 16 16" width="16" height="16" fill="currentColor" aria-hidden="true">{}</svg>'


class Components:
    """`ui.<name>` is the macro of that name in templates/components."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment

    def __getattr__(self, name: str) -> Any:
        for file in COMPONENT_FILES:
            if macro := vars(self._environment.get_template(f"components/{file}.html").module).get(name):
                setattr(self, name, macro)
                return macro
        raise AttributeError(name)


@cache
def _icon_shapes() -> dict[str, str]:
    sprite = (files("flask_bootstrap") / "static/bootstrap5/icons/bootstrap-icons.svg").read_text(encoding="utf-8")
    return dict(re.findall(r'<symbol [^>]*id="([^"]+)"[^>]*>(.*?)</symbol>', sprite, re.DOTALL))


def icon(name: str) -> Markup:
    """Return one of Bootstrap Icons as inline SVG, because the whole sprite is a megabyte."""
    return Markup(ICON.format(_icon_shapes()[name]))


def label_cells(row: Markup, columns: Sequence[Any]) -> Markup:
    """Give each cell its column's label, which a stacked table shows beside it, and its alignment."""
    before, *cells = re.split(r"<td\b", str(row))
    parts = [before]
    for cell, column in zip_longest(cells, columns[: len(cells)], fillvalue=""):
        label, align = column if isinstance(column, tuple) else (column, "start")
        parts.append(f'<td data-label="{escape(label)}" data-align="{escape(align)}"{cell}')
    return Markup("".join(parts))


@cache
def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12]


def static_url(filename: str, package: str | None = None) -> str:
    """Return an address that changes with the file, so that browsers may cache it for ever."""
    owner = current_app.blueprints[package] if package else current_app
    version = _digest(Path(str(owner.static_folder), filename))
    return url_for(f"{package}.static" if package else "static", filename=filename, v=version)


def init_app(app: Flask) -> None:
    environment = app.jinja_env
    environment.trim_blocks = environment.lstrip_blocks = True
    environment.policies["ext.i18n.trimmed"] = True
    environment.add_extension("jinja2.ext.loopcontrols")
    environment.filters.update(FILTERS)
    fragment_cache.install(environment)
    environment.globals.update(
        ui=Components(environment),
        icon=icon,
        label_cells=label_cells,
        static_url=static_url,
        brand=brand,
        is_rehearsal=lambda: settings().rehearsal,
        visitor=visitor,
        link_customer=link_customer,
        can=lambda permission: allows(Permission(permission), visitor()),
        can_open=can_open,
        new_token=new_token,
        page_language=language.current,
        LANGUAGES=language.LANGUAGES,
        absolute_url=outbox.absolute_url,
        set_password_link=outbox.set_password_link,
    )
