"""How many SQL statements each page runs. After a deliberate change, PIN_QUERIES=1 rewrites queries.txt."""

import os
from decimal import Decimal
from pathlib import Path

from sqlalchemy import event

from cashier.accounting import valuation
from cashier.accounts import adjustments
from cashier.bank_transfers import requests as bank_transfers
from cashier.db.transactions import transaction
from cashier.history import notes
from cashier.investments import results
from cashier.parsing.images import read_image
from cashier.users import verification
from models.base import db
from models.destinations import DestinationState
from tests.support import wallets
from tests.support.scene import IDENTITY
from tests.support.settings import picture

PINNED = Path(__file__).with_name("queries.txt")
LISTS = (
    "/admin/search?q=contoh",
    "/admin/search?q=1600000",
    "/admin/withdrawals?state=all",
    "/admin/destinations?state=approved",
    "/admin/bank-transfers?show=all",
    "/admin/investments?show=all",
    "/admin/forex/account?q=trader",
)


def add_one_of_everything(scene, account):
    world, customer, by = scene.world, account.customer, scene.world.new_staff()
    photo = read_image(picture()[0])
    world.deposit(1_600_000, account=account)
    world.pay(world.start_deposit(account=account, method="va-bri").reference, 4_000_000)
    world.withdraw(10, account=account)
    world.new_destination(customer, state=DestinationState.PENDING)
    bank_transfers.submit_proof(customer, wallets.announce(world, 2_000_000, account).reference, photo, "")
    wallets.transfer(world, scene.wallet, 5)
    _open, matured = (wallets.invest(world, scene.plan, account=world.account) for _ in range(2))
    wallets.age(world, matured, 31)
    results.record(matured.id, Decimal(5), "Statement 13", by)
    notes.add(f"Note {by.id}", by, scene.owner.id, scene.credited.reference)
    applicant = world.new_customer(verified=False)
    verification.keep_photos(applicant, dict.fromkeys(verification.Photo, photo))
    verification.submit(applicant, IDENTITY)
    if account is not scene.account:
        with transaction():
            adjustments.propose(account, Decimal(10), "Goodwill", by)


def count_queries(scene, sender):
    pages = [(page.rule, page.path, scene.reader_of(page)) for page in scene.addresses("GET")]
    administrator = next(reader for rule, _, reader in pages if rule == "/admin")
    pages += [(path, path, administrator) for path in LISTS]
    senders = {reader: sender(reader) for reader in {reader for *_, reader in pages}}
    statements, counts = [], {}
    valuation.refresh()  # as its job would, or the income page does that work itself, once

    def note(connection, cursor, statement, *_):
        statements.append(statement)

    event.listen(db.engine, "before_cursor_execute", note)
    try:
        for name, path, reader in pages:
            if name != "/logout":
                statements.clear()
                if senders[reader].send("GET", path).status_code == 200:
                    counts[name] = len(statements)
    finally:
        event.remove(db.engine, "before_cursor_execute", note)
    return counts


def test_every_page_runs_its_pinned_number_of_queries_however_many_rows_it_shows(scene, sender):
    world = scene.world
    add_one_of_everything(scene, world.new_account())
    count_queries(scene, sender)  # a first visit may open an account or a wallet
    with_few = count_queries(scene, sender)
    for account in (scene.account, world.new_account(), world.new_account()):
        add_one_of_everything(scene, account)
    with_more = count_queries(scene, sender)

    grown = {page: (with_few[page], count) for page, count in with_more.items() if count > with_few[page]}
    assert grown == {}
    lines = [f"{count:2} {page}" for page, count in sorted(with_few.items())]
    if os.environ.get("PIN_QUERIES"):
        PINNED.write_text("\n".join(lines) + "\n")
    assert lines == PINNED.read_text().splitlines()
