"""The sample month at the segregated account.

A line's day is part of its identity, so lines cannot be moved back with the rest of the month. They are made last, at
the sandbox's bank with their past dates, and the feed reads them all.
"""

import io
from datetime import timedelta
from decimal import Decimal

from sqlalchemy import select

from cashier.bank import accounts, decisions, rules, uploads
from cashier.bank_transfers import requests
from cashier.controls.two_person import IS_OPEN
from cashier.core.periods import start_of, today
from cashier.core.references import new_token
from cashier.proposals import deciding
from models.bank import HouseClass, StatementLine
from models.base import db
from models.payments import Payment
from models.proposals import Proposal
from models.providers import BANK
from sandbox.demo.seed.scene import Scene, run_jobs
from sandbox.settings import BANK_ACCOUNTS, BANK_HOLDER

DAYS = 29  # the feed reaches back 31
# Days ago, rupiah, the bank's description, and how staff classify the line.
HOUSE_LINES = (
    (27, 100_000_000, "SETORAN MODAL CONTOH", HouseClass.OWN_MONEY),
    (22, -40_000_000, "MARGIN KLIRING CONTOH", HouseClass.MARGIN),
    (12, -30_000, "BIAYA ADM", HouseClass.CHARGES),
    (12, 61_640, "BUNGA", HouseClass.INTEREST),
    (12, -12_328, "PAJAK BUNGA", HouseClass.TAX),
)
DEPOSITOR, DEPOSIT_IDR = 6, 25_000_000


def live(scene: Scene) -> None:
    accounts.add(accounts.Draft("bca", BANK_ACCOUNTS["bca"], BANK_HOLDER, today() - timedelta(days=DAYS)), None)
    for days_ago, amount_idr, words, _house_class in HOUSE_LINES:
        at = start_of(today() - timedelta(days=days_ago)) + timedelta(hours=10)
        scene.sandbox.bank_transfer(amount_idr, note=words, rail="bank", at=at)
    for by_hand in db.session.scalars(select(Payment).filter_by(provider=BANK)).all():
        (sender,) = (each for each in scene.customers.values() if each.id == by_hand.customer_id)
        scene.sandbox.bank_transfer(by_hand.amount_idr, sender.legal_name or "", at=by_hand.paid_at)
    run_jobs("bank_feed", "bank_lines")
    _classify(scene)
    _turn_automatic_crediting_on(scene)

    customer = scene.customers[DEPOSITOR]
    request = requests.start(customer, scene.live_account(DEPOSITOR).id, Decimal(DEPOSIT_IDR), new_token())
    scene.sandbox.bank_transfer(int(request.amount), customer.legal_name or "")
    scene.sandbox.bank_transfer(20_000_000, "Contoh Pihak Ketiga", rail="bi_fast")
    run_jobs("bank_feed", "bank_lines", "conversions", "operations")


def _classify(scene: Scene) -> None:
    for _days_ago, _amount_idr, words, house_class in HOUSE_LINES:
        line = db.session.scalars(select(StatementLine).filter_by(description=words)).one()
        rule = (words, 200_000) if abs(line.amount) <= decisions.MOST_ALONE_IDR else None
        choice = decisions.Choice(decisions.Action.CLASSIFY, house_class)
        decisions.decide(line.id, choice, "Sample: checked at the bank.", scene.finance, rule)
    _confirm_waiting(scene)


def _turn_automatic_crediting_on(scene: Scene) -> None:
    file = scene.sandbox.bank_statement("bca-business.csv", today() - timedelta(days=DAYS), today() - timedelta(days=2))
    account = uploads.upload(io.BytesIO(file), "mutasi-bca.csv", scene.finance).account
    accounts.change(account.id, {"credits_automatically": True}, "Sample: the file agrees.", scene.finance)
    _confirm_waiting(scene)


def _confirm_waiting(scene: Scene) -> None:
    waiting = select(Proposal.id).where(IS_OPEN, Proposal.kind.in_((accounts.KIND, decisions.KIND, rules.KIND)))
    for proposal_id in db.session.scalars(waiting).all():
        deciding.confirm(proposal_id, scene.administrator)
