"""Steps that put unusual movements in a customer's history."""

from decimal import Decimal

from cashier.accounts import adjustments
from cashier.core.references import new_token
from cashier.db.transactions import transaction
from cashier.providers import routing, webhooks
from cashier.remedies import applying
from cashier.withdrawals import requests
from models.proposals import Proposal
from tests.support.wallets import wallet_of


def remedy(world, chosen, item=None, account=None):
    """Apply a remedy to a review item, by default the only one, with a second person where it needs one."""
    (item,), account = [item] if item else world.open_items(), account or world.account
    terms = applying.Terms(account_id=account.id, destination_id=world.new_destination(account.customer).id)
    if applying.apply(item.id, chosen, terms, "Checked", world.staff) is applying.Outcome.PROPOSED:
        applying.confirm(world.all(Proposal)[-1].id, world.second_staff)
    world.run_jobs()


def adjust(world, change, account=None):
    by = world.staff
    with transaction():
        proposal = adjustments.propose(account or world.account, Decimal(change), "Goodwill", by)
    adjustments.confirm(proposal.id, world.second_staff)
    world.run_jobs()


def to_wallet(world, amount, account=None):
    account = account or world.account
    ask = requests.Ask(account.id, Decimal(amount), wallet_id=wallet_of(world, customer=account.customer).id)
    move = requests.request(account.customer, ask, new_token())
    world.run_jobs()
    return move


def announce(world, payment):
    """Hand Kasir the webhook of a sandbox payment as it is now."""
    webhook = world.sandbox.payment_webhook(payment.id)
    webhooks.store(routing.gateways()[payment.provider], webhook.headers, webhook.body.encode())
    world.run_jobs()
