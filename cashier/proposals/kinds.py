"""The functions that describe and carry out each kind of proposal."""

from collections.abc import Callable
from dataclasses import dataclass

from cashier.account_admin import cap_changes, fixed_rates, login_confirmation
from cashier.accounting import explanations, opening
from cashier.accounts import adjustments, keeper
from cashier.bank import accounts as bank_accounts
from cashier.bank import confirming, decisions, rules
from cashier.bank_transfers import booking
from cashier.client_import import approval as import_approval
from cashier.configuration import saving
from cashier.controls.two_person import Summary
from cashier.credits import batches
from cashier.customers import corrections, erasure
from cashier.events import endpoints
from cashier.investments import results
from cashier.rates import overrides
from cashier.reconciliation import confirming as report_files
from cashier.remedies import applying, moved_logins, summaries, wrong_logins
from cashier.users import access_recovery, api_keys, staff, verification
from cashier.withdrawals import approval, outcome_proposals, restore_clearing
from cashier.withdrawals.destinations import reopening
from models.accounts import Account
from models.bank import StatementLine
from models.bank_transfers import BankTransfer
from models.base import Row
from models.proposals import Proposal, ProposalKind
from models.reviews import ReviewItem
from models.users import User
from models.withdrawals import Withdrawal


@dataclass(frozen=True)
class Kind:
    describe: Callable[[Proposal], Summary]
    confirm: Callable[[int, User], object]  # a use case, which takes the proposal's id
    decline: Callable[[int, User], object] | None = None  # only where declining has more to do
    subject: type[Row] | None = None  # the table that `describe` reads, where many proposals can wait at once


KINDS = {
    ProposalKind.ADJUSTMENT: Kind(adjustments.describe, adjustments.confirm),
    ProposalKind.KEEPER: Kind(keeper.describe, keeper.confirm, subject=Account),
    ProposalKind.FIXED_RATE: Kind(fixed_rates.describe, fixed_rates.confirm, subject=Account),
    ProposalKind.CAPS: Kind(cap_changes.describe, cap_changes.confirm),
    ProposalKind.LOGIN: Kind(login_confirmation.describe, login_confirmation.confirm),
    ProposalKind.LOGIN_REMOVAL: Kind(wrong_logins.describe, wrong_logins.confirm),
    ProposalKind.GROUP: Kind(moved_logins.describe, moved_logins.confirm),
    ProposalKind.OPENING_BALANCE: Kind(opening.describe, opening.confirm),
    ProposalKind.DEALER_DEAL: Kind(explanations.describe, explanations.confirm),
    ProposalKind.DEALER_RULE: Kind(explanations.describe_rule, explanations.confirm_rule),
    ProposalKind.REMEDY: Kind(summaries.describe, applying.confirm, subject=ReviewItem),
    ProposalKind.BANK_TRANSFER: Kind(booking.describe, booking.confirm, subject=BankTransfer),
    ProposalKind.WITHDRAWAL: Kind(approval.describe, approval.confirm, subject=Withdrawal),
    ProposalKind.PAYOUT_OUTCOME: Kind(outcome_proposals.describe, outcome_proposals.confirm, subject=Withdrawal),
    ProposalKind.RESTORED_WITHDRAWAL: Kind(restore_clearing.describe, restore_clearing.confirm, subject=Withdrawal),
    ProposalKind.BANK_ACCOUNT: Kind(bank_accounts.describe, bank_accounts.confirm),
    ProposalKind.BANK_STATEMENT: Kind(confirming.describe, confirming.confirm, confirming.decline),
    ProposalKind.SETTLEMENT_REPORT: Kind(report_files.describe, report_files.confirm, report_files.decline),
    ProposalKind.BANK_LINE: Kind(decisions.describe, decisions.confirm, subject=StatementLine),
    ProposalKind.BANK_RULE: Kind(rules.describe, rules.confirm),
    ProposalKind.SETTING: Kind(saving.describe, saving.confirm),
    ProposalKind.EVENT_ENDPOINT: Kind(endpoints.describe, endpoints.confirm),
    ProposalKind.RATE_OVERRIDE: Kind(overrides.describe, overrides.confirm),
    ProposalKind.IDENTITY: Kind(corrections.describe, corrections.confirm),
    ProposalKind.VERIFICATION: Kind(verification.describe, verification.confirm),
    ProposalKind.ERASURE: Kind(erasure.describe, erasure.confirm),
    ProposalKind.ACCESS_RESET: Kind(access_recovery.describe, access_recovery.confirm),
    ProposalKind.CLIENT_IMPORT: Kind(import_approval.describe, import_approval.confirm),
    ProposalKind.DESTINATION_REOPENING: Kind(reopening.describe, reopening.confirm),
    ProposalKind.API_KEY: Kind(api_keys.describe, api_keys.confirm, api_keys.decline),
    ProposalKind.CREDIT_BATCH: Kind(batches.describe, batches.confirm, batches.decline_proposal),
    ProposalKind.STAFF_ROLE: Kind(staff.describe, staff.confirm),
    ProposalKind.INVESTMENT_RESULT: Kind(results.describe, results.confirm, results.decline),
}
