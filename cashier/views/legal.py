"""The broker's terms and privacy notice. Every version stays readable."""

from flask import Blueprint, Response, abort, request

from cashier.customers import consent
from cashier.web.access import public
from cashier.web.forms import render
from models.consents import DocumentKind

blueprint = Blueprint("legal", __name__)
blueprint.add_app_template_global(consent.TITLES, "document_titles")  # type: ignore[arg-type]
blueprint.add_app_template_global(consent.is_outstanding, "has_documents_to_accept")


@blueprint.get("/legal/<any(terms, privacy):kind>")
@public
def document(kind: str) -> Response:
    version = request.args.get("version", type=int)
    if version is not None and not 0 < version <= consent.in_force().get(DocumentKind(kind), 0):
        abort(404)
    return render("legal/document.html", kind=kind, document=consent.document(DocumentKind(kind), version))
