"""One close as a file: every row that is owed, every balance that is held, and the totals."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from flask_babel import gettext as _
from sqlalchemy import Text, cast, select

from cashier.accounting import closing, labels, owed
from cashier.accounting.market import in_rupiah
from cashier.core.errors import Refused
from cashier.core.periods import Period
from cashier.exports.batches import in_batches
from cashier.exports.files import Cell, Sheet
from models.accounting import HELD, OF_LOGINS, OWED, Close, CloseItem, CloseLine, LoginReading
from models.accounts import Account
from models.users import User


def at_end_of(period: Period) -> Sheet:
    if (close := closing.of_day(period.last_day)) is None:
        raise Refused(_("That day has no close. A day is closed just after midnight."), "last_day")
    return sheet(close)


def sheet(close: Close) -> Sheet:
    lines = closing.lines_of(close)
    rates = {currency: Decimal(rate) for currency, rate in close.rates.items()}
    taken_at, totals = close.finished_at, _totals(close, lines)
    figures = [
        (_side(line), str(labels.PARTS[line.part]), labels.source_of(line), _figure(line), _rows_behind(line))
        for line in lines
    ]

    def rows() -> Iterator[Sequence[Cell]]:
        for side, kind, source, figure, query in figures:
            if query is None:
                yield side, kind, source, None, None, None, None, *figure
                continue
            for *whose, currency, amount, fixed_rate, read_at in in_batches(*query):
                amount_idr = in_rupiah(amount, currency, fixed_rate or rates.get(currency))
                yield side, kind, source, *whose, currency, amount, amount_idr, read_at or taken_at, None, None
        yield from totals

    header = [_("Side"), _("Kind"), _("Source"), _("Customer"), _("Email"), _("Login"), _("Reference"), _("Currency")]
    header += [_("Amount"), _("Value (IDR)"), _("Read (WIB)"), _("Not explained (IDR)"), _("Not read")]
    return Sheet(_("Client money"), header, rows())


def _side(line: CloseLine) -> str:
    return str(_("Owed") if line.part in OWED else _("Held") if line.part in HELD else _("Not counted"))


def _figure(line: CloseLine) -> tuple[Cell, ...]:
    amounts = (None, None) if line.error and not line.read_at else (line.amount, line.amount_idr)
    return line.currency, *amounts, line.read_at, line.unexplained, line.error


def _rows_behind(line: CloseLine) -> tuple[Any, ...] | None:
    """Return a query for the rows behind a figure, with its sort key, or None if the figure has no rows."""
    if line.part in HELD or line.error or not line.count:
        return None
    who = (User.legal_name, User.email)
    model: Any = LoginReading if line.part in OF_LOGINS else CloseItem
    if model is LoginReading:
        columns = (
            cast(model.login, Text),
            cast(None, Text),
            model.currency,
            owed.OWED_TO_LOGIN,
            model.fixed_rate,
            model.read_at,
        )
    else:
        columns = (Account.login, model.reference, model.currency, model.amount, model.fixed_rate, cast(None, Text))  # type: ignore[assignment]
    query = select(*who, *(column.label(None) for column in columns)).select_from(model).where(*owed.behind(line))
    query = query.outerjoin(Account, Account.id == model.account_id).outerjoin(User, User.id == Account.customer_id)
    return query, model.login if model is LoginReading else model.id


def _totals(close: Close, lines: Sequence[CloseLine]) -> list[Sequence[Cell]]:
    def total(kind: str, currency: str | None, amount: Cell, amount_idr: Cell) -> Sequence[Cell]:
        return (
            _("Total"),
            kind,
            None,
            None,
            None,
            None,
            None,
            currency,
            amount,
            amount_idr,
            close.finished_at,
            None,
            None,
        )

    if not close.is_complete:
        return [total(_("The close is incomplete, so it has no totals."), None, None, None)]
    found = []
    for kind, parts in ((_("Owed"), OWED), (_("Held"), HELD)):
        for currency, amount in closing.by_currency(lines, parts).items():
            values = [line.amount_idr for line in lines if line.part in parts and line.currency == currency]
            found.append(total(kind, currency, amount, None if None in values else sum(filter(None, values))))
    return [*found, total(_("Surplus (a shortfall is negative)"), None, None, close.surplus_idr)]
