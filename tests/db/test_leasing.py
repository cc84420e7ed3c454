import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from sqlalchemy import bindparam, text

from cashier.core.times import now
from cashier.db.transactions import _leasing, take_due, transaction
from models.accounts import Account
from models.base import db
from models.providers import ProviderEvent

THREADS = 4


def test_a_cached_lease_takes_each_calls_values_and_reads_held_rows_afresh(world):
    held = [
        world.add(ProviderEvent(provider=provider, subject="payment", event="paid", body=b"{}", due_at=now()))
        for provider in ("xendit", "midtrans")
    ]
    with transaction():
        held = [db.session.get_one(ProviderEvent, event.id) for event in held]
    assert [event.misses for event in held] == [0, 0]
    with db.engine.begin() as elsewhere:
        elsewhere.execute(text("UPDATE provider_events SET misses = 7"))
    its_own = ProviderEvent.provider == bindparam("name")
    taken = [take_due(ProviderEvent, its_own, limit=5, name=name) for name in ("xendit", "midtrans", "xendit")]
    assert [[(event.provider, event.misses, event.due_at > now()) for event in events] for events in taken] == [
        [("xendit", 7, True)],
        [("midtrans", 7, True)],
        [],
    ]


@pytest.mark.filterwarnings("error::sqlalchemy.exc.SAWarning")  # such as a cartesian product
def test_threads_that_first_use_a_cached_lease_together_all_get_sound_sql(app, world):
    """Each limit is a new statement, which no thread has run yet."""
    together = Barrier(THREADS, timeout=20)

    def lease(limit):
        with app.app_context():
            together.wait()
            return take_due(ProviderEvent, limit=limit)

    usual_seconds = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(THREADS) as threads:
            for limit in range(7001, 7021):
                _leasing(ProviderEvent, limit)
                db.engine.clear_compiled_cache()
                assert list(threads.map(lease, [limit] * THREADS)) == [[]] * THREADS
    finally:
        sys.setswitchinterval(usual_seconds)


@pytest.mark.parametrize(("model", "column"), [(ProviderEvent, "body"), (Account, "password")])
def test_a_lease_fetches_no_deferred_column(world, model, column):
    returned = str(_leasing(model, 1)).partition("RETURNING")[2].replace(",", " ").split()
    assert f"{model.__tablename__}.id" in returned
    assert f"{model.__tablename__}.{column}" not in returned
