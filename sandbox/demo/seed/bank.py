"""The sample month at the segregated account.

Moving the month back changes moments, and a statement has days. So before each reading of the feed, Kasir's lines are
given the days that the sandbox's bank now has for them.
"""

import io
from datetime import timedelta
from decimal import Decimal

from sqlalchemy import select

from cashier.bank import accounts, decisions, rules, uploads
from cashier.bank_transfers import requests
from cashier.controls.two_person import IS_OPEN
from cashier.core.periods import today
from cashier.core.references import new_token
from cashier.core.times import now
from cashier.proposals import deciding
from cashier.remedies import applying
from cashier.remedies.offers import Remedy
from models.bank import HouseClass, StatementLine
from models.base import db
from models.proposals import Proposal, ProposalKind
from models.reviews import ReviewItem
from sandbox.demo.seed import movements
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
# A line's `created_at` is its moment at the bank. The feed fills in the rest of each day again.
REDATE = """
UPDATE statement_lines SET day = created_at AT TIME ZONE 'Asia/Jakarta';
DELETE FROM bank_days;
INSERT INTO bank_days (bank_account_id, day, is_whole, is_from_feed, recorded_idr)
SELECT bank_account_id, day, false, true, sum(amount) FROM statement_lines GROUP BY 1, 2
"""


def open_account() -> None:
    accounts.add(accounts.Draft("bca", BANK_ACCOUNTS["bca"], BANK_HOLDER, today() - timedelta(days=DAYS)), None)


def read_feed(scene: Scene) -> None:
    scene.calendar.rewrite(REDATE)
    run_jobs("bank_feed", "bank_lines")


def move_own_money(scene: Scene, amount_idr: int, words: str, house_class: HouseClass) -> None:
    line = _transfer(scene, amount_idr, note=words, rail="bank")
    rule = (words, 200_000) if abs(line.amount) <= decisions.MOST_ALONE_IDR else None
    choice = decisions.Choice(decisions.Action.CLASSIFY, house_class)
    decisions.decide(line.id, choice, "Sample: checked at the bank.", scene.finance, rule)
    _confirm_waiting(scene)


def deposit(scene: Scene, number: int, amount_idr: int) -> None:
    """Automatic crediting is still off, so staff credit the transfer from the review queue."""
    request = movements.announce_bank_transfer(scene, number, amount_idr)
    _transfer(scene, int(request.amount), scene.customers[number].legal_name or "")
    item_id = db.session.scalars(select(ReviewItem.id).filter_by(reference=request.reference)).one()
    applying.apply(item_id, Remedy.CREDIT, applying.Terms(), "Sample: the name and amount agree.", scene.finance)
    _confirm_waiting(scene)
    run_jobs("conversions", "operations")


def _transfer(scene: Scene, amount_idr: int, name: str = "", **options: object) -> StatementLine:
    at = now()
    scene.sandbox.bank_transfer(amount_idr, name, at=at, **options)
    read_feed(scene)
    scene.calendar.rewrite("UPDATE statement_lines SET created_at = %s WHERE amount = %s", at, amount_idr)
    return db.session.scalars(select(StatementLine).filter_by(amount=amount_idr)).one()


def live_today(scene: Scene) -> None:
    read_feed(scene)
    _turn_automatic_crediting_on(scene)

    customer = scene.customers[DEPOSITOR]
    request = requests.start(customer, scene.live_account(DEPOSITOR).id, Decimal(DEPOSIT_IDR), new_token())
    scene.sandbox.bank_transfer(int(request.amount), customer.legal_name or "")
    scene.sandbox.bank_transfer(20_000_000, "Contoh Pihak Ketiga", rail="bi_fast")
    run_jobs("bank_feed", "bank_lines", "conversions", "operations")


def _turn_automatic_crediting_on(scene: Scene) -> None:
    file = scene.sandbox.bank_statement("bca-business.csv", today() - timedelta(days=DAYS), today() - timedelta(days=2))
    account = uploads.upload(io.BytesIO(file), "mutasi-bca.csv", scene.finance).account
    accounts.change(account.id, {"credits_automatically": True}, "Sample: the file agrees.", scene.finance)
    _confirm_waiting(scene)


def _confirm_waiting(scene: Scene) -> None:
    kinds = (accounts.KIND, decisions.KIND, rules.KIND, ProposalKind.REMEDY)
    waiting = select(Proposal.id).where(IS_OPEN, Proposal.kind.in_(kinds))
    for proposal_id in db.session.scalars(waiting).all():
        deciding.confirm(proposal_id, scene.administrator)
