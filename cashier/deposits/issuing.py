"""Asking providers for payment instructions away from the web's threads, so that a hanging provider blocks no page.

The calls run on threads of their own, and store their result. The request waits for that result, unless many requests
are waiting already. It then returns at once, and the customer's page refreshes until the instructions are there.
"""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from flask import current_app, g

from cashier.core.logs import current_request_id
from cashier.core.settings import settings
from cashier.deposits import methods
from cashier.gateways.provider import Instructions, OrderRequest

log = logging.getLogger(__name__)

Issued = tuple[str, Instructions] | None  # a provider's name and its instructions, or None if no provider gave any

CALLS_SECONDS = 16.0  # for all providers together
STORING_SECONDS = 2.0  # so a customer has an answer within 20 s, and Heroku's router allows 30
WEB_THREADS_FOR_EACH_WAITING = 4
MOST_CALLS = 64

_calls = ThreadPoolExecutor(MOST_CALLS, "issuing")
_waiting: set[Future[None]] = set()
_waiting_lock = threading.Lock()


def issue(request: OrderRequest, store: Callable[[Issued], None]) -> None:
    """Get instructions and pass them to `store`, which runs on another thread and may not have run on return."""
    app, deadline = current_app._get_current_object(), time.monotonic() + CALLS_SECONDS  # type: ignore[attr-defined]
    request_id = current_request_id()

    def ask_and_store() -> None:
        with app.app_context():
            g.request_id = request_id
            try:
                store(methods.issue(request, deadline))
            except Exception:
                log.exception("could not issue instructions", extra={"reference": request.reference})
                raise

    call = _calls.submit(ask_and_store)
    with _waiting_lock:
        if len(_waiting) >= max(settings().web_threads // WEB_THREADS_FOR_EACH_WAITING, 1):
            return
        _waiting.add(call)
    try:
        if wait([call], CALLS_SECONDS + STORING_SECONDS).done:
            call.result()
    finally:
        with _waiting_lock:
            _waiting.remove(call)
