"""A row for each statement line of a period, with what it is in the books now."""

from collections.abc import Iterator, Sequence
from functools import cache

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.bank import accounts, labels
from cashier.core.periods import Period
from cashier.exports.batches import in_batches
from cashier.exports.files import Cell, Sheet
from models.bank import StatementLine as Line
from models.payments import Payment
from models.users import User


def statement_lines(period: Period) -> Sheet:
    names = {account.id: labels.account_name(account) for account in accounts.all_accounts()}
    shown = (Line.reference, Line.at, Line.description, Line.party, Line.amount, Line.movement, User.legal_name)
    status = (Line.state, Payment.state, Line.house_class, Line.counterpart)
    query = select(*(column.label(None) for column in (Line.day, *status, *shown))).select_from(Line)
    query = query.outerjoin(Payment, Payment.id == Line.payment_id).outerjoin(User, User.id == Payment.customer_id)
    query = query.where(Line.day.between(period.first_day, period.last_day))

    status_label = cache(labels.status)  # for this export only, since it is in the reader's language

    def rows() -> Iterator[Sequence[Cell]]:
        for account_id, name in names.items():
            its_lines = in_batches(query.where(Line.bank_account_id == account_id), Line.day, Line.id)
            for day, state, payment_state, house_class, counterpart, *rest in its_lines:
                yield name, str(day), *rest, status_label(state, payment_state, house_class, counterpart)[0]

    headings = [_("Bank account"), _("Day"), _("Reference"), _("Time (WIB)"), _("Description")]
    headings += [_("Sender or receiver"), _("Amount (IDR)"), _("Movement"), _("Customer"), _("Status")]
    return Sheet(_("Statement lines"), headings, rows())
