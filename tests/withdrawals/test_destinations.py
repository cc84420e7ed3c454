from datetime import timedelta
from decimal import Decimal
from io import BytesIO

import pytest
from PIL import Image
from sqlalchemy import text

from cashier.accounts import adjustments
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.withdrawals import approval
from cashier.withdrawals.destinations import review, saving
from models.accounts import Account, AccountType
from models.audit import AuditEntry, Event
from models.base import db
from models.destinations import Destination
from models.destinations import DestinationState as State
from models.ledger import Book
from models.users import StaffRole
from models.withdrawals import WithdrawalState
from tests.support.withdrawals import pay_by_hand, settle

NUMBER = "0123456789"
ADDRESS = "TSampleAddressSampleAddress12345"


def added(world, bank_name="Contoh Satu", bank="bca", number=NUMBER):
    world.sandbox.set_holder_names({number: bank_name})
    destination = saving.add(world.customer, bank, number)
    world.run_jobs("destinations")
    return destination


def photo():
    image = BytesIO()
    Image.new("RGB", (40, 30), "white").save(image, "PNG")
    return BytesIO(image.getvalue()), "passbook.png"


@pytest.mark.parametrize(
    ("bank_name", "check", "state"),
    [
        ("BPK CONTOH SATU", "match", State.PENDING),
        ("CONTOH S", "review", State.PENDING),
        ("Demo Trader", "mismatch", State.REJECTED),
        (None, "no_account", State.REJECTED),
    ],
)
def test_the_first_provider_with_an_inquiry_decides_the_name_check(world, provider, bank_name, check, state):
    destination = added(world, bank_name)
    assert (destination.name_match, destination.state, destination.needs_proof) == (check, state, False)


def test_staff_see_why_a_name_is_only_similar_and_are_recorded_as_its_approver(world, sign_in):
    destination = added(world, "CONTOH SATU PUTRA")
    assert "may be a relative" in sign_in(world.staff).visit(f"/admin/destinations/{destination.id}").words
    review.approve(destination.id, world.staff)
    assert destination.approved_by_id == world.staff.id


@pytest.mark.parametrize("shown", ["DNID CONXXX SAXX", "081234567890", "GoPay 0812****7890"])
def test_a_masked_name_or_a_bare_number_asks_for_proof(world, shown):
    assert added(world, shown).needs_proof


def test_a_mismatch_is_explained_without_giving_the_holder_away(world, sign_in, sent_mail):
    added(world, "Demo Trader")
    announced, decided = sent_mail(world.customer.email)
    assert "was added" in announced.subject
    for words in (decided.text, sign_in(world.customer).visit("/forex/destinations").words):
        assert "not in your verified name" in words
        assert "DEMO TRADER" not in words.upper()


def test_a_masked_name_needs_proof_which_is_encrypted_and_whose_viewing_is_audited(world, sign_in, sent_mail):
    with pytest.raises(Refused, match="listed banks"):
        saving.add(world.customer, "gopay", "081234567890")
    world.set_policy(ewallet_payouts=True)
    destination = added(world, bank="gopay", number="081234567890")
    with pytest.raises(Refused, match="not sent proof"):
        review.approve(destination.id, world.staff)
    trader, staff, path = sign_in(world.customer), sign_in(world.staff), f"/admin/destinations/{destination.id}"
    assert (
        "not a JPEG"
        in trader.submit("/forex/destinations", "Send proof", proof=(BytesIO(b"x"), "a.png"), expect=422).words
    )
    trader.submit("/forex/destinations", "Send proof", proof=photo())

    assert b"JFIF" not in db.session.scalar(text("SELECT proof FROM destinations"))
    sign_in(world.new_staff(StaffRole.SUPPORT)).visit(f"{path}/proof", expect=403)
    assert b"JFIF" in staff.visit(f"{path}/proof").data
    assert [entry.actor_id for entry in world.all(AuditEntry, AuditEntry.event == Event.DOCUMENT_VIEWED)] == [
        world.staff.id
    ]
    staff.submit(path, "Approve destination")
    assert [mail.subject for mail in sent_mail(world.customer.email)][1:] == [
        "Please send proof for GoPay ••7890",
        "GoPay ••7890 is ready for withdrawals",
    ]


def test_an_inquiry_that_stays_down_gives_way_to_proof(world):
    world.sandbox.add_fault("iris", "/account_validation", "error_before", probability=1)
    destination = added(world)
    assert destination.due_at
    with pytest.raises(Refused, match="not answered"):
        review.approve(destination.id, world.staff)
    world.change(destination, created_at=now() - timedelta(hours=1), due_at=now())
    world.run_jobs("destinations")
    assert destination.needs_proof


def test_adding_needs_a_verified_name_and_a_number_of_the_right_length(world, sign_in):
    sign_in(world.new_customer(verified=False)).forge("/forex/destinations", bank="bca", number=NUMBER, expect=403)
    refused = sign_in(world.customer).submit(
        "/forex/destinations", "Add destination", bank="bca", number="123456789", expect=422
    )
    assert "has 10 digits" in refused.words
    assert refused.page.select_one("#bank [selected]")["value"] == "bca"
    assert not world.all(Destination)


def test_removing_and_adding_again_cannot_run_up_inquiries(world):
    for _ in range(5):
        destination = saving.add(world.customer, "bca", NUMBER)
        assert saving.add(world.customer, "bca", "012 345 6789").id == destination.id
        saving.remove(world.customer, destination.id)
    with pytest.raises(Refused, match="too many"):
        saving.add(world.customer, "bca", NUMBER)


def test_staff_see_a_shared_number_and_nobody_reviews_their_own(world, sign_in):
    destination, other = added(world), world.new_customer()
    saving.add(other, "bca", NUMBER)
    assert "Shared number" in sign_in(world.staff).visit("/admin/destinations").words
    assert other.email in sign_in(world.staff).visit(f"/admin/destinations/{destination.id}").words
    with pytest.raises(Refused, match="your own"):
        review.approve(destination.id, world.customer)


def test_a_withdrawal_waits_for_its_destinations_review_and_keeps_it_from_removal(funded):
    destination = added(funded)
    withdrawal = funded.withdraw(100, destination=destination)
    with pytest.raises(Refused, match="not passed review"):
        approval.approve(withdrawal.id, funded.staff)
    with pytest.raises(Refused, match="Cancel it first"):
        saving.remove(funded.customer, destination.id)
    review.approve(destination.id, funded.staff)
    assert approval.approve(withdrawal.id, funded.second_staff).state is WithdrawalState.APPROVED


def test_a_changed_legal_name_has_the_same_number_checked_afresh(world):
    old = added(world)
    world.change(world.customer, legal_name="Contoh Dua")
    new = added(world, "Contoh Dua")
    assert (old.state, new.state, new.name_match) == (State.REMOVED, State.PENDING, "match")


def test_what_is_left_in_a_disabled_spot_wallet_is_paid_by_hand_to_an_address(world):
    with pytest.raises(Refused, match="listed banks"):
        saving.add(world.customer, "SPOT USDT", ADDRESS)
    wallet = world.add(Account(customer=world.customer, type=AccountType.WALLET, denomination="SPOT USDT"))
    proposer = world.staff
    with transaction():
        proposal = adjustments.propose(wallet, Decimal(50), "An opening balance", proposer)
    adjustments.confirm(proposal.id, world.second_staff)
    world.run_jobs()
    address = saving.add(world.customer, "SPOT USDT", f" {ADDRESS} ")
    saving.attach_proof(world.customer, address.id, b"an image")
    review.approve(address.id, world.staff)
    withdrawal = world.withdraw(50, account=wallet, destination=address)
    for person in (world.staff, world.second_staff):
        approval.approve(withdrawal.id, person)
    settle(world)
    assert (withdrawal.state, world.sandbox.payouts()) == (WithdrawalState.APPROVED, [])
    pay_by_hand(world, withdrawal, "0xabc123")
    assert (withdrawal.state, wallet.balance, world.book(Book.TRANSIT, "USDT")) == (WithdrawalState.PAID, 0, 0)
