"""The broker and its people before the drill begins. No customer has any money yet."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal

from flask import Flask, current_app
from sqlalchemy import select

from bench.drill import record, terms
from bench.drill.record import FED_BANK, FILED_BANK, Clerk, Customer, Profile, Record
from bench.inside import app_on
from cashier.accounting import closing, opening
from cashier.accounts import own_caps
from cashier.bank import accounts as bank_accounts
from cashier.controls.policy import denomination, policy
from cashier.core.periods import today
from cashier.db.transactions import transaction
from cashier.investments import plans
from cashier.rates.sources import refresh_mt5_quote
from cashier.users import api_keys
from cashier.users.credentials import new_session_key
from cashier.users.invitations import add_staff
from models.accounts import Account, AccountType, Keeper
from models.api import Scope
from models.base import db
from models.destinations import Destination, DestinationKind, DestinationState
from models.events import EventEndpoint
from models.policy import FIAT_IDR, FIAT_USD
from models.servers import Group, Server
from models.users import Feature, Level, StaffRole, User
from sandbox import settings as credentials
from sandbox.control import SandboxControl
from sandbox.demo.stack import Stack

CLERKS = 3  # and the first one's deputy, who does not count as another person
NO_CAP = Decimal(1_000_000)
SPOT_USDT = "SPOT USDT"
FIRST_LOGIN = 200_001
SYLLABLES = ("ba", "de", "gi", "ko", "lu", "ma", "ne", "ri", "so", "tu")
PROVIDER_ORDER = {"qris": ["xendit"], "va-bni": ["xendit"], "va-bri": ["midtrans"], "payout": ["xendit"]}
SETTINGS = {
    "XENDIT_PAYOUT_ROUTING": json.dumps({"bca": ["SWIFT", "CENAIDJA"]}),  # which leaves other banks to Midtrans
    "SMTP_URL": "",  # mail is queued and never sent: nothing judges it, and writing it is slow
    "RATE_LIMITS": "false",  # everyone has one address, and acts faster than a person could
}
PLAN = plans.Draft("Sample plan", FIAT_USD, Decimal(10), Decimal(500), [30], "Sample terms.", 1, 7, True)


@dataclass(frozen=True)
class Scene:
    record: Record
    extras: list[Customer]  # for the faults that need a customer who does nothing else
    plan_id: int
    bank_account_ids: dict[str, int]
    first_day: date
    api_key: str
    app: Flask


def set_scene(
    stack: Stack, sandbox: SandboxControl, profiles: Sequence[Profile], extras: int, lone_approval_limit_idr: int
) -> Scene:
    rates = [(datetime.now(UTC), terms.FIRST_USD_IDR)]
    sandbox.set_rate(terms.FIRST_USD_IDR)
    with app_on(stack):
        staff = _hire_staff()
        plan_id = plans.save(None, PLAN, staff[0]).id
        bank_account_ids = _open_books(sandbox, staff)
        with transaction():
            _set_terms(lone_approval_limit_idr)
            url = f"{stack.sandbox_url}/events"
            db.session.add(EventEndpoint(name="CRM", url=url, secret=credentials.EVENT_SECRET, active=True))
            groups, level = (
                _groups(stack.sandbox_url),
                db.session.scalars(select(Level).where(~Level.is_starting)).one(),
            )
            level.features = list(Feature)
            everyone = enumerate([*profiles, *[Profile()] * extras])
            customers = [_customer(number, profile, staff, level, groups, sandbox) for number, profile in everyone]
        refresh_mt5_quote()
        closing.take()  # from which the last close rolls forward
        clerks = [Clerk(each.id, each.email, each.sponsor_id or each.id) for each in staff]
        return Scene(
            Record(customers, clerks, lone_approval_limit_idr, rates),
            customers[len(profiles) :],
            plan_id,
            bank_account_ids,
            today(),
            api_keys.add("CRM", [Scope.WRITE_DEPOSITS]),
            current_app._get_current_object(),  # type: ignore[attr-defined]
        )


def _hire_staff() -> list[User]:
    emails = [f"finance{number}@example.com" for number in range(CLERKS + 1)]
    staff = [add_staff(email, StaffRole.FINANCE, record.PASSWORD, record.TOTP_SECRET) for email in emails]
    with transaction():
        staff[-1].sponsor_id = staff[0].id
    return staff


def _open_books(sandbox: SandboxControl, staff: Sequence[User]) -> dict[str, int]:
    """Enter what the providers and the banks hold, and return the bank accounts' ids."""
    for provider in ("xendit", "midtrans"):
        sandbox.set_balance(provider, terms.PROVIDER_OPENING_IDR)
        proposal = opening.propose(provider, Decimal(terms.PROVIDER_OPENING_IDR), datetime.now(UTC), "Sample", staff[0])
        opening.confirm(proposal.id, staff[1])
    for bank in (FED_BANK, FILED_BANK):
        number, balance = credentials.BANK_ACCOUNTS[bank], credentials.BANK_OPENING_BALANCE
        bank_accounts.add(bank_accounts.Draft(bank, number, credentials.BANK_HOLDER, today(), balance), None)
    with transaction():
        for account in (added := bank_accounts.all_accounts()):
            account.takes_deposits, account.credits_automatically = True, account.bank == FED_BANK
        return {account.bank: account.id for account in added}


def _set_terms(lone_approval_limit_idr: int) -> None:
    broker = policy()
    broker.provider_order, broker.listed_fixed_rates = PROVIDER_ORDER, [terms.FIXED_RATE]
    broker.deposit_spread_percent = terms.DEPOSIT_SPREAD_PERCENT
    broker.withdrawal_spread_percent = terms.WITHDRAWAL_SPREAD_PERCENT
    broker.lone_approval_limit_idr = lone_approval_limit_idr
    for held in map(denomination, (FIAT_USD, SPOT_USDT)):
        held.enabled, held.daily_cap, held.monthly_cap = True, NO_CAP, NO_CAP
        held.withdrawal_fee, held.withdrawal_fee_percent = terms.WITHDRAWAL_FEE, terms.WITHDRAWAL_FEE_PERCENT
        held.transfer_fee_percent = terms.TRANSFER_FEE_PERCENT
    denomination(SPOT_USDT).deposit_instructions = "Sample address"
    for held in map(denomination, (FIAT_USD, FIAT_IDR)):
        held.second_approval_above = terms.SECOND_APPROVAL_ABOVE[held.currency]


def _groups(sandbox_url: str) -> dict[str | None, Group]:
    sign_in = {"manager_login": str(credentials.MT5_MANAGER), "manager_password": credentials.MT5_PASSWORD}
    server = Server(name="Drill", api_url=sandbox_url, rate_symbol="USDIDR", **sign_in)
    for name, multiplier in (("real\\std", 1), ("real\\cent", 100)):
        db.session.add(Group(server=server, name=name, denomination=FIAT_USD, multiplier=multiplier))
    return {group.name: group for group in server.groups}


def _name(number: int) -> str:
    """A name of its own for each customer, short enough that no bank cuts it."""
    return "Contoh " + "".join(SYLLABLES[int(digit)] for digit in f"{number:04}").capitalize()


def _customer(
    number: int,
    profile: Profile,
    staff: Sequence[User],
    level: Level,
    groups: dict[str | None, Group],
    sandbox: SandboxControl,
) -> Customer:
    """Everyone shares the first clerk's password hash, which is slow to make."""
    name, code = _name(number), SPOT_USDT if profile.is_spot else FIAT_USD
    user = User(
        email=f"trader{number}@example.com",
        fs_uniquifier=new_session_key(),
        password=staff[0].password,
        confirmed_at=staff[0].confirmed_at,
        language="en",
        legal_name=name,
        level=level,
    )
    account = Account(customer=user, type=AccountType.LIVE, active=True, fixed_rate=profile.fixed_rate)
    login = None
    if group := groups.get(profile.group):
        (login,) = sandbox.add_logins([FIRST_LOGIN + number], group=group.name, name=name)
        account.keeper, account.mt_version = Keeper.MT5, 5
        account.server, account.group, account.login = group.server, group, str(login)
    wallet = Account(customer=user, type=AccountType.WALLET, denomination=code, active=True)
    destination = Destination(
        customer=user,
        kind=DestinationKind.ADDRESS if profile.is_spot else DestinationKind.BANK,
        state=DestinationState.APPROVED,
        bank=code if profile.is_spot else profile.bank,
        number=str(7_000_000_000 + number),
        holder_name=name,
        approved_by_id=None if profile.reviewer is None else staff[profile.reviewer].id,
    )
    db.session.add_all([account, wallet, destination])
    db.session.flush()
    own_caps.store(account, {"daily_cap": profile.daily_cap, "monthly_cap": profile.monthly_cap})
    ids = (account.id, wallet.id, destination.id)
    return Customer(user.id, user.email, name, profile, *ids, destination.number, login)
