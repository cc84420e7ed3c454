"""One person cannot become two, or take over somebody else's account."""

from decimal import Decimal

import pytest

from cashier.accounts import adjustments
from cashier.controls import first_setup
from cashier.core.errors import Refused
from cashier.db.transactions import transaction
from cashier.proposals import deciding
from cashier.users import staff
from models.proposals import ProposalState
from models.users import StaffRole, User
from tests.support.proposals import LIST, waiting
from tests.support.settings import run_kasir

SECOND_ADDRESS = "second@example.com"


def member(world, email=SECOND_ADDRESS):
    return next(iter(world.all(User, User.email == email)), None)


def propose_adjustment(world, by, amount=900_000):
    account = world.account
    with transaction():
        return adjustments.propose(account, Decimal(amount), "Goodwill", by)


def balance(world):
    world.run_jobs()
    return world.sandbox.account(int(world.account.login)).balance


@pytest.mark.parametrize("second_address_proposes", [False, True])
def test_an_address_invited_during_setup_is_no_second_person_until_the_host_confirms_it(
    world, sign_in, confirm_all, second_address_proposes
):
    sign_in(world.staff).submit("/admin/staff", email=SECOND_ADDRESS, role="administrator")
    proposer, confirmer = (member(world), world.staff) if second_address_proposes else (world.staff, member(world))
    propose_adjustment(world, proposer)

    assert f"kasir staff confirm {SECOND_ADDRESS}" in confirm_all(confirmer)
    assert balance(world) == 0

    run_kasir("staff", "confirm", SECOND_ADDRESS)
    confirm_all(confirmer)
    assert balance(world) == 900_000


def test_an_invitation_by_an_invited_administrator_counts_as_the_first_administrator(world):
    staff.invite_new(SECOND_ADDRESS, StaffRole.ADMINISTRATOR, world.staff)
    staff.invite_new("third@example.com", StaffRole.OPERATIONS, member(world))
    proposal = propose_adjustment(world, member(world, "third@example.com"))
    with pytest.raises(Refused, match="separate person"):
        deciding.confirm(proposal.id, world.staff)


def test_an_operations_address_invited_alone_cannot_propose_to_its_own_administrator(trading, confirm_all):
    assert staff.invite_new(SECOND_ADDRESS, StaffRole.OPERATIONS, trading.staff) is None
    propose_adjustment(trading, member(trading), 10)
    assert "separate person" in confirm_all(trading.staff)
    assert "Confirmed." in confirm_all(trading.second_staff)
    assert balance(trading) == Decimal("322.50")


def test_a_leaver_whom_one_administrator_brings_back_cannot_propose_to_that_administrator(trading, confirm_all):
    leaver = trading.new_staff(StaffRole.OPERATIONS)
    staff.deactivate(leaver.id, trading.second_staff)
    assert staff.reactivate(leaver.id, trading.staff) is None
    propose_adjustment(trading, leaver, 10)
    assert "separate person" in confirm_all(trading.staff)


def test_once_there_is_money_a_money_role_takes_two(trading, sign_in, confirm_all, sent_mail):
    client = sign_in(trading.staff)
    assert "Nothing has changed yet" in client.submit("/admin/staff", email=SECOND_ADDRESS, role="finance").words
    assert (member(trading), sent_mail(SECOND_ADDRESS)) == (None, [])
    assert "different person" in confirm_all(trading.staff)
    confirm_all()
    colleague, page = member(trading), f"/admin/staff/{member(trading).id}"
    assert (colleague.role, colleague.sponsor_id, len(sent_mail(SECOND_ADDRESS))) == (StaffRole.FINANCE, None, 1)

    client.submit(page, "Change role", role="administrator")
    assert "your own" in confirm_all(colleague)
    assert colleague.role is StaffRole.FINANCE
    confirm_all()
    client.submit(page, "Change role", role="finance")
    client.submit(page, "Deactivate")
    assert (colleague.role, colleague.active, waiting(trading)) == (StaffRole.FINANCE, False, [])

    client.submit(page, "Reactivate")
    assert not colleague.active
    confirm_all()
    assert colleague.active


@pytest.mark.parametrize(
    ("button", "fields"), [("Replace the address", {"email": SECOND_ADDRESS}), ("Reset two-step verification", {})]
)
def test_a_colleagues_access_is_reset_only_by_two_people(trading, sign_in, confirm_all, button, fields):
    colleague = trading.new_staff(StaffRole.FINANCE)
    before = (colleague.email, colleague.tf_totp_secret)
    sign_in(trading.staff).submit(f"/admin/customers/{colleague.id}/access", button, reason="Lost", **fields)
    assert (colleague.email, colleague.tf_totp_secret) == before
    confirm_all()
    assert (colleague.email, colleague.tf_totp_secret) == ((SECOND_ADDRESS, before[1]) if fields else (before[0], None))


def test_a_colleague_whose_access_was_reset_during_setup_is_no_longer_a_second_person(world, sign_in, confirm_all):
    page = f"/admin/customers/{world.second_staff.id}/access"
    sign_in(world.staff).submit(page, "Replace the address", email=SECOND_ADDRESS, reason="Lost")
    propose_adjustment(world, world.staff)
    assert "separate person" in confirm_all(member(world))


def test_the_host_resets_a_member_of_staff_so_that_two_people_never_deadlock(trading):
    colleague = trading.staff
    run_kasir("staff", "reset", colleague.email)
    run_kasir("staff", "reset", colleague.email, "--new-email", SECOND_ADDRESS)
    assert (colleague.email, colleague.tf_totp_secret, colleague.sponsor_id) == (SECOND_ADDRESS, None, None)
    assert "No member of staff" in run_kasir("staff", "reset", trading.customer.email, expect=1)


def test_an_email_change_lapses_if_the_customer_has_changed_the_address_meanwhile(trading, sign_in, confirm_all):
    page = f"/admin/customers/{trading.customer.id}/access"
    sign_in(trading.staff).submit(page, "Replace the address", email=SECOND_ADDRESS, reason="Called")
    (proposal,) = waiting(trading)
    assert f"{trading.customer.email} → {SECOND_ADDRESS}" in sign_in(trading.staff).visit(LIST).words
    trading.change(trading.customer, email="own@example.com")
    assert "has lapsed" in confirm_all()
    assert (proposal.state, trading.customer.email) == (ProposalState.LAPSED, "own@example.com")


@pytest.mark.parametrize("how", ["deactivated", "demoted", "deactivated before the upgrade"])
def test_a_proposal_lapses_with_its_proposers_access(trading, how):
    colleague = trading.new_staff(StaffRole.FINANCE)
    proposal = propose_adjustment(trading, colleague)
    if how == "deactivated":
        staff.deactivate(colleague.id, trading.staff)
    elif how == "demoted":
        staff.change_role(colleague.id, StaffRole.SUPPORT, trading.staff)
    else:
        trading.change(colleague, active=False)
    with pytest.raises(Refused, match="lapsed"):
        deciding.confirm(proposal.id, trading.staff)
    assert (proposal.state, balance(trading)) == (ProposalState.LAPSED, Decimal("312.50"))


def test_the_first_setup_ends_with_a_funded_login(world):
    assert first_setup.may_act_alone(world.staff)
    assert not first_setup.may_act_alone(world.new_staff(StaffRole.FINANCE))
    world.change(world.account, mt5_balance=1)
    assert not first_setup.may_act_alone(world.staff)
