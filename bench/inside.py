"""Running Kasir's own code beside a stack, to set a scene."""

import io
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stderr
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


def without_logs() -> AbstractContextManager[object]:
    """Hide the line that each change of state logs. It is still written, so a timing includes it."""
    return redirect_stderr(io.StringIO())
