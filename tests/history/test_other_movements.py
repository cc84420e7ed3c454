from datetime import timedelta

import pytest

from cashier.controls import two_person
from cashier.core.periods import Period, today
from cashier.core.times import now
from cashier.db.transactions import transaction
from cashier.exports.catalogue import EXPORTS
from cashier.monitoring import backlogs
from models.accounts import Account, AccountType
from models.bank_transfers import BankTransfer, BankTransferState
from models.credits import BatchState, CreditBatch
from models.investments import Investment, InvestmentState, Plan, Terms
from models.policy import FIAT_IDR, FIAT_USD
from models.proposals import ProposalKind
from models.transfers import Transfer, TransferState
from models.verifications import Verification, VerificationState


@pytest.fixture
def rows(world):
    world.plants_breaks = True  # rows alone, with no ledger entries
    long_ago = now() - timedelta(days=2)
    its = {"customer_id": world.customer.id, "account_id": world.account.id, "denomination": FIAT_USD}
    wallet = world.add(Account(customer=world.customer, type=AccountType.WALLET, denomination=FIAT_USD))
    plan = Plan(name="Sample plan", denomination=FIAT_USD, minimum=1, maximum=100, durations_days=[30])
    terms = Terms(plan=plan, version=1, text="Sample terms", cancel_days=1, grace_days=7)
    transfer = Transfer(reference="T1", wallet_id=wallet.id, amount=25, fee=1, state=TransferState.COMPLETED, **its)
    bank_transfer = BankTransfer(reference="B1", sent_as=FIAT_IDR, instructions="Sample", amount=900_000, **its)
    bank_transfer.state, bank_transfer.submitted_at = BankTransferState.SUBMITTED, long_ago
    investment = Investment(reference="V1", plan=plan, terms=terms, principal=75, duration_days=30, **its)
    investment.state, investment.matures_at = InvestmentState.ACTIVE, long_ago
    world.add(transfer, bank_transfer, investment)
    return {"transfers": (transfer, 25), "bank-transfers": (bank_transfer, 900_000), "investments": (investment, 75)}


def test_each_has_a_timeline_and_an_export(world, sign_in, rows):
    client = sign_in(world.staff)
    for name, (row, amount) in rows.items():
        assert f"{amount:,}" in client.visit(f"/admin/search?q={row.reference}").words
        (exported,) = EXPORTS[name].sheet(Period(today() - timedelta(days=1), today())).rows
        assert (exported[0], amount in exported) == (row.reference, True)
    assert "USD wallet" in client.visit(f"/admin/customers/{world.customer.id}").words


def test_each_wait_has_an_age_and_a_link_that_opens(world, sign_in, rows):
    long_ago, staff, applicant = now() - timedelta(days=2), world.staff, world.new_customer(verified=False)
    pending = {"state": VerificationState.PENDING, "submitted_at": long_ago}
    world.add(Verification(customer=applicant, legal_name="Contoh Dua", **pending))
    terms = {"amount": "10", "denomination": FIAT_USD}
    with transaction():
        proposal = two_person.propose(
            ProposalKind.ADJUSTMENT, world.account.id, world.customer.id, staff, "Sample", **terms
        )
    world.change(proposal, created_at=long_ago)
    batch = CreditBatch(reference="C1", name="Sample", digest="d", size=0, totals={}, state=BatchState.RECEIVED)
    world.change(world.add(batch), created_at=long_ago)

    overdue = [backlog for backlog in backlogs.backlogs() if backlog.is_overdue]
    assert [backlog.name for backlog in overdue] == [
        "verifications",
        "bank_transfers",
        "credit_batches",
        "investments",
        "proposals",
    ]
    client = sign_in(staff)
    for backlog in overdue:
        client.visit(backlog.link)
    assert client.visit("/admin/search?q=dua").path == f"/admin/customers/{applicant.id}"
