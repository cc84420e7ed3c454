"""After a restore, a withdrawal is paid once, whether the lost database paid it by hand or in a later attempt."""

from dataclasses import replace

import pytest

from cashier.core.errors import Refused
from cashier.gateways.provider import PayoutStatus
from cashier.proposals import deciding
from cashier.withdrawals import approval, manual_payouts, requests, restore_clearing
from models.base import db
from models.ledger import Book
from models.policy import Pause
from models.proposals import Proposal
from models.reviews import ReviewKind as Kind
from models.withdrawals import Withdrawal
from models.withdrawals import WithdrawalState as State
from tests.reconciliation.test_restore import backup  # noqa: F401  (a fixture)
from tests.support.withdrawals import START, approved, assert_paid_once, gateway, on_mt5, run_short, settle, top_up

PAGE = "/admin/restored-withdrawals"


@pytest.fixture
def restore(funded, reconciler, backup):  # noqa: F811
    """`restore.make()` backs up. `restore(withdrawal)` restores, reconciles and gives that withdrawal's row."""
    people = {"account": funded.account, "staff": funded.staff, "second_staff": funded.second_staff}

    def restore(withdrawal):
        rows = {name: (type(row), row.id) for name, row in {**people, "withdrawal": withdrawal}.items()}
        backup.restore()
        restore.output = reconciler.reconcile("--restored")
        vars(funded).update({name: db.session.get_one(*key) for name, key in rows.items()})
        return funded.withdrawal

    restore.make = backup.make
    return restore


def pay_by_hand(world, withdrawal):
    manual_payouts.take(withdrawal.id, world.staff)
    for by in (world.staff, world.second_staff):
        manual_payouts.mark_paid(withdrawal.id, "BCA-778899", by)
    assert withdrawal.state is State.PAID


def in_state(world, state):
    withdrawal = world.withdraw(100)
    if state == "approved":
        approval.approve(withdrawal.id, world.staff)
    if state == "taken":
        manual_payouts.take(withdrawal.id, world.staff)
    return withdrawal


def confirm_newest(world, by):
    deciding.confirm(world.all(Proposal)[-1].id, by)


@pytest.mark.parametrize("state", ["held", "approved", "taken"])
def test_a_withdrawal_paid_by_hand_in_the_gap_is_neither_paid_again_nor_refunded(funded, restore, sign_in, state):
    withdrawal = in_state(funded, state)
    restore.make()
    pay_by_hand(funded, withdrawal)
    withdrawal = restore(withdrawal)
    assert "may have been paid by hand: 1" in restore.output

    staff, second = funded.staff, funded.second_staff
    ways_out = [lambda: manual_payouts.take(withdrawal.id, staff)]
    if state == "taken":
        ways_out += [lambda: manual_payouts.mark_failed(withdrawal.id, "Not made", staff)]
    else:
        ways_out += [
            lambda: requests.cancel(funded.customer, withdrawal.reference),
            lambda: requests.reject(withdrawal.id, "No", staff),
            *[lambda: approval.approve(withdrawal.id, staff)] * (state == "held"),
        ]
    for way_out in ways_out:
        with pytest.raises(Refused, match="not been paid already"):
            way_out()
    settle(funded)
    assert (funded.sandbox.payouts(), on_mt5(funded)) == ([], START - 102)

    assert PAGE in str(sign_in(staff).visit(f"/admin/review/{funded.open_items()[0].id}").page)
    fields = {"bank_reference": "bca 778899", "reason": "Statement"} | (
        {"amount": "1.600.000"} if state == "held" else {}
    )
    sign_in(staff).submit(f"{PAGE}/{withdrawal.reference}", "It was paid by hand", **fields)
    assert withdrawal.state is not State.PAID
    assert "was paid by hand" in sign_in(second).visit("/admin/proposals").words
    confirm_newest(funded, second)
    settle(funded)
    assert (withdrawal.state, withdrawal.payout_id, withdrawal.rate) == (State.PAID, "BCA778899", 16_000)
    assert (funded.sandbox.payouts(), funded.open_items(), funded.account.daily_used) == ([], [], 102)
    assert funded.book(Book.TRANSIT, "USD") == 0


def test_one_that_was_not_paid_goes_on_only_when_two_people_say_so(funded, restore, sign_in):
    withdrawal = approved(funded)
    restore.make()
    withdrawal = restore(withdrawal)
    page = sign_in(funded.staff).submit(
        PAGE, "They were not paid by hand", references=withdrawal.reference, reason="Statement"
    )
    assert "Waiting for a second person" in page.words
    with pytest.raises(Refused, match="second, different person"):
        confirm_newest(funded, funded.staff)
    settle(funded)
    assert funded.sandbox.payouts() == []

    confirm_newest(funded, funded.second_staff)
    assert_paid_once(funded, withdrawal)
    assert funded.open_items() == []


def test_a_proposal_from_before_a_second_restore_clears_nothing(funded, restore, reconciler):
    withdrawal = approved(funded)
    reconciler.reconcile("--restored")
    restore_clearing.propose_not_paid(withdrawal.id, "Statement", funded.staff)
    restore.make()
    restore(withdrawal)
    with pytest.raises(Refused, match="lapsed"):
        confirm_newest(funded, funded.second_staff)
    assert reconciler.open_kinds() == [Kind.MAYBE_PAID_BY_HAND]


@pytest.mark.parametrize("amount", ["", "1.600", "16.000.000", "banyak"])
def test_a_forgotten_transfer_needs_a_plausible_amount(funded, reconciler, sign_in, amount):
    withdrawal = funded.withdraw(100)
    reconciler.reconcile("--restored")
    fields = {"bank_reference": "BCA-1", "reason": "Statement", "amount": amount}
    sign_in(funded.staff).submit(f"{PAGE}/{withdrawal.reference}", "It was paid by hand", expect=422, **fields)
    assert funded.all(Proposal) == []


def test_a_payout_that_is_on_its_way_is_not_held(funded, provider, restore):
    funded.sandbox.set_payouts("hold")
    withdrawal = approved(funded)
    restore.make()
    settle(funded)
    assert (restore(withdrawal).state, funded.open_items()) == (State.SENDING, [])


@pytest.mark.parametrize("backed_up", ["before the payout", "in flight"])
def test_one_that_ran_short_in_the_gap_and_was_then_paid_by_hand_is_held(funded, provider, restore, backed_up):
    funded.sandbox.set_payouts("hold")
    withdrawal = approved(funded)
    if backed_up == "in flight":
        settle(funded)
    restore.make()
    pay_by_hand(funded, run_short(funded, withdrawal))
    withdrawal = restore(withdrawal)
    top_up(funded, provider)
    settle(funded)
    assert [item.kind for item in funded.open_items()] == [Kind.MAYBE_PAID_BY_HAND]

    restore_clearing.propose_paid(withdrawal.id, "BCA-778899", None, "Statement", funded.staff)
    confirm_newest(funded, funded.second_staff)
    settle(funded)
    assert (withdrawal.state, [payout.status for payout in funded.sandbox.payouts()]) == (State.PAID, ["failed"])


@pytest.mark.parametrize("second_provider", ["xendit", "midtrans"])
@pytest.mark.parametrize("backed_up", ["held", "in flight", "waiting for funds"])
def test_a_later_attempt_made_in_the_gap_is_taken_over(funded, provider, second_provider, restore, backed_up):
    funded.sandbox.set_payouts("hold")
    withdrawal = funded.withdraw(100)
    steps = {
        "held": lambda: None,
        "in flight": lambda: (approval.approve(withdrawal.id, funded.staff), settle(funded)),
        "waiting for funds": lambda: run_short(funded, withdrawal),
    }
    for name, step in steps.items():
        step()
        if name == backed_up:
            restore.make()
    top_up(funded, second_provider)
    funded.run_until(lambda: withdrawal.state is State.PAID)
    withdrawal = restore(withdrawal)
    settle(funded)
    first, second = funded.sandbox.payouts()
    assert (withdrawal.state, withdrawal.payout_id, withdrawal.attempt) == (State.PAID, second.id, 2)
    assert [ended.payout_id for ended in withdrawal.ended_attempts] == [first.id]
    assert (funded.open_items(), on_mt5(funded), len(funded.all(Withdrawal))) == ([], START - 102, 1)


def test_two_attempts_that_were_both_paid_in_the_gap_go_to_staff(funded, restore, monkeypatch):
    withdrawal = approved(funded)
    restore.make()
    run_short(funded, withdrawal)
    top_up(funded, "xendit")
    funded.run_until(lambda: withdrawal.state is State.PAID)
    xendit, first = gateway("xendit"), funded.sandbox.payouts()[0]
    listed, read = xendit.list_payouts, xendit.get_payout

    def as_paid(report):
        return replace(report, status=PayoutStatus.PAID)

    monkeypatch.setattr(xendit, "list_payouts", lambda since: ((ref, as_paid(one)) for ref, one in listed(since)))
    monkeypatch.setattr(xendit, "get_payout", lambda payout_id: as_paid(read(payout_id)))
    restore(withdrawal)
    assert [(item.kind, item.evidence["payout_id"]) for item in funded.open_items()] == [
        (Kind.UNKNOWN_PAYOUT, first.id)
    ]
    assert len(funded.all(Pause)) == 1
