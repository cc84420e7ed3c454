"""What the broker owes its customers at a close. The caller's transaction sees the ledger at one moment."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal

from sqlalchemy import ColumnElement, func, select, text

from cashier.accounting import logins
from cashier.accounting.market import in_rupiah
from cashier.core.money import IDR
from models.accounting import OF_LOGINS, Close, CloseItem, CloseLine, LoginReading, Part
from models.base import db
from models.servers import Server

OWED_TO_LOGIN = LoginReading.equity - LoginReading.credit
_IS_VALUED = LoginReading.currency.is_not(None)
LOGINS_OF: dict[Part, ColumnElement[bool]] = {
    Part.LOGINS: _IS_VALUED & LoginReading.account_id.is_not(None) & (OWED_TO_LOGIN >= 0),
    Part.UNKNOWN_LOGINS: _IS_VALUED & LoginReading.account_id.is_(None) & (OWED_TO_LOGIN >= 0),
    Part.NEGATIVE_LOGINS: _IS_VALUED & (OWED_TO_LOGIN < 0),
    Part.UNVALUED_LOGINS: ~_IS_VALUED & (OWED_TO_LOGIN != 0),
}
IS_UNEXPLAINED = _IS_VALUED & (
    (LoginReading.unexplained != 0) | (LoginReading.group_name.is_(None) & (LoginReading.balance != 0))
)

_ADD_ITEMS = "INSERT INTO close_items (close_id, part, reference, account_id, currency, fixed_rate, amount)"
_KEPT_BY_KASIR = f"""{_ADD_ITEMS}
SELECT :close_id, CASE type WHEN 'WALLET' THEN 'wallets' ELSE 'kasir_accounts' END, NULL, id,
    split_part(denomination, ' ', 2), fixed_rate, balance
FROM accounts WHERE keeper = 'kasir' AND type <> 'DEMO' AND balance <> 0 ORDER BY id
"""
_IN_SUSPENSE = f"""{_ADD_ITEMS}
SELECT :close_id, 'suspense', reference, NULL, 'IDR', NULL::numeric, amount_idr - refunded_idr
FROM payments WHERE state = 'suspense'
UNION ALL
SELECT :close_id, 'suspense', reference, account_id, 'IDR', NULL, amount_idr - refunded_idr
FROM deposits WHERE state = 'paid' AND amount IS NULL
"""
_TO_SEND_BACK = f"""{_ADD_ITEMS}
SELECT :close_id, 'returns', reference, NULL, 'IDR', NULL, trunc(amount) FROM statement_lines credit
WHERE state = 'returned'
    AND NOT EXISTS (SELECT FROM statement_lines WHERE movement = credit.reference AND state = 'matched' AND amount < 0)
"""
_INVESTED_AND_DEBTS = f"""{_ADD_ITEMS}
SELECT :close_id, 'investments', reference, a.id, split_part(i.denomination, ' ', 2), a.fixed_rate, principal
FROM investments i JOIN accounts a ON a.id = i.account_id WHERE i.state = 'active'
UNION ALL
SELECT :close_id, 'debts', reference, a.id, currency, a.fixed_rate, amount
FROM debts d JOIN accounts a ON a.id = d.account_id WHERE d.state = 'open'
"""
# The logins were read before this moment. An operation that is done, and is not in its login's reading, is still on
# its way there. One that is in the reading, and is not recorded as done, has arrived already.
_IN_TRANSIT = f"""{_ADD_ITEMS}
WITH unfinished AS (
    SELECT reference FROM operations WHERE state NOT IN ('done', 'voided')
    UNION SELECT reference FROM withdrawals WHERE state IN ('held', 'approved', 'sending', 'unknown')
), moving AS (
    SELECT cause AS reference, currency, CASE credit WHEN 'transit' THEN amount ELSE -amount END AS amount
    FROM entries JOIN unfinished ON reference = cause WHERE 'transit' IN (debit, credit)
    UNION ALL
    SELECT o.reference, o.currency, o.amount
    FROM operations o
    JOIN unnest(CAST(:server_ids AS bigint[]), CAST(:reader_ids AS bigint[])) AS server (id, reader_id)
        ON server.id = o.server_id
    JOIN closes reader ON reader.id = reader_id
    LEFT JOIN LATERAL (
        SELECT * FROM close_logins
        WHERE (close_id, server_id, login) = (reader_id, o.server_id, o.login::bigint) LIMIT 1
    ) l ON true
    WHERE o.state = 'done' AND o.finished_at >= :first_read_at AND o.finished_at >= reader.created_at
        AND (l.login IS NULL OR (o.finished_at > l.read_at AND o.ticket > l.last_ticket))
    UNION ALL
    SELECT reference, currency, -amount FROM operations
    WHERE id = ANY(:in_readings) AND state NOT IN ('done', 'voided') AND flow <> 'COR'
)
SELECT :close_id, 'transit', reference, a.id, currency, a.fixed_rate, amount
FROM (SELECT reference, currency, sum(amount) AS amount FROM moving GROUP BY 1, 2 HAVING sum(amount) <> 0) net
LEFT JOIN accounts a ON a.id = (SELECT min(account_id) FROM operations o WHERE o.reference = net.reference)
"""


def lines(
    close: Close, errors: Mapping[int, str | None], in_readings: Collection[int], rates: Mapping[str, Decimal]
) -> list[CloseLine]:
    """Store the rows behind each figure, and return the figures.

    `errors` has every server, and `in_readings` is what `logins.read` returned. A server that could not be read shows
    its previous readings, with the error, and Kasir's deals since then are money on its way.
    """
    found, readers = [], {}
    for server_id, error in errors.items():
        reader = logins.previous_close(close, server_id) if error else close
        found += _on_server(db.session.get_one(Server, server_id), reader, error, rates)
        if reader:
            readers[server_id] = reader
    return [*found, *_from_the_ledger(close, readers, in_readings, rates)]


def _from_the_ledger(
    close: Close, readers: Mapping[int, Close], in_readings: Collection[int], rates: Mapping[str, Decimal]
) -> Iterator[CloseLine]:
    parameters = {
        "close_id": close.id,
        "server_ids": list(readers),
        "reader_ids": [reader.id for reader in readers.values()],
        "first_read_at": min(reader.created_at for reader in (close, *readers.values())),
        "in_readings": list(in_readings),
    }
    for statement in (_KEPT_BY_KASIR, _IN_SUSPENSE, _TO_SEND_BACK, _INVESTED_AND_DEBTS, _IN_TRANSIT):
        db.session.execute(text(statement), parameters)
    keys = (CloseItem.part, CloseItem.currency, CloseItem.fixed_rate)
    sums = select(*keys, func.sum(CloseItem.amount), func.count()).filter_by(close_id=close.id, source=None)
    return _lines(db.session.execute(sums.group_by(*keys)).all(), rates)


def _on_server(
    server: Server, reader: Close | None, error: str | None, rates: Mapping[str, Decimal]
) -> list[CloseLine]:
    reader_id, read_at = (reader.id, reader.created_at) if reader else (None, None)
    its_logins = (LoginReading.close_id == reader_id, LoginReading.server_id == server.id)
    keys = (LoginReading.currency, LoginReading.fixed_rate)
    sums = []
    for part in OF_LOGINS:
        query = select(*keys, func.sum(OWED_TO_LOGIN), func.count()).where(*its_logins, LOGINS_OF[part])
        sums += [(part, currency or "", *rest) for currency, *rest in db.session.execute(query.group_by(*keys))]
    if not any(part is Part.LOGINS for part, *_ in sums):  # this line also records whether the server was read
        sums.append((Part.LOGINS, IDR, None, Decimal(0), 0))
    found = list(_lines(sums, rates))
    for line in found:
        line.server_id, line.source, line.error = server.id, server.name, error
        line.read_by_close_id, line.read_at = reader_id, read_at
    return found


def _lines(sums: Collection[tuple], rates: Mapping[str, Decimal]) -> Iterator[CloseLine]:  # type: ignore[type-arg]
    """Build one line for each part and currency. A fixed-rate account is valued at its own rate."""
    by_line = defaultdict(list)
    for part, currency, fixed_rate, amount, count in sums:
        by_line[part, currency].append((amount, in_rupiah(amount, currency, fixed_rate or rates.get(currency)), count))
    for (part, currency), found in sorted(by_line.items()):
        amounts, values, counts = zip(*found, strict=True)
        amount_idr = None if None in values else sum(values)
        yield CloseLine(
            part=part, source="", currency=currency, amount=sum(amounts), amount_idr=amount_idr, count=sum(counts)
        )


def behind(line: CloseLine) -> tuple[ColumnElement[bool], ...]:
    """Return the conditions for the rows of a figure: on LoginReading for logins, and otherwise on CloseItem."""
    if line.part not in OF_LOGINS:
        of_its_part = (CloseItem.close_id == line.close_id, CloseItem.part == line.part)
        return *of_its_part, CloseItem.currency == line.currency, CloseItem.source == (line.source or None)
    on_its_server = (LoginReading.close_id == line.read_by_close_id, LoginReading.server_id == line.server_id)
    return *on_its_server, LOGINS_OF[line.part], LoginReading.currency == (line.currency or None)
