"""One sandbox for each test process."""

import pytest

from tests.support.sandbox import running_sandbox


@pytest.fixture(scope="session")
def sandbox_server():
    with running_sandbox() as control:
        yield control


@pytest.fixture
def sandbox(sandbox_server):
    """The stand-ins for the providers, MT5 and mail, as they are when they start."""
    sandbox_server.reset()
    return sandbox_server
