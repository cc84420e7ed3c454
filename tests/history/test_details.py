from decimal import Decimal

import pytest
from flask_babel import force_locale

from admin import details
from admin.detail_labels import VALUES
from cashier.db.transactions import as_json
from cashier.remedies.offers import Remedy
from models.accounts import Problem
from models.investments import Cancellation
from models.proposals import ProposalKind
from tests.support.wallets import age, confirm_result, invest, new_plan


def described(stored, language="en"):
    with force_locale(language):
        return details.describe(as_json(stored)).replace("\u00a0", " ")


@pytest.mark.parametrize(
    ("stored", "english", "indonesian"),
    [
        ({"result": Decimal("-7.50000000"), "currency": "USD"}, "Result: −USD 7.50", "Hasil: −USD 7,50"),
        ({"moved": Decimal("0E-8")}, "Moved: 0", "Dipindahkan: 0"),
        ({"fee_idr": "212259"}, "Fees: Rp 212,259", "Biaya: Rp 212.259"),
        ({"until": "2027-01-02 18:56:24+00:00"}, "Until: 3 Jan 2027, 01:56 WIB", "Hingga: 3 Jan 2027, 01.56 WIB"),
        ({"rows": 12000, "login": 100001}, "Rows: 12,000 · Login: 100001", "Baris: 12.000 · Login: 100001"),
        ({"changes": {"active": [True, False]}}, "Active: Yes → No", "Aktif: Ya → Tidak"),
        ({"role": "finance", "previous_role": None}, "Role: Finance", "Peran: Keuangan"),
    ],
)
def test_a_detail_is_written_as_the_reader_would(app, stored, english, indonesian):
    assert (described(stored), described(stored, "id")) == (english, indonesian)


def test_a_proposal_shows_its_terms_in_their_currency(app):
    stored = {"kind": "adjustment", "terms": {"amount": "1.00", "denomination": "FIAT USD"}}
    assert described(stored) == "Kind: Adjustment · Amount: USD 1.00 · Denomination: FIAT USD"


def test_a_changed_setting_is_named_as_on_its_page(app):
    old, new = (
        {"deposit_spread_percent": "0.50", "features": []},
        {"deposit_spread_percent": "1", "features": ["withdraw"]},
    )
    assert described({"subject": "level Gold", "old": old, "new": new}) == (
        "Subject: Level Gold · Deposit spread: 0.5% → 1% · What it allows: – → Withdraw"
    )


def test_free_text_and_values_that_no_longer_fit_are_shown_as_stored(app):
    stored = {"reason": "1000.50", "amount": "much", "until": "later", "role": "owner", "new_thing": 5}
    assert described(stored) == "Reason: 1000.50 · Amount: much · Until: later · Role: owner · New thing: 5"


@pytest.mark.parametrize(
    ("name", "codes"),
    [("problem", Problem), ("cancellation", Cancellation), ("kind", ProposalKind), ("remedy", Remedy)],
)
def test_every_coded_value_has_words(name, codes):
    assert set(VALUES[name]) == set(codes)


def test_the_audit_trail_shows_a_loss_as_money(world, sign_in):
    world.deposit()
    investment = invest(world, new_plan(world))
    age(world, investment, 31)
    confirm_result(world, investment, Decimal("-7.5"))
    world.run_jobs()
    words = sign_in(world.staff).visit(f"/admin/audit?about={investment.reference}").words
    assert "Result: −USD 7.50" in words
    assert "Principal: USD 100.00" in words
    assert "0000" not in words.replace(investment.reference, "")
