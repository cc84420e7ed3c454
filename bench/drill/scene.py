"""The broker and its people before the drill begins. Nobody has any money yet."""

import json
from dataclasses import dataclass
from decimal import Decimal

from sqlalchemy import select

from bench.drill import record
from bench.drill.record import Customer
from bench.inside import app_on
from cashier.controls.policy import denomination, policy
from cashier.db.transactions import transaction
from cashier.investments import plans
from cashier.rates.sources import refresh_jisdor
from cashier.users.credentials import new_session_key
from cashier.users.invitations import add_staff
from models.accounts import Account, AccountType, Keeper
from models.base import db
from models.destinations import Destination, DestinationKind, DestinationState
from models.policy import FIAT_USD
from models.servers import Group, Server
from models.users import Level, StaffRole, User
from sandbox.control import SandboxControl
from sandbox.demo.stack import Stack
from sandbox.settings import MT5_MANAGER, MT5_PASSWORD

STAFF = 3
NAME = "Demo Trader"
NO_CAP = Decimal(1_000_000)
FIRST_LOGIN = 200_001
GROUPS = ("real\\std", "real\\std", "real\\cent", None)  # in turn; None is an account that Kasir keeps
BANKS = ("bca", "bri", "bca")
PROVIDER_ORDER = {"qris": ["xendit"], "va-bni": ["xendit"], "va-bri": ["midtrans"], "payout": ["xendit"]}
SETTINGS = {
    "XENDIT_PAYOUT_ROUTING": json.dumps({"bca": ["SWIFT", "CENAIDJA"]}),  # which leaves BRI to Midtrans
    "RATE_LIMITS": "false",  # everyone has one address, and acts faster than a person could
}
PLAN = plans.Draft("Sample plan", FIAT_USD, Decimal(10), Decimal(500), [30], "Sample terms.", 1, 7, True)


@dataclass(frozen=True)
class Scene:
    customers: list[Customer]
    staff_emails: list[str]
    plan_id: int


def set_scene(stack: Stack, sandbox: SandboxControl, customers: int) -> Scene:
    sandbox.set_rate(record.USD_IDR)
    emails = [f"finance{number}@example.com" for number in range(STAFF)]
    with app_on(stack):
        staff = [add_staff(email, StaffRole.FINANCE, record.PASSWORD, record.TOTP_SECRET) for email in emails]
        plan_id = plans.save(None, PLAN, staff[0]).id
        refresh_jisdor()
        with transaction():
            _set_terms()
            groups = _groups(stack.sandbox_url)
            people = [_customer(number, staff[0], groups, sandbox) for number in range(customers)]
    return Scene(people, emails, plan_id)


def _set_terms() -> None:
    terms, dollars = policy(), denomination(FIAT_USD)
    terms.provider_order = PROVIDER_ORDER
    terms.deposit_spread_percent = terms.withdrawal_spread_percent = record.SPREAD_PERCENT
    dollars.daily_cap = dollars.monthly_cap = NO_CAP
    dollars.withdrawal_fee, dollars.transfer_fee_percent = record.WITHDRAWAL_FEE, record.TRANSFER_FEE_PERCENT
    dollars.second_approval_above = record.SECOND_APPROVAL_ABOVE


def _groups(sandbox_url: str) -> dict[str | None, Group]:
    server = Server(name="Drill", api_url=sandbox_url, manager_login=str(MT5_MANAGER), manager_password=MT5_PASSWORD)
    for name, multiplier in (("real\\std", 1), ("real\\cent", 100)):
        db.session.add(Group(server=server, name=name, denomination=FIAT_USD, multiplier=multiplier))
    return {group.name: group for group in server.groups}


def _customer(number: int, model: User, groups: dict[str | None, Group], sandbox: SandboxControl) -> Customer:
    """Create a customer with their accounts. Everyone shares `model`'s password hash, which is slow to make."""
    user = User(
        email=f"trader{number}@example.com",
        fs_uniquifier=new_session_key(),
        password=model.password,
        confirmed_at=model.confirmed_at,
        language="en",
        legal_name=NAME,
        level=db.session.scalars(select(Level).where(~Level.is_starting)).one(),
    )
    account = Account(customer=user, type=AccountType.LIVE, active=True)
    group, login = groups.get(GROUPS[number % len(GROUPS)]), None
    if group:
        (login,) = sandbox.add_logins([FIRST_LOGIN + number], group=group.name)
        account.keeper, account.mt_version = Keeper.MT5, 5
        account.server, account.group, account.login = group.server, group, str(login)
    wallet = Account(customer=user, type=AccountType.WALLET, denomination=FIAT_USD, active=True)
    bank, bank_account = BANKS[number % len(BANKS)], str(7_000_000_000 + number)
    destination = Destination(
        customer=user,
        kind=DestinationKind.BANK,
        state=DestinationState.APPROVED,
        bank=bank,
        number=bank_account,
        holder_name=NAME,
    )
    db.session.add_all([account, wallet, destination])
    db.session.flush()
    return Customer(
        user.email, account.id, wallet.id, destination.id, bank_account, login, group.multiplier if group else 1
    )
