"""A client of the API."""

import uuid

import pytest

from cashier.users import api_keys
from models.api import Scope
from tests.support.client import Client

IDENTITY = {
    "legal_name": "Contoh Tiga",
    "nik": "3171011708900001",
    "birth_date": "1990-08-17",
    "phone": "+6281234567890",
}


def idr(amount):
    return {"amount": str(amount), "currency": "IDR"}


def usd(amount):
    return {"amount": amount, "currency": "USD"}


def deposit_of(customer, amount_idr=5_000_000, method="qris"):
    return {"customer_id": customer.id, "method": method, "amount": idr(amount_idr)}


class ApiClient:
    """A client for paths under /api/v1. Each call checks the status and returns the JSON."""

    def __init__(self, app, secret):
        self.client, self.secret = Client(app, app.response_class, use_cookies=False), secret

    def send(self, method, path, *, expect=None, headers=None, **options):
        """Return the whole response. Each POST gets a new Idempotency-Key unless `headers` has one."""
        usual = {"Authorization": f"Bearer {self.secret}", "Idempotency-Key": str(uuid.uuid4())}
        sent = {name: value for name, value in (usual | (headers or {})).items() if value is not None}
        response = self.client.open(f"/api/v1{path}", method=method, headers=sent, **options)
        assert response.status_code == (expect or response.status_code), f"{response.status}: {response.text}"
        assert response.status_code < 400 or response.mimetype == "application/problem+json"
        return response

    def get(self, path, expect=200, **query):
        return self.send("GET", path, expect=expect, query_string=query).json

    def post(self, path, body, expect=201, key=None):
        return self.send("POST", path, expect=expect, json=body, headers={"Idempotency-Key": key} if key else None).json

    def patch(self, path, body, expect=200):
        return self.send("PATCH", path, expect=expect, json=body).json


@pytest.fixture
def api_with(app):
    """Make a client whose key has these scopes."""
    return lambda *scopes, name=None: ApiClient(app, api_keys.add(name or f"key {uuid.uuid4().hex[:8]}", scopes))


@pytest.fixture
def api(api_with):
    """A client with every scope. Its key is named "CRM"."""
    return api_with(*Scope, name="CRM")
