"""The `slow` marker, which `make quick` leaves out. A test that uses one of these fixtures gets it automatically."""

import pytest

SLOW_FIXTURES = {"processes", "chromium"}


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: starts Kasir's processes, a browser, the demo or the drill")


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)
