"""The second person, at the list of proposals."""

import pytest

from cashier.controls.two_person import IS_OPEN
from models.proposals import Proposal

LIST = "/admin/proposals"


def waiting(world):
    return world.all(Proposal, IS_OPEN)


@pytest.fixture
def confirm_all(world, sign_in):
    """`confirm_all(user)` ticks every waiting proposal and confirms them. It returns the words of the next page."""

    def confirm_all(user=None):
        references = [proposal.reference for proposal in waiting(world)]
        assert references, "nothing waits for a second person"
        return sign_in(user or world.second_staff).submit(LIST, "Confirm selected", references=references).words

    return confirm_all


@pytest.fixture
def trading(world):
    """A broker whose first setup is over: a customer has deposited USD 312.50."""
    world.deposit()
    return world
