"""The two forms that a fault takes, and the calls at which faults aim."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from random import Random
from typing import Literal

from bench.drill.staff import Staff
from bench.drill.stage import Stage
from sandbox.records import Effect, System

AIM_SECONDS = 3
EVERYTHING = "everything"  # the target of a fault that no other process or server fault may overlap

Strike = Callable[[Stage, Staff, Random], bool]  # False when it found nothing to strike at
Call = tuple[System, str, Literal["GET", "POST"] | None]


@dataclass(frozen=True)
class Fault:
    name: str
    strike: Strike
    target: str | None = None  # faults with the same target take turns, and traffic waits for this fault's turn
    needs_a_customer: bool = False  # one of the scene's extras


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
EVENTS: Call = ("events", "/events", "POST")
PAYOUTS: list[Call] = [("xendit", "/payouts", "POST"), ("iris", "/payouts", "POST"), ("iris", "/approve", "POST")]
ORDERS: list[Call] = [("xendit", "/payment_requests", "POST"), ("midtrans", "/charge", "POST")]
READS: list[Call] = [("xendit", "/transactions", "GET"), ("xendit", "*", "GET"), ("midtrans", "*", "GET")]
READS += [("iris", "*", "GET")]
WEBHOOKS: list[Call] = [("xendit", "*", None), ("midtrans", "settlement", None), ("iris", "*", None)]


@contextmanager
def mid_call(stage: Stage, chance: Random) -> Iterator[None]:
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
