"""Remedies, reversals, refunds and report uploads in a seeded random order.

The truth is the sandbox's own record of each payment. After every step, the ledger agrees with it payment by
payment, or an open review item names that payment.

At first the provider denies most of the payments, and it shows them again one by one. That is how a remedy comes to be
wrong. While it denies a payment, its truth is that it holds nothing.
"""

import csv
import io
import random
from contextlib import suppress
from datetime import timedelta

import pytest

from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.ledger import checks
from cashier.providers import webhooks
from cashier.providers.routing import gateways
from cashier.remedies import applying
from cashier.remedies.offers import Remedy, offered
from models.ledger import Book, Entry
from models.payments import Payment
from models.proposals import Proposal
from models.reviews import ReviewItem
from models.reviews import ReviewKind as Kind
from tests.support.world import RATE

STEPS = 40
CHARGE_BOOKS = {Book.PROVIDER_FEES, Book.VAT}
DIFFERENCES = (Kind.MISSING_AT_PROVIDER, Kind.WRONG_REMEDY, Kind.AMOUNT_DIFFERS)


class Machine:
    def __init__(self, world, reconciler, provider, seed):
        self.world, self.reconciler, self.provider = world, reconciler, provider
        self.sandbox, self.dice = world.sandbox, random.Random(seed)
        self.bank = world.new_destination(world.customer)
        self.exports, self.log, self.unnoticed = [], [], set()
        # The first and the last are never touched, so that a report always has payments on both sides of a gap.
        for minutes, paid_idr in enumerate((None, None, 3_200_000, None, 800_000, None, None)):
            deposit = world.start_deposit(1_600_000, method="va-permata")
            world.pay(deposit.reference, paid_idr, paid_at=now() - timedelta(minutes=8 - minutes))
        world.run_jobs(rounds=1)
        for payment in self.sandbox.payments()[1:-2]:
            self.sandbox.hide_payment(payment.id)
        self.upload_all()

    def choose(self, is_fit):
        return self.dice.choice([one for one in self.sandbox.payments()[1:-1] if is_fit(one)] or [None])

    def export(self):
        layouts = ["xendit/transactions", "xendit/detailed"] if self.provider == "xendit" else ["midtrans"]
        self.exports.append(self.reconciler.export(self.dice.choice(layouts)))
        return self.exports[-1]

    def announce(self, payment):
        if self.provider == "midtrans" and self.dice.random() < 0.5:
            webhook = self.sandbox.payment_webhook(payment.id)
            webhooks.store(gateways()["midtrans"], webhook.headers, webhook.body.encode())
        else:
            self.upload_all()

    # The steps

    def reverse(self):
        if self.dice.random() < 0.5 and (payment := self.choose(lambda one: not (one.reversed or one.hidden))):
            self.sandbox.reverse_payment(payment.id, deliveries=0)
            self.announce(payment)

    def refund(self):
        if self.provider == "midtrans" and (payment := self.choose(lambda one: not (one.reversed or one.hidden))):
            left_idr = payment.amount_idr - sum(payment.refunds_idr)
            self.sandbox.refund_payment(
                payment.id, min(left_idr, self.dice.choice((1, 50_000, 333_333, left_idr))), deliveries=0
            )
            self.announce(payment)

    def show(self):
        if payment := self.choose(lambda one: one.hidden):
            self.sandbox.hide_payment(payment.id, hidden=False)
            self.upload_all()

    def upload_all(self):
        self.reconciler.import_report(self.export())

    def upload_old(self):
        self.reconciler.import_report(self.dice.choice(self.exports or [self.export()]))

    def upload_balance(self):
        if self.provider == "xendit":
            self.reconciler.import_report(self.reconciler.export("xendit/balance"))

    def upload_edited(self):
        """Drop one payment's row, or change its amount."""
        payment, text = self.choose(lambda _: True), io.StringIO()
        rows = list(csv.reader(io.StringIO(self.export())))
        amount_at, is_dropped = rows[0].index("Amount"), self.dice.random() < 0.7
        for row in rows:
            if payment.id in row:
                row[amount_at] = "1234000"
        csv.writer(text).writerows(row for row in rows if not (is_dropped and payment.id in row))
        self.reconciler.import_report(text.getvalue())

    def remedy(self):
        if items := self.world.open_items():
            item = self.dice.choice(items)
            self.use(item, self.dice.choice(offered(item)))

    def use(self, item, remedy):
        terms = applying.Terms(account_id=self.world.account.id, destination_id=self.bank.id)
        self.log.append(f"  {remedy} on {item.kind} {item.cause}")
        with suppress(Refused):
            if applying.apply(item.id, remedy, terms, "a reason", self.world.staff) is applying.Outcome.PROPOSED:
                applying.confirm(self.world.all(Proposal)[-1].id, self.world.second_staff)

    # The checks

    def held_idr(self):
        """Give what the ledger says the provider holds of each payment, write-offs included and charges left out."""
        keys = {payment.id: payment.key for payment in self.world.all(Payment)}
        item_keys = {item.id: keys.get(item.payment_id) for item in self.world.all(ReviewItem)}
        written_off = {proposal.reference: item_keys[proposal.subject_id] for proposal in self.world.all(Proposal)}
        held = dict.fromkeys(keys.values(), 0)
        for entry in self.world.all(Entry, Entry.provider == self.provider):
            if not CHARGE_BOOKS & {entry.debit, entry.credit}:
                sign = 1 if entry.debit is Book.PROVIDER else -1
                held[written_off.get(entry.cause, entry.cause)] += sign * entry.amount
        return held

    def differences(self):
        held = self.held_idr()
        truth = {
            f"{one.provider}:{one.id}": 0 if one.reversed or one.hidden else one.amount_idr - sum(one.refunds_idr)
            for one in self.sandbox.payments()
        }
        return {key: (held[key], true_idr) for key, true_idr in truth.items() if held[key] != true_idr}

    def check(self):
        named = {item.payment.key for item in self.world.open_items() if item.kind in DIFFERENCES and item.payment}
        unnamed = {key: amounts for key, amounts in self.differences().items() if key not in named}
        assert unnamed == {}, "\n".join(self.log)
        most_idr = sum(one.fee_idr + one.vat_idr for one in self.sandbox.payments())
        assert 0 <= -sum(self.world.book(book) for book in CHARGE_BOOKS) <= most_idr
        assert self.world.account.balance == self.sandbox.account(int(self.world.account.login)).balance

    def run(self):
        uploads = [self.upload_all, self.upload_old, self.upload_balance, self.upload_edited]
        steps = [self.reverse, self.refund, *uploads, self.show, self.show, *[self.remedy] * 8]
        for step in self.dice.choices(steps, k=STEPS):
            self.log.append(step.__name__)
            step()
            self.world.run_jobs("payments", "operations", rounds=2)
            self.check()

    def settle(self):
        """Let the provider show everything, and undo what that contradicts."""
        for payment in self.sandbox.payments():
            self.sandbox.hide_payment(payment.id, hidden=False)
        self.upload_all()
        for item in self.world.open_items():
            if item.kind is Kind.WRONG_REMEDY:
                self.use(item, Remedy.UNDO)
        self.world.run_jobs("operations")


@pytest.mark.parametrize("seed", range(2))
def test_the_ledger_equals_the_providers_truth_or_an_item_names_the_difference(world, reconciler, provider, seed):
    machine = Machine(world, reconciler, provider, seed)
    machine.run()
    machine.settle()
    assert (machine.differences(), list(checks.breaks())) == ({}, []), "\n".join(machine.log)
    placed = world.all(Payment, Payment.state == "placed")
    assert world.account.balance * 100 == sum(payment.remaining_idr * 100 // RATE for payment in placed)
