"""One broker with a real row behind every URL parameter, for whatever has to open every page.

`Scene(world).addresses()` fails on a route that it cannot fill: give a new parameter its row in `_parameters`.
"""

import contextvars
import itertools
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

import pytest
from sqlalchemy import text
from werkzeug.routing import AnyConverter

from cashier.account_admin import uploads
from cashier.accounting import closing
from cashier.accounts import adjustments
from cashier.bank import decisions
from cashier.bank_transfers import requests as bank_transfers
from cashier.client_import import importing
from cashier.controls import alarms
from cashier.controls.policy import levels
from cashier.core.money import Money
from cashier.core.times import now
from cashier.credits import batches, receiving
from cashier.db.transactions import transaction
from cashier.deposits import fixed_vas
from cashier.investments import results
from cashier.parsing.images import read_image, read_logo
from cashier.reconciliation import runs
from cashier.remedies import applying
from cashier.remedies.offers import Remedy
from cashier.users import api_keys, verification
from cashier.web.access import access_of
from cashier.withdrawals.destinations import saving
from models.accounting import DealerRule
from models.alarms import Alarm, AlarmKind
from models.api import Scope
from models.bank import BankRule, HouseClass, StatementLine
from models.base import Base, db
from models.destinations import DestinationState
from models.events import Delivery
from models.proposals import Proposal
from models.reconciliation import RunKind
from models.users import StaffRole
from tests.support import bank, events, wallets
from tests.support.database import Snapshot
from tests.support.settings import picture

IDENTITY = verification.Identity("Contoh Tiga", "3171011708900001", date(1990, 8, 17), "+6281234567890")


@dataclass(frozen=True)
class Address:
    method: str
    rule: str
    endpoint: str
    values: dict
    path: str

    def __str__(self):
        return f"{self.method} {self.path}"


class Scene:
    """`owner` has one of everything and `stranger` only an account.

    `applicant` waits to be verified, and `newcomer` has not asked.
    Whatever needs a second person was proposed by `world.staff`, who is not among `staff`.
    """

    def __init__(self, world):
        self.world, self.owner, self.account = world, world.customer, world.account
        self.stranger = world.new_account(world.new_customer(name="Contoh Dua")).customer
        self.applicant = world.new_customer(verified=False)
        self.newcomer = world.new_customer(verified=False)
        self.staff = {role: world.new_staff(role) for role in StaffRole}
        self._photo = read_image(picture()[0])
        self._move_money()
        self._fill_queues()
        self._read_the_bank()
        self._connect_a_crm()
        events.add_endpoint(world)
        world.run_jobs("events")
        self.delivery = world.all(Delivery)[-1]
        self._snapshot = None

    def _move_money(self):
        world = self.world
        self.credited = world.deposit(50_000_000)
        self.unpaid = world.start_deposit()
        self.fixed_va = fixed_vas.open_for(self.owner, self.account.id, "va-bri")
        self.bank = world.new_destination(self.owner)
        self.withdrawal = world.withdraw(100, destination=self.bank)
        self.wallet = wallets.wallet_of(world)
        wallets.book(world, wallets.announce(world, 8_000_000, self.wallet))
        self.transfer = wallets.transfer(world, self.wallet, 50)
        self.plan = wallets.new_plan(world)
        self.investment, self.matured, self.lapsed = (wallets.invest(world, self.plan) for _ in range(3))
        wallets.age(world, self.lapsed, 60)
        world.run_jobs(*wallets.SETTLING)
        wallets.age(world, self.matured, 31)
        self.announced, self.submitted, self.recorded = (wallets.announce(world, 2_000_000) for _ in range(3))

    def _fill_queues(self):
        world, by = self.world, self.world.staff
        for transfer in (self.submitted, self.recorded):
            bank_transfers.submit_proof(self.owner, transfer.reference, self._photo, "")
        self.arrival = wallets.record(world, self.recorded)
        self.result = results.record(self.matured.id, Decimal(5), "Statement 12", by)
        self.unreviewed = world.new_destination(self.owner, state=DestinationState.PENDING)
        saving.attach_proof(self.owner, self.unreviewed.id, self._photo)
        verification.keep_photos(self.applicant, dict.fromkeys(verification.Photo, self._photo))
        self.verification = verification.submit(self.applicant, IDENTITY)

        world.pay(world.start_deposit(method="va-bri").reference, 4_000_000)
        world.pay("NOBODYS", 1_600_000, provider="xendit")
        world.run_jobs()
        self.item, ownerless = sorted(world.open_items(), key=lambda item: item.customer_id is None)
        applying.apply(ownerless.id, Remedy.WRITE_OFF, applying.Terms(), "Nobody claimed it", by)
        self.remedy = world.all(Proposal)[-1]
        with transaction():
            self.adjustment = adjustments.propose(self.account, Decimal(10), "Goodwill", by)
            alarms.raise_alarm(
                AlarmKind.NO_PAYOUT_ROUTE, "bca", "/admin/withdrawals", reference=self.withdrawal.reference
            )
            self.run = runs.start(RunKind.PAYMENT_POLL, "xendit", now() - timedelta(days=1))
        self.alarm = world.all(Alarm)[-1]
        world.sandbox.add_deal(int(self.account.login), -5, "Inactivity fee")
        self.nightly_close = closing.take(is_interim=False)
        self.dealer_rule = world.add(
            DealerRule(words="REBATE", is_deposit=True, currency="USD", daily_limit=50, explanation="Rebates")
        )
        pool_file = f"login,password,server,type\n900001,Trader#123,{world.server.name},DEMO\n".encode()
        self.staged_id = uploads.stage(pool_file, self.staff[StaffRole.ADMINISTRATOR])
        client_file = b"email,name,level\nclient@example.com,Contoh Impor,Verified\n"
        self.client_import = importing.upload(client_file, "clients.csv", now(), self.staff[StaffRole.ADMINISTRATOR])
        importing.work()
        world.set_policy(brand_logo=read_logo(picture()[0]), brand_logo_digest="sample")

    def _read_the_bank(self):
        world, by = self.world, self.world.staff
        self.bank_account = bank.add_account(world, "mandiri")
        world.sandbox.bank_transfer(3_000_000, "Contoh Lain", bank="mandiri")
        world.sandbox.bank_transfer(-12_500, note="Biaya Adm", bank="mandiri", rail="bank")
        bank.confirm(world, bank.upload(world, "mandiri-kopra.csv"))
        self.line, _charge = world.all(StatementLine)
        self.line_proposal = decisions.decide(self.line.id, decisions.Choice(decisions.Action.RETURN), "Unknown", by)
        terms = {"is_credit": False, "words": "BIAYA ADM", "most_idr": 50_000, "house_class": HouseClass.CHARGES}
        self.bank_rule = world.add(BankRule(bank_account_id=self.bank_account.id, **terms))
        world.sandbox.bank_transfer(4_000_000, "Contoh Lain", bank="mandiri")
        self.statement_id = bank.upload(world, "mandiri-kopra.csv").statement_id

    def _connect_a_crm(self):
        api_keys.add("Commissions", [Scope.WRITE_CREDITS])
        self.api_key = api_keys.named("Commissions")
        with transaction():
            credits = [(self.account, Money(Decimal(5), "USD"))]
            self.batch, self.proposed_batch = (receiving.store(name, credits, self.api_key) for name in ("May", "June"))
        batches.propose(self.proposed_batch.id, "Commissions", self.world.staff)

    def _parameters(self):
        """Return the URL parameters, keyed by the start of a rule. The longest matching start wins."""
        return {
            "/": {
                "account_id": self.account.id,
                "alarm_id": self.alarm.id,
                "close_id": self.nightly_close.id,
                "customer_id": self.owner.id,
                "destination_id": self.unreviewed.id,
                "group_id": self.world.group.id,
                "import_id": self.client_import.id,
                "item_id": self.item.id,
                "level_id": levels()[0].id,
                "plan_id": self.plan.id,
                "provider": "xendit",
                "server_id": self.world.server.id,
                "slug": "FIAT-USD",
                "staged_id": self.staged_id,
                "verification_id": self.verification.id,
            },
            "/static": {"filename": "kasir.css"},
            "/bootstrap": {"filename": "css/bootstrap.min.css"},
            **{start: {"token": "expired"} for start in ("/confirm", "/reset", "/change-email", "/tf-setup", "/enter")},
            "/forex/bank-transfer": {"reference": self.announced.reference},
            "/forex/deposit": {"reference": self.unpaid.reference},
            "/forex/deposit/fixed": {"reference": self.fixed_va.reference},
            "/forex/history": {"movement_id": f"payments-{self.item.payment_id}"},
            "/forex/investments": {"reference": self.investment.reference},
            "/forex/transfer": {"reference": self.transfer.reference},
            "/forex/withdraw": {"reference": self.withdrawal.reference},
            "/admin/adjustments": {"proposal_id": self.adjustment.id},
            "/admin/ask-provider": {"reference": self.credited.reference},
            "/admin/bank/": {
                "bank_account_id": self.bank_account.id,
                "line_id": self.line.id,
                "proposal_id": self.line_proposal.id,
                "rule_id": self.bank_rule.id,
                "statement_id": self.statement_id,
            },
            "/admin/bank-transfers": {"reference": self.submitted.reference, "proposal_id": self.arrival.id},
            "/admin/client-money": {
                "line_id": closing.lines_of(self.nightly_close)[0].id,
                "rule_id": self.dealer_rule.id,
            },
            "/admin/credits": {"reference": self.proposed_batch.reference},
            "/admin/credits/<reference>/propose": {"reference": self.batch.reference},
            "/admin/settings/api-keys": {"key_id": self.api_key.id},
            "/admin/customers": {"user_id": self.owner.id},
            "/admin/deposits": {"reference": self.credited.reference},
            "/admin/events": {"endpoint_id": self.delivery.endpoint_id, "delivery_id": self.delivery.id},
            "/admin/investments": {"reference": self.investment.reference, "proposal_id": self.result.id},
            "/admin/investments/<reference>/acknowledge": {"reference": self.lapsed.reference},
            "/admin/movements": {"reference": self.credited.reference},
            "/admin/reconciliation": {"run_id": self.run.id},
            "/admin/restored-withdrawals": {"reference": self.withdrawal.reference},
            "/admin/review": {"proposal_id": self.remedy.id},
            "/admin/staff": {"user_id": self.world.second_staff.id},
            "/admin/withdrawals": {"reference": self.withdrawal.reference},
        }

    def addresses(self, *methods):
        """Return every route with every method, or with these. A parameter with fixed choices takes each of them."""
        parameters, found = sorted(self._parameters().items()), []
        for rule in self.world.app.url_map.iter_rules():
            if isinstance(access_of(rule.endpoint), Scope):
                continue  # tests/guards/test_every_scope.py has these
            known = {
                name: [value] for start, row in parameters if rule.rule.startswith(start) for name, value in row.items()
            }
            known |= {
                name: sorted(kind.items) for name, kind in rule._converters.items() if isinstance(kind, AnyConverter)
            }
            names = sorted(rule.arguments)
            assert known.keys() >= set(names), f"the scene has no row for {rule.rule}"
            for chosen in itertools.product(*(known[name] for name in names)):
                values = dict(zip(names, chosen, strict=True))
                path = rule.build(values)[1]
                for method in sorted(rule.methods - {"HEAD", "OPTIONS"}):
                    found.append(Address(method, rule.rule, rule.endpoint, values, path))
        return [address for address in found if not methods or address.method in methods]

    def reader_of(self, address):
        """Return someone who may open the address, or None for a visitor who is signed out."""
        if address.rule.startswith("/admin"):
            return self.staff[StaffRole.ADMINISTRATOR]
        if address.rule == "/forex/verification":
            return self.newcomer
        is_for_strangers = address.rule.startswith(("/login", "/register", "/reset", "/confirm", "/tf-validate"))
        return None if is_for_strangers else self.owner

    def save(self):
        db.session.commit()
        self._snapshot = Snapshot(self.world.app.config["SQLALCHEMY_DATABASE_URI"], "scene")

    def restore(self):
        """Put the database back as it was at `save()`."""
        db.session.rollback()
        self._snapshot.restore()
        db.session.expire_all()

    def close(self):
        if self._snapshot:
            self._snapshot.engine.dispose()


class Sender:
    def __init__(self, app, cookie, csrf_token):
        self.csrf_token = csrf_token
        self._client = app.test_client(use_cookies=False)
        self._headers = {"Cookie": f"kasir={cookie}", "Accept-Language": "en"}

    def send(self, method, path, **options):
        db.session.rollback()
        options = {"method": method, "headers": self._headers, "buffered": True, **options}
        return contextvars.Context().run(self._client.open, path, **options)


def table_digests(ignored_column=""):
    """Return a digest of each table's rows."""
    digest = (
        "SELECT '{0}', sum(hashtextextended((to_jsonb(each) - CAST(:ignored AS text))::text, 0)) FROM \"{0}\" AS each"
    )
    query = text(" UNION ALL ".join(map(digest.format, Base.metadata.tables)))
    return dict(db.session.execute(query, {"ignored": ignored_column}).all())


@pytest.fixture
def scene(world):
    scene = Scene(world)
    yield scene
    scene.close()


@pytest.fixture
def sender(app, new_client, sign_in):
    """`sender(user)` sends quick, unchecked requests, each with the session that the user had at first."""

    def sender(user):
        browser = sign_in(user) if user else new_client()
        token = browser.visit("/profile" if user else "/login").page.select_one("[name=csrf_token]")["value"]
        return Sender(app, browser.get_cookie("kasir").value, token)

    return sender
