"""Booking the fees, VAT, top-ups and sweeps among the staged lines: each once, whichever report brings it."""

from decimal import Decimal

from sqlalchemy import text

from cashier.core.money import IDR, Money
from cashier.db.locks import Lock, acquire
from cashier.ledger import entries
from models.base import db
from models.ledger import Book
from models.reconciliation import Run

# A line with no id is named by what it says, and by its place among those that say the same.
_NAME_THE_REST = """
UPDATE lines SET subject_id = named.subject_id
FROM (
    SELECT ctid, concat_ws(' ', kind, reference, trim_scale(amount_idr), date_trunc('minute', at),
        row_number() OVER (PARTITION BY kind, reference, amount_idr, date_trunc('minute', at))) AS subject_id
    FROM lines WHERE subject_id = '' AND kind NOT IN ('payment', 'payment_reversal')
) named
WHERE lines.ctid = named.ctid
"""
# DISTINCT, because joined exports repeat rows. A charge that is given back has a key of its own.
_FIND_NEWS = """
CREATE TEMPORARY TABLE news ON COMMIT DROP AS
SELECT key, seen.fee_idr, seen.vat_idr, seen.row_number, known.fee_idr AS booked_fee, known.vat_idr AS booked_vat,
    known.key IS NULL AS is_new
FROM (
    SELECT key, sum(DISTINCT fee_idr) AS fee_idr, sum(DISTINCT vat_idr) AS vat_idr, min(row_number) AS row_number
    FROM (
        SELECT fee_idr, vat_idr, row_number, CAST(md5(
            :provider || ':' || subject_id || CASE WHEN least(fee_idr, vat_idr) < 0 THEN '#back' ELSE '' END
        ) AS uuid) AS key
        FROM lines WHERE subject_id <> ''
    ) keyed
    GROUP BY key
) seen
LEFT JOIN settlement_subjects known USING (key)
WHERE known.key IS NULL
    OR (seen.fee_idr IS NOT NULL AND seen.fee_idr IS DISTINCT FROM known.fee_idr)
    OR (seen.vat_idr IS NOT NULL AND seen.vat_idr IS DISTINCT FROM known.vat_idr)
"""
_REMEMBER = """
INSERT INTO settlement_subjects (key, fee_idr, vat_idr) SELECT key, fee_idr, vat_idr FROM news WHERE is_new
"""
_REMEMBER_MORE = """
UPDATE settlement_subjects
SET fee_idr = coalesce(booked_fee, news.fee_idr), vat_idr = coalesce(booked_vat, news.vat_idr)
FROM news WHERE news.key = settlement_subjects.key AND NOT is_new
"""
_UNBOOKED = """
SELECT coalesce(sum(fee_idr) FILTER (WHERE booked_fee IS NULL), 0),
    coalesce(sum(vat_idr) FILTER (WHERE booked_vat IS NULL), 0)
FROM news
"""
_BOOK_TREASURY = """
INSERT INTO entries (cause, step, debit, credit, amount, currency, provider)
SELECT :provider || ':' || subject_id, kind || CASE WHEN amount_idr < 0 THEN '_undone' ELSE '' END,
    CASE WHEN (kind = 'top_up') = (amount_idr > 0) THEN 'provider' ELSE 'treasury' END,
    CASE WHEN (kind = 'top_up') = (amount_idr > 0) THEN 'treasury' ELSE 'provider' END,
    abs(amount_idr), 'IDR', :provider
FROM lines WHERE kind IN ('top_up', 'sweep') AND amount_idr <> 0
ON CONFLICT (cause, step) DO NOTHING
"""


def book(run: Run, occasion: str = "") -> tuple[Decimal, Decimal]:
    """Post what is new as one fee entry and one VAT entry, and give their amounts. Leaves the table `news`."""
    acquire(Lock.RECONCILIATION, f"charges {run.subject}")
    for statement in (_NAME_THE_REST, _FIND_NEWS, _REMEMBER, _REMEMBER_MORE, _BOOK_TREASURY):
        db.session.execute(text(statement), {"provider": run.subject})
    fee_idr, vat_idr = db.session.execute(text(_UNBOOKED)).one()
    cause = f"settlement:{run.id}{occasion}"
    entries.post(cause, "fees", Money(fee_idr, IDR), Book.PROVIDER_FEES, Book.PROVIDER, provider=run.subject)
    entries.post(cause, "vat", Money(vat_idr, IDR), Book.VAT, Book.PROVIDER, provider=run.subject)
    return fee_idr, vat_idr
