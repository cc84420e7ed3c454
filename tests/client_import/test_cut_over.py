import random
from datetime import UTC, datetime, timedelta

import pytest

from cashier.core.errors import Refused
from cashier.core.times import WIB, now
from cashier.deposits import cut_over
from cashier.gateways.provider import OrderRequest
from cashier.providers import routing
from cashier.reconciliation import settlement
from models.deposits import Deposit
from models.ledger import Book, Entry
from models.payments import Payment
from models.providers import ProviderEvent
from models.reconciliation import Run
from models.reviews import ReviewItem, ReviewKind
from tests.support.moving_in import client_row

VA, ORDER = "old-va-1", "old-order-1"
BEFORE_IDR, SINCE_IDR = 160_000, 320_000


class PreviousSystem:
    """It has a fixed VA and a one-time order at the provider, and stopped crediting an hour ago."""

    def __init__(self, world, mover, provider):
        self.world, self.mover, self.provider = world, mover, provider
        self.gateway, self.cut_over = routing.gateways()[provider], now() - timedelta(hours=1)
        method = next(name for name, terms in self.gateway.methods.items() if terms.reusable)
        va = self.gateway.create_order(OrderRequest(VA, method, "Contoh Satu", None, None))
        self.gateway.create_order(OrderRequest(ORDER, "qris", "Contoh Satu", BEFORE_IDR, None))
        (self.login,) = world.sandbox.add_logins(1, name="Contoh Satu")
        cells = {"VA_provider": provider, "VA_bank": method.removeprefix("va-"), "VA_number": va.code}
        self.row = client_row(login=self.login, VA_reference=VA, VA_order_id=va.order_id, **cells)

    def pay(self, reference, amount_idr, minutes, deliveries=0):
        paid_at = self.cut_over + timedelta(minutes=minutes)
        return self.world.pay(reference, amount_idr, paid_at=paid_at, deliveries=deliveries)

    def pay_around_the_cut_over(self, **options):
        return [
            self.pay(*each, **options) for each in ((VA, BEFORE_IDR, -2), (ORDER, BEFORE_IDR, -2), (VA, SINCE_IDR, 2))
        ]

    def move_in(self):
        typed = f"{self.cut_over.astimezone(WIB):%d/%m/%Y %H.%M.%S}"
        return self.mover.load(self.row, options=["--cut-over", typed])

    def credited(self):
        self.world.run_jobs("logins", "operations")
        return [deal.amount for deal in self.world.sandbox.deals(self.login)]

    def check_only_the_later_payment_counted(self):
        assert self.credited() == [20]
        assert [payment.amount_idr for payment in self.world.all(Payment)] == [SINCE_IDR]
        assert self.world.all(ReviewItem) == []


@pytest.fixture
def old(world, mover, provider):
    return PreviousSystem(world, mover, provider)


def test_the_sweep_or_polling_credits_only_what_was_paid_since_the_cut_over(world, old, reconciler):
    world.run_jobs("sweep")  # it is past the cut-over before the import
    old.pay_around_the_cut_over()
    old.move_in()
    world.run_jobs("sweep", "orders")
    old.check_only_the_later_payment_counted()
    assert sum(run.repaired for run in world.all(Run)) == old.gateway.lists_payments


def test_retried_webhooks_of_earlier_payments_are_answered_and_ignored(world, old):
    old.move_in()
    old.pay_around_the_cut_over(deliveries=2)
    world.run_jobs("payments")
    old.check_only_the_later_payment_counted()
    assert world.all(ProviderEvent, ProviderEvent.due_at.is_not(None)) == []


def test_a_report_that_spans_the_cut_over_raises_nothing_and_books_only_kasirs_fees(
    world, old, reconciler, monkeypatch
):
    monkeypatch.setattr(settlement, "MOST_QUESTIONS", 1)
    old.pay_around_the_cut_over()
    old.move_in()
    for layout in (old.provider, "xendit/balance") if old.provider == "xendit" else (old.provider,):
        reconciler.import_report(reconciler.export(layout))
    old.check_only_the_later_payment_counted()
    (ours,) = [payment for payment in world.sandbox.payments() if payment.amount_idr == SINCE_IDR]
    assert -world.book(Book.PROVIDER_FEES) - world.book(Book.VAT) == ours.fee_idr + ours.vat_idr


def test_reversing_an_earlier_payment_takes_nothing_from_the_client(world, old, reconciler):
    old.pay(VA, BEFORE_IDR, -2)
    old.move_in()
    world.sandbox.reverse_payment(world.sandbox.payments()[0].id, deliveries=0)
    world.run_jobs("sweep", "orders")
    reconciler.import_report(reconciler.export(old.provider))
    assert world.all(Payment) == world.all(ReviewItem) == world.all(Entry, Entry.account_id.is_not(None)) == []


def test_payments_that_reached_suspense_first_are_credited_or_stay_in_review(world, old):
    old.pay(VA, BEFORE_IDR, -2, deliveries=1), old.pay(VA, SINCE_IDR, 2, deliveries=1)
    world.run_jobs("payments")
    assert len(world.open_items()) == 2
    output = old.move_in()
    world.run_jobs("early_payments")
    assert (old.credited(), world.book(Book.SUSPENSE)) == ([20], BEFORE_IDR)
    assert [item.payment.amount_idr for item in world.open_items()] == [BEFORE_IDR]
    assert ("Paid before the cut-over" in output, "Paid since the cut-over" in output) == (True, True)


def test_a_later_import_hides_neither_a_stray_payment_nor_one_into_an_imported_va(world, old, mover):
    old.move_in()
    mover.load(old.row, client_row("dua@example.com", None))
    old.pay(ORDER, BEFORE_IDR, 2, deliveries=1), old.pay(VA, SINCE_IDR, 2, deliveries=1)
    world.run_jobs("payments")
    assert ([item.kind for item in world.open_items()], old.credited()) == ([ReviewKind.UNKNOWN_REFERENCE], [20])


def test_kasirs_own_order_counts_even_before_the_cut_over(world, mover):
    mover.load(client_row(login=None), options=["--cut-over", (now() + timedelta(days=1)).isoformat()])
    world.deposit()
    assert [deposit.state for deposit in world.all(Deposit)] == ["credited"]


def test_a_cut_over_reads_the_same_however_it_is_typed(app):
    spellings = (
        "%d-%m-%Y %H:%M",
        "%-d/%-m/%Y %H.%M",
        "%Y-%m-%dT%H:%M",
        "%d %B %Y pukul %H.%M WIB",
        "%d.%m.%Y %I:%M %p",
    )
    chance = random.Random(8)
    for _ in range(50):
        at = (now() - timedelta(minutes=chance.randrange(40_000))).replace(second=0, microsecond=0)
        assert {cut_over.read(at.astimezone(WIB).strftime(spelling)) for spelling in spellings} == {at}


@pytest.mark.parametrize(
    "typed", ["soon", "23:00", f"{datetime.now(UTC):%d.%m.%Y}", "1-1-2020 10:00", "31-02-2027 10:00"]
)
def test_a_cut_over_that_is_unclear_or_far_away_is_refused(app, typed):
    with pytest.raises(Refused, match="cut-over"):
        cut_over.read(typed)
