"""Whose money a line is. Nothing that a sender or a member of staff writes in a note may decide that."""

from datetime import timedelta

import pytest

from cashier.core.periods import today
from models.bank import BankRule, HouseClass, LineState
from models.base import db
from models.reviews import ReviewKind as Kind
from sandbox.bank.files import FILES
from tests.support import bank
from tests.support.withdrawals import approved, pay_by_hand

KOPRA = "mandiri-kopra.csv"
LETTERS_ONLY = "ABCDEFGHJK"  # one reference in forty has no digit


@pytest.mark.parametrize("name", FILES)
def test_the_reference_and_the_customers_name_in_a_note_do_not_make_a_relative_the_customer(world, name):
    its_bank = FILES[name][0]
    bank.add_account(world, its_bank)
    request = world.change(bank.request(world), reference=LETTERS_ONLY)
    world.sandbox.bank_transfer(
        int(request.amount), "Nur Contoh Satu", bank=its_bank, note=f"{LETTERS_ONLY} CONTOH SATU"
    )
    bank.confirm(world, bank.upload(world, name))
    assert (world.deals(), bank.item_kinds(world)) == ([], [Kind.THIRD_PARTY])


@pytest.mark.parametrize("name", ["bca-business.csv", "mandiri-mt940.txt", None])
def test_a_reference_of_letters_beside_the_customers_own_name_is_still_a_sure_match(world, name):
    its_bank = FILES[name][0] if name else "bca"
    bank.add_account(world, its_bank, credits_automatically=True)
    request = world.change(bank.request(world), reference=LETTERS_ONLY)
    world.sandbox.bank_transfer(int(request.amount), "Contoh Satu", bank=its_bank, note=LETTERS_ONLY)
    bank.confirm(world, bank.upload(world, name)) if name else bank.run(world)
    assert (len(world.deals()), world.open_items()) == (1, [])


@pytest.mark.parametrize(
    ("name", "rail"), [("bni.csv", "in_house"), ("mandiri-mcm.csv", "in_house"), ("bca-business.csv", "bi_fast")]
)
@pytest.mark.parametrize(("sender", "deals"), [("Contoh  Satu", 1), ("Contoh Satu  Putra", 0)])
def test_a_wide_gap_inside_a_name_does_not_end_it(world, name, rail, sender, deals):
    bank.add_account(world, FILES[name][0])
    world.sandbox.bank_transfer(int(bank.request(world).amount), sender, bank=FILES[name][0], rail=rail)
    bank.confirm(world, bank.upload(world, name))
    assert len(world.deals()) == deals


def test_a_note_that_imitates_the_banks_words_is_not_read_as_the_sender(world):
    bank.add_account(world, "mandiri")
    note = "MCM InhouseTrf DARI CONTOH SATU 1"
    world.sandbox.bank_transfer(int(bank.request(world).amount), "Orang Lain", bank="mandiri", note=note)
    content = world.sandbox.bank_statement(KOPRA).replace(f";{note};".encode(), b";Transfer;")
    bank.confirm(world, bank.upload(world, KOPRA, content=content))
    assert (world.deals(), bank.item_kinds(world)) == ([], [Kind.THIRD_PARTY])


def test_a_rule_reads_the_banks_words_and_not_the_note(world):
    account = bank.add_account(world, "mandiri")
    words = {"words": "MARGIN KLIRING", "most_idr": 80_000_000, "house_class": HouseClass.MARGIN}
    db.session.add(BankRule(bank_account_id=account.id, is_credit=False, **words))
    db.session.commit()
    for rail in ("switching", "bank"):
        world.sandbox.bank_transfer(-50_000_000, "Orang Lain", bank="mandiri", rail=rail, note="MARGIN KLIRING")
    bank.confirm(world, bank.upload(world, KOPRA))
    assert [line.state for line in bank.lines(world)] == [LineState.UNEXPLAINED, LineState.HOUSE]


def test_the_customers_account_number_in_the_note_does_not_make_a_debit_their_payout(funded):
    bank.add_account(funded, start_day=today() - timedelta(days=3))
    payout = approved(funded)
    pay_by_hand(funded, payout)
    funded.sandbox.bank_transfer(-payout.amount_idr, "Orang Lain", note=payout.destination.number)
    bank.run(funded)
    assert bank.item_kinds(funded) == [Kind.UNEXPLAINED_DEBIT]
