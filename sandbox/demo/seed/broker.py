"""The sample broker: its staff, servers, pool and terms."""

import os
import re
from decimal import Decimal

from sqlalchemy import select, update

from cashier.controls.policy import denomination, policy
from cashier.customers import consent
from cashier.db.transactions import transaction
from cashier.investments import plans
from cashier.users.invitations import add_staff
from models.accounts import Account, AccountType
from models.base import db
from models.consents import DocumentKind
from models.events import EventEndpoint
from models.policy import FIAT_IDR, FIAT_USD
from models.servers import Group, Server
from models.users import Feature, Level, StaffRole, User
from sandbox.demo.seed.scene import Scene, run_jobs
from sandbox.settings import EVENT_SECRET, HOST

MT5_SERVER, MT4_SERVER = "Kasir-Sandbox", "Kasir-Sandbox-MT4"
LIVE_GROUP, DEMO_GROUP = "real\\std", "demo\\std"
GROUPS = ((LIVE_GROUP, FIAT_USD, 1), ("real\\cent", FIAT_USD, 100), ("real\\idr", FIAT_IDR, 1))
POOL_LOGINS = 36  # of each type; the sample customers take a dozen
FIRST_DEMO_LOGIN, FIRST_REFILL_LOGIN = 900_001, 300_001
PAPER_MONEY = Decimal(10_000)
TRADING_PASSWORD = "Trader#123"
BANK_INSTRUCTIONS = "CONTOH / SAMPLE: do not send real money\nBCA 000-000-0001"
PLAN = plans.Draft(
    name="Paket Contoh",
    denomination=FIAT_USD,
    minimum=Decimal(25),
    maximum=Decimal(5_000),
    durations_days=[14, 30, 90],
    terms="Hanya contoh. Hasil dapat berupa untung atau rugi.\n\nA sample only. The result can be a profit or a loss.",
    cancel_days=1,
    grace_days=7,
    enabled=True,
)


def hire_staff() -> tuple[User, User]:
    def hire(prefix: str, role: StaffRole) -> User:
        email, totp_secret = os.environ[f"{prefix}_EMAIL"], os.environ[f"{prefix}_TOTP_SECRET"]
        return add_staff(email, role, os.environ["DEMO_PASSWORD"], totp_secret)

    return hire("DEMO_STAFF", StaffRole.ADMINISTRATOR), hire("DEMO_SECOND_STAFF", StaffRole.FINANCE)


def open_for_business(scene: Scene) -> None:
    with transaction():
        server = Server(
            name=MT5_SERVER,
            api_url=os.environ["DEMO_MT5_URL"],
            manager_login=os.environ["DEMO_MT5_MANAGER"],
            manager_password=os.environ["DEMO_MT5_PASSWORD"],
            terminal_url=_terminal_url(),
            live_pool_group=LIVE_GROUP,
            demo_pool_group=DEMO_GROUP,
            next_login=FIRST_REFILL_LOGIN,
            groups=[Group(name=name, denomination=code, multiplier=multiplier) for name, code, multiplier in GROUPS],
        )
        db.session.add_all([server, Server(name=MT4_SERVER, terminal_url=_terminal_url())])
        db.session.execute(update(Level).where(~Level.is_starting).values(features=list(Feature)))
        policy().company_name, policy().licence = "PT Contoh Berjangka", "CONTOH / SAMPLE: not a licensed broker"
        policy().support_contact = "support@example.com"
        denomination(FIAT_USD).withdrawal_fee = Decimal(1)
        denomination(FIAT_IDR).deposit_instructions = BANK_INSTRUCTIONS
    for kind in DocumentKind:
        consent.publish(
            kind, "Hanya contoh.\n\nA sample only. A broker publishes its own text.", 0, scene.administrator
        )
    plans.save(None, PLAN, scene.administrator)
    # The pool gives its oldest login first, and the demo's trader is the first to ask.
    add_logins(scene, AccountType.LIVE, int(os.environ["DEMO_MT5_LOGIN"]), POOL_LOGINS)
    add_logins(scene, AccountType.DEMO, FIRST_DEMO_LOGIN, POOL_LOGINS)


def add_logins(scene: Scene, account_type: AccountType, first: int, count: int, **columns: object) -> None:
    logins = range(first, first + count)
    group, balance = (DEMO_GROUP, PAPER_MONEY) if account_type is AccountType.DEMO else (LIVE_GROUP, Decimal(0))
    scene.sandbox.add_logins(logins, group=group, password=TRADING_PASSWORD, balance=balance, name="Sample login")
    add_accounts(MT5_SERVER, logins, type=account_type, mt_version=5, balance=balance, **columns)
    run_jobs("logins")


def add_accounts(server_name: str, logins: range, **columns: object) -> None:
    with transaction():
        server = db.session.scalars(select(Server).filter_by(name=server_name)).one()
        for login in logins:
            db.session.add(Account(server=server, login=str(login), password=TRADING_PASSWORD, leverage=100, **columns))


def follow_sandbox() -> None:
    """Point the seeded servers at the sandbox, whose port changes if the last one is taken.

    Added servers are left alone.
    """
    seeded = Server.id.in_(select(Server.id).order_by(Server.id).limit(len((MT5_SERVER, MT4_SERVER))))
    with transaction():
        for column, url in ((Server.api_url, os.environ["DEMO_MT5_URL"]), (Server.terminal_url, _terminal_url())):
            has_moved = column.startswith(f"http://{HOST}:") & (column != url)
            db.session.execute(update(Server).where(seeded, has_moved).values({column: url}))


def send_events_to_sandbox() -> None:
    """Add the endpoint, or follow the sandbox to its new port. One that now points elsewhere is left alone."""
    url = f"{os.environ['DEMO_SANDBOX_URL']}/events"
    with transaction():
        first = db.session.scalar(select(EventEndpoint).order_by(EventEndpoint.id).limit(1))
        if first is None:
            db.session.add(EventEndpoint(name="Sandbox CRM", url=url, secret=EVENT_SECRET, active=True))
        elif re.fullmatch(rf"http://{HOST}:\d+/events", first.url) and first.secret == EVENT_SECRET:
            first.url = url


def _terminal_url() -> str:
    return f"{os.environ['DEMO_SANDBOX_URL']}/terminal"
