import random
from decimal import Decimal

import pytest

from cashier.controls import pauses
from cashier.core.errors import Refused
from cashier.core.references import new_token
from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.deposits import suspense
from cashier.ledger import checks
from cashier.wallets import transfers
from cashier.wallets.holdings import wallets_of
from cashier.withdrawals import approval, manual_payouts
from cashier.withdrawals import requests as withdrawals
from models.accounts import Account, AccountType, Keeper
from models.base import db
from models.destinations import DestinationKind
from models.ledger import Book
from models.operations import Flow, Operation
from models.policy import FIAT_IDR, FIAT_USD, Denomination
from models.reviews import ReviewKind
from models.transfers import Transfer, TransferState
from models.users import User
from models.withdrawals import WithdrawalState
from tests.support.wallets import BTC, USDT, announce, at_once, book, held, transfer, wallet_of
from tests.support.withdrawals import pay_by_hand


def funded_wallet(world):
    """With USD 312.50."""
    wallet = wallet_of(world)
    world.deposit(account=wallet)
    return wallet


def to_wallet(world, wallet, amount):
    ask = withdrawals.Ask(world.account.id, Decimal(amount), wallet_id=wallet.id)
    withdrawal = withdrawals.request(world.customer, ask, new_token())
    world.run_jobs()
    return withdrawal


def test_first_visits_at_once_make_one_wallet_for_each_enabled_denomination(world):
    customer_id = world.customer.id
    at_once(world, *[lambda: wallets_of(db.session.get(User, customer_id))] * 4)
    wallets = world.all(Account, Account.type == AccountType.WALLET)
    assert sorted(wallet.denomination for wallet in wallets) == [FIAT_IDR, FIAT_USD]


def test_a_disabled_wallet_shows_until_it_is_empty(world, sign_in):
    wallet = funded_wallet(world)
    world.set_denomination(FIAT_USD, enabled=False)
    assert "USD 312.50 This wallet is no longer offered" in sign_in(world.customer).visit("/forex/wallet").words
    transfer(world, wallet, "312.50")
    world.run_jobs()
    assert [wallet.denomination for wallet in wallets_of(world.customer)] == [FIAT_IDR]


def test_rupiah_go_round_through_wallet_and_account_and_out_to_the_bank(world, keeper):
    world.set_denomination(transfer_fee_percent=Decimal("0.5"))
    wallet = funded_wallet(world)
    sent = transfer(world, wallet, 300)
    world.run_jobs()
    assert (sent.state, held(world), wallet.balance) == (TransferState.COMPLETED, 300, 11)
    assert world.book(Book.FEES, "USD") == Decimal("1.50")

    back = to_wallet(world, wallet, 200)
    assert (back.state, wallet.balance) == (WithdrawalState.HELD, 11)
    approval.approve(back.id, world.staff)
    world.run_jobs()
    assert (held(world), wallet.balance, world.account.daily_used) == (100, 211, 200)

    payout = world.withdraw(211, account=wallet)
    approval.approve(payout.id, world.staff)
    world.run_until(lambda: payout.state is WithdrawalState.PAID)
    assert (wallet.balance, [paid.amount_idr for paid in world.sandbox.payouts()]) == (0, [3_376_000])
    assert list(checks.breaks()) == []


def test_usdt_go_round_and_cannot_come_out_as_bitcoin(world):
    world.account = world.new_account(keeper=Keeper.KASIR)
    usdt, bitcoin = wallet_of(world, USDT), wallet_of(world, BTC)
    book(world, announce(world, 1000, usdt))
    transfer(world, usdt, 1000)
    world.run_jobs()
    assert (world.account.denomination, held(world)) == (USDT, 1000)
    with pytest.raises(Refused, match=r"holds USDT, so it cannot move BTC"):
        to_wallet(world, bitcoin, "0.5")

    move = to_wallet(world, usdt, "999.999999")
    for person in (world.staff, world.second_staff):  # USDT has no rupiah value, so it takes two
        approval.approve(move.id, person)
    world.run_jobs()
    address = world.new_destination(world.customer, kind=DestinationKind.ADDRESS, bank=USDT)
    payout = world.withdraw("999.999999", account=usdt, destination=address)
    approval.approve(payout.id, world.second_staff)
    manual_payouts.take(payout.id, world.staff)
    pay_by_hand(world, payout, "0xabc123")
    assert (payout.state, held(world, usdt), held(world)) == (WithdrawalState.PAID, 0, Decimal("0.000001"))
    assert (world.book(Book.PROVIDER, "USDT"), list(checks.breaks())) == (Decimal("-0.000001"), [])


def test_fiat_and_spot_in_one_currency_do_not_mix(world, keeper):
    world.deposit()
    world.add(Denomination(code="SPOT USD", places=2, daily_cap=100, monthly_cap=100))
    spot = wallet_of(world, "SPOT USD")
    book(world, announce(world, 50, spot))
    for move in (transfer, to_wallet):
        with pytest.raises(Refused, match=r"(in|holds) USD, so it cannot move crypto USD"):
            move(world, spot, 10)


def test_the_first_request_binds_the_account_before_any_money_has_moved(world):
    world.account = world.new_account(keeper=Keeper.KASIR)
    dollars, rupiah = funded_wallet(world), wallet_of(world, FIAT_IDR)
    world.deposit(account=rupiah)
    transfer(world, dollars, 10)
    with pytest.raises(Refused, match=r"(in|holds) USD, so it cannot move IDR"):
        transfer(world, rupiah, 10_000)


def test_a_fixed_rate_account_takes_no_transfer(world):
    world.account = world.new_account(fixed_rate=10_000)
    with pytest.raises(Refused, match="fixed-rate"):
        transfer(world, funded_wallet(world), 10)


def test_transfers_at_once_cannot_overdraw_the_wallet_and_a_double_tap_makes_one(world, keeper):
    wallet = funded_wallet(world)
    ask, customer_id = transfers.Ask(wallet.id, world.account.id, Decimal(200)), world.customer.id

    def send(token):
        return lambda: transfers.request(db.session.get(User, customer_id), ask, Decimal(0), token)

    outcomes = at_once(world, *map(send, "aabb"))
    world.run_jobs()
    assert sum(isinstance(outcome, Refused) for outcome in outcomes) == 2
    assert (len(world.all(Transfer)), held(world), wallet.balance) == (1, 200, Decimal("112.50"))


def test_a_pause_and_a_debt_each_block_a_transfer(world):
    wallet, deposit = funded_wallet(world), world.deposit()
    pauses.pause(pauses.of_customer(world.customer.id), "Checking", world.staff)
    with pytest.raises(Refused, match="paused"):
        transfer(world, wallet, 10)
    pauses.resume(pauses.of_customer(world.customer.id), world.staff)
    with transaction():
        suspense.reverse_by_staff(deposit, world.staff, "Charged back")
    with pytest.raises(Refused, match="was reversed"):
        transfer(world, wallet, 10)


def test_money_for_an_account_deleted_meanwhile_returns_with_its_fee(world):
    world.set_denomination(transfer_fee_percent=1)
    wallet = funded_wallet(world)
    sent = transfer(world, wallet, 100)
    world.change(world.account, deleted_at=now())
    world.run_jobs()
    assert (sent.state, wallet.balance, world.deals()) == (TransferState.FAILED, Decimal("312.50"), [])
    assert (world.book(Book.FEES, "USD"), list(checks.breaks())) == (0, [])


def test_a_credit_that_mt5_refuses_stays_owed(world):
    sent = transfer(world, funded_wallet(world), 100)
    world.sandbox.add_fault("mt5", "/trade/balance", "retcode_before", retcode=10019)
    world.run_jobs()
    assert (sent.state, world.book(Book.TRANSIT, "USD")) == (TransferState.CREDITING, 100)
    assert [item.kind for item in world.open_items()] == [ReviewKind.OPERATION_REFUSED]


def test_the_largest_amount_fits_with_its_fee_and_one_cent_more_does_not(world):
    chance, cent = random.Random(6), Decimal("0.01")
    for percent in ("0", "0.5", "1.75", "33.3"):
        world.set_denomination(transfer_fee_percent=Decimal(percent))
        for funds in (chance.randrange(10 ** chance.randrange(1, 9)) * cent for _ in range(300)):
            most = transfers.largest_amount(funds, FIAT_USD)
            assert most + transfers.fee_for(most, FIAT_USD) <= funds
            assert most + cent + transfers.fee_for(most + cent, FIAT_USD) > funds


def test_the_customer_sees_the_fee_first_and_never_pays_another(world, keeper, sign_in, sent_mail):
    world.set_denomination(transfer_fee_percent=1)
    wallet, client = funded_wallet(world), sign_in(world.customer)
    url = client.visit("/forex/wallet").page.select_one("a[href^='/forex/transfer']")["href"]
    assert "only USD 312.50 is available" in client.submit(url, amount="312,50", expect=422).words
    review = client.submit(url, amount="100")
    assert "Fee USD 1.00 Leaves the wallet USD 101.00" in review.words

    world.set_denomination(transfer_fee_percent=2)
    changed = client.submit(review, "Transfer now", expect=409)
    assert ("fee has changed" in changed.words, world.all(Transfer)) == (True, [])
    receipt = client.submit(client.submit(changed), "Transfer now")
    world.run_jobs()
    assert "Completed USD 100.00" in client.visit(receipt.path).words
    assert (held(world), wallet.balance) == (100, Decimal("210.50"))
    assert "Wallet to account" in client.visit("/forex/history").words
    assert "Your transfer has reached your LIVE account" in [mail.subject for mail in sent_mail()]
    sign_in(world.new_customer()).visit(receipt.path, expect=404)


def test_a_post_naming_a_demo_account_or_a_strangers_moves_nothing(world, keeper, sign_in):
    wallet, client = funded_wallet(world), sign_in(world.customer)
    demo = world.add(Account(customer=world.customer, type=AccountType.DEMO, balance=10_000))
    fields = {"amount": "10", "fee": "0", "token": new_token()}
    for source, target in ((wallet, demo), (demo, world.account)):
        assert (
            "practice money"
            in client.forge("/forex/transfer", wallet=source.id, account=target.id, expect=422, **fields).words
        )
        with pytest.raises(Refused, match="practice money"):
            transfer(world, source, 10, target)
    for named in (world.new_account().id, "x", "9" * 30):
        client.forge("/forex/transfer", wallet=wallet.id, account=named, expect=404, **fields)
    assert world.all(Operation, Operation.flow != Flow.DEPOSIT) == []
