"""Where Kasir stores something about a customer, what erasure does to it, and what the customer can download.

A test fails for a table that is not named here, and for a text, date, JSON or binary column that is not declared.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Text, cast, false, func, or_, select

from cashier.db.transactions import is_in
from models.accounts import Account, LoginOwner, PasswordReset, Problem
from models.api import ApiRequest
from models.audit import AuditEntry
from models.bank_transfers import BankTransfer
from models.base import db
from models.clients import ClientImport, MovedClient, Remark
from models.consents import Consent
from models.credits import Credit
from models.deposits import Debt, Deposit, FixedVa
from models.destinations import Destination, DestinationState
from models.events import OutgoingEvent
from models.investments import Investment
from models.mail import Mail
from models.monitoring import Note
from models.operations import Operation
from models.payments import Payment
from models.payout_attempts import EndedAttempt
from models.proposals import Proposal
from models.providers import ProviderEvent
from models.recovery_codes import RecoveryCode
from models.reviews import ReviewItem
from models.sign_in_links import SignInLink
from models.transfers import Transfer
from models.users import User
from models.verifications import Verification
from models.withdrawals import Withdrawal

Rows = Callable[[Any, User], ColumnElement[bool]]  # takes the model and the customer


def _theirs(model: Any, customer: User) -> ColumnElement[bool]:
    owner_id: ColumnElement[int] = model.customer_id if hasattr(model, "customer_id") else model.user_id
    return owner_id == customer.id


@dataclass(frozen=True)
class Store:
    """One table. Column names are separated by spaces."""

    model: Any
    rows: Rows = _theirs
    is_deleted: bool = False  # erasure deletes the whole row
    blanked: Mapping[str, Any] = field(default_factory=dict)  # erasure writes these values
    scrubbed: str = ""  # JSON, from which erasure removes the customer's details
    kept: str = ""
    downloaded: str = ""  # never staff's own words or suspicions, which the customer may not be told
    withheld: Mapping[str, ColumnElement[bool]] = field(default_factory=dict)  # when a value may be a stranger's


def emails_of(customer: User) -> set[str]:
    """Return every address that the customer has had."""
    past = select(AuditEntry.details["old_email"].astext).filter_by(customer_id=customer.id, event="email_changed")
    imported = select(MovedClient.email).filter_by(customer_id=customer.id)
    return {customer.email, *db.session.scalars(past), *db.session.scalars(imported)} - {None}


def _webhooks(model: Any, customer: User) -> ColumnElement[bool]:
    def of(table: Any, column: Any) -> Any:
        return select(column).where(table.customer_id == customer.id)

    references = of(Deposit, Deposit.reference).union(
        *(of(each, each.reference) for each in (FixedVa, Withdrawal, Payment))
    )
    ended = select(EndedAttempt.payout_id).where(_ended_attempts(EndedAttempt, customer))
    payout_ids = list(db.session.scalars(of(Withdrawal, Withdrawal.payout_id).union(ended)))
    is_about_a_payout = (model.subject == "payout") & model.subject_id.in_(payout_ids)
    return or_(model.reference.in_(list(db.session.scalars(references))), is_about_a_payout)


def _ended_attempts(model: Any, customer: User) -> ColumnElement[bool]:
    return EndedAttempt.withdrawal_id.in_(select(Withdrawal.id).filter_by(customer_id=customer.id))


def _import_reports(model: Any, customer: User) -> ColumnElement[bool]:
    report = func.lower(cast(model.report, Text))
    return or_(false(), *(report.contains(email.lower(), autoescape=True) for email in emails_of(customer)))


def _stored_answers(model: Any, customer: User) -> ColumnElement[bool]:
    """Find the stored API answers about the customer.

    They are encrypted, so each is read; they are kept only a few days.
    """
    marks = [re.escape(json.dumps(email)) for email in emails_of(customer)]
    if customer.external_id:
        marks.append(rf'"external_id": ?{re.escape(json.dumps(customer.external_id))}')
    names_them = re.compile("|".join(marks))  # not by their name, which another customer may share
    answers = db.session.execute(select(model.id, model.answer).execution_options(yield_per=1000))
    ids = [row_id for row_id, answer in answers if names_them.search(answer or "")]
    return is_in(model.id, ids)


def _none(names: str) -> dict[str, None]:
    return dict.fromkeys(names.split())


_ORDER = "reference denomination method provider order_id code biller_code"

# Erasure goes in this order. Those found by an address come before the tables that hold the addresses.
STORES: Sequence[Store] = (
    Store(ApiRequest, _stored_answers, is_deleted=True),
    Store(Remark, lambda model, customer: model.email.in_(emails_of(customer)), is_deleted=True),
    Store(ClientImport, _import_reports, scrubbed="report", kept="file_name"),
    Store(MovedClient, is_deleted=True, downloaded="email demo_login live_login"),
    Store(Mail, is_deleted=True, downloaded="template sent_at"),
    Store(Note, is_deleted=True),
    Store(RecoveryCode, is_deleted=True),
    Store(SignInLink, is_deleted=True, downloaded="page expires_at"),
    Store(
        Verification,
        is_deleted=True,
        downloaded="state submitted_at legal_name phone nik birth_date "
        "ktp_image selfie_image decided_at rejection_reason",
    ),
    Store(
        PasswordReset,
        lambda model, customer: model.account_id.in_(select(Account.id).filter_by(customer_id=customer.id)),
        is_deleted=True,
    ),
    Store(
        Destination,
        blanked={"number": "", "holder_name": "", "has_proof": False, "state": "removed"}
        | _none("bank_name name_match name_reason proof reason due_at"),
        kept="bank",
        downloaded="state bank number holder_name bank_name proof reason",
        withheld={"bank_name": Destination.state != DestinationState.APPROVED},  # or any number would give its holder
    ),
    Store(
        Account,
        blanked=_none("password mt5_name"),
        kept="login found_group denomination caps_denomination",
        downloaded="type login denomination fixed_rate leverage balance mt5_balance mt5_read_at deleted_at",
        withheld=dict.fromkeys(("login", "mt5_balance"), Account.problem == Problem.UNCONFIRMED),
    ),
    Store(LoginOwner, kept="login"),
    Store(Consent, downloaded="kind version"),
    Store(FixedVa, kept=_ORDER, downloaded="reference method code retired_at"),
    Store(
        Deposit,
        blanked=_none("qr_image"),
        kept=_ORDER,
        downloaded="reference state method amount_idr refunded_idr rate amount denomination paid_at credited_at",
    ),
    Store(Payment, kept="provider payment_id reference", downloaded="reference state provider amount_idr paid_at"),
    Store(Debt, kept="reference deposit_reference currency", downloaded="deposit_reference state amount currency"),
    Store(
        BankTransfer,
        blanked=_none("proof claimed_reference reason"),
        kept="reference denomination sent_as instructions bank_reference",
        downloaded="reference state amount sent_as proof claimed_reference bank_reference received_at reason",
    ),
    Store(
        ProviderEvent, _webhooks, blanked=_none("body"), kept="provider subject event subject_id reference failure_code"
    ),
    Store(
        EndedAttempt,
        _ended_attempts,
        blanked=_none("payout_body"),
        kept="provider payout_reference payout_id failure_code payout_key",
    ),
    Store(
        Withdrawal,
        blanked=_none("payout_body reason"),
        kept="reference denomination failure_code provider payout_id",
        downloaded="reference state amount fee denomination rate amount_idr destination_id reason finished_at",
    ),
    Store(Credit, kept="reference denomination"),
    Store(Transfer, kept="reference denomination", downloaded="reference state amount fee denomination"),
    Store(
        Investment,
        blanked=_none("reason"),
        kept="reference denomination evidence",
        downloaded="reference state principal result denomination started_at matures_at",
    ),
    Store(
        Operation,
        kept="reference comment currency login",
        downloaded="reference flow state account_id amount currency ticket finished_at",
    ),
    Store(Proposal, blanked={"reason": "", "secret": None}, scrubbed="terms", kept="reference"),
    Store(ReviewItem, blanked=_none("reason"), scrubbed="evidence", kept="cause reference resolution"),
    Store(OutgoingEvent, scrubbed="facts body", kept="reference mark public_id"),
    Store(AuditEntry, kept="event reference details"),
    Store(
        User,
        lambda model, customer: model.id == customer.id,
        blanked={"email": func.concat("erased-", User.id, "@erased.invalid"), "active": False}
        | {"fs_uniquifier": cast(func.gen_random_uuid(), Text)}
        | _none("password tf_primary_method tf_totp_secret legal_name phone external_id partner_code"),
        kept="language",
        downloaded="email legal_name phone language external_id partner_code confirmed_at closed_at",
    ),
)

# Records that stay whole, although they can name a customer or their login. The pages say so.
KEPT_TABLES = """
    entries statement_lines bank_statement_rows close_items close_logins dealer_deals trading_checks
    settlement_differences settlement_sightings settlement_subjects payment_rows order_watches alarms alerts
    event_deliveries
"""
# These hold nothing about one customer. An uploaded file stays in `staged_files` or `reconciliation_runs` only until
# it has been read, and erasure waits for a customer's pause to be lifted.
OTHER_TABLES = """
    servers groups levels roles user_roles closed_months closes close_lines dealer_rules opening_balances journal_totals
    journal_days account_codes api_keys provider_statuses bank_accounts bank_days bank_statements bank_rules
    denominations policy rates legal_documents event_endpoints plans plan_terms daily_totals server_probes
    reconciliation_findings database_identity lookup_keys staged_files reconciliation_runs pauses credit_batches
"""
