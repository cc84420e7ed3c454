"""A broker to test with: an MT5 server in the sandbox, a rate, people, and the jobs run on this thread."""

import itertools
import time
from datetime import timedelta
from decimal import Decimal
from functools import cached_property

import pytest
from sqlalchemy import func, select, update

from cashier.controls.policy import denomination, policy
from cashier.core.references import new_token
from cashier.core.times import now
from cashier.db.enqueue import BACKGROUND, JOBS
from cashier.db.transactions import transaction
from cashier.deposits import orders
from cashier.ledger import checks
from cashier.providers import routing, webhooks
from cashier.providers.mt5_servers import close_pools
from cashier.users.invitations import add_staff, create_customer
from cashier.withdrawals import requests
from jobs.registry import run_here
from models.accounts import Account, AccountType, Keeper
from models.base import Base, db
from models.destinations import Destination, DestinationKind, DestinationState
from models.ledger import Entry
from models.policy import FIAT_USD
from models.rates import Rate, RateSource
from models.reviews import ReviewItem
from models.servers import Group, Server
from models.users import Feature, Level, StaffRole
from sandbox.settings import MT5_MANAGER, MT5_PASSWORD
from tests.support.people import PASSWORD, TOTP_SECRET

RATE = 16_000  # with no spread, so that IDR 5,000,000 is USD 312.50
WATCHERS = ("sweep", "probes")  # they run beside the jobs that move money


class World:
    plants_breaks = False

    def __init__(self, app, sandbox):
        self.app, self.sandbox = app, sandbox
        self._numbers = itertools.count(1)
        self.server = Server(
            name="Kasir-Live",
            api_url=sandbox.url,
            manager_login=str(MT5_MANAGER),
            manager_password=MT5_PASSWORD,
            connections=2,
        )
        self.group = Group(server=self.server, name="real\\std", denomination=FIAT_USD, multiplier=1)
        self.add(self.server, self.group)
        self.set_policy(deposit_spread_percent=0, withdrawal_spread_percent=0)
        self.set_rate(RATE, since=now() - timedelta(days=1))
        sandbox.set_payouts(delay_seconds=0)
        self.change(db.session.scalar(select(Level).where(~Level.is_starting)), features=list(Feature))

    # Setting the scene

    def add(self, *rows):
        with transaction():
            db.session.add_all(rows)
        return rows[0]

    def change(self, row, **values):
        with transaction():
            for name, value in values.items():
                setattr(row, name, value)
        return row

    def set_policy(self, **values):
        self.change(policy(), **values)

    def set_denomination(self, code=FIAT_USD, **values):
        self.change(denomination(code), **values)

    def set_rate(self, rate, since=None):
        """Set the USD rate. None makes the rate stale from now on."""
        with transaction():
            db.session.execute(update(Rate).where(Rate.valid_until > now()).values(valid_until=now()))
            if rate:
                period = {"valid_from": since or now(), "valid_until": now() + timedelta(days=365)}
                db.session.add(Rate(currency="USD", source=RateSource.JISDOR, rate=rate, published_at=now(), **period))

    def use_provider(self, name):
        """Put this provider first for every method and for payouts."""
        purposes = {method for gateway in routing.gateways().values() for method in gateway.methods}
        self.set_policy(provider_order={purpose: [name] for purpose in (*purposes, routing.PAYOUT)})

    def new_customer(self, *, verified=True, name="Contoh Satu"):
        customer = create_customer(f"trader{next(self._numbers)}@example.com", PASSWORD, "en")
        if verified:
            self.change(customer, legal_name=name, level=db.session.scalar(select(Level).where(~Level.is_starting)))
        return customer

    def new_staff(self, role=StaffRole.ADMINISTRATOR):
        staff = add_staff(f"staff{next(self._numbers)}@example.com", role, PASSWORD, TOTP_SECRET)
        return self.change(staff, language="en")

    def new_account(self, customer=None, *, keeper=Keeper.MT5, group=None, **columns):
        """Add a LIVE account, by default for a new verified customer."""
        account = Account(customer=customer or self.new_customer(), type=AccountType.LIVE, keeper=keeper, **columns)
        if keeper is Keeper.MT5:
            group = group or self.group
            (login,) = self.sandbox.add_logins(1, group=group.name)
            account.server_id, account.group_id, account.login = group.server_id, group.id, str(login)
            account.password, account.mt_version, account.active = "Trader#123", 5, True
        return self.add(account)

    def new_destination(self, customer, **columns):
        defaults = {"kind": DestinationKind.BANK, "bank": "bca", "state": DestinationState.APPROVED}
        number = f"{next(self._numbers):010}"
        return self.add(
            Destination(customer=customer, number=number, holder_name=customer.legal_name, **defaults | columns)
        )

    @cached_property
    def account(self):
        return self.new_account()

    @property
    def customer(self):
        return self.account.customer

    @cached_property
    def staff(self):
        return self.new_staff()

    @cached_property
    def second_staff(self):
        return self.new_staff()

    # Acting

    def start_deposit(self, amount_idr=5_000_000, *, account=None, method="qris"):
        account = account or self.account
        return orders.start(account.customer, account.id, method, amount_idr, new_token())

    def pay(self, reference, amount_idr=None, *, deliveries=1, **options):
        """Pay in the sandbox, and hand its webhook to Kasir as the view would."""
        receipt = self.sandbox.pay(reference, amount_idr, deliveries=0, **options)
        for _ in range(deliveries):
            self.deliver(receipt)
        return receipt

    def deliver(self, receipt):
        webhook = receipt.webhook
        webhooks.store(routing.gateways()[receipt.provider], webhook.headers, webhook.body.encode())

    def deposit(self, amount_idr=5_000_000, *, account=None, method="va-bri"):
        """Start a deposit, pay it and credit it."""
        deposit = self.start_deposit(amount_idr, account=account, method=method)
        self.pay(deposit.reference)
        self.run_jobs()
        return deposit

    def withdraw(self, amount, *, account=None, destination=None):
        """Request a withdrawal and run its debit, which leaves it held."""
        account = account or self.account
        destination = destination or self.new_destination(account.customer)
        withdrawal = requests.request(
            account.customer, requests.Ask(account.id, Decimal(amount), destination.id), new_token()
        )
        self.run_jobs()
        return withdrawal

    def run_jobs(self, *names, rounds=3):
        """Run the due work of these jobs, by default those that move money. Rows are read afresh afterwards."""
        names = names or [name for name, job in JOBS.items() if job.process != BACKGROUND and name not in WATCHERS]
        db.session.rollback()
        for name in list(names) * rounds:
            run_here(name)
        db.session.expire_all()

    def make_all_due(self):
        """Make all work due, as if every lease and back-off had run out."""
        with transaction():
            for table in Base.metadata.tables.values():
                if "due_at" in table.c:
                    db.session.execute(update(table).where(table.c.due_at > now()).values(due_at=now()))
        db.session.expire_all()

    def run_until(self, condition, *names, timeout_seconds=20):
        def after_a_run():
            self.make_all_due()
            self.run_jobs(*names, rounds=1)
            return condition()

        return wait_until(after_a_run, timeout_seconds)

    # Looking

    def all(self, model, *where):
        db.session.rollback()
        return db.session.scalars(select(model).where(*where).order_by(model.id)).all()

    def open_items(self):
        return self.all(ReviewItem, ReviewItem.resolved_at.is_(None))

    def deals(self, account=None):
        return self.sandbox.deals(int((account or self.account).login))

    def book(self, book, currency="IDR"):
        """Return a book's credits less its debits, which is what it owes."""

        def total(side):
            return (
                db.session.scalar(select(func.sum(Entry.amount)).where(side == book, Entry.currency == currency)) or 0
            )

        return total(Entry.credit) - total(Entry.debit)


def wait_until(condition, timeout_seconds=30):
    """Wait until another thread or process makes the condition true. Rows are read afresh each time."""
    deadline = time.monotonic() + timeout_seconds
    while True:
        db.session.rollback()
        db.session.expire_all()
        if result := condition():
            return result
        if time.monotonic() > deadline:
            raise TimeoutError("the condition never came true")
        time.sleep(0.03)


@pytest.fixture
def world(app, sandbox):
    """The test's broker. The ledger's checks must pass afterwards, unless the test sets `plants_breaks`."""
    world = World(app, sandbox)
    yield world
    close_pools()
    db.session.rollback()
    assert world.plants_breaks or list(checks.breaks()) == []


@pytest.fixture(params=["xendit", "midtrans"])
def provider(request, world):
    """Runs the test once with each provider first in line."""
    world.use_provider(request.param)
    return request.param
