from datetime import timedelta

from sqlalchemy import select

from cashier.core.money import rupiah
from cashier.core.periods import start_of, today
from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.ledger import entries
from models.base import db
from models.ledger import DATED_AT, Book, ClosedMonth, Entry


def post(cause, on):
    with transaction():
        entries.post(cause, "fees", rupiah(4000), Book.PROVIDER_FEES, Book.PROVIDER, provider="xendit", on=on)
    return db.session.execute(select(DATED_AT, Entry.late_from, Entry.created_at).where(Entry.cause == cause)).one()


def test_an_entry_is_dated_when_it_happened_and_never_in_the_future(app):
    long_ago = today() - timedelta(days=40)
    assert post("a", long_ago)[0] == start_of(long_ago)
    for cause, on in (("b", None), ("c", now() + timedelta(days=2))):
        dated_at, _, created_at = post(cause, on)
        assert dated_at == created_at


def test_a_late_fact_of_a_closed_month_is_dated_now_and_keeps_its_true_day(world):
    last_day = today().replace(day=1) - timedelta(days=1)
    first_day = last_day.replace(day=1)
    post("in time", last_day)
    closer = world.new_account().customer_id
    with transaction():
        db.session.add(ClosedMonth(first_day=first_day, closed_by_id=closer))

    for day in (last_day, first_day, first_day - timedelta(days=1)):
        dated_at, late_from, created_at = post(str(day), day)
        assert (dated_at, late_from) == (created_at, start_of(day))
    assert db.session.scalar(select(DATED_AT).where(Entry.cause == "in time")) == start_of(last_day)
    assert post("open month", last_day + timedelta(days=1))[0] == start_of(last_day + timedelta(days=1))
