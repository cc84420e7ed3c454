"""Taking over the deals that MT5 booked after the backup was made, so that none is booked again."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from sqlalchemy import select, update

from cashier.accounts import operations
from cashier.accounts.binding import denomination_of, takes
from cashier.controls import review_items
from cashier.core import references
from cashier.core.money import IDR, Money, round_down
from cashier.db.queries import any_row
from cashier.db.transactions import as_json, lock, lock_customers, lock_where, transaction
from cashier.deposits import crediting, suspense
from cashier.deposits.payments import record
from cashier.gateways.mt5 import Deal, Mt5Error
from cashier.ledger import entries
from cashier.operation_runner import outcomes
from cashier.operation_runner.deal_search import is_its_deal, search
from cashier.operation_runner.outcomes import Outcome, Result
from cashier.providers.mt5_servers import pool_for
from cashier.providers.routing import gateways
from cashier.rates.quotes import Market, Quote
from cashier.rates.sources import LARGEST_JUMP
from cashier.reconciliation import runs
from models.accounts import Account, AccountType, Keeper
from models.bank_transfers import BankTransfer
from models.base import db
from models.deposits import Deposit, DepositState
from models.ledger import Book
from models.operations import UNFINISHED, Flow, Operation
from models.payments import Payment, PaymentState
from models.rates import RateSource
from models.reconciliation import DatabaseIdentity, Run
from models.reviews import ReviewItem
from models.servers import Group, Server

BATCH = 96
RESTORED = "restored"  # a resolution, and the method of a deposit whose real method is lost


def step(run: Run) -> bool:
    """Search MT5 for the deals of the operations that the backup shows as open."""
    remaining = (Operation.server_id == int(run.subject), Operation.id > run.progress.get("after", 0))
    with transaction():
        is_open = select(Operation).where(*remaining, operations.is_open())
        batch = db.session.scalars(is_open.order_by(Operation.id).limit(BATCH)).all()
        for operation in batch:
            db.session.expunge(operation)
    if not batch:
        return True
    searched = search(pool_for(int(run.subject)), batch)
    if len(searched) < len(batch):
        raise Mt5Error("MT5 listed fewer deals than it counts")
    found = [outcome for outcome in searched.values() if outcome.result is not Result.NOT_FOUND]
    outcomes.record(found)
    with transaction():
        booked = sum(outcome.result is Result.BOOKED for outcome in found)
        runs.note(run, checked=len(batch), repaired=booked, after=batch[-1].id)
    return False


def operation_of(deal: Deal) -> Operation | None:
    flow, reference = _flow_and_reference(deal)
    return db.session.scalar(select(Operation).filter_by(reference=reference, flow=Flow(flow), comment=deal.comment))


def evidence_of(run: Run, deal: Deal) -> dict[str, Any]:
    return _evidence(int(run.subject), deal)


def _evidence(server_id: int, deal: Deal) -> dict[str, Any]:
    server = db.session.get_one(Server, server_id).name
    return {
        "ticket": deal.ticket,
        "server": server,
        "login": deal.login,
        "amount": deal.amount,
        "comment": deal.comment,
    }


def _flow_and_reference(deal: Deal) -> tuple[str, str]:
    flow, _, rest = deal.comment.partition(":")
    return flow, rest.partition("-")[0]


def take_over(run: Run, deal: Deal) -> None:
    """Record the deal as its operation's, for an operation that was requested only while the gap was being checked."""
    with transaction():
        operation = operation_of(deal)
        if not (operation and operation.state in UNFINISHED and operation.server_id == int(run.subject)):
            return
        if not is_its_deal(operation, deal):
            _reprice(operation, deal)
        result = Result.BOOKED if is_its_deal(operation, deal) else Result.AMBIGUOUS
        outcome = Outcome(operation.id, operation.attempt, result, [deal.ticket])
        runs.note(run, repaired=int(result is Result.BOOKED))
    outcomes.record([outcome])


def _reprice(credit: Operation, deal: Deal) -> None:
    """Give a deposit the amount of its deal, if it has just been converted again without the rates of the gap."""
    gap_since = db.session.get_one(DatabaseIdentity, 1).gap_since
    is_converted_again = credit.flow is Flow.DEPOSIT and gap_since is not None and credit.created_at > gap_since
    if not is_converted_again or deal.login != credit.login or deal.amount <= 0:
        return
    deposit, credit = lock_where(Deposit, Deposit.reference == credit.reference), lock(Operation, credit.id)
    group, is_floating = deposit.account.group, deposit.currency != IDR and not deposit.fixed_rate
    is_untouched = not credit.attempt and deposit.state is DepositState.PAID and not deposit.refunded_idr
    if group is None or not is_floating or not is_untouched:
        return
    quote = _quote_of(deal, deposit.amount_idr, group, deposit.currency)
    amount = quote.from_rupiah(deposit.amount_idr, deposit.denomination)
    if abs(amount / credit.amount - 1) > LARGEST_JUMP or group.in_mt5_units(amount) != deal.amount:
        return  # no move of the market explains it, so a dealer may have edited the deal
    difference = Money(amount - credit.amount, deposit.currency)
    entries.post(deposit.reference, "repriced", difference, Book.EXCHANGE, Book.TRANSIT)
    quote.store_on(deposit)
    deposit.amount, credit.amount, credit.mt5_amount = amount, amount, deal.amount


def _quote_of(deal: Deal, amount_idr: int, group: Group, currency: str) -> Quote:
    """Return the rate at which those rupiah give the deal's amount."""
    source = RateSource.NONE if currency == IDR else RateSource.OVERRIDE
    return Quote(round_down(amount_idr * group.multiplier / deal.amount, 8), Decimal(0), source)


def restore_deposits(run: Run, deals: Sequence[Deal]) -> None:
    """Restore the deposits whose deals MT5 has and the database has lost.

    A credit's comment ends in the digest of its payment, which matches the two with certainty.
    """
    with transaction():
        lost = [deal for deal in deals if _flow_and_reference(deal)[0] == Flow.DEPOSIT and not operation_of(deal)]
    for deal in lost:
        for gateway in gateways().values():
            if not gateway.lists_payments:  # only the deal still knows that this order existed
                record(gateway.name, gateway.order_payments(_flow_and_reference(deal)[1]))
        with transaction():
            runs.note(run)
    with transaction():
        waiting = db.session.scalars(select(Payment).filter_by(state=PaymentState.SUSPENSE)) if lost else ()
        by_digest = {_digest(operations.comment_for(Flow.DEPOSIT, "", p.cause)): p.id for p in waiting}
    for deal in lost:
        if payment_id := by_digest.pop(_digest(deal.comment), None):
            with transaction():
                restore_deposit(int(run.subject), deal, payment_id)


def _digest(comment: str) -> str:
    return comment[-operations.DIGEST_LENGTH :]


def restore_deposit(server_id: int, deal: Deal, payment_id: int) -> None:
    """Credit a payment in suspense to match its deal. If that cannot be done, add the deal to its review item."""
    its_login = select(Account).filter_by(server_id=server_id, login=deal.login, deleted_at=None)
    account = db.session.scalar(its_login.filter_by(type=AccountType.LIVE, keeper=Keeper.MT5))
    lock_customers([db.session.get_one(Payment, payment_id).customer_id, account.customer_id if account else None])
    payment = lock(Payment, payment_id)
    about_it = (ReviewItem.payment_id == payment.id, ReviewItem.kind.in_(suspense.SUSPENSE_KINDS))
    evidence = ReviewItem.evidence.concat(as_json(_evidence(server_id, deal)))
    db.session.execute(update(ReviewItem).where(*about_it).values(evidence=evidence))
    if account is None or account.group is None or not (deposit := _deposit_for(deal, payment, account)):
        return

    crediting.place(payment, deposit, Market(), _quote_of(deal, payment.amount_idr, account.group, deposit.currency))
    review_items.close(*about_it, resolution=RESTORED)


def _deposit_for(deal: Deal, payment: Payment, account: Account) -> Deposit | None:
    """Return the deposit that the deal credited, making it again if necessary, or None if staff must decide."""
    code, reference = denomination_of(account), _flow_and_reference(deal)[1]
    is_its_credit = deal.comment == operations.comment_for(Flow.DEPOSIT, reference, payment.cause) and deal.amount > 0
    if not is_its_credit or payment.state is not PaymentState.SUSPENSE or not takes(account, code, account.fixed_rate):
        return None
    if own := db.session.scalar(select(Deposit).filter_by(reference=payment.reference)):
        is_same = (own.reference, own.account_id, own.payment_id) == (reference, account.id, payment.id)
        return own if is_same and own.state is DepositState.REVIEW else None
    # A statement line names no deposit, so only the deal still knows the reference of a lost transfer request.
    is_for_lost_request = payment.is_from_statement and not any_row(BankTransfer.reference == reference)
    if reference not in (payment.reference, references.reference_for(payment.cause)) and not is_for_lost_request:
        return None
    with db.session.no_autoflush:
        deposit = crediting.new_deposit(payment, account, code, RESTORED)
    deposit.reference = reference
    return deposit
