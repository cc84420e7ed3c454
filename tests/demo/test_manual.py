"""The manual's commands, and a client generated from the OpenAPI document, against the real demo."""

import importlib
import re
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from docs import pages
from docs.check import AGAINST_THE_DEMO
from sandbox.control import SandboxControl
from sandbox.demo.stack import KASIR, SOURCE_FOLDER, inherited_environment
from tests.demo.running import running_demo

pytestmark = pytest.mark.slow

PATIENCE_SECONDS = 120
# What a page says that its commands print. Every command must also succeed.
PROMISED = {
    "connect-a-crm": r"deposit.credited CRM-1001 500000\n$",
    "follow-a-deposit": r"/admin/movements/\w{10}\n$",
}


@pytest.fixture(scope="module")
def working_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("manual")


@pytest.fixture(scope="module")
def demo(working_folder):
    with running_demo(working_folder / ".demo") as settings:
        yield settings


def run(demo, *command, cwd=SOURCE_FOLDER):
    environment = inherited_environment() | demo | {"PYTHONPATH": str(SOURCE_FOLDER)}
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def eventually(look):
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        assert time.monotonic() < give_up_at
        time.sleep(0.2)
    return found


def commands_of(page):
    return [block.text for block in pages.commands(page) if AGAINST_THE_DEMO in block.tested_by]


@pytest.mark.parametrize("page", [page for page in pages.all_pages() if commands_of(page)], ids=lambda page: page.stem)
def test_a_pages_commands_run_as_they_are_written(demo, working_folder, page):
    for sample in pages.listings(page, "csv"):
        (working_folder / "clients.csv").write_text(sample)
    output = run(demo, "bash", "-e", "-o", "pipefail", "-c", "\n".join(commands_of(page)), cwd=working_folder)
    assert re.search(PROMISED.get(page.stem, ""), output), output


def test_a_generated_client_takes_a_deposit_from_a_key_to_its_event(demo, tmp_path, monkeypatch):
    source = ("--url", f"{demo['BASE_URL']}/api/v1/openapi.json")
    options = ("--output-path", str(tmp_path / "generated"), "--meta", "none", "--fail-on-warning")
    run(demo, "openapi-python-client", "generate", *source, *options)
    monkeypatch.syspath_prepend(tmp_path)
    models = importlib.import_module("generated.models")
    key = run(demo, *KASIR, "api-key", "add", "Generated", "--scope", "all").splitlines()[-1]

    with importlib.import_module("generated").AuthenticatedClient(demo["BASE_URL"], key) as client:

        def call(operation, *path, **arguments):
            return importlib.import_module(f"generated.api.{operation}").sync(*path, client=client, **arguments)

        new = models.NewCustomer(email="generated@example.com", external_id="CRM-2")
        customer = call("customers.create_customer", body=new, idempotency_key="create")
        identity = models.CheckedIdentity(legal_name="Contoh Dua", nik="3171011708900002", birth_date="1990-08-17")
        call("customers.verify_customer", customer.id, body=identity, idempotency_key="verify")
        amount = models.GivenMoney(amount="5000000", currency="IDR")
        order = models.NewDeposit(customer_id=customer.id, method="va-bri", amount=amount)
        deposit = call("deposits.start_deposit", body=order, idempotency_key="deposit")
        assert deposit.instructions.va_number.isdigit()

        with closing(SandboxControl(demo["DEMO_SANDBOX_URL"])) as sandbox:
            sandbox.pay(deposit.reference)
            received = eventually(lambda: sandbox.events(deposit.reference))
        event = Webhook(demo["DEMO_EVENT_SECRET"]).verify(received[0].body, received[0].headers)
        assert (event["type"], event["data"]["amount"]) == ("deposit.credited", deposit.converted.to_dict())
        assert call("deposits.get_deposit", deposit.reference).state == "credited"
        (movement,) = call("movements.list_movements", customer_id=customer.id).data
        assert movement.changes[0].amount == deposit.converted

        page = call("events.list_events", limit=100)
        while event["id"] not in [each.id for each in page.data]:
            assert page.has_more
            page = call("events.list_events", limit=100, cursor=page.next_cursor)
