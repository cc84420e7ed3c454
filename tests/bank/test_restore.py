from cashier.core.periods import today
from models.deposits import Deposit, DepositState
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
