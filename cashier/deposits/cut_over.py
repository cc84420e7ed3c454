"""Telling the previous system's payments from Kasir's.

An imported VA has its own cut-over. The first import's holds for references that Kasir never knew, so that a later
import cannot hide a stray payment.
"""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from flask_babel import gettext as _
from sqlalchemy import func, select, text

from cashier.core.errors import Refused
from cashier.core.times import WATCH_PERIOD, WIB, now
from cashier.db.transactions import is_in, run
from cashier.gateways.provider import ProviderPayment
from cashier.gateways.report_cells import Times
from cashier.parsing.text import tidy
from models.base import db
from models.clients import ClientImport
from models.deposits import Deposit, FixedVa

FURTHEST_AHEAD = timedelta(days=7)
HAS_CLOCK = re.compile(r"[ t,][0-9]{1,2}[:.][0-9]{2}(?![0-9]|[.][0-9]{4})")

_FIRST = select(ClientImport.cut_over).where(ClientImport.finished_at.is_not(None)).order_by(ClientImport.finished_at)
_LATEST = select(func.max(ClientImport.cut_over)).where(ClientImport.finished_at.is_not(None))
# Excel drops the seconds, so a line from the last minute stays, and the provider is asked for its time.
_DROP_LINES = """
WITH theirs AS (
    DELETE FROM lines l
    WHERE at < :latest AND CASE
        WHEN kind IN ('payment', 'payment_reversal', 'partial_refund') THEN
            at + interval '1 minute' < coalesce(
                (SELECT coalesce(counts_from, '-infinity') FROM fixed_vas WHERE reference = l.reference), :first)
            AND NOT EXISTS (SELECT FROM deposits WHERE reference = l.reference)
            AND NOT EXISTS (SELECT FROM payments WHERE provider = :provider AND payment_id = l.subject_id)
        WHEN kind IN ('payout', 'payout_return') THEN
            at < :first AND NOT EXISTS (SELECT FROM withdrawals WHERE reference = l.reference)
            AND NOT EXISTS (SELECT FROM withdrawals WHERE provider = :provider AND payout_id = l.subject_id)
    END
    RETURNING subject_id
)
DELETE FROM lines WHERE kind IN ('fee', 'vat') AND subject_id <> '' AND subject_id IN (SELECT subject_id FROM theirs)
"""


def read(typed: str) -> datetime:
    """Parse the cut-over of a client import, which must be near enough for Kasir to poll the payments around it."""
    at = read_time(typed)
    if not now() - WATCH_PERIOD <= at <= now() + FURTHEST_AHEAD:
        raise Refused(_("The cut-over must be within the last 30 days or the next 7. The day comes before the month."))
    return at


def read_time(typed: str) -> datetime:
    """Parse a typed cut-over time. It is in WIB unless it names a zone, the day comes first, and blank means now."""
    typed = re.sub(r"\b(pukul|jam|at) ", "", tidy(typed).lower())
    if typed in ("", "now", "sekarang"):
        return now()
    times = Times(WIB)
    times.learn_from("31/01/2000")
    try:
        at = times.read(typed) if HAS_CLOCK.search(typed) else None
    except (ValueError, OverflowError):
        at = None
    if at is None:
        raise Refused(_("Type the cut-over as day, month, year and time in WIB, such as 31-12-2026 23:00."))
    return at


def first() -> datetime | None:
    """Return the cut-over of the first finished client import, if there is one."""
    return db.session.scalar(_FIRST.limit(1))


def previous_systems(unrecorded: Sequence[ProviderPayment]) -> set[str]:
    """Return the ids of the payments made before their cut-over, which the previous system credited."""
    latest = run(_LATEST).scalar() if unrecorded else None
    early = [reported for reported in unrecorded if latest and reported.paid_at < latest]
    if not early:
        return set()
    counts_from: dict[str, datetime | None] = dict.fromkeys((reported.reference for reported in early), first())
    for reference in db.session.scalars(select(Deposit.reference).where(is_in(Deposit.reference, counts_from))):
        counts_from[reference] = None
    vas = select(FixedVa.reference, FixedVa.counts_from).where(is_in(FixedVa.reference, counts_from))
    counts_from.update({va.reference: va.counts_from for va in db.session.execute(vas)})
    return {
        reported.payment_id
        for reported in early
        if (since := counts_from[reported.reference]) and reported.paid_at < since
    }


def drop_previous_systems_lines(provider: str) -> None:
    """Delete the previous system's payments, payouts and charges from a staged settlement report."""
    if latest := db.session.scalar(_LATEST):
        db.session.execute(text(_DROP_LINES), {"provider": provider, "first": first(), "latest": latest})
