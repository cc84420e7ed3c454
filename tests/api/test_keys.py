import logging
import subprocess
import sys

import pytest
from sqlalchemy import select

from admin.commands.api_keys import command
from cashier.core import logs
from cashier.core.errors import Refused
from cashier.core.settings import settings
from cashier.proposals import deciding
from cashier.users import api_keys
from models.api import ApiKey, Scope
from models.base import db
from models.proposals import Proposal
from models.users import StaffRole
from tests.support.api import ApiClient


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


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{", 400),
        (b"[]", 400),
        (b"[" * 30_000, 400),
        (b'{"email": "\xff"}', 400),
        (b'{"email": "a@example.com", "external_id": "\\u0000"}', 422),
        (b'{"email": "a@example.com", "external_id": "\\ud800"}', 422),
        (b" " * 70_000, 413),
    ],
    ids=["cut", "list", "nested", "not UTF-8", "NUL", "surrogate", "large"],
)
def test_a_body_that_cannot_be_read_is_refused(api, body, status):
    api.send("POST", "/customers", data=body, content_type="application/json", expect=status)


def test_the_openapi_document_needs_no_key(client):
    document = client.get("/api/v1/openapi.json", expect=200).json
    assert document["openapi"] == "3.1.0"
    assert document["paths"]["/api/v1/methods"]["get"]["security"] == [{"key": ["methods:read"]}]
    parameters = document["paths"]["/api/v1/movements"]["get"]["parameters"]
    assert {each["name"] for each in parameters} == {"cursor", "limit", "updated_since", "customer_id"}


def test_the_reference_page_lists_every_endpoint(client):
    words = client.visit("/api/v1/docs").words
    for path, operations in client.get("/api/v1/openapi.json").json["paths"].items():
        for method in operations.keys() - {"parameters"}:
            assert f"{method.upper()} {path}" in words


def test_a_key_from_the_staff_page_needs_a_second_person_and_one_person_revokes_it(world, sign_in):
    world.deposit()  # which ends the first setup
    staff = sign_in(world.staff)
    shown = staff.submit("/admin/settings/api-keys", "Add the key", name="App", scopes=["rates:read"], reason="New app")
    api = ApiClient(world.app, shown.page.select_one("#key").text)
    (proposal,) = world.all(Proposal)
    with pytest.raises(Refused):
        deciding.confirm(proposal.id, world.staff)
    api.get("/rates", expect=401)

    deciding.confirm(proposal.id, world.second_staff)
    api.get("/rates")
    assert api.secret not in staff.visit("/admin/settings/api-keys").text + staff.visit("/admin/audit").text
    sign_in(world.new_staff(StaffRole.OPERATIONS)).submit("/admin/settings/api-keys", "Revoke")
    api.get("/rates", expect=401)


def test_a_revoked_proposal_cannot_be_confirmed(world):
    world.deposit()
    key, _secret = api_keys.request("App", [Scope.READ_RATES], "New app", world.staff)
    api_keys.revoke(key.id, world.staff)
    with pytest.raises(Refused, match="lapsed"):
        deciding.confirm(world.all(Proposal)[0].id, world.second_staff)


def test_the_command_prints_the_key_last_and_revokes_it(world):
    def run(*arguments):
        return world.app.test_cli_runner().invoke(command, arguments, catch_exceptions=False).output

    api = ApiClient(world.app, run("add", "My CRM", "--scope", "all").splitlines()[-1])
    assert world.all(ApiKey)[0].scopes == list(Scope)
    api.get("/rates")
    assert "My CRM" in run("list")
    run("revoke", "My CRM")
    api.get("/rates", expect=401)


def test_commands_and_workers_do_not_import_the_library(environment):
    script = "import sys, app; app.cli(['api-key', 'list'], standalone_mode=False); print('marshmallow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).strip() == "False"
