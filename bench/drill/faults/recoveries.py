"""A database failover, and a restore from backup by the procedure in docs/how-to/operators/restore.md."""

import math
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from random import Random

from redis import Redis

from bench.drill import customers, market, paying_in, paying_out
from bench.drill.browser import Form, GaveUp
from bench.drill.faults.kinds import EVERYTHING, Fault, mid_call
from bench.drill.record import FED_BANK, Fate
from bench.drill.staff import REASON, Staff
from bench.drill.stage import Stage
from bench.drill.visit import Visit
from sandbox.demo.errors import CannotStart
from sandbox.demo.stack import inherited_environment

RECONCILE_TRIES = 5
RESENT_FOR = timedelta(minutes=2)
RISE_IDR = 250  # between the backup and the restore; more than both spreads, so that no quote holds
LAST_READING = "SELECT valid_from, rate FROM rates WHERE source = 'mt5' ORDER BY id DESC LIMIT 1"
HELD_PAGE = "/admin/restored-withdrawals"
HELD = """
    SELECT w.reference, p.reference AS proposal FROM review_items i JOIN withdrawals w USING (reference)
    LEFT JOIN proposals p ON (p.kind, p.subject_id, p.state) = ('restored_withdrawal', w.id, 'open')
    WHERE i.kind = 'maybe_paid_by_hand' AND i.resolved_at IS NULL LIMIT 25"""
HAS_READ_THE_FEED = "SELECT 1 FROM statement_lines WHERE statement_id IS NULL HAVING count(*) >= %s"
HAS_NO_CHAINS = """
    SELECT 1 WHERE NOT EXISTS (SELECT FROM transfers WHERE state NOT IN ('completed', 'failed'))
    AND NOT EXISTS (SELECT FROM investments WHERE state = 'requested' OR (state = 'active' AND matures_at <= now()))
    AND NOT EXISTS (SELECT FROM withdrawals WHERE state = 'requested' AND cancel_requested)
    AND NOT EXISTS (SELECT FROM debts WHERE state = 'open')
    AND %s = (SELECT coalesce(sum(CASE state WHEN 'reversed' THEN amount_idr ELSE refunded_idr END), 0)
              FROM payments WHERE provider = 'midtrans')"""
# Kasir has noticed once the lineage is another. It has then resumed, or has given the decision to an operator.
HAS_DECIDED = """
    SELECT EXISTS (SELECT FROM pauses WHERE scope = 'restore') AS is_paused FROM database_identity
    WHERE lineage <> %s AND failover_lineage IS NULL"""


def _fail_over(stage: Stage, staff: Staff, chance: Random) -> bool:
    (lineage,) = stage.wait_for_row("the database", "SELECT lineage FROM database_identity")
    with Redis.from_url(stage.stack.redis.url) as redis:
        if not redis.exists(f"database:{lineage}"):  # Redis has just been emptied, and that rightly needs an operator
            return False
    stage.site.paused_until = math.inf
    with mid_call(stage, chance):
        stage.stack.postgres.stop()
    stage.stack.postgres.fail_over()
    if stage.wait_for_row("the end of the failover", HAS_DECIDED, lineage).is_paused:
        stage.record.interventions.append("a failover that lost nothing was taken for a restore")
        _reconcile(stage)
        _clear_held_withdrawals(stage, staff)
    stage.site.paused_until = time.monotonic()
    return True


def _restore(stage: Stage, staff: Staff, chance: Random) -> bool:
    """Lose only what the providers and MT5 can still prove: a restore cannot bring back a request or an approval."""
    visit = Visit.of_an_extra(stage, staff, chance)
    customers.fund_account(visit)
    orders = [paying_in.open_fixed_va(visit, paying_in.XENDIT_VA), paying_in.order(visit)]
    withdrawal = paying_out.withdraw(visit, amount=Decimal(30), fate=Fate.SET_ASIDE)
    reference, dump = withdrawal.reference if withdrawal else "", stage.stack.folder / "kasir.dump"
    with stage.gate.closed():
        _wait_for_chains_to_end(stage)
        _switch_payouts(stage, on=False)
        try:
            staff.approve(reference)
            _run_postgres(stage, "pg_dump", "--format=custom", f"--file={dump}")
        finally:
            _switch_payouts(stage, on=True)

        sent = sum(paid.provider == FED_BANK for paid in stage.record.payments)
        stage.wait_for_row("the feed's last line", HAS_READ_THE_FEED, sent)  # its rate is that of its first reading
        market.move_to(stage, stage.record.rates[-1][1] + RISE_IDR)
        stage.record.lost_readings.append(tuple(stage.wait_for_row("a reading", LAST_READING)))
        orders += [paying_in.order(visit, method) for method in paying_in.BANK_METHODS]
        for paid in [paying_in.pay(visit, order) for order in orders]:
            paying_in.wait_until_credited(visit, paid)
        is_paid = "SELECT 1 FROM withdrawals WHERE reference = %s AND state = 'paid'"
        stage.wait_for_row("a payout after the backup", is_paid, reference)

        stage.stack.supervisor.stop(*stage.processes)
        stage.record.restores += 1
        try:
            _run_postgres(
                stage, "pg_restore", "--clean", "--if-exists", "--no-owner", "--single-transaction", str(dump)
            )
            _reconcile(stage, "--restored")
        finally:
            stage.start_kasir()
        _clear_held_withdrawals(stage, staff)
        _resend_iris_failures(stage)
        market.move_to(stage, stage.record.rates[-1][1] - 1)  # so that Kasir has a reading again
    return True


def _wait_for_chains_to_end(stage: Stage) -> None:
    """Let each movement finish whose next deal has no operation yet. A restore leaves such a deal to staff."""
    at_midtrans = (payment for payment in stage.sandbox.payments() if payment.provider == "midtrans")
    taken_back_idr = sum(each.amount_idr if each.reversed else sum(each.refunds_idr) for each in at_midtrans)
    stage.wait_for_row("a moment for the backup", HAS_NO_CHAINS, taken_back_idr)


def _switch_payouts(stage: Stage, *, on: bool) -> None:
    stage.sandbox.switch("xendit", on=on)
    stage.sandbox.switch("iris", on=on)


def _run_postgres(stage: Stage, program: str, *arguments: str) -> None:
    postgres = stage.stack.postgres
    url = postgres.database_url("kasir").replace(f":{postgres.password}", "")  # any user can read a command line
    command = [str(postgres.program(program)), f"--dbname={url}", *arguments]
    stage.stack.supervisor.run(program, command, inherited_environment() | {"PGPASSWORD": postgres.password})


def _reconcile(stage: Stage, *options: str) -> None:
    """Run the command again if a provider's or MT5's fault stops it."""
    for _ in range(RECONCILE_TRIES):
        with suppress(CannotStart):
            stage.run_kasir("reconcile", *options)
            return
        options = ()
    raise GaveUp("`kasir reconcile` kept failing")


def _clear_held_withdrawals(stage: Stage, staff: Staff) -> None:
    """Two clerks say that none of the open withdrawals was paid by hand."""
    first, second = staff.browsers[:2]
    first.wait_for(HELD_PAGE, "</html>")
    for _ in stage.site.tries():
        if not (held := stage.database.rows(HELD)):
            return
        unproposed = [row.reference for row in held if not row.proposal]
        if unproposed and (form := first.send(HELD_PAGE).form('id="bulk"')):
            first.tap(form.filled(references=unproposed, reason=REASON))
        proposals = [row.proposal for row in stage.database.rows(HELD) if row.proposal]
        if form := second.send("/admin/proposals").form('id="bulk"'):
            second.tap(Form("/admin/proposals/confirm", form.fields).filled(references=proposals))
    raise GaveUp("the withdrawals that wait after the restore could not be cleared")


def _resend_iris_failures(stage: Stage) -> None:
    """Only the notification says why an Iris payout failed, and the lost database may have been the one to get it."""
    for payout in stage.sandbox.payouts():
        is_recent = datetime.now(UTC) - payout.updated_at < RESENT_FOR
        if is_recent and payout.provider == "midtrans" and payout.failure_code:
            stage.sandbox.replay_webhook(payout.id)


FAILOVER = Fault("database failed over", _fail_over, EVERYTHING)
RESTORE = Fault("database restored from backup", _restore, EVERYTHING, needs_a_customer=True)
