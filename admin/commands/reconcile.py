"""`kasir reconcile`."""

import time
from datetime import datetime

import click
from sqlalchemy import func, select

from cashier.accounts import dealer_deals
from cashier.controls import pauses
from cashier.core.times import WIB, now
from cashier.db.enqueue import redis
from cashier.db.transactions import transaction
from cashier.providers.mt5_servers import close_pools
from cashier.reconciliation import restore, schedule
from cashier.reconciliation.restore_detection import Watch
from cashier.withdrawals import restore_holds
from models.base import db
from models.policy import Pause
from models.reconciliation import Finding, Run, RunState
from models.reviews import ReviewItem

MOST_FINDINGS_SHOWN = 20


@click.command("reconcile")
@click.option("--restored", is_flag=True, help="After a restore: pause money, and check the time since the backup.")
@click.option("--since", type=click.DateTime(["%Y-%m-%d", "%Y-%m-%d %H:%M"]), help="Look back at least this far (WIB).")
def command(restored: bool, since: datetime | None) -> None:
    """Compare Kasir with the providers, MT5 and its own ledger. After a restore, this lets money move again."""
    since = since and since.replace(tzinfo=WIB)
    if since and not now() - schedule.LONGEST_PERIOD < since < now():
        raise click.BadParameter(f"it must be in the last {schedule.LONGEST_PERIOD.days} days.", param_hint="--since")
    Watch(redis()).check(declared=restored, since=since)
    try:
        if noticed_at := restore.paused_at():
            _cover_the_gap(noticed_at, since)
            return
        with transaction():
            parts = schedule.payment_parts() + schedule.nightly_parts()
        if failures := sum(show(run).state is RunState.FAILED for run in schedule.complete(parts, since)):
            raise click.ClickException(f"{failures} of {len(parts)} checks could not finish.")
    finally:
        close_pools()


def _cover_the_gap(noticed_at: datetime, since: datetime | None) -> None:
    click.echo("The database has been restored or has failed over, and all money is paused.")
    if wait_seconds := restore.seconds_until_history_is_whole(noticed_at):
        click.echo(f"Waiting {wait_seconds:.0f} s, until MT5's history must show every deal (MT5_QUIET_SECONDS).")
        time.sleep(wait_seconds)
    for run in restore.cover(noticed_at, since):
        show(run)
    if restore.paused_at():
        raise click.ClickException("The gap is not covered, so money stays paused. Run `kasir reconcile` again.")
    click.echo("The gap is covered, and its pause is lifted.")
    with transaction():
        if waiting := db.session.scalar(select(func.count()).where(restore_holds.IS_OPEN_HOLD)):
            click.echo(f"Open withdrawals that may have been paid by hand: {waiting}. See {restore_holds.PAGE}.")
        for pause in db.session.scalars(select(Pause).where(Pause.scope != pauses.RESTORE).order_by(Pause.id)):
            click.echo(f"Still paused: {pause.scope}. {pause.reason}")


def show(run: Run) -> Run:
    name = f"{run.kind} {run.subject}".strip()
    still_open = f", {run.still_open} found before and still open" if run.still_open else ""
    click.echo(f"{name}: {run.checked} checked, {run.repaired} put right, {run.found} for review{still_open}")
    with transaction():
        items = select(ReviewItem).join(Finding).where(Finding.run_id == run.id).order_by(Finding.id)
        for item in db.session.scalars(items.limit(MOST_FINDINGS_SHOWN)):
            click.echo(f"  {item.kind} {item.cause!r}: /admin/review/{item.id}")
    if count := run.progress.get("dealer_deals"):
        click.echo(f"  dealers' deals found: {count}. Explain them at {dealer_deals.PAGE}")
    if run.error:
        click.echo(f"  failed: {run.error}")
    return run
