"""Booking the fees, VAT, top-ups and sweeps among the staged lines. Each is booked once, whichever report has it.

Each is a ledger entry of its own, under its payment's or payout's id and dated when that was made.
"""

from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from sqlalchemy import func, select, text

from cashier.db.locks import Lock, acquire
from cashier.gateways.provider import PAYOUT_BALANCE_PREFIX, SettlementLine
from cashier.reconciliation import report_files, sightings
from models.base import db
from models.ledger import Entry


class Booked(NamedTuple):
    fee_idr: Decimal
    vat_idr: Decimal
    billed_idr: Decimal  # the part of those two that is billed monthly
    doubled_idr: Decimal  # earlier charges that had been booked twice, and are now corrected


NOTHING = Booked(Decimal(0), Decimal(0), Decimal(0), Decimal(0))


def _key(subject_id: str, is_back: str) -> str:
    """Return the SQL for a charge's key in settlement_subjects. A charge that is given back has a key of its own."""
    return f"CAST(md5(:provider || ':' || {subject_id} || CASE WHEN {is_back} THEN '#back' ELSE '' END) AS uuid)"


def _post(rows: str) -> str:
    """Return SQL that posts rows of (subject_id, step, book, amount_idr, is_billed, at). A negative one is a refund."""
    return f"""
    INSERT INTO entries (cause, step, debit, credit, amount, currency, provider, backdated_to)
    SELECT :provider || ':' || subject_id, step,
        CASE WHEN amount_idr > 0 THEN book WHEN is_billed THEN 'provider_bills' ELSE 'provider' END,
        CASE WHEN amount_idr < 0 THEN book WHEN is_billed THEN 'provider_bills' ELSE 'provider' END,
        abs(amount_idr), 'IDR', CASE WHEN is_billed THEN NULL ELSE :provider END, at
    FROM ({rows}) AS charge (subject_id, step, book, amount_idr, is_billed, at) WHERE amount_idr <> 0
    """


# A line with no id gets one from its contents and from its place among identical lines. Earlier versions booked
# an Iris line under that name without the prefix, so it becomes the line's other id.
_NAME_THE_REST = f"""
UPDATE lines SET subject_id = subject_id || name, row_id = CASE subject_id WHEN '' THEN row_id ELSE name END
FROM (
    SELECT ctid, concat_ws(' ', kind, reference, trim_scale(amount_idr), date_trunc('minute', at),
        row_number() OVER (PARTITION BY kind, reference, amount_idr, date_trunc('minute', at))) AS name
    FROM lines
    WHERE subject_id IN ('', '{PAYOUT_BALANCE_PREFIX}')
        AND kind NOT IN ('payment', 'payment_reversal', 'partial_refund')
) named
WHERE lines.ctid = named.ctid
"""
# A balance history dates a charge when its payment settled, which can be days after the payment.
_DATE_BY_THEIR_MOVEMENTS = """
UPDATE lines SET at = coalesce(
    (SELECT paid_at FROM payments WHERE provider = :provider AND payment_id = subject_id),
    (SELECT sent_at FROM withdrawals WHERE provider = :provider AND payout_id = subject_id), at)
WHERE kind IN ('fee', 'vat') AND amount_idr > 0
"""
_GIVE_BACK_CANCELLED = f"""
UPDATE lines SET fee_idr = -booked.fee_idr, vat_idr = -booked.vat_idr, is_billed = booked.is_billed
FROM settlement_subjects booked WHERE kind = 'charges_cancelled' AND booked.key = {_key("subject_id", "false")}
"""
# If there is nothing to give back, record the charges as zero, so that an older report cannot book them later.
_CANCEL_UNBOOKED = """
UPDATE lines SET fee_idr = coalesce(fee_idr, 0), vat_idr = coalesce(vat_idr, 0) WHERE kind = 'charges_cancelled'
"""
# DISTINCT, because joined exports repeat rows.
_FIND_NEWS = f"""
CREATE TEMPORARY TABLE news ON COMMIT DROP AS
SELECT key, subject_id, is_back, at, seen.fee_idr, seen.vat_idr, seen.row_number,
    known.fee_idr AS booked_fee, known.vat_idr AS booked_vat, known.key IS NULL AS is_new,
    coalesce(seen.is_billed, known.is_billed) AS is_billed, known.is_billed AS was_billed
FROM (
    SELECT {_key("subject_id", "is_back")} AS key, subject_id, is_back, min(at) AS at, bool_and(is_billed) AS is_billed,
        sum(DISTINCT fee_idr) AS fee_idr, sum(DISTINCT vat_idr) AS vat_idr, min(row_number) AS row_number
    FROM (SELECT *, coalesce(least(fee_idr, vat_idr) < 0, false) AS is_back FROM lines WHERE subject_id <> '') signed
    GROUP BY subject_id, is_back
) seen
LEFT JOIN settlement_subjects known USING (key)
WHERE known.key IS NULL
    OR (seen.fee_idr IS NOT NULL AND seen.fee_idr IS DISTINCT FROM known.fee_idr)
    OR (seen.vat_idr IS NOT NULL AND seen.vat_idr IS DISTINCT FROM known.vat_idr)
    OR seen.is_billed <> coalesce(known.is_billed, false)
"""
_REMEMBER = """
INSERT INTO settlement_subjects (key, fee_idr, vat_idr, is_billed)
SELECT key, fee_idr, vat_idr, is_billed FROM news WHERE is_new ORDER BY key
"""
_REMEMBER_MORE = """
UPDATE settlement_subjects
SET fee_idr = coalesce(booked_fee, news.fee_idr), vat_idr = coalesce(booked_vat, news.vat_idr),
    is_billed = news.is_billed
FROM news WHERE news.key = settlement_subjects.key AND NOT is_new
"""
_BOOK_CHARGES = _post("""
    SELECT subject_id, step || CASE WHEN is_back THEN '_returned' ELSE '' END, book, amount_idr, is_billed, at
    FROM news, LATERAL (VALUES
        ('provider_fee', 'provider_fees', fee_idr, booked_fee), ('provider_vat', 'vat', vat_idr, booked_vat)
    ) AS part (step, book, amount_idr, booked_idr)
    WHERE booked_idr IS NULL
""")
# A later report can say how a charge is paid where an earlier one did not. The step is unique to this transaction.
_MOVE_TO_OR_FROM_BILLS = _post("""
    SELECT subject_id, concat('provider_fee_moved#', pg_current_xact_id(), CASE WHEN is_back THEN '_returned' END),
        'provider_bills', (coalesce(booked_fee, 0) + coalesce(booked_vat, 0)) * CASE WHEN is_billed THEN -1 ELSE 1 END,
        false, at
    FROM news WHERE NOT is_new AND coalesce(is_billed, false) <> coalesce(was_billed, false)
""")
_BOOK_TREASURY = """
INSERT INTO entries (cause, step, debit, credit, amount, currency, provider, backdated_to)
SELECT :provider || ':' || subject_id, kind || CASE WHEN amount_idr < 0 THEN '_undone' ELSE '' END,
    CASE WHEN (kind = 'top_up') = (amount_idr > 0) THEN 'provider' ELSE 'treasury' END,
    CASE WHEN (kind = 'top_up') = (amount_idr > 0) THEN 'treasury' ELSE 'provider' END,
    abs(amount_idr), 'IDR', :provider, at
FROM lines WHERE kind IN ('top_up', 'sweep') AND amount_idr <> 0 AND NOT EXISTS (
    SELECT FROM entries WHERE cause = :provider || ':' || row_id
        AND step = kind || CASE WHEN amount_idr < 0 THEN '_undone' ELSE '' END COLLATE "default")
ON CONFLICT (cause, step) DO NOTHING
"""
_TOTALS = """
SELECT coalesce(sum(fee_idr), 0), coalesce(sum(vat_idr), 0),
    coalesce(sum(coalesce(fee_idr, 0) + coalesce(vat_idr, 0)) FILTER (WHERE is_billed), 0)
FROM (
    SELECT is_billed, CASE WHEN booked_fee IS NULL THEN fee_idr END, CASE WHEN booked_vat IS NULL THEN vat_idr END
    FROM news
) AS unbooked (is_billed, fee_idr, vat_idr)
"""

# Charges that are booked under a row's other id. Where the movement's own id has them too, they were booked twice.
_FIND_STRAYS = f"""
CREATE TEMPORARY TABLE strays ON COMMIT DROP AS
SELECT DISTINCT ON (stray.key) stray.*, row_id, is_back, {_key("subject_id", "is_back")} AS own_key
FROM lines CROSS JOIN (VALUES (false), (true)) AS sign (is_back)
JOIN settlement_subjects stray ON stray.key = {_key("row_id", "is_back")}
WHERE row_id NOT IN ('', subject_id) AND subject_id <> '' AND num_nonnulls(stray.fee_idr, stray.vat_idr) > 0
"""
_TAKE_BACK_DOUBLES = _post("""
    SELECT row_id, step || CASE WHEN is_back THEN '_returned' ELSE '' END || '_corrected', book, -amount_idr,
        strays.is_billed, CAST(NULL AS timestamptz)
    FROM strays JOIN settlement_subjects own ON own.key = own_key, LATERAL (VALUES
        ('provider_fee', 'provider_fees', strays.fee_idr, own.fee_idr),
        ('provider_vat', 'vat', strays.vat_idr, own.vat_idr)
    ) AS part (step, book, amount_idr, own_idr)
    WHERE own_idr IS NOT NULL
""")
_CORRECT_DOUBLES = f"""
WITH corrections AS ({_TAKE_BACK_DOUBLES} RETURNING credit, amount)
SELECT coalesce(sum(CASE WHEN credit IN ('provider_fees', 'vat') THEN amount ELSE -amount END), 0) FROM corrections
"""
_ADOPT_STRAYS = """
WITH forgotten AS (DELETE FROM settlement_subjects WHERE key IN (SELECT key FROM strays))
INSERT INTO settlement_subjects AS own (key, fee_idr, vat_idr, is_billed)
SELECT DISTINCT ON (own_key) own_key, fee_idr, vat_idr, is_billed FROM strays
ON CONFLICT (key) DO UPDATE
SET fee_idr = coalesce(own.fee_idr, excluded.fee_idr), vat_idr = coalesce(own.vat_idr, excluded.vat_idr)
"""
_POSTED_SINCE = """
SELECT CASE WHEN 'treasury' NOT IN (debit, credit) THEN
        CASE WHEN debit IN ('provider_fees', 'vat') OR credit = 'provider' THEN 'charged_idr' ELSE 'given_back_idr' END
    WHEN debit = 'provider' THEN 'paid_in_idr' ELSE 'taken_out_idr' END, amount
FROM entries WHERE id > :entry_id AND created_at = now()
UNION ALL
SELECT 'charged_idr', abs(fee_idr) FROM lines WHERE subject_id = '' AND fee_idr <> 0
"""


def book(provider: str) -> Booked:
    """Post the staged charges, top-ups and sweeps that are new. The table `news` is kept, for finding differences."""
    _execute(provider, _NAME_THE_REST)
    _lock(provider)
    sightings.use_known_names(provider)
    doubled_idr = correct_doubles(provider)
    _find_news(provider)
    _execute(provider, _REMEMBER, _REMEMBER_MORE, _BOOK_CHARGES, _MOVE_TO_OR_FROM_BILLS, _BOOK_TREASURY)
    fee_idr, vat_idr, billed_idr = db.session.execute(text(_TOTALS)).one()
    return Booked(fee_idr, vat_idr, billed_idr, doubled_idr)


def rehearse(provider: str) -> dict[str, Decimal]:
    """Return the sums that `book` would post, by direction. It leaves only the table `news`."""
    entry_id = db.session.scalar(select(func.max(Entry.id))) or 0
    with db.session.begin_nested() as savepoint:
        book(provider)
        sums = text(f"SELECT name, trim_scale(sum(amount)) FROM ({_POSTED_SINCE}) posted (name, amount) GROUP BY name")
        posted_idr: dict[str, Decimal] = dict(db.session.execute(sums, {"entry_id": entry_id}).all())
        savepoint.rollback()
    _execute(provider, _NAME_THE_REST)
    _find_news(provider)
    return posted_idr


def _find_news(provider: str) -> None:
    _execute(provider, _DATE_BY_THEIR_MOVEMENTS, _GIVE_BACK_CANCELLED, _CANCEL_UNBOOKED, _FIND_NEWS)


def _execute(provider: str, *statements: str) -> None:
    for statement in statements:
        db.session.execute(text(statement), {"provider": provider})


def _lock(provider: str) -> None:
    acquire(Lock.RECONCILIATION, f"charges {provider}")


def book_lines(provider: str, lines: Iterable[SettlementLine]) -> Booked:
    """Book the charges, top-ups and sweeps in lines that came from no report. Call it once in a transaction."""
    report_files.stage(lines)
    return book(provider)


def correct_doubles(provider: str) -> Decimal:
    """Take back charges that are booked under both of a staged row's ids, and return their sum."""
    _lock(provider)
    db.session.execute(text(_FIND_STRAYS), {"provider": provider})
    doubled_idr: Decimal = db.session.execute(text(_CORRECT_DOUBLES), {"provider": provider}).scalar_one()
    db.session.execute(text(_ADOPT_STRAYS))
    return doubled_idr
