import logging

from sqlalchemy import select

from cashier.core import logs
from cashier.core.settings import settings
from models.api import ApiKey, Scope
from models.base import db


def test_a_key_is_stored_only_as_a_hash(api):
    stored = db.session.execute(select(ApiKey.__table__)).one()
    assert api.secret.removeprefix("kasir_")[:20] not in str(stored)


def test_a_key_never_reaches_the_log(api):
    record = logging.makeLogRecord({"msg": f"GET /api/v1/methods?key={api.secret}"})
    assert api.secret not in logs.Formatter().format(record)


def test_a_wrong_key_and_a_missing_scope_are_told_apart(api_with):
    api = api_with(Scope.READ_RATES)
    assert api.get("/methods", expect=403)["code"] == "missing_scope"
    api.secret += "0"
    assert api.get("/methods", expect=401)["code"] == "invalid_key"


def test_each_key_has_its_own_rate_limit(world, api, api_with):
    settings().rate_limits, settings().api_requests_per_minute = True, 2
    assert [api.send("GET", "/methods").status_code for _ in range(2)] == [200, 200]
    refused = api.send("GET", "/methods", expect=429)
    assert (refused.json["code"], "Retry-After" in refused.headers) == ("rate_limited", True)
    assert api_with(Scope.READ_METHODS).get("/methods")["data"]


def test_every_error_is_a_problem(api):
    assert api.get("/nothing", expect=404)["code"] == "not_found"
    assert api.send("DELETE", "/methods", expect=405).json["code"] == "method_not_allowed"
    assert api.get("/methods", expect=422, limt=1)["errors"] == [{"field": "limt", "detail": "Unknown field."}]
    assert api.get("/methods", expect=422, cursor="x")["code"] == "invalid_cursor"


def test_the_openapi_document_needs_no_key(client):
    document = client.get("/api/v1/openapi.json", expect=200).json
    assert document["openapi"] == "3.1.0"
    assert document["paths"]["/api/v1/methods"]["get"]["security"] == [{"key": ["methods:read"]}]
