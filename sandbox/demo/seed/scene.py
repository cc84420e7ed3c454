"""What every part of the seed works with."""

from dataclasses import dataclass, field
from random import Random

from cashier.accounts.provisioning import accounts_of
from jobs.registry import run_here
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
    """Run these jobs in this order, as the workers would."""
    db.session.rollback()
    for name in names:
        run_here(name)
    db.session.expire_all()
