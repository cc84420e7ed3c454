"""The faults. Each strikes from outside Kasir, and returns whether it really fired."""

import signal
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Literal

from redis import Redis

from bench.drill.browser import Site
from bench.drill.record import Record
from bench.drill.timing import Timing
from sandbox.control import SandboxControl, SandboxError
from sandbox.demo.stack import Stack
from sandbox.payouts import NO_FUNDS_CODES
from sandbox.records import Effect, System

WORKERS = {"payments": ["payments"], "worker": ["money"], "worker2": ["payments", "money"]}  # two on each queue
DOWN_SECONDS = 2
OUTAGE_SECONDS = 4
AIM_SECONDS = 3
RESTART_SECONDS = 60
RECENT = 12


@dataclass(frozen=True)
class Stage:
    stack: Stack
    sandbox: SandboxControl
    site: Site
    record: Record
    timing: Timing

    def pause(self, seconds: float) -> None:
        self.site.closing.wait(seconds)


Strike = Callable[[Stage, Random], bool]
Call = tuple[System, str, Literal["GET", "POST"] | None]


@dataclass(frozen=True)
class Fault:
    name: str
    strike: Strike
    target: str | None = None  # faults with the same target take turns, and traffic waits for this fault's turn


@dataclass(frozen=True)
class Rule:
    """A fault that waits in the sandbox for one of these calls or webhooks. The sandbox counts whether it fired."""

    name: str
    effect: Effect
    calls: Sequence[Call]

    def arm(self, stage: Stage, chance: Random) -> int:
        system, path, method = chance.choice(self.calls)
        is_slow = self.effect == "stall_reply"
        return stage.sandbox.add_fault(
            system,
            path,
            self.effect,
            method=method,
            seed=chance.getrandbits(32),
            seconds=stage.timing.provider_timeout_seconds + 1 if is_slow else stage.timing.late_booking_seconds,
            status=chance.choice((200, 502) if self.effect.startswith("html") else (500, 502, 503)),
            copies=chance.randint(2, 8),
        )


BOOKING: Call = ("mt5", "/trade/balance", None)
SEARCH: Call = ("mt5", "/deal/get_batch", None)
PAYOUTS: list[Call] = [("xendit", "/payouts", "POST"), ("iris", "/payouts", "POST"), ("iris", "/approve", "POST")]
ORDERS: list[Call] = [("xendit", "/payment_requests", "POST"), ("midtrans", "/charge", "POST")]
READS: list[Call] = [("xendit", "/transactions", "GET"), ("xendit", "*", "GET"), ("midtrans", "*", "GET")]
READS += [("iris", "*", "GET")]
WEBHOOKS: list[Call] = [("xendit", "*", None), ("midtrans", "settlement", None), ("iris", "*", None)]


# Processes and servers


@contextmanager
def _mid_call(stage: Stage, chance: Random) -> Iterator[None]:
    """Run the block while a worker waits for the reply to a call that has already taken effect."""
    system, path, method = chance.choice([BOOKING, BOOKING, SEARCH, PAYOUTS[0]])
    rule_id = stage.sandbox.add_fault(system, path, "hold_reply", method=method)
    with suppress(TimeoutError):
        stage.sandbox.wait_until_held(timeout_seconds=AIM_SECONDS)
    try:
        yield
    finally:
        stage.sandbox.clear_faults(rule_id)
        stage.sandbox.release(rule_id)


def _signal(names: Sequence[str], number: signal.Signals, stage: Stage, chance: Random) -> bool:
    children = stage.stack.supervisor.children
    struck = {name: children[name] for name in names if children[name].is_running}
    with _mid_call(stage, chance):
        for child in struck.values():
            if number is signal.SIGTERM:
                child.ask_to_stop(number)
            else:
                child.signal(number)
    if number is signal.SIGSTOP:
        stage.pause(stage.timing.mt5_quiet_seconds + 1 if "web" in names else stage.timing.long_freeze_seconds)
        for child in struck.values():
            child.signal(signal.SIGCONT)
        return bool(struck)
    deadline = time.monotonic() + RESTART_SECONDS
    while any(children[name] is child for name, child in struck.items()):
        if time.monotonic() > deadline:
            stage.record.given_up.append(f"{' or '.join(struck)} still ran {RESTART_SECONDS} s after {number.name}")
            break
        time.sleep(0.1)
    stage.pause(DOWN_SECONDS)  # let it start, so that the next fault finds it working
    return bool(struck)


def _signal_a_worker(number: signal.Signals, stage: Stage, chance: Random) -> bool:
    return _signal([chance.choice(list(WORKERS))], number, stage, chance)


def _crash(server_name: str, stage: Stage, chance: Random) -> bool:
    server = getattr(stage.stack, server_name)
    with _mid_call(stage, chance):
        server.kill()
    stage.pause(DOWN_SECONDS)
    server.start()
    return True


def _flush_redis(stage: Stage, chance: Random) -> bool:
    with _mid_call(stage, chance), Redis.from_url(stage.stack.redis.url) as redis:
        return bool(redis.flushall())


# MT5 and the providers


def _outage(system: System, stage: Stage, chance: Random) -> bool:
    with _mid_call(stage, chance):
        stage.sandbox.switch(system, on=False)
    stage.pause(OUTAGE_SECONDS)
    stage.sandbox.switch(system, on=True)
    return True


def _drop_mt5_connections(stage: Stage, chance: Random) -> bool:
    had_any = stage.sandbox.counts().mt5_open_connections > 0
    stage.sandbox.drop_mt5_connections()
    return had_any


def _lag_history(stage: Stage, chance: Random) -> bool:
    """Delay MT5's history and drop a reply meanwhile, so that Kasir searches for a deal that it cannot see yet."""
    deals_before = stage.sandbox.counts().deals
    stage.sandbox.configure(mt5_history_lag_seconds=stage.timing.history_lag_seconds)
    stage.sandbox.add_fault("mt5", BOOKING[1], "drop_reply")
    for _ in stage.site.tries():
        if stage.sandbox.counts().deals > deals_before + RECENT or stage.record.is_complete:
            break
    stage.sandbox.configure(mt5_history_lag_seconds=0)
    return stage.sandbox.counts().deals > deals_before


def _forge_webhook(keeps_proof: bool, stage: Stage, chance: Random) -> bool:
    """Send a webhook for a payment that was never made, with a real webhook's token or signature, or a wrong one."""
    if not (recent := stage.record.payments[-RECENT:]):
        return False
    paid = chance.choice(recent)
    webhook = stage.sandbox.payment_webhook(paid.payment_id)
    body = webhook.body.replace(paid.payment_id, str(uuid.UUID(int=chance.getrandbits(128), version=4)))
    headers = webhook.headers
    if not keeps_proof:
        body, headers = body.replace(str(paid.amount_idr), "9999999"), dict.fromkeys(headers, "forged")
    page, _ = stage.site.exchange(f"/webhooks/{paid.provider}", body, headers | {"Content-Type": "application/json"})
    return not page.is_trouble


def _reverse_payment(stage: Stage, chance: Random) -> bool:
    if recent := [paid for paid in stage.record.payments[-RECENT:] if paid.is_spare]:
        with suppress(SandboxError):  # it has been reversed already
            stage.sandbox.reverse_payment(chance.choice(recent).payment_id)
            return True
    return False


def _undo_payout(
    status: Literal["failed", "reversed"], stage: Stage, chance: Random, *, is_unfunded: bool = False
) -> bool:
    order = chance.choice(["in_order", "reversed", "lost"])
    sent_before = stage.sandbox.counts().payouts
    deadline = time.monotonic() + stage.timing.patience_seconds
    while time.monotonic() < deadline and not stage.record.is_complete and not stage.site.closing.is_set():
        stage.pause(0.4)
        for payout in stage.sandbox.payouts(skip=sent_before):
            code = NO_FUNDS_CODES[payout.provider] if is_unfunded else None
            # Only its notification says why an Iris payout failed, so losing that one rightly needs staff.
            webhooks = "in_order" if (payout.provider, order) == ("midtrans", "lost") else order
            with suppress(SandboxError):  # it is not in a state that can end this way
                stage.sandbox.finish_payout(payout.id, status, failure_code=code, webhooks=webhooks)  # type: ignore[arg-type]
                return True
    return False


_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP)
HEAVY = [
    *(Fault(f"{number.name} worker", partial(_signal_a_worker, number), "workers") for number in _SIGNALS),
    Fault("SIGKILL every worker", partial(_signal, (*WORKERS, "background"), signal.SIGKILL), "workers"),
    *(
        Fault(f"{number.name} {name}", partial(_signal, [name], number), name)
        for name in ("web", "clock")
        for number in _SIGNALS
    ),
    Fault("Redis flushed", _flush_redis, "redis"),
    Fault("Redis restarted", partial(_crash, "redis"), "redis"),
    Fault("PostgreSQL crashed", partial(_crash, "postgres"), "postgres"),
    Fault("MT5 outage", partial(_outage, "mt5"), "mt5"),
    Fault("Xendit outage", partial(_outage, "xendit"), "providers"),
    Fault("Midtrans outage", partial(_outage, "midtrans"), "providers"),
]
LIGHT: list[Fault | Rule] = [
    Rule("webhook lost", "lose_webhook", [*WEBHOOKS[:2], ("iris", "completed", None)]),
    Rule("webhook repeated", "repeat_webhook", WEBHOOKS),
    Rule("webhook reordered", "reorder_webhook", WEBHOOKS),
    Fault("webhook forged", partial(_forge_webhook, False)),
    Fault("webhook forged with real proof", partial(_forge_webhook, True)),
    Rule("payout timed out after acceptance", "stall_reply", PAYOUTS),
    Rule("order timed out after acceptance", "stall_reply", ORDERS),
    Rule("payout's reply dropped", "drop_reply", PAYOUTS),
    Rule("provider 429", "rate_limit", PAYOUTS + ORDERS + READS),
    Rule("provider 5xx", "error_before", PAYOUTS + ORDERS + READS),
    Rule("provider 5xx after acceptance", "error_after", PAYOUTS + ORDERS),
    Rule("provider HTML", "html_after", PAYOUTS + ORDERS + READS),
    Fault("payment reversed", _reverse_payment),
    Fault("payout failed", partial(_undo_payout, "failed")),
    Fault("payout short of funds", partial(_undo_payout, "failed", is_unfunded=True)),
    Fault("payout reversed", partial(_undo_payout, "reversed")),
    Rule("MT5 reply dropped after booking", "drop_reply", [BOOKING]),
    Rule("MT5 error after booking", "retcode_after", [BOOKING]),
    Rule("MT5 request booked late", "act_late", [BOOKING]),
    Rule("MT5 request dropped", "drop_request", [BOOKING, BOOKING, SEARCH]),
    Fault("MT5 history lagging", _lag_history),
    Fault("MT5 connections dropped", _drop_mt5_connections),
]
