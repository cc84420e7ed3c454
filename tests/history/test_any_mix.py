"""Two customers' money takes every path, in a seeded random order, and their histories must account for it.

The truth is outside the history's tables: the sandbox's payments, MT5's deals, and the ledger's balance of an account
that Kasir keeps. A copy that is kept only from the changes since its last reading must also stay complete.
"""

import random
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest

from cashier.core.errors import Refused
from cashier.core.periods import today
from cashier.core.references import new_token
from cashier.deposits import fixed_vas
from cashier.history import movement_labels, movements
from cashier.history.movement_types import Kind, Status
from cashier.investments import requests as investing
from cashier.remedies import applying
from cashier.remedies.offers import Remedy, offered
from cashier.withdrawals import approval, requests
from models.accounts import Account, Keeper
from models.base import db
from models.deposits import Deposit
from models.investments import Investment
from models.reviews import ReviewKind
from models.withdrawals import Withdrawal
from tests.support import bank, history, wallets
from tests.support.withdrawals import deliver_failure_notifications

ROUNDS = 3
REMEDIES = (Remedy.CREDIT, Remedy.REFUND, Remedy.WRITE_OFF, Remedy.RETRY)


class Mix:
    def __init__(self, world, reconciler, seed, reads_statements):
        self.world, self.sandbox, self.dice = world, world.sandbox, random.Random(seed)
        self.reconciler, self.stray_deals = reconciler, defaultdict(list)
        self.reads_statements = reads_statements  # a transfer is then a statement line, and cannot be recorded by hand
        if reads_statements:
            bank.add_account(world, start_day=today() - timedelta(days=1), credits_automatically=True)
        world.use_provider("midtrans")  # it has partial refunds
        world.set_denomination(withdrawal_fee=2, transfer_fee_percent=1)
        self.plan = wallets.new_plan(world)
        self.accounts = [world.new_account(keeper=keeper) for keeper in Keeper]
        self.payer_of, self.sent_to_bank_idr, self.assigned_idr = {}, Counter(), {}
        self.copy, self.copied_until = {}, None
        for account in self.accounts:
            self.account = account
            self.pay_exactly(16_000_000)
        world.run_jobs()

    def pick(self, model, *states):
        own = self.world.all(model, model.customer_id == self.account.customer_id, model.state.in_(states))
        return self.dice.choice(own or [None])

    def pay(self, order, amount_idr):
        self.payer_of[order.reference] = order.customer_id
        self.world.pay(order.reference, amount_idr)

    def standing_payment(self):
        return self.dice.choice([each for each in self.sandbox.payments()[2:] if not each.reversed] or [None])

    # The steps

    def pay_exactly(self, amount_idr=800_000):
        target = self.account if amount_idr > 800_000 else self.dice.choice([self.account, self.wallet()])
        self.pay(self.world.start_deposit(amount_idr, account=target, method="va-permata"), amount_idr)

    def pay_wrongly(self):
        order = self.world.start_deposit(800_000, account=self.account, method="va-permata")
        for amount_idr in self.dice.choice([[300_000], [900_000], [300_000, 500_000], [800_000, 800_000]]):
            self.pay(order, amount_idr)

    def pay_fixed_va(self):
        va = fixed_vas.open_for(self.account.customer, self.account.id, "va-bri")
        self.pay(va, self.dice.choice([500, 123_456]))

    def leave_unpaid(self):
        self.world.start_deposit(account=self.account)

    def transfer_by_bank(self):
        if self.reads_statements:
            amount_idr = self.pay_by_statement_line()
        else:
            amount_idr = 1_900_000
            wallets.book(self.world, wallets.announce(self.world, 2_000_000, self.account), amount_idr)
        self.sent_to_bank_idr[self.account.customer_id] += amount_idr

    def pay_by_statement_line(self):
        """A sure match, or else an amount without its code or a cash deposit, which staff give to the request."""
        request = bank.request(self.world, 2_000_000, self.account)
        coded_idr, name = int(request.amount), self.account.customer.legal_name
        ways = [(coded_idr, {}), (1_900_000, {}), (coded_idr, {"rail": "cash"})]
        amount_idr, options = ways[len(bank.lines(self.world)) % len(ways)]
        self.sandbox.bank_transfer(amount_idr, name, **options)
        bank.run(self.world)
        if request.state != "deposited":
            bank.decide(self.world, bank.lines(self.world)[-1], "credit_request", request.reference)
            self.assigned_idr[request.reference] = amount_idr
        return amount_idr

    def send_crypto(self):
        wallet = wallets.wallet_of(self.world, wallets.USDT, self.account.customer)
        wallets.book(self.world, wallets.announce(self.world, 25, wallet), "24.5")

    def correct_a_stray_deal(self):
        (account,) = [each for each in self.accounts if each.keeper is Keeper.MT5]
        comment = f"WDR:{self.dice.randrange(10**10):010}-0123456789ABCDEF"
        self.stray_deals[account.id].append(self.sandbox.add_deal(int(account.login), -7, comment).amount)
        self.reconciler.reconcile()
        (item,) = [each for each in self.world.open_items() if each.kind is ReviewKind.STRAY_DEAL]
        history.remedy(self.world, Remedy.CORRECT, item, account)

    def decide(self):
        for item in (each for each in self.world.open_items() if each.customer_id):
            if (choices := [each for each in offered(item) if each in REMEDIES]) and self.dice.random() < 0.7:
                (owner,) = [each for each in self.accounts if each.customer_id == item.customer_id]
                with suppress(Refused):
                    history.remedy(self.world, self.dice.choice(choices), item, owner)

    def reverse_at_provider(self):
        if payment := self.standing_payment():
            self.sandbox.reverse_payment(payment.id, deliveries=0)
            history.announce(self.world, payment)

    def refund_in_part(self):
        if (payment := self.standing_payment()) and payment.provider == "midtrans":
            self.sandbox.refund_payment(payment.id, (payment.amount_idr - sum(payment.refunds_idr)) // 3, deliveries=0)
            history.announce(self.world, payment)

    def reverse_by_staff(self):
        if (deposit := self.pick(Deposit, "credited")) and deposit.amount_idr < 16_000_000:
            applying.reverse_deposit(deposit.reference, "A mistake", self.world.staff)
            # Only staff said whose this line was, and they have taken that back.
            self.sent_to_bank_idr[deposit.customer_id] -= self.assigned_idr.pop(deposit.reference, 0)

    def wallet(self):
        return wallets.wallet_of(self.world, customer=self.account.customer)

    def withdraw(self):
        self.world.withdraw(self.dice.choice([20, 30, 4_000]), account=self.account)

    def move_to_wallet(self):
        approval.approve(history.to_wallet(self.world, 40, self.account).id, self.world.staff)

    def move_from_wallet(self):
        wallets.transfer(self.world, self.wallet(), 10, self.account)

    def cancel_at_once(self):
        destination = self.world.new_destination(self.account.customer)
        ask = requests.Ask(self.account.id, Decimal(15), destination.id)
        requests.cancel(self.account.customer, requests.request(self.account.customer, ask, new_token()).reference)

    def end_withdrawals(self):
        for withdrawal in self.world.all(Withdrawal, Withdrawal.state == "held"):
            if (outcome := self.dice.choice(["reject", "succeed", "fail"])) == "reject":
                requests.reject(withdrawal.id, "No", self.world.staff)
            else:
                self.sandbox.set_payouts(outcome, delay_seconds=0)
                approval.approve(withdrawal.id, self.world.second_staff)
                self.world.run_jobs(rounds=1)

    def invest(self):
        wallets.invest(self.world, self.plan, 50, self.account)

    def end_investment(self):
        if investment := self.pick(Investment, "active"):
            if (result := self.dice.choice([None, 7, -20, -50])) is None:
                investing.cancel(self.account.customer, investment.reference)
            else:
                wallets.age(self.world, investment, 31)
                wallets.confirm_result(self.world, investment, result)
                self.world.run_jobs(*wallets.SETTLING)

    def adjust(self):
        history.adjust(self.world, self.dice.choice([3, -4, -9_000]), self.account)

    STEPS = (
        *(pay_exactly, pay_wrongly, pay_fixed_va, leave_unpaid, transfer_by_bank, decide, decide),
        *(reverse_at_provider, refund_in_part, reverse_by_staff, withdraw, withdraw, move_to_wallet, move_from_wallet),
        *(cancel_at_once, end_withdrawals, invest, invest, end_investment, adjust, send_crypto, correct_a_stray_deal),
    )

    def take(self, step):
        self.account = self.dice.choice(self.accounts)
        with suppress(Refused):
            step(self)
        deliver_failure_notifications(self.world)
        self.world.run_jobs(rounds=2)

    # The checks

    def read(self, listing):
        query, *keys = listing
        return movements.describe(db.session.execute(query.order_by(*keys)).all())

    def check(self):
        db.session.rollback()
        for customer_id in (account.customer_id for account in self.accounts):
            listed = self.read(movements.listing(customer_id))
            self.check_rupiah(customer_id, listed)
            self.check_balances(customer_id, listed)
            for movement in listed:
                self.check_shown_amount(movement)
        self.check_copy()

    def check_rupiah(self, customer_id, listed):
        paid = [each for each in self.sandbox.payments() if self.payer_of[each.reference] == customer_id]
        by_bank_idr = self.sent_to_bank_idr[customer_id]
        assert sum(each.paid_idr or 0 for each in listed) == sum(each.amount_idr for each in paid) + by_bank_idr
        kept = [each for each in listed if each.paid_idr and each.status is not Status.REVERSED]
        still_held_idr = sum(each.amount_idr - sum(each.refunds_idr) for each in paid if not each.reversed)
        assert sum(each.paid_idr - each.returned_idr for each in kept) == still_held_idr + by_bank_idr

    def check_balances(self, customer_id, listed):
        for account in self.world.all(Account, Account.customer_id == customer_id):
            changes = [c.amount.amount for each in listed for c in each.changes if c.account_id == account.id]
            changes += self.stray_deals[account.id]  # Kasir did not make these, and lists only their corrections
            if account.keeper is Keeper.MT5:
                assert sorted(changes) == sorted(deal.amount for deal in self.world.deals(account))
            assert sum(changes) == account.balance

    def check_shown_amount(self, movement):
        """A row that changed one balance shows exactly that change, with its sign."""
        shown = movement_labels.amount(movement)
        if movement.changes and not movement.to_account:
            ((_, change),) = movement.changes
            assert shown == f"{'+' if change.amount > 0 else ''}{change}"
        elif not movement.changes and not movement.is_open:
            assert shown[0] not in "+−"

    def check_copy(self):
        def values(movement):
            return replace(movement, account=None, to_account=None)

        if news := self.read(movements.changed_since(self.copied_until)):
            self.copy |= {each.id: values(each) for each in news}
            self.copied_until = news[-1].updated_at + timedelta(microseconds=1)
        assert self.copy == {each.id: values(each) for each in self.read(movements.changed_since(None))}


@pytest.mark.parametrize(("seed", "reads_statements"), [(0, False), (2, True)])
def test_the_history_accounts_for_every_rupiah_and_every_change_of_balance(world, reconciler, seed, reads_statements):
    mix = Mix(world, reconciler, seed, reads_statements)
    for _ in range(ROUNDS):
        for step in mix.dice.sample(Mix.STEPS, len(Mix.STEPS)):
            mix.take(step)
            mix.check()
    kinds = {each.kind for each in mix.copy.values()}
    assert len(kinds) >= len(Kind) - 2  # the mix was a mix
    assert {Kind.CRYPTO_DEPOSIT, Kind.CORRECTION} <= kinds
    assert len(bank.lines(world)) == ROUNDS * reads_statements
