"""Audit events, states, flows and books in plain words. A name with no label is shown readably, in English."""

from typing import Any

from flask_babel import lazy_pgettext

from models.audit import Event
from models.base import Base, Stateful
from models.ledger import Book
from models.operations import Flow

EVENTS: dict[str, Any] = {
    Event.REGISTERED: lazy_pgettext("audit event", "Registered"),
    Event.SIGNED_IN: lazy_pgettext("audit event", "Signed in"),
    Event.SIGN_IN_LINK_MADE: lazy_pgettext("audit event", "Sign-in link made"),
    Event.SIGNED_IN_BY_LINK: lazy_pgettext("audit event", "Signed in by a link"),
    Event.ENDPOINT_SAVED: lazy_pgettext("audit event", "Event endpoint saved"),
    Event.ENDPOINT_SWITCHED_OFF: lazy_pgettext("audit event", "Event endpoint switched off"),
    Event.EVENTS_REPLAYED: lazy_pgettext("audit event", "Events replayed"),
    Event.PASSWORD_CHANGED: lazy_pgettext("audit event", "Password changed"),
    Event.EMAIL_CHANGED: lazy_pgettext("audit event", "Email address changed"),
    Event.SECOND_FACTOR_CHANGED: lazy_pgettext("audit event", "Two-step verification changed"),
    Event.RECOVERY_CODES_CREATED: lazy_pgettext("audit event", "Recovery codes created"),
    Event.RECOVERY_CODE_USED: lazy_pgettext("audit event", "Recovery code used"),
    Event.STAFF_INVITED: lazy_pgettext("audit event", "Staff invited"),
    Event.STAFF_CHANGED: lazy_pgettext("audit event", "Staff access changed"),
    Event.SERVER_RECONNECTED: lazy_pgettext("audit event", "Asked to reconnect to a server"),
    Event.SETTINGS_CHANGED: lazy_pgettext("audit event", "Settings changed"),
    Event.RATE_OVERRIDDEN: lazy_pgettext("audit event", "Rate set by hand"),
    Event.PAUSED: lazy_pgettext("audit event", "Paused"),
    Event.RESUMED: lazy_pgettext("audit event", "Resumed"),
    Event.CUSTOMER_EDITED: lazy_pgettext("audit event", "Customer's details changed"),
    Event.BATCH_CREDIT_CONFIRMED: lazy_pgettext("audit event", "Credit from a batch confirmed"),
    Event.LEVEL_CHANGED: lazy_pgettext("audit event", "Level changed"),
    Event.IDENTITY_CORRECTED: lazy_pgettext("audit event", "Name or phone corrected"),
    Event.CUSTOMER_CLOSED: lazy_pgettext("audit event", "Customer closed"),
    Event.CUSTOMER_REOPENED: lazy_pgettext("audit event", "Customer reopened"),
    Event.CUSTOMER_ERASED: lazy_pgettext("audit event", "Personal data erased"),
    Event.DATA_DOWNLOADED: lazy_pgettext("audit event", "Personal data downloaded"),
    Event.CONSENT_GIVEN: lazy_pgettext("audit event", "Documents accepted"),
    Event.DOCUMENT_VIEWED: lazy_pgettext("audit event", "Document viewed"),
    Event.ACCOUNT_CREATED: lazy_pgettext("audit event", "Account created"),
    Event.ACCOUNT_CLAIMED: lazy_pgettext("audit event", "Login given from the pool"),
    Event.ACCOUNT_EDITED: lazy_pgettext("audit event", "Account edited"),
    Event.ACCOUNT_DELETED: lazy_pgettext("audit event", "Account deleted"),
    Event.ACCOUNT_BOUND: lazy_pgettext("audit event", "Account bound to a denomination"),
    Event.ACCOUNT_UNBOUND: lazy_pgettext("audit event", "Account unbound"),
    Event.KEEPER_CHANGED: lazy_pgettext("audit event", "Balance moved to MT5"),
    Event.LOGIN_CONFIRMED: lazy_pgettext("audit event", "Login confirmed as the customer's"),
    Event.LOGIN_UPDATED: lazy_pgettext("audit event", "Login updated on MT5"),
    Event.TRADING_PASSWORD_RESET: lazy_pgettext("audit event", "Trading password reset"),
    Event.POOL_IMPORTED: lazy_pgettext("audit event", "Logins imported"),
    Event.CLIENTS_IMPORTED: lazy_pgettext("audit event", "Customers imported"),
    Event.CLIENTS_INVITED: lazy_pgettext("audit event", "Customers invited"),
    Event.FIXED_VA_OPENED: lazy_pgettext("audit event", "Fixed VA opened"),
    Event.FIXED_VA_RETIRED: lazy_pgettext("audit event", "Fixed VA closed"),
    Event.OPERATION_RETRIED: lazy_pgettext("audit event", "Operation tried again"),
    Event.TICKET_ATTACHED: lazy_pgettext("audit event", "Dealer's ticket attached"),
    Event.FIRST_APPROVAL: lazy_pgettext("audit event", "First of two approvals"),
    Event.CANCEL_REQUESTED: lazy_pgettext("audit event", "Cancellation requested"),
    Event.PAYMENT_PARTLY_REFUNDED: lazy_pgettext("audit event", "Payment refunded in part by the provider"),
    Event.REVIEW_RESOLVED: lazy_pgettext("audit event", "Review item settled"),
    Event.SETTLEMENT_IMPORTED: lazy_pgettext("audit event", "Settlement report imported"),
    Event.PROVIDER_ASKED: lazy_pgettext("audit event", "Provider asked again"),
    Event.ALARM_ACKNOWLEDGED: lazy_pgettext("audit event", "Alarm acknowledged"),
    Event.NOTE_ADDED: lazy_pgettext("audit event", "Note added"),
    Event.DAY_SIGNED_OFF: lazy_pgettext("audit event", "Day signed off"),
    Event.MONTH_CLOSED: lazy_pgettext("audit event", "Month closed"),
    Event.ACCOUNT_CODES_CHANGED: lazy_pgettext("audit event", "Account codes changed"),
    Event.DEALER_DEAL_EXPLAINED: lazy_pgettext("audit event", "Dealer's deal explained"),
    Event.DEALER_RULE_ENDED: lazy_pgettext("audit event", "Rule for dealers' deals ended"),
    Event.EXPORTED: lazy_pgettext("audit event", "Export downloaded"),
    Event.KEYS_ROTATED: lazy_pgettext("audit event", "Encryption keys rotated"),
}
TABLES = {
    "api_keys": lazy_pgettext("record", "API key"),
    "bank_statements": lazy_pgettext("record", "Statement file"),
    "credit_batches": lazy_pgettext("record", "Batch of credits"),
    "deposits": lazy_pgettext("record", "Deposit"),
    "statement_lines": lazy_pgettext("record", "Statement line"),
    "withdrawals": lazy_pgettext("record", "Withdrawal"),
    "transfers": lazy_pgettext("record", "Wallet transfer"),
    "bank_transfers": lazy_pgettext("record", "Bank transfer"),
    "investments": lazy_pgettext("record", "Investment"),
    "fixed_vas": lazy_pgettext("record", "Fixed VA"),
    "proposals": lazy_pgettext("record", "Proposal"),
    "operations": lazy_pgettext("record", "Balance operation"),
    "payments": lazy_pgettext("record", "Payment"),
    "debts": lazy_pgettext("record", "Debt"),
    "destinations": lazy_pgettext("record", "Withdrawal destination"),
    "verifications": lazy_pgettext("record", "Verification"),
    "review_items": lazy_pgettext("record", "Review item"),
    "audit_entries": lazy_pgettext("record", "Audit entry"),
}
STATES = {
    "active": (lazy_pgettext("record state", "Active"), "info"),
    "approved": (lazy_pgettext("record state", "Approved"), "info"),
    "cancelled": (lazy_pgettext("record state", "Cancelled"), "neutral"),
    "cleared": (lazy_pgettext("record state", "Cleared"), "success"),
    "closed": (lazy_pgettext("record state", "Closed"), "neutral"),
    "compared": (lazy_pgettext("record state", "Nothing to add"), "neutral"),
    "completed": (lazy_pgettext("record state", "Completed"), "success"),
    "confirmed": (lazy_pgettext("record state", "Confirmed"), "success"),
    "credited": (lazy_pgettext("record state", "Credited"), "success"),
    "crediting": (lazy_pgettext("record state", "Being credited"), "info"),
    "declined": (lazy_pgettext("record state", "Declined"), "neutral"),
    "deposited": (lazy_pgettext("record state", "Received"), "success"),
    "done": (lazy_pgettext("record state", "Done"), "success"),
    "doubted": (lazy_pgettext("record state", "May be a repeat"), "warning"),
    "draft": (lazy_pgettext("record state", "Draft"), "neutral"),
    "explained": (lazy_pgettext("record state", "Explained"), "neutral"),
    "failed": (lazy_pgettext("record state", "Failed"), "danger"),
    "held": (lazy_pgettext("record state", "Waiting for approval"), "warning"),
    "house": (lazy_pgettext("record state", "The broker's own item"), "neutral"),
    "issuing": (lazy_pgettext("record state", "Preparing"), "neutral"),
    "lapsed": (lazy_pgettext("record state", "Lapsed"), "neutral"),
    "matched": (lazy_pgettext("record state", "Matched"), "success"),
    "new": (lazy_pgettext("record state", "New"), "info"),
    "open": (lazy_pgettext("record state", "Open"), "warning"),
    "paid": (lazy_pgettext("record state", "Paid"), "success"),
    "paying": (lazy_pgettext("record state", "Being paid"), "info"),
    "payment": (lazy_pgettext("record state", "Received as a payment"), "info"),
    "pending": (lazy_pgettext("record state", "Waiting for a check"), "warning"),
    "placed": (lazy_pgettext("record state", "Placed"), "success"),
    "proposed": (lazy_pgettext("record state", "Proposed"), "warning"),
    "provisional": (lazy_pgettext("record state", "Verified by the CRM"), "info"),
    "received": (lazy_pgettext("record state", "Received"), "info"),
    "queued": (lazy_pgettext("record state", "Queued"), "info"),
    "refunded": (lazy_pgettext("record state", "Refunded"), "neutral"),
    "refunding": (lazy_pgettext("record state", "Being refunded"), "info"),
    "refused": (lazy_pgettext("record state", "Refused"), "danger"),
    "rejected": (lazy_pgettext("record state", "Rejected"), "danger"),
    "removed": (lazy_pgettext("record state", "Removed"), "neutral"),
    "requested": (lazy_pgettext("record state", "Requested"), "info"),
    "returned": (lazy_pgettext("record state", "Returned by the bank"), "danger"),
    "returning": (lazy_pgettext("record state", "Being returned"), "info"),
    "reversed": (lazy_pgettext("record state", "Reversed"), "danger"),
    "review": (lazy_pgettext("record state", "In review"), "warning"),
    "revoked": (lazy_pgettext("record state", "Revoked"), "neutral"),
    "sending": (lazy_pgettext("record state", "Being sent"), "info"),
    "submitted": (lazy_pgettext("record state", "Proof sent"), "warning"),
    "suspense": (lazy_pgettext("record state", "In suspense"), "warning"),
    "unexplained": (lazy_pgettext("record state", "Unexplained"), "warning"),
    "unknown": (lazy_pgettext("record state", "Outcome unknown"), "warning"),
    "void": (lazy_pgettext("record state", "Not counted"), "neutral"),
    "voided": (lazy_pgettext("record state", "Voided"), "neutral"),
    "waiting": (lazy_pgettext("record state", "Waiting for payment"), "neutral"),
    "written_off": (lazy_pgettext("record state", "Written off"), "neutral"),
}
FLOWS: dict[str, Any] = {
    Flow.DEPOSIT: lazy_pgettext("flow", "Deposit"),
    Flow.DEBT: lazy_pgettext("flow", "Reversed deposit collected"),
    Flow.WITHDRAWAL: lazy_pgettext("flow", "Withdrawal, with its fee"),
    Flow.REFUND: lazy_pgettext("flow", "Withdrawal refunded"),
    Flow.TO_WALLET: lazy_pgettext("flow", "Received from the trading account"),
    Flow.KEEPER: lazy_pgettext("flow", "Balance moved to MT5"),
    Flow.ADJUSTMENT: lazy_pgettext("flow", "Adjustment"),
    Flow.CORRECTION: lazy_pgettext("flow", "Correction in MT5"),
    Flow.TRANSFER_OUT: lazy_pgettext("flow", "Transfer out, with its fee"),
    Flow.TRANSFER_IN: lazy_pgettext("flow", "Transfer in"),
    Flow.SPOT_DEPOSIT: lazy_pgettext("flow", "Crypto deposit"),
    Flow.INVESTMENT: lazy_pgettext("flow", "Invested"),
    Flow.INVESTMENT_RETURN: lazy_pgettext("flow", "Investment paid back"),
}
BOOKS: dict[str, Any] = {
    Book.PROVIDER: lazy_pgettext("book", "At providers and banks"),
    Book.SUSPENSE: lazy_pgettext("book", "Suspense"),
    Book.EXCHANGE: lazy_pgettext("book", "Currency exchange"),
    Book.TRANSIT: lazy_pgettext("book", "In transit"),
    Book.CUSTOMER: lazy_pgettext("book", "Customer accounts"),
    Book.DEBT: lazy_pgettext("book", "Customer debts"),
    Book.INVESTED: lazy_pgettext("book", "Invested"),
    Book.INVESTMENT_RESULTS: lazy_pgettext("book", "Investment results"),
    Book.FEES: lazy_pgettext("book", "Fees earned"),
    Book.PROVIDER_FEES: lazy_pgettext("book", "Provider fees"),
    Book.PROVIDER_BILLS: lazy_pgettext("book", "Fees owed to providers"),
    Book.VAT: lazy_pgettext("book", "VAT"),
    Book.OPENING: lazy_pgettext("book", "Opening balances of providers"),
    Book.ADJUSTMENTS: lazy_pgettext("book", "Adjustments"),
    Book.WRITE_OFFS: lazy_pgettext("book", "Write-offs"),
    Book.TREASURY: lazy_pgettext("book", "The broker's own money"),
    Book.BANK_OPENING: lazy_pgettext("book", "Opening bank balances"),
    Book.BANK_UNEXPLAINED: lazy_pgettext("book", "Unexplained bank lines"),
    Book.BANK_RETURNS: lazy_pgettext("book", "Owed back to senders"),
    Book.BANK_CHARGES: lazy_pgettext("book", "Bank charges"),
    Book.BANK_INTEREST: lazy_pgettext("book", "Bank interest"),
    Book.BANK_TAX: lazy_pgettext("book", "Tax paid through the bank"),
    Book.CLEARING_HOUSE: lazy_pgettext("book", "Margin at the clearing house"),
    Book.OWN_MONEY: lazy_pgettext("book", "The broker's own money at the bank"),
}


def readable(name: str) -> str:
    return name.replace("_", " ").capitalize()


def table(name: str) -> str:
    return str(TABLES.get(name) or readable(name))


def state(name: str) -> tuple[str, str]:
    """Return a state's label and tone."""
    words, tone = STATES.get(name, (readable(name), "neutral"))
    return str(words), tone


def flow(name: str) -> str:
    return str(FLOWS.get(name) or readable(name))


def book(name: str) -> str:
    return str(BOOKS.get(name) or readable(name))


def event(name: str) -> str:
    its_table, is_a_move, its_state = name.partition(".")
    return f"{table(its_table)}: {state(its_state)[0]}" if is_a_move else str(EVENTS.get(name) or readable(name))


def all_events() -> list[str]:
    """Return the events that the audit trail can contain. A balance operation keeps its own history."""
    models = [mapper.class_ for mapper in Base.registry.mappers if issubclass(mapper.class_, Stateful)]
    moves = {
        f"{model.__tablename__}.{its_state}"  # type: ignore[attr-defined]
        for model in models
        for its_state in {*model.MOVES}.union(*model.MOVES.values())
    }
    return [*Event, *(move for move in moves if not move.startswith("operations."))]
