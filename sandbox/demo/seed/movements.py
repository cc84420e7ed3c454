"""What the sample customers and staff do with money. Customers are named by their number."""

from datetime import timedelta
from decimal import Decimal
from typing import Literal

from sqlalchemy import select

from cashier.accounts import adjustments
from cashier.bank_transfers import requests as bank_transfers
from cashier.controls.policy import policy
from cashier.core.references import new_token
from cashier.db.transactions import lock, transaction
from cashier.deposits import fixed_vas, orders
from cashier.history import notes
from cashier.investments import requests as investments
from cashier.investments import results
from cashier.providers import routing, webhooks
from cashier.remedies import applying
from cashier.remedies.offers import Remedy
from cashier.wallets import transfers
from cashier.wallets.holdings import wallets_of
from cashier.withdrawals import approval
from cashier.withdrawals import requests as withdrawals
from models.accounts import Account, Keeper
from models.bank_transfers import BankTransfer
from models.base import db
from models.destinations import Destination
from models.investments import Investment, Plan
from models.policy import FIAT_USD
from models.reviews import ReviewItem
from models.withdrawals import Withdrawal
from sandbox.demo.seed.people import placeholder_image
from sandbox.demo.seed.scene import Scene, run_jobs
from sandbox.records import Provider


def prefer(provider: str | None, *purposes: str) -> None:
    with transaction():
        policy().provider_order = {purpose: [provider] for purpose in purposes}


def order(scene: Scene, number: int, amount_idr: int, method: str = "qris", provider: str = "xendit") -> str:
    prefer(provider, method)
    account = scene.live_account(number)
    return orders.start(scene.customers[number], account.id, method, amount_idr, new_token()).reference


def pay(scene: Scene, reference: str, amount_idr: int | None = None, provider: Provider | None = None) -> None:
    receipt = scene.sandbox.pay(reference, amount_idr, deliveries=0, provider=provider)
    webhooks.store(routing.gateways()[receipt.provider], receipt.webhook.headers, receipt.webhook.body.encode())
    run_jobs("payments", "operations")


def deposit(scene: Scene, number: int, amount_idr: int, method: str = "qris", provider: str = "xendit") -> None:
    pay(scene, order(scene, number, amount_idr, method, provider))


def pay_fixed_va(scene: Scene, number: int, amount_idr: int, method: str, provider: str) -> None:
    prefer(provider, method)
    pay(scene, fixed_vas.open_for(scene.customers[number], scene.live_account(number).id, method).reference, amount_idr)


def underpay(scene: Scene, number: int) -> str:
    reference = order(scene, number, 2_000_000, "va-bni")
    pay(scene, reference, 1_950_000)
    return reference


def underpay_and_settle(scene: Scene, number: int) -> None:
    reference = underpay(scene, number)
    scene.calendar.let_pass(timedelta(minutes=40))
    item_id = db.session.scalars(select(ReviewItem.id).filter_by(reference=reference)).one()
    applying.apply(item_id, Remedy.CREDIT, applying.Terms(), "Sample: the customer mistyped the amount.", scene.finance)
    run_jobs("conversions", "operations")
    note = "Sample note: explained that a VA must be paid to the rupiah."
    notes.add(note, scene.finance, scene.customers[number].id, reference)


def pay_late(scene: Scene, number: int) -> None:
    reference = order(scene, number, 750_000, provider="midtrans")  # Xendit's QRIS outlasts the wait
    scene.calendar.let_pass(timedelta(hours=2))
    pay(scene, reference)


def trade(scene: Scene, number: int) -> None:
    account = scene.live_account(number)
    if account.keeper is Keeper.MT5:
        login = int(str(account.login))
        profit = scene.sandbox.account(login).balance * scene.chance.randint(-7, 7) / 100
        scene.sandbox.set_trading(login, profit=round(profit, 2))


def ask_to_withdraw(scene: Scene, number: int, amount: int) -> Withdrawal:
    customer = scene.customers[number]
    first_bank = select(Destination.id).filter_by(customer_id=customer.id).order_by(Destination.id).limit(1)
    ask = withdrawals.Ask(scene.live_account(number).id, Decimal(amount), db.session.scalar(first_bank))
    withdrawal = withdrawals.request(customer, ask, new_token())
    run_jobs("operations")
    return withdrawal


def withdraw(
    scene: Scene, number: int, amount: int, provider: str, outcome: Literal["succeeded", "failed"] = "succeeded"
) -> None:
    prefer(provider, routing.PAYOUT)
    withdrawal = ask_to_withdraw(scene, number, amount)
    if approval.approve(withdrawal.id, scene.finance).approved_at is None:
        approval.approve(withdrawal.id, scene.administrator)
    run_jobs("payouts")
    scene.sandbox.finish_payout(scene.sandbox.payouts()[-1].id, outcome)
    scene.calendar.let_pass(timedelta(minutes=5))
    run_jobs("payout_events", "operations")


def withdraw_and_cancel(scene: Scene, number: int, amount: int) -> None:
    withdrawals.cancel(scene.customers[number], ask_to_withdraw(scene, number, amount).reference)
    run_jobs("operations")


def _dollar_wallet(scene: Scene, number: int) -> Account:
    return next(wallet for wallet in wallets_of(scene.customers[number]) if wallet.denomination == FIAT_USD)


def fund_wallet(scene: Scene, number: int, amount_idr: int) -> None:
    wallet = _dollar_wallet(scene, number)
    pay(scene, orders.start(scene.customers[number], wallet.id, "qris", amount_idr, new_token()).reference)


def transfer_from_wallet(scene: Scene, number: int, amount: int) -> None:
    customer = scene.customers[number]
    ask = transfers.Ask(_dollar_wallet(scene, number).id, scene.live_account(number).id, Decimal(amount))
    transfers.request(customer, ask, transfers.preview_fee(customer, ask), new_token())
    run_jobs("operations", "operations")


def announce_bank_transfer(scene: Scene, number: int, amount_idr: int) -> BankTransfer:
    customer = scene.customers[number]
    transfer = bank_transfers.start(customer, scene.live_account(number).id, Decimal(amount_idr), new_token())
    bank_transfers.submit_proof(customer, transfer.reference, placeholder_image("TRANSFER"), f"CONTOH-{number}")
    return transfer


def propose_adjustment(scene: Scene, number: int, change: str) -> None:
    account_id = scene.live_account(number).id
    with transaction():
        adjustments.propose(lock(Account, account_id), Decimal(change), "Sample: a fee waived.", scene.finance)


def invest(scene: Scene, number: int, principal: int, days: int) -> None:
    plan = db.session.scalars(select(Plan)).one()
    ask = investments.Ask(scene.live_account(number).id, plan.id, plan.terms.version, Decimal(principal), days)
    investments.invest(scene.customers[number], ask, new_token())
    run_jobs("operations")


def settle_investment(scene: Scene, number: int, result: str) -> None:
    investment_id = db.session.scalars(select(Investment.id).filter_by(customer_id=scene.customers[number].id)).one()
    proposal = results.record(investment_id, Decimal(result), "Sample statement", scene.finance)
    results.confirm(proposal.id, scene.administrator)
    run_jobs("investments", "operations")
