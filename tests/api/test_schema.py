"""Schemathesis sends requests that it makes up from the OpenAPI document, both valid and invalid."""

import subprocess
import sys

import pytest

from tests.support.api import usd

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# Most made-up ids would name nothing, so real ones are mixed in.
CONFIG = """
[dictionaries]
customers = {{ values = {customers} }}
accounts = {{ values = {accounts} }}
references = {{ values = {references} }}
movements = {{ values = {movements} }}

[parameters]
"path.customer_id" = {{ dictionary = "customers", probability = 0.8 }}
"query.customer_id" = {{ dictionary = "customers", probability = 0.8 }}
"body.customer_id" = {{ dictionary = "customers", probability = 0.8 }}
"path.account_id" = {{ dictionary = "accounts", probability = 0.8 }}
"path.reference" = {{ dictionary = "references", probability = 0.8 }}
"path.movement_id" = {{ dictionary = "movements", probability = 0.8 }}
"""


@pytest.mark.slow
def test_no_request_gets_a_server_error_or_an_answer_outside_the_schema(world, api, live_server, tmp_path):
    references = [world.deposit().reference, world.start_deposit().reference]
    world.withdraw(100)
    world.run_jobs("events")
    batch = {"name": "May", "credits": [{"customer_id": world.customer.id, "amount": usd("5")}]}
    config = CONFIG.format(
        customers=[world.customer.id, world.new_customer(verified=False).id],
        accounts=[world.account.id],
        references=[*references, api.post("/credits", batch)["reference"]],
        movements=[movement["id"] for movement in api.get("/movements")["data"]],
    )
    (tmp_path / "schemathesis.toml").write_text(config)
    options = f"--seed 1 --max-examples 30 --phases examples,coverage,fuzzing --checks {CHECKS} --no-color"
    run = subprocess.run(
        [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{live_server}/api/v1/openapi.json"),
            *("--header", f"Authorization: Bearer {api.secret}", *options.split()),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    operations = sum(len(path.keys() - {"parameters"}) for path in api.get("/openapi.json")["paths"].values())
    assert f"Tested: {operations}\n" in run.stdout, run.stdout
