"""Comparing the staged lines with Kasir's payments and payouts. It stores the differences, and moves nobody's money."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import func, select, text

from cashier.core.times import WATCH_PERIOD
from cashier.deposits import cut_over
from cashier.reconciliation import charges, runs
from models.base import db
from models.reconciliation import Difference, Run, RunKind

MOST_UNREPORTED = 200  # of payments, and of payouts; a file that lacks more was filtered
ROUNDING = timedelta(minutes=1)  # Excel drops the seconds

# A deposit's reference identifies its payment. A fixed VA has many payments, so there the time must agree too.
IDENTIFY_PAYMENTS = """
UPDATE lines SET subject_id = coalesce((
    SELECT payment_id FROM payments p
    WHERE p.provider = :provider AND p.reference = lines.reference AND (
        abs(extract(epoch FROM p.paid_at - lines.at)) <= 120
        OR EXISTS (SELECT FROM deposits WHERE deposits.reference = p.reference))
    ORDER BY p.amount_idr <> lines.amount_idr, abs(extract(epoch FROM p.paid_at - lines.at)) LIMIT 1
), '')
WHERE subject_id = '' AND kind IN ('payment', 'payment_reversal', 'partial_refund')
"""
# Give a row that has another id its payment's true id. The old id is kept, to find charges booked under it.
_USE_TRUE_IDS = """
UPDATE lines SET subject_id = r.payment_id, row_id = subject_id
FROM payment_rows r WHERE r.provider = :provider AND r.row_id = lines.row_id AND r.payment_id <> subject_id
"""
_TOTALS = "SELECT kind, count(*), sum(amount_idr), min(at), max(at) FROM lines GROUP BY kind ORDER BY kind"
_STORE = """
INSERT INTO settlement_differences
    (run_id, position, question, row_number, subject_id, reference, amount_idr, expected_idr, fee_idr, at)
SELECT :run, :stored + row_number() OVER (ORDER BY line, at), question, line, subject_id, reference,
    amount_idr, CAST(expected_idr AS numeric), CAST(fee_idr AS numeric), at
FROM ({}) AS found (question, line, subject_id, reference, amount_idr, expected_idr, fee_idr, at)
"""
_PAYMENTS = """
SELECT CASE kind WHEN 'payment' THEN 'payment' ELSE 'reversal' END, row_number, subject_id, l.reference, l.amount_idr,
    p.amount_idr, CASE subject_id WHEN '' THEN fee_idr END, at
FROM lines l LEFT JOIN payments p ON p.provider = :provider AND p.payment_id = subject_id
WHERE (kind = 'payment' AND p.amount_idr IS DISTINCT FROM l.amount_idr)
    OR (kind IN ('payment_reversal', 'partial_refund') AND p.state IS DISTINCT FROM 'reversed')
"""
_DISPUTING_ITEMS = """
SELECT * FROM review_items WHERE kind IN ('missing_at_provider', 'amount_differs') AND NOT evidence ? 'why'
    AND (resolution = 'written_off' OR (resolved_at IS NULL AND kind = 'missing_at_provider'))
"""
# Payments that Kasir has as missing or written off, or as reversed though the report shows no reversal.
_DISPUTED_PAYMENTS = f"""
SELECT DISTINCT ON (subject_id) 'disputed_payment', row_number, subject_id, l.reference, l.amount_idr, p.amount_idr,
    NULL, at
FROM lines l JOIN payments p ON p.provider = :provider AND p.payment_id = subject_id
WHERE kind IN ('payment', 'payment_reversal') AND p.id IN (
    SELECT id FROM payments WHERE provider = :provider AND state = 'reversed'
        AND NOT EXISTS (SELECT FROM lines r WHERE r.kind = 'payment_reversal' AND r.subject_id = payment_id)
    UNION SELECT payment_id FROM ({_DISPUTING_ITEMS}) items
    UNION SELECT payment_id FROM review_items WHERE kind = 'wrong_remedy' AND resolved_at IS NULL)
"""
_DISPUTED_PAYOUTS = f"""
SELECT DISTINCT ON (subject_id) 'disputed_payout', row_number, subject_id, reference, amount_idr, NULL, NULL, at
FROM lines WHERE kind = 'payout' AND subject_id IN (
    SELECT evidence ->> 'payout_id' FROM ({_DISPUTING_ITEMS}) items WHERE evidence ->> 'provider' = :provider)
"""
_PAYOUTS = """
SELECT CASE kind WHEN 'payout' THEN 'payout' ELSE 'return' END, row_number, subject_id,
    coalesce(w.reference, l.reference), l.amount_idr, w.amount_idr, NULL, at
FROM lines l LEFT JOIN withdrawals w ON w.provider = :provider AND w.payout_id = subject_id
WHERE (kind = 'payout' AND (w.amount_idr IS DISTINCT FROM l.amount_idr OR w.state NOT IN ('paid', 'returned')))
    OR (kind = 'payout_return' AND (w.id IS NULL OR w.state NOT IN ('failed', 'returned')))
"""
# Negative, as money that left the provider's balance.
_CHARGES = """
SELECT DISTINCT ON (key) 'charge', row_number, n.subject_id, reference,
    -coalesce(n.fee_idr, booked_fee, 0) - coalesce(n.vat_idr, booked_vat, 0),
    -coalesce(booked_fee, n.fee_idr, 0) - coalesce(booked_vat, n.vat_idr, 0), NULL, n.at
FROM news n JOIN lines USING (row_number) WHERE n.fee_idr <> booked_fee OR n.vat_idr <> booked_vat
"""
_OTHERS = (
    "SELECT 'other', row_number, subject_id, reference, amount_idr, NULL, NULL, at FROM lines WHERE kind = 'other'"
)

# Kasir's side of each kind of line. Movements of one method take equally long to settle.
_OURS = {
    "payment": """
        SELECT p.payment_id AS subject_id, p.reference, p.amount_idr, d.method,
            d.created_at AS began_at, p.paid_at AS at
        FROM payments p LEFT JOIN deposits d ON d.reference = p.reference
        WHERE p.provider = :provider AND p.state <> 'reversed' AND p.paid_at BETWEEN :since AND :until
    """,
    "payout": """
        SELECT payout_id AS subject_id, reference, amount_idr, 'payout' AS method,
            finished_at AS began_at, sent_at AS at
        FROM withdrawals
        WHERE provider = :provider AND state = 'paid' AND payout_id IS NOT NULL
            AND created_at BETWEEN :long_before AND :until AND sent_at BETWEEN :since AND :until
    """,
}
# An export's first and last moments, filters and settlement lag are unknown. So a payment or payout that it lacks
# counts as omitted only if the export has earlier and later ones by the same method. About any other, Kasir asks the
# provider.
_UNREPORTED = """
WITH absent AS MATERIALIZED (
    SELECT * FROM ({ours}) ours WHERE NOT EXISTS (SELECT FROM lines WHERE lines.subject_id = ours.subject_id)
), unreported AS MATERIALIZED (
    SELECT * FROM absent WHERE NOT EXISTS (
        SELECT FROM settlement_subjects WHERE key = CAST(md5(:provider || ':' || subject_id) AS uuid))
), covered AS MATERIALIZED (
    SELECT method, min(ours.at) AS first_at, max(ours.at) AS last_at,
        min(began_at) AS first_began, max(began_at) AS last_began
    FROM ({ours}) ours JOIN lines USING (subject_id)
    WHERE (SELECT count(*) BETWEEN 1 AND :most FROM unreported) GROUP BY method
)
SELECT CASE WHEN at > first_at AND at < last_at AND began_at > first_began AND began_at < last_began
    THEN 'omitted_{kind}' ELSE 'unreported_{kind}' END,
    CAST(NULL AS int), subject_id, reference, amount_idr, NULL, NULL, at
FROM unreported LEFT JOIN covered USING (method) ORDER BY at LIMIT :most
"""


def compare(run: Run) -> dict[str, Any]:
    """Book the charges if the run may, store the differences, and return the totals to show."""
    for statement in (_USE_TRUE_IDS, IDENTIFY_PAYMENTS):
        db.session.execute(text(statement), {"provider": run.subject})
    totals = db.session.execute(text(_TOTALS)).all()
    cut_over.drop_previous_systems_lines(run.subject)
    booked = charges.book(run.subject) if run.may_book else charges.NOTHING
    waiting_idr = {} if run.may_book else charges.rehearse(run.subject)
    for query in (_PAYMENTS, _DISPUTED_PAYMENTS, _PAYOUTS, _DISPUTED_PAYOUTS, _CHARGES, _OTHERS):
        _store(run, query)

    periods = {total.kind: (total.min, total.max) for total in totals}
    for kind, ours in _OURS.items():
        if period := (run.since, run.until) if run.kind is RunKind.REPORT else periods.get(kind):
            _store_unreported(run, _UNREPORTED.format(ours=ours, kind=kind), *period)
    if totals and run.kind is RunKind.UPLOAD:
        runs.change(run, since=min(total.min for total in totals), until=max(total.max for total in totals))

    by_question = select(Difference.question, func.count()).filter_by(run_id=run.id).group_by(Difference.question)
    return {
        "lines": {kind: {"count": count, "amount_idr": amount_idr} for kind, count, amount_idr, *_ in totals},
        **booked._asdict(),
        "waiting_idr": waiting_idr,
        "differences": dict(sorted(db.session.execute(by_question).all())),
    }


def _store_unreported(run: Run, query: str, since: datetime, until: datetime) -> None:
    since, until = since - ROUNDING, until + ROUNDING
    _store(run, query, since=since, until=until, long_before=since - WATCH_PERIOD, most=MOST_UNREPORTED)


def _store(run: Run, query: str, **values: object) -> None:
    stored = db.session.scalar(select(func.max(Difference.position)).filter_by(run_id=run.id)) or 0
    db.session.execute(text(_STORE.format(query)), {"run": run.id, "provider": run.subject, "stored": stored, **values})
