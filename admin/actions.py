"""What one careless or dishonest person could do with each staff action.

Every staff view that takes a POST is listed by its endpoint, and tests/guards/test_staff_actions.py fails for one that
is not. docs/explanation/two-people.md says the same in prose.
"""

from dataclasses import dataclass

from models.proposals import ProposalKind as Kind


@dataclass(frozen=True)
class Action:
    bound: str | None = None  # the most that one person can do with it
    proposals: tuple[Kind, ...] = ()  # what it proposes or confirms, for anything past that bound


NO_MONEY = Action()


def bounded(bound: str, *past_the_bound: Kind) -> Action:
    return Action(bound, past_the_bound)


def two_people(*kinds: Kind) -> Action:
    return Action(None, kinds)


_APPROVAL = bounded(
    "up to the second-approval amount for each customer, and the lone-approval limit over all customers, in 24 hours",
    Kind.WITHDRAWAL,
    Kind.PAYOUT_OUTCOME,
)
_SETTING = bounded("tightening only, once the first setup is over", Kind.SETTING)
_STAFF = bounded("the Support and Operations roles, whose holder then counts as the same person", Kind.STAFF_ROLE)
_ACCOUNT = bounded(
    "an empty login in the customer's own name, at a listed rate, within the default caps",
    *(Kind.LOGIN, Kind.FIXED_RATE, Kind.CAPS),
)

ACTIONS = {
    # Proposals
    "proposals.confirm": two_people(*Kind),
    "proposals.decline": NO_MONEY,
    "admin_adjustments.confirm": two_people(Kind.ADJUSTMENT),
    "admin_adjustments.decline": NO_MONEY,
    # The API's keys, and batches of credits
    "admin_api_keys.add": two_people(Kind.API_KEY),
    "admin_api_keys.revoke": NO_MONEY,
    "admin_credits.upload": NO_MONEY,
    "admin_credits.propose": two_people(Kind.CREDIT_BATCH),
    "admin_credits.confirm": two_people(Kind.CREDIT_BATCH),
    "admin_credits.decline": NO_MONEY,
    # Accounts and the pool
    "admin_accounts.create": _ACCOUNT,
    "admin_accounts.edit": _ACCOUNT,
    "admin_accounts.set_status": NO_MONEY,
    "admin_accounts.delete": bounded("only an empty account with nothing open"),
    "admin_accounts.check_again": NO_MONEY,
    "admin_accounts.resolve_keeper": two_people(Kind.KEEPER),
    "admin_accounts.unbind": bounded("only an empty account with nothing open"),
    "account_money.adjust": two_people(Kind.ADJUSTMENT),
    "account_money.correct_rate": two_people(Kind.FIXED_RATE),
    "account_reviews.keep_login": two_people(Kind.LOGIN),
    "account_reviews.remove_login": bounded("a login that has never kept the account's money", Kind.LOGIN_REMOVAL),
    "account_reviews.accept_group": two_people(Kind.GROUP),
    "account_reviews.new_password": NO_MONEY,
    "admin_pool.preview": NO_MONEY,
    "admin_pool.load": bounded("logins that nobody has held; a connected server must show them empty"),
    "admin_pool.check_again": NO_MONEY,
    # Client money and accounting
    "client_money.sign_off": NO_MONEY,
    "dealer_deals.explain": bounded("only deals that took money out of a login", Kind.DEALER_DEAL),
    "dealer_deals.add_rule": two_people(Kind.DEALER_RULE),
    "dealer_deals.end_rule": NO_MONEY,
    "accounting.opening_balances": two_people(Kind.OPENING_BALANCE),
    "accounting.close_month": NO_MONEY,
    "accounting.account_codes": NO_MONEY,
    # Client imports
    "admin_clients.index": NO_MONEY,
    "admin_clients.start": bounded("only the first import, during the first setup", Kind.CLIENT_IMPORT),
    "admin_clients.invite": NO_MONEY,
    # Customers
    "access.reset_second_factor": two_people(Kind.ACCESS_RESET),
    "access.change_email": two_people(Kind.ACCESS_RESET),
    "access.change_level": bounded("a customer can still withdraw only their own money, to their verified name"),
    "customers.correct": two_people(Kind.IDENTITY),
    "customers.act": bounded("closing a customer who has no money and nothing open, or reopening one", Kind.ERASURE),
    "verifications.approve": bounded("a first verification; it never changes a verified name", Kind.VERIFICATION),
    "verifications.reject": NO_MONEY,
    "admin_destinations.approve": bounded("whoever approves it alone cannot approve its first payout alone"),
    "admin_destinations.reject": NO_MONEY,
    "admin_destinations.reopen": two_people(Kind.DESTINATION_REOPENING),
    "timelines.note_on_customer": NO_MONEY,
    "timelines.note_on_movement": NO_MONEY,
    # Deposits and bank transfers
    "admin_deposits.reverse": bounded("the money goes to suspense, and only two people can give it to somebody else"),
    "admin_bank_transfers.record": two_people(Kind.BANK_TRANSFER),
    "admin_bank_transfers.decide": two_people(Kind.BANK_TRANSFER),
    "admin_bank_transfers.reject": NO_MONEY,
    # The segregated bank account
    "admin_bank.add": bounded("nothing, once the first setup is over", Kind.BANK_ACCOUNT),
    "admin_bank.change": bounded("turning a setting off, once the first setup is over", Kind.BANK_ACCOUNT),
    "admin_bank.remove_rule": NO_MONEY,
    "admin_bank_statements.upload": two_people(Kind.BANK_STATEMENT),
    "admin_bank_statements.decide": two_people(Kind.BANK_STATEMENT),
    "admin_bank_lines.act": bounded("classifying a line of up to Rp 1 million", Kind.BANK_LINE, Kind.BANK_RULE),
    "admin_bank_lines.decide": two_people(Kind.BANK_LINE),
    # Withdrawals
    "admin_withdrawals.decide_many": _APPROVAL,
    "admin_withdrawals.act": _APPROVAL,
    "restored_withdrawals.propose_not_paid": two_people(Kind.RESTORED_WITHDRAWAL),
    "restored_withdrawals.propose_paid": two_people(Kind.RESTORED_WITHDRAWAL),
    # Investments
    "admin_plans.edit": NO_MONEY,
    "admin_investments.record": two_people(Kind.INVESTMENT_RESULT),
    "admin_investments.record_for_plan": two_people(Kind.INVESTMENT_RESULT),
    "admin_investments.decide": two_people(Kind.INVESTMENT_RESULT),
    "admin_investments.cancel": bounded("returns a customer's own principal, while it has no result"),
    "admin_investments.acknowledge": NO_MONEY,
    # Review and reconciliation
    "review.apply": bounded("money goes only to the customer whom it was meant for", Kind.REMEDY, Kind.PAYOUT_OUTCOME),
    "review.decide": two_people(Kind.REMEDY, Kind.PAYOUT_OUTCOME),
    "admin_reconciliation.upload": two_people(Kind.SETTLEMENT_REPORT),
    "admin_reconciliation.run_now": bounded("books only what a provider or MT5 confirms"),
    "timelines.ask_provider": bounded("books only what the provider confirms"),
    "dashboard.acknowledge": NO_MONEY,
    # Pauses
    "pauses.pause": NO_MONEY,
    "pauses.pause_customer": NO_MONEY,
    "pauses.resume": bounded("lets only what was already requested or approved go on"),
    # Settings
    "settings.brand": NO_MONEY,
    "legal_settings.company": _SETTING,
    "legal_settings.publish": NO_MONEY,
    "settings.logo": NO_MONEY,
    "settings.remove_logo": NO_MONEY,
    "settings.terms": _SETTING,
    "denomination_settings.index": NO_MONEY,
    "denomination_settings.edit": _SETTING,
    "level_settings.edit": _SETTING,
    "provider_settings.show": NO_MONEY,
    "server_settings.edit": _SETTING,
    "server_settings.edit_group": _SETTING,
    "server_settings.remove_group": NO_MONEY,
    "rate_settings.override": bounded("within the spread and 2% of the outside rate, for 24 hours", Kind.RATE_OVERRIDE),
    "rate_settings.end_override": bounded("returns to the outside rate"),
    # Events
    "admin_events.edit": bounded("nothing, once the first setup is over", Kind.EVENT_ENDPOINT),
    "admin_events.switch_off": NO_MONEY,
    "admin_events.replay": NO_MONEY,
    "admin_events.replay_undelivered": NO_MONEY,
    # Staff
    "staff.members": _STAFF,
    "staff.member": _STAFF,
    "staff.reactivate": _STAFF,
    "staff.deactivate": NO_MONEY,
    "staff.invite_again": NO_MONEY,
}
