from datetime import timedelta

from cashier.controls import pauses
from cashier.core.periods import today
from cashier.core.times import now
from models.bank_transfers import BankTransfer
from models.base import db
from models.deposits import Deposit, DepositState
from models.operations import Operation
from models.users import User
from tests.reconciliation.test_restore import backup  # noqa: F401  (a fixture)
from tests.support import bank


def test_a_transfer_credited_after_the_backup_is_not_credited_again(world, reconciler, backup):  # noqa: F811
    bank.add_account(world, start_day=today(), credits_automatically=True)
    kept = bank.request(world)
    backup.make()
    requests = [(request.reference, int(request.amount)) for request in (kept, bank.request(world, 8_000_000))]
    for _reference, amount_idr in requests:
        world.sandbox.bank_transfer(amount_idr, "Contoh Satu")
    bank.run(world)
    deals = world.sandbox.deals()
    backup.restore()

    reconciler.reconcile()
    world.make_all_due()
    bank.run(world)
    assert (len(deals), world.sandbox.deals(), world.open_items()) == (2, deals, [])
    credited = world.all(Deposit, Deposit.state == DepositState.CREDITED)
    assert [(deposit.reference, deposit.amount_idr) for deposit in credited] == requests


def test_with_no_feed_a_file_uploaded_again_is_tied_to_the_deals_that_it_made(world, reconciler, backup):  # noqa: F811
    bank.add_account(world, "mandiri", today())
    kept, customer_id, staff_ids = bank.request(world), world.customer.id, (world.staff.id, world.second_staff.id)
    backup.make()
    requests = [(request.reference, int(request.amount)) for request in (kept, bank.request(world, 8_000_000))]
    for _reference, amount_idr in requests:
        world.sandbox.bank_transfer(amount_idr, "Contoh Satu", bank="mandiri")
    bank.confirm(world, bank.upload(world, "mandiri-mcm.csv"))
    deals = world.sandbox.deals()
    backup.restore()

    reconciler.reconcile()
    world.staff, world.second_staff = (db.session.get_one(User, each) for each in staff_ids)
    world.change(world.all(BankTransfer)[0], rate=17_000)  # with no time, its rate can differ now
    pauses.resume(pauses.of_customer(customer_id), None)
    bank.confirm(world, bank.upload(world, "mandiri-mcm.csv"))
    world.make_all_due()
    bank.run(world)
    reconciler.reconcile()
    assert (len(deals), world.sandbox.deals(), world.open_items()) == (2, deals, [])
    credited = world.all(Deposit, Deposit.state == DepositState.CREDITED)
    assert [(deposit.reference, deposit.amount_idr) for deposit in credited] == requests


def test_the_search_for_an_earlier_deal_reaches_back_to_the_day_of_a_line_with_no_time(world):
    long_ago = now() - timedelta(days=3)
    bank.add_account(world, "mandiri")
    request = world.change(bank.request(world), created_at=long_ago)
    world.sandbox.bank_transfer(int(request.amount), "Contoh Satu", bank="mandiri", at=long_ago)
    bank.confirm(world, bank.upload(world, "mandiri-mcm.csv"))
    assert world.all(Operation)[-1].caused_at < long_ago
