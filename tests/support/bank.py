"""Helpers for the tests of the segregated bank account."""

import io
from decimal import Decimal

from cashier.bank import accounts, confirming, decisions, uploads
from cashier.bank_transfers import requests
from cashier.controls import two_person
from cashier.core.references import new_token
from cashier.proposals import deciding
from models.bank import StatementLine
from sandbox.settings import BANK_ACCOUNTS, BANK_HOLDER

BANK_JOBS = ("bank_feed", "bank_lines", "bank_overdue", "operations")


def add_account(world, bank="bca", start_day=None, **columns):
    accounts.add(accounts.Draft(bank, BANK_ACCOUNTS[bank], BANK_HOLDER, start_day), None)
    return world.change(accounts.with_number(BANK_ACCOUNTS[bank]), **columns)


def request(world, amount_idr=20_000_000, account=None):
    account = account or world.account
    return requests.start(account.customer, account.id, Decimal(amount_idr), new_token())


def run(world):
    world.run_jobs(*BANK_JOBS, rounds=1)


def upload(world, name, first_day=None, last_day=None, *, by=None, content=None):
    content = content or world.sandbox.bank_statement(name, first_day, last_day)
    return uploads.upload(io.BytesIO(content), name, by or world.staff)


def confirm(world, report):
    """Tick every credit as the second person, and book the lines."""
    if proposal := two_person.open_proposal(confirming.KIND, report.statement_id):
        confirming.confirm(proposal.id, world.second_staff, range(len(report.contents.statement.lines)))
    world.run_jobs("bank_lines", "bank_overdue", "operations", rounds=1)


def decide(world, line, action, subject="", **options):
    """Decide, with a second person where that takes two."""
    choice = decisions.Choice(decisions.Action(action), subject)
    if proposal := decisions.decide(line.id, choice, "Checked at the bank", world.staff, **options):
        deciding.confirm(proposal.id, world.second_staff)
    world.run_jobs("bank_lines", "operations", rounds=1)


def lines(world):
    return world.all(StatementLine)


def item_kinds(world):
    return [item.kind for item in world.open_items()]
