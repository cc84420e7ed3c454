"""Customers, dealers' deals and the audit trail."""

import json

from flask_babel import gettext as _
from sqlalchemy import Text, case, cast, func, literal, select
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import aliased

from cashier.accounts.dealer_deals import IS_A_DEALERS
from cashier.core.periods import Period
from cashier.exports.batches import AnySelect, QueryRows
from cashier.exports.files import Sheet
from cashier.history import labels
from models.accounting import DealerDeal
from models.accounts import Account, AccountType
from models.audit import AuditEntry
from models.servers import Server
from models.users import Level, User


def customers(period: Period) -> Sheet:
    """Return everyone who had registered by the end of the period, with their present details."""
    columns = {
        _("Customer number"): cast(User.id, Text),
        _("Customer"): User.legal_name,
        _("Email"): User.email,
        _("Phone"): User.phone,
        _("Registered (WIB)"): User.created_at,
        _("Level"): Level.name,
        _("Server"): Server.name,
        _("Login"): Account.login,
        _("Denomination"): Account.denomination,
        _("Fixed rate"): Account.fixed_rate,
        _("CRM id"): User.external_id,
        _("Partner code"): User.partner_code,
    }
    is_live = (Account.customer_id == User.id) & (Account.type == AccountType.LIVE) & Account.deleted_at.is_(None)
    query: AnySelect = select(*(column.label(None) for column in columns.values())).select_from(User)
    query = query.outerjoin(Level, Level.id == User.level_id).outerjoin(Account, is_live)
    query = query.outerjoin(Server, Server.id == Account.server_id).where(
        User.created_at < period.end, ~User.roles.any()
    )
    return Sheet(_("Customers"), list(columns), QueryRows((query, [User.id])))


def dealer_deals(period: Period) -> Sheet:
    columns = {
        _("Time (WIB)"): DealerDeal.booked_at,
        _("Server"): Server.name,
        _("Login"): DealerDeal.login,
        _("Ticket"): cast(DealerDeal.ticket, Text),
        _("Amount"): DealerDeal.amount,
        _("Currency"): DealerDeal.currency,
        _("Comment"): case((DealerDeal.ticket.is_(None), _("No deal explains this change")), else_=DealerDeal.comment),
        _("Explanation"): DealerDeal.explanation,
    }
    query: AnySelect = select(*(column.label(None) for column in columns.values())).join_from(DealerDeal, Server)
    rows = QueryRows((query.where(period.holds(DealerDeal.booked_at), IS_A_DEALERS), [DealerDeal.id]))
    return Sheet(_("Dealers' deals"), list(columns), rows)


def audit_trail(period: Period) -> Sheet:
    actor, entry = aliased(User), AuditEntry
    names = json.dumps({event: labels.event(event) for event in labels.all_events()})
    columns = {
        _("Time (WIB)"): entry.created_at,
        _("Event code"): entry.event,
        _("Event"): func.coalesce(func.jsonb_extract_path_text(cast(literal(names), JSONB), entry.event), entry.event),
        _("Done by"): actor.email,
        _("Customer"): User.email,
        _("Reference"): entry.reference,
        _("Details"): func.nullif(cast(entry.details, Text), "{}"),
    }
    query: AnySelect = select(*(column.label(None) for column in columns.values())).select_from(entry)
    query = query.outerjoin(actor, actor.id == entry.actor_id).outerjoin(User, User.id == entry.customer_id)
    rows = QueryRows((query.where(period.holds(entry.created_at)), [entry.created_at, entry.id]))
    return Sheet(_("Audit trail"), list(columns), rows)
