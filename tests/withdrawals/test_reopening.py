import pytest

from cashier.core.errors import Refused
from cashier.proposals import deciding
from cashier.withdrawals import approval
from cashier.withdrawals.destinations import reopening, review, saving
from models.destinations import DestinationState as State
from tests.support.proposals import LIST, waiting
from tests.support.withdrawals import settle

NUMBER = "100200300400"


def added(world, holder, bank="jago"):
    world.sandbox.set_holder_names({NUMBER: holder})
    destination = saving.add(world.customer, bank, NUMBER)
    world.run_jobs("destinations")
    return destination


def test_two_people_send_an_automatic_rejection_back_to_review(world, sign_in, confirm_all):
    destination = added(world, "Demo Trader")
    sign_in(world.staff).submit(f"/admin/destinations/{destination.id}", "Propose reopening", reason="Saw the passbook")
    with pytest.raises(Refused):
        deciding.confirm(waiting(world)[0].id, world.staff)
    assert destination.state is State.REJECTED
    assert "DEMO TRADER" in sign_in(world.second_staff).visit(LIST).words.upper()
    confirm_all()
    assert destination.state is State.PENDING
    review.approve(destination.id, world.staff)
    assert destination.state is State.APPROVED


def test_a_rejection_by_staff_cannot_be_reopened(world):
    destination = added(world, "Contoh Satu")
    review.reject(destination.id, "Closed account", world.staff)
    with pytest.raises(Refused):
        reopening.propose(destination.id, "Changed my mind", world.staff)
    assert waiting(world) == []


def test_the_proposal_lapses_when_the_customer_has_added_the_number_again(world, confirm_all):
    destination = added(world, "Demo Trader")
    reopening.propose(destination.id, "Saw the passbook", world.staff)
    added(world, "Contoh Satu")
    assert "added this number again" in confirm_all()
    assert (destination.state, waiting(world)) == (State.REJECTED, [])


@pytest.mark.parametrize("bank", ["seabank", "bjb", "blu"])
def test_a_customer_of_a_digital_or_regional_bank_is_paid(world, provider, bank):
    world.deposit()
    destination = added(world, "Contoh Satu", bank)
    review.approve(destination.id, world.second_staff)
    withdrawal = world.withdraw(100, destination=destination)
    approval.approve(withdrawal.id, world.staff)
    settle(world)
    assert withdrawal.state == "paid"
