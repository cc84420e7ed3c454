"""What every part of the seed works with."""

from dataclasses import dataclass, field
from random import Random

from flask import current_app

from cashier.accounts.provisioning import accounts_of
from jobs import accounts, desk, destinations, investments, mail, money  # noqa: F401  (declares the jobs)
from jobs.clock import lanes_of
from jobs.lanes import run_once
from jobs.registry import JOBS
from models.accounts import Account, AccountType
from models.base import db
from models.users import User
from sandbox.control import SandboxControl
from sandbox.demo.seed.passing_time import Calendar

TRADER = 0  # the customer whom the demo invites a newcomer to be; the others are numbered from 1


@dataclass
class Scene:
    sandbox: SandboxControl
    calendar: Calendar
    administrator: User
    finance: User
    customers: dict[int, User] = field(default_factory=dict)
    chance: Random = field(default_factory=lambda: Random(1))

    def live_account(self, number: int) -> Account:
        return accounts_of(self.customers[number])[AccountType.LIVE]


def run_jobs(*names: str) -> None:
    """What the workers would do, in this order."""
    db.session.rollback()
    for name in names:
        with current_app.app_context():
            for lane in lanes_of(name, JOBS[name]):
                while run_once(lane):
                    pass
    db.session.expire_all()
