from sqlalchemy import bindparam, text

from cashier.database import take_due, transaction
from cashier.times import now
from models.base import db
from models.providers import ProviderEvent


def test_a_remembered_lease_takes_each_calls_values_and_reads_held_rows_afresh(world):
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
