import io
from datetime import timedelta
from decimal import Decimal
from functools import partial

import pytest
from PIL import Image
from sqlalchemy import text

from cashier.bank_transfers import booking, labels, requests
from cashier.core.errors import Refused
from cashier.core.references import new_token
from cashier.core.times import WIB, now
from cashier.db.transactions import transaction
from cashier.deposits import suspense
from cashier.history import movements
from cashier.ledger import checks
from models.accounts import Account, AccountType
from models.bank_transfers import BankTransfer
from models.bank_transfers import BankTransferState as State
from models.base import db
from models.deposits import Deposit, DepositState
from models.ledger import Book, Entry
from models.payments import Payment
from models.policy import FIAT_IDR
from models.reviews import ReviewKind
from models.users import StaffRole, User
from tests.support.wallets import BTC, SEGREGATED, announce, at_once, book, held, record, wallet_of


def receipt_image():
    image = io.BytesIO()
    Image.new("RGB", (60, 90), "teal").save(image, "PNG")
    return io.BytesIO(image.getvalue()), "bukti.png"


def test_a_transfer_goes_from_instructions_to_one_deposit_through_two_people(world, keeper, sign_in, sent_mail):
    customer, first, second = map(sign_in, (world.customer, world.staff, world.second_staff))
    assert "not on offer yet" in customer.visit("/forex/bank-transfer", expect=422).words
    world.set_denomination(FIAT_IDR, deposit_instructions=SEGREGATED)
    page = customer.submit(f"/forex/bank-transfer?account={world.account.id}", amount="200 juta")
    (transfer,) = world.all(BankTransfer)
    assert "Bank Contoh 000-111-2223" in page.words
    assert f"Write {transfer.reference} in" in page.words
    assert "Choose a photo" in customer.submit(page, "Send the proof", expect=422).words
    not_an_image = (io.BytesIO(b"%PDF-1.7"), "bukti.pdf")
    assert "not a JPEG" in customer.submit(page, "Send the proof", proof=not_an_image, expect=422).words
    assert "Being checked" in customer.submit(page, "Send the proof", proof=receipt_image()).words
    assert [movement.status for movement in movements.recent(world.customer.id, 9)] == ["in_review"]

    url = f"/admin/bank-transfers/{transfer.reference}"
    assert transfer.reference in first.visit("/admin/bank-transfers").words
    assert Image.open(io.BytesIO(first.visit(f"{url}/proof").data)).size == (60, 90)
    assert b"JFIF" not in db.session.scalar(text("SELECT proof FROM bank_transfers"))
    arrival = {"received_at": f"{now().astimezone(WIB):%Y-%m-%dT%H:%M}", "sender": "CONTOH SATU"}
    recorded = first.submit(url, "Record the money", amount="160.000.000", bank_reference="ft-0001", **arrival)
    assert "differs from the amount announced" in recorded.words
    assert transfer.reference in second.visit("/admin/bank-transfers?show=confirm").words
    waiting = second.visit(url)
    confirm_url = waiting.page.select_one("form[action$=confirm]")["action"]
    first.forge(confirm_url, expect=403)
    sign_in(world.new_staff(StaffRole.OPERATIONS)).forge(confirm_url, expect=403)
    assert world.all(Entry) == []

    for _ in range(2):
        second.submit(waiting, "Confirm and credit")
    world.run_jobs()
    (deposit,) = world.all(Deposit)
    assert (deposit.reference, deposit.state, held(world)) == (transfer.reference, DepositState.CREDITED, 10_000)
    assert customer.visit(page.path).path == f"/forex/deposit/{transfer.reference}"
    assert [movement.amount.amount for movement in movements.recent(world.customer.id, 9)] == [10_000]
    world.make_all_due()
    assert sum(transfer.reference in mail.text for mail in sent_mail(world.customer.email)) == 1
    assert list(checks.breaks()) == []


def test_the_rate_is_the_one_when_the_bank_received_it(world):
    announced = announce(world, 160_000_000)
    world.set_rate(20_000)
    book(world, announced, received_at=now() - timedelta(hours=2))
    assert held(world) == 10_000


@pytest.mark.parametrize("distance", [timedelta(minutes=5), timedelta(days=-31)])
def test_an_impossible_time_is_refused(world, distance):
    with pytest.raises(Refused, match="future"):
        record(world, announce(world, 60_000_000), received_at=now() + distance)


def test_one_bank_reference_is_booked_once_however_it_is_typed_or_raced(world):
    announced = [announce(world, 16_000_000, world.new_account()) for _ in range(3)]
    ids = [
        record(world, each, bank_reference=typed).id
        for each, typed in zip(announced, ("FT-77 01", "ft7701"), strict=False)
    ]
    staff_id = world.second_staff.id

    def confirm(proposal_id):
        booking.confirm(proposal_id, db.session.get(User, staff_id))

    outcomes = at_once(world, *(partial(confirm, each) for each in ids))
    assert (sum(isinstance(outcome, Refused) for outcome in outcomes), len(world.all(Payment))) == (1, 1)
    with pytest.raises(Refused, match="has been booked for transfer"):
        record(world, announced[2], bank_reference=" Ft/7701")


@pytest.mark.parametrize(
    ("change", "amount", "kind"),
    [
        ({"fixed_rate": 10_000}, 60_000_000, ReviewKind.OTHER_BINDING),
        ({"active": False}, 60_000_000, ReviewKind.ACCOUNT_STOPPED),
        ({}, 500, ReviewKind.TOO_SMALL),
    ],
)
def test_rupiah_that_cannot_be_credited_as_asked_wait_in_review(world, change, amount, kind):
    announced = announce(world, 60_000_000)
    world.change(world.account, **change)
    book(world, announced, amount)
    assert ([item.kind for item in world.open_items()], world.book(Book.SUSPENSE), held(world)) == ([kind], amount, 0)
    assert (len(movements.recent(world.customer.id, 9)), list(checks.breaks())) == (1, [])


def test_a_transfer_is_reversed_like_any_deposit(world, keeper):
    book(world, announce(world, 16_000_000))
    with transaction():
        suspense.reverse_by_staff(db.session.query(Deposit).one(), world.staff, "Recalled by the bank")
    world.run_jobs()
    assert (held(world), world.book(Book.SUSPENSE), list(checks.breaks())) == (0, 16_000_000, [])


def test_money_that_arrives_after_a_rejection_or_a_cancellation_is_still_credited(world, sign_in, sent_mail):
    rejected, cancelled = announce(world, 16_000_000), announce(world, 32_000_000)
    sign_in(world.staff).submit(
        f"/admin/bank-transfers/{rejected.reference}", "Reject the transfer", reason="No such line"
    )
    sign_in(world.customer).submit(f"/forex/bank-transfer/{cancelled.reference}", "Yes, cancel it")
    assert (rejected.state, cancelled.state) == (State.REJECTED, State.CANCELLED)
    assert any("No such line" in mail.text for mail in sent_mail(world.customer.email))
    book(world, rejected)
    book(world, cancelled)
    assert held(world) == 3000
    with pytest.raises(Refused, match="booked already"):
        record(world, rejected)


def test_a_spot_wallet_is_funded_by_transaction_id_at_its_own_precision(world, sign_in, sent_mail):
    wallet, client = wallet_of(world, BTC), sign_in(world.customer)
    world.set_denomination(BTC, deposit_instructions="Sample address")
    url = f"/forex/bank-transfer?account={wallet.id}"
    assert "at most 8" in client.submit(url, amount="0.000000001", expect=422).words
    page = client.submit(url, amount="0,5")
    assert "Enter the transaction id" in client.submit(page, "Send the proof", expect=422).words
    client.submit(page, "Send the proof", bank_reference="0xabc123")
    (transfer,) = world.all(BankTransfer)
    book(world, transfer, "0.49999999", "0xabc123")
    assert "Credited BTC 0.49999999" in client.visit(page.path).words
    assert wallet.balance == -world.book(Book.PROVIDER, "BTC") == Decimal("0.49999999")
    assert any("0.49999999" in mail.text for mail in sent_mail(world.customer.email))
    assert list(checks.breaks()) == []


def test_a_demo_account_and_a_strangers_transfer_are_out_of_reach(world, keeper, sign_in):
    demo = world.add(Account(customer=world.customer, type=AccountType.DEMO))
    theirs, client = announce(world, 60_000_000, world.new_account()), sign_in(world.customer)
    refused = client.forge("/forex/bank-transfer", account=demo.id, amount="60jt", token=new_token(), expect=422)
    assert "practice money" in refused.words
    with pytest.raises(Refused, match="practice money"):
        announce(world, 60_000_000, demo)
    client.visit(f"/forex/bank-transfer/{theirs.reference}", expect=404)
    client.forge(f"/forex/bank-transfer/{theirs.reference}/cancel", expect=404)
    assert world.all(BankTransfer) == [theirs]


def test_open_transfers_are_limited(world):
    for _ in range(requests.MOST_OPEN):
        announce(world, 60_000_000)
    with pytest.raises(Refused, match="open transfers"):
        announce(world, 60_000_000)


@pytest.mark.parametrize(
    ("line", "copied"),
    [("Bank Contoh 000-111-2223", "0001112223"), ("TRC20: T" + "x1" * 16, "T" + "x1" * 16), ("Network: TRC20", None)],
)
def test_the_copy_button_takes_only_the_number(line, copied):
    assert labels.number_in(line) == copied
