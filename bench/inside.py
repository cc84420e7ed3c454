"""Running Kasir's own code beside a stack, to set a scene."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

from app import create_app
from cashier.providers.mt5_servers import close_pools
from models.base import db
from sandbox.demo.stack import Stack


@contextmanager
def app_on(stack: Stack) -> Iterator[None]:
    """Run Kasir's own code in this process, on the stack's database."""
    with mock.patch.dict(os.environ, stack.settings), create_app().app_context():
        try:
            yield
        finally:
            close_pools()
            db.session.remove()
            db.engine.dispose()
