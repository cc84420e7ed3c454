"""The broker's name, colour and logo."""

import re
from dataclasses import dataclass, field

from flask import Blueprint, Response, abort, current_app, request

from cashier.controls.policy import policy
from cashier.customers import consent
from cashier.web.access import asset

blueprint = Blueprint("brand", __name__)

HEX_COLOUR = re.compile("[0-9a-fA-F]{6}")
LEAST_CONTRAST = 5.5  # on white, which leaves WCAG's 4.5 on the tinted backgrounds

Rgb = tuple[int, ...]


@dataclass(frozen=True)
class Brand:
    name: str = "Kasir"
    colour: str = "#0b5d52"
    logo_digest: str | None = None
    support_contact: str = ""
    exact_colour: str = colour  # as staff chose it, for elements that have no text
    company_name: str = ""
    licence: str = ""
    risk_warning: str = ""
    documents: consent.Versions = field(default_factory=dict)


def brand() -> Brand:
    row = policy()
    colour = _hex(_readable(row.brand_colour.removeprefix("#")))
    found = Brand(
        row.brand_name,
        colour,
        row.brand_logo_digest,
        row.support_contact,
        row.brand_colour,
        row.company_name,
        row.licence,
        row.risk_warning,
        consent.in_force(),
    )
    current_app.extensions["brand"] = found
    return found


def last_seen_brand() -> Brand:
    return current_app.extensions.get("brand") or Brand()


def contrast_on_white(colour: Rgb) -> float:
    red, green, blue = (part / 3294.6 if part <= 10 else ((part / 255 + 0.055) / 1.055) ** 2.4 for part in colour)
    return float(1.05 / (0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05))


def _mix(colour: Rgb, other: int, share: float) -> Rgb:
    return tuple(int(part + (other - part) * share) for part in colour)


def _readable(digits: str) -> Rgb:
    """Return the colour, darkened until it is readable as text and behind white text."""
    colour = tuple(bytes.fromhex(digits if HEX_COLOUR.fullmatch(digits) else Brand.colour[1:]))
    while contrast_on_white(colour) < LEAST_CONTRAST:
        colour = _mix(colour, 0, 0.03)
    return colour


def _hex(colour: Rgb) -> str:
    return f"#{bytes(colour).hex()}"


@blueprint.get("/brand.css")
@asset
def stylesheet() -> Response:
    """Serve the brand's colours. Pages put the colour in `v`, so this needs no database."""
    colour = _readable(request.args.get("v") or brand().colour[1:])
    shades = {"brand": colour, "brand-dark": _mix(colour, 0, 0.35), "brand-tint": _mix(colour, 255, 0.92)}
    variables = "".join(f"--{name}:{_hex(shade)};" for name, shade in shades.items())
    return Response(f":root{{{variables}--brand-rgb:{','.join(map(str, colour))}}}", mimetype="text/css")


@blueprint.get("/brand/logo")
@asset
def logo() -> Response:
    image = policy().brand_logo or abort(404)
    return Response(image, mimetype="image/png")  # as read_logo stores it
