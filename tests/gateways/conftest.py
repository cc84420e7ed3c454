import os
from urllib.parse import urlsplit

import pytest

from cashier.gateways.mt5 import Endpoint
from sandbox.settings import MT5_MANAGER, MT5_PASSWORD
from tests.support.sandbox import running_sandbox


@pytest.fixture(autouse=True)
def configure(monkeypatch):
    """Starts from no provider settings at all, and sets the ones given."""
    for name in [name for name in os.environ if name.startswith(("XENDIT_", "MIDTRANS_", "PROVIDER_"))]:
        monkeypatch.delenv(name)

    def configure(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return configure


@pytest.fixture(scope="session")
def lone_sandbox():
    with running_sandbox() as control:
        yield control


@pytest.fixture
def outside(lone_sandbox, configure):
    """The sandbox with no Kasir behind it, so these tests need no database."""
    lone_sandbox.reset()
    configure(**lone_sandbox.environment())
    return lone_sandbox


@pytest.fixture
def outside_port(outside):
    return urlsplit(outside.url).port


@pytest.fixture
def endpoint(outside):
    return Endpoint(outside.url, str(MT5_MANAGER), MT5_PASSWORD, timeout_seconds=5)
