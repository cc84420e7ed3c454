"""`python sabotage.py GUARD worker money`: the real command, with one guard patched out."""

import sys
import uuid

from app import cli
from cashier.core.times import now
from cashier.operation_runner import to_mt5
from cashier.operation_runner.outcomes import Outcome, Result
from models.withdrawals import Withdrawal


def claim_nothing(batch):
    return {operation.id for operation in batch}


def find_nothing(pool, batch):
    return {each.id: Outcome(each.id, each.attempt, Result.NOT_FOUND, searched_at=now()) for each in batch}


PATCHES = {
    "claim": (to_mt5, "claim", claim_nothing),
    "search": (to_mt5, "search", find_nothing),
    "payout_key": (Withdrawal, "payout_key", property(lambda withdrawal: str(uuid.uuid4()))),
}

if __name__ == "__main__":
    owner, name, stand_in = PATCHES[sys.argv.pop(1)]
    assert hasattr(owner, name), f"{name} has moved"
    setattr(owner, name, stand_in)
    cli(prog_name="kasir")
