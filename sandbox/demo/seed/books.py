"""The sample broker's accounting: its opening balances, a dealer's deal, and the nightly closes."""

from datetime import timedelta
from decimal import Decimal

from sqlalchemy import select

from cashier.accounting import closing, explanations, opening
from cashier.controls import two_person
from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.reconciliation import schedule
from models.accounting import DealerDeal
from models.base import db
from models.proposals import Proposal, ProposalKind
from models.reconciliation import RunKind
from sandbox.demo.seed import bank
from sandbox.demo.seed.scene import Scene
from sandbox.records import Provider

OPENING_BALANCES_IDR: dict[Provider, int] = {"xendit": 300_000_000, "midtrans": 200_000_000}


def enter_opening_balances(scene: Scene) -> None:
    for provider, amount_idr in OPENING_BALANCES_IDR.items():
        scene.sandbox.set_balance(provider, amount_idr)
        proposal = opening.propose(provider, Decimal(amount_idr), now(), "Sample: its dashboard.", scene.finance)
        opening.confirm(proposal.id, scene.administrator)


def close_the_day(scene: Scene) -> None:
    """Sign off the previous close and take the next. The last one is left for a visitor to sign off."""
    if previous := closing.latest():
        closing.sign_off(previous.id, "", scene.finance)
    bank.read_feed(scene)
    closing.take(is_interim=False)


def book_xendits_fees(scene: Scene) -> None:
    """Book Xendit's fees.

    Reconciliation does this each night, but three times in the month is enough here, and quicker.
    """
    list(schedule.complete([(RunKind.REPORT, "xendit")], since=now() - timedelta(days=12)))


def compensate_by_hand(scene: Scene, number: int, amount: int) -> None:
    scene.sandbox.add_deal(int(str(scene.live_account(number).login)), amount, "Contoh: kompensasi slippage")


def explain_dealers_deals(scene: Scene) -> None:
    explanations.explain(db.session.scalars(select(DealerDeal.id)).all(), "Sample: slippage made good.", scene.finance)
    with transaction():
        waiting = select(Proposal.id).where(two_person.IS_OPEN, Proposal.kind == ProposalKind.DEALER_DEAL)
        proposal_ids = db.session.scalars(waiting).all()
    for proposal_id in proposal_ids:
        explanations.confirm(proposal_id, scene.administrator)
