"""Creating, finding, updating and verifying customers."""

from typing import Any

from marshmallow import Schema, fields
from sqlalchemy import func, select

from cashier.accounts import provisioning
from cashier.api.cursors import ChangesQuery, changes_page, page_of
from cashier.api.endpoints import Resource
from cashier.api.fields import Parsed, Time, about, choice, nullable, optional, row_id
from cashier.controls.policy import is_verified, level_of
from cashier.db.changes import committed_before
from cashier.db.transactions import transaction
from cashier.parsing import identity
from cashier.users import crm, verification
from cashier.users.staff import IS_STAFF
from cashier.web.language import LANGUAGES
from models.api import Scope
from models.base import db
from models.users import User

resource = Resource("customers", "The broker's customers, each with the CRM's own id.")

EXTERNAL_ID = "The CRM's own id. It is unique, and cannot be changed once it is set."
PARTNER_CODE = "The partner who introduced the customer."
LANGUAGE = "The language of the customer's pages and email."


class Customer(Schema):
    id = row_id(**about("Kasir's id."))
    external_id = fields.String(**nullable(EXTERNAL_ID))
    partner_code = fields.String(**nullable(PARTNER_CODE))
    email = fields.String(**about("In lower case."))
    legal_name = fields.String(**nullable("Set by a verification."))
    phone = fields.String(**nullable("Set by a verification that staff have approved."))
    language = choice(LANGUAGES, **about(LANGUAGE))
    verification = choice(
        ("unverified", "provisional", "verified"), **about("`provisional` is a CRM's verification: deposits only.")
    )
    level = fields.String(**about("The name of the verification level."))
    active = fields.Boolean(**about("Whether the customer can sign in."))
    closed_at = Time(**nullable("When staff closed the customer's account."))
    created_at = Time(**about("When the customer was created."))
    updated_at = Time(**about("When any of these fields last changed."))


class CustomerChanges(Schema):
    external_id = Parsed(identity.read_crm_code, **optional(EXTERNAL_ID, examples=["CRM-1001"]))
    partner_code = Parsed(identity.read_crm_code, allow_none=True, **optional(PARTNER_CODE, examples=["IB-7"]))
    language = choice(LANGUAGES, **optional(LANGUAGE))


class NewCustomer(CustomerChanges):
    email = Parsed(identity.read_email, **about("No key can change it later.", examples=["trader@example.com"]))
    invite = fields.Boolean(
        truthy={True}, falsy={False}, load_default=False, **optional("Whether to email a link that sets a password.")
    )


class CustomerQuery(ChangesQuery):
    external_id = Parsed(identity.read_crm_code, **optional("Find the customer with this CRM id."))
    email = Parsed(identity.read_email, **optional("Find the customer with this address."))
    partner_code = Parsed(identity.read_crm_code, **optional("Only this partner's customers."))


class CheckedIdentity(Schema):
    legal_name = Parsed(identity.read_legal_name, **about("As on the KTP.", examples=["Nama Lengkap"]))
    nik = Parsed(identity.read_nik, **about("The 16 digits of the KTP.", examples=["3171011708900001"]))
    birth_date = Parsed(identity.read_birth_date, **about("As YYYY-MM-DD.", examples=["1990-08-17"]))
    phone = Parsed(identity.read_phone, **optional("A mobile number.", examples=["+6281234567890"]))


def _shown(user: User) -> dict[str, Any]:
    stored = ("id", "external_id", "partner_code", "email", "legal_name", "phone", "language", "active")
    return {
        **{name: getattr(user, name) for name in (*stored, "closed_at", "created_at", "updated_at")},
        "verification": "provisional" if user.is_provisional else "verified" if is_verified(user) else "unverified",
        "level": level_of(user).name,
    }


def _shown_afresh(user: User) -> dict[str, Any]:
    db.session.flush()
    db.session.refresh(user)  # the database sets `updated_at`
    return _shown(user)


@resource.endpoint("POST", "/customers", Scope.WRITE_CUSTOMERS, body=NewCustomer, returns=Customer)
def create_customer(body: dict[str, Any]) -> dict[str, Any]:
    """Create a customer

    The customer has no password. They set one by the invitation, or by "Forgot your password?".
    """
    details = {name: body[name] for name in crm.EDITABLE if name in body}
    return _shown_afresh(crm.create(body["email"], details, invite=body["invite"]))


@resource.endpoint("GET", "/customers", Scope.READ_CUSTOMERS, query=CustomerQuery, returns=page_of(Customer))
def list_customers(query: dict[str, Any]) -> dict[str, Any]:
    """Find or list customers

    In the order in which they last changed.
    """
    columns = {"external_id": User.external_id, "email": func.lower(User.email), "partner_code": User.partner_code}
    rows = select(User).where(~IS_STAFF, *(column == query[name] for name, column in columns.items() if name in query))
    if not query.keys() & {"external_id", "email"}:  # a search must find a customer who was created a moment ago
        rows = rows.where(User.updated_at < committed_before())
    return changes_page(rows, User.updated_at, User.id, query, lambda found: [_shown(row.User) for row in found])


@resource.endpoint("GET", "/customers/<int:customer_id>", Scope.READ_CUSTOMERS, returns=Customer)
def get_customer(customer_id: int) -> dict[str, Any]:
    """Read a customer"""
    return _shown(crm.customer(customer_id))


@resource.endpoint(
    "PATCH", "/customers/<int:customer_id>", Scope.WRITE_CUSTOMERS, body=CustomerChanges, returns=Customer
)
def update_customer(body: dict[str, Any], customer_id: int) -> dict[str, Any]:
    """Update a customer

    A field that is left out stays as it is.
    """
    with transaction():
        return _shown_afresh(crm.update(customer_id, body))


@resource.endpoint(
    "POST", "/customers/<int:customer_id>/verification", Scope.VERIFY_CUSTOMERS, body=CheckedIdentity, returns=Customer
)
def verify_customer(body: dict[str, Any], customer_id: int) -> dict[str, Any]:
    """Verify a customer for deposits

    For a customer who has never been verified, and whose identity the CRM has checked. They get their trading accounts
    and can deposit. They cannot save a destination, withdraw or invest until staff have checked the identity and the
    email address.
    """
    user = crm.customer(customer_id)
    verification.store_provisional(user, verification.Identity(**body))
    provisioning.provide_missing(user)
    return _shown_afresh(user)
