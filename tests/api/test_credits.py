from decimal import Decimal
from io import BytesIO

import pytest

from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.core.times import now
from cashier.credits import batches, sheets
from cashier.parsing.records import Faults
from cashier.proposals import deciding
from models.credits import Credit, CreditBatch
from models.ledger import Book
from models.operations import Operation
from tests.support.api import idr, usd


@pytest.fixture
def partner(world):
    account = world.new_account()
    world.change(account.customer, external_id="IB-7")
    return account


@pytest.fixture
def body(world, partner):
    credits = [{"customer_id": world.customer.id, "amount": usd("10.25")}, {"external_id": "IB-7", "amount": usd("90")}]
    return {"name": "December", "credits": credits}


@pytest.fixture
def batch(api, body):
    return batches.by_reference(api.post("/credits", body)["reference"])


def test_a_batch_from_a_key_takes_two_staff_and_is_paid_once(world, api, batch, body, partner, sign_in):
    page, first, second = f"/admin/credits/{batch.reference}", sign_in(world.staff), sign_in(world.second_staff)
    assert "Rp 1,604,000" in first.visit(page).words
    first.forge(f"{page}/confirm")
    first.submit(page, "Propose this batch", reason="Checked against the CRM")
    first.forge(f"{page}/confirm")
    assert world.all(Operation) == []
    assert "Rp 1,604,000" in second.visit("/admin/proposals").words

    second.submit(page, "Confirm and pay")
    second.forge(f"{page}/confirm")
    first.forge(f"{page}/propose", reason="Again")
    first.forge(f"{page}/decline")
    world.run_jobs()
    assert (len(world.deals()), len(world.deals(partner))) == (1, 1)
    assert world.book(Book.ADJUSTMENTS, "USD") == Decimal("-100.25")
    shown = api.get(f"/credits/{batch.reference}")
    assert (shown["state"], shown["totals"]) == ("confirmed", [usd("100.25")])
    assert [credit["operation"] for credit in shown["credits"]] == ["done", "done"]
    adjustments = api.get("/movements")["data"]
    assert {each["reference"] for each in adjustments} == {each["reference"] for each in shown["credits"]}

    assert api.post("/credits", body | {"name": " december"}, expect=409)["code"] == "batch_exists"
    renamed = api.post("/credits", body | {"name": "December, again"})
    assert "This may be a repeat" in first.visit(f"/admin/credits/{renamed['reference']}").words


def test_a_declined_batch_pays_nothing_and_frees_its_name(world, api, batch, body):
    proposal = batches.propose(batch.id, "Checked", world.staff)
    deciding.decline(proposal.id, world.second_staff)
    with pytest.raises(Refused):
        deciding.confirm(proposal.id, world.second_staff)
    assert api.get(f"/credits/{batch.reference}")["state"] == "declined"
    assert api.post("/credits", body)["state"] == "received"
    assert world.all(Operation) == []


def test_a_batch_lapses_whole_if_an_account_has_changed(world, batch, partner):
    proposal = batches.propose(batch.id, "Checked", world.staff)
    world.change(partner, deleted_at=now())
    with pytest.raises(Refused, match="has changed since this batch"):
        deciding.confirm(proposal.id, world.second_staff)
    assert world.all(Operation) == []


def test_each_faulty_credit_is_named_and_nothing_is_stored(world, api, body, partner):
    others = [world.new_account().customer_id for _ in range(3)]
    body["credits"] += [
        {"customer_id": partner.customer_id, "amount": usd("1")},
        {"external_id": "nobody", "amount": usd("1")},
        {"customer_id": others[0], "external_id": "IB-7", "amount": usd("1")},
        {"amount": usd("1")},
        *(
            {"customer_id": id, "amount": bad}
            for id, bad in zip(others, (idr(5), usd("-5"), usd("1.005")), strict=True)
        ),
    ]
    fields = [error["field"] for error in api.post("/credits", body, expect=422)["errors"]]
    assert fields == [f"credits.{row}.{'customer' if row < 6 else 'amount'}" for row in range(2, 9)]
    assert world.all(CreditBatch) == []


def test_a_full_batch_fits_in_a_request_and_one_more_credit_does_not(api):
    credits = [{"external_id": f"{number:040}", "amount": usd("1.00")} for number in range(1001)]
    full = api.post("/credits", {"name": "Full", "credits": credits[:1000]}, expect=422)
    assert full["errors"][0]["field"] == "credits.0.customer"
    assert api.post("/credits", {"name": "Over", "credits": credits}, expect=422)["errors"][0]["field"] == "credits"


def test_a_sheet_makes_the_same_batch(world, batch, partner, sign_in):
    sheet = f"Komisi\nSurel;ID CRM;Jumlah;Mata uang\n{world.customer.email};;10,25;usd\n;IB-7;$90;USD\nTotal;;100,25;\n"
    file = (BytesIO(sheet.encode()), "komisi.csv")
    page = sign_in(world.staff).submit("/admin/credits", "Upload the batch", name="From a sheet", file=file)
    assert "This may be a repeat" in page.words
    assert [credit.amount for credit in world.all(Credit)] == [90, Decimal("10.25")] * 2


def test_a_sheets_faults_are_listed_by_row(world, sign_in):
    sheet = f"Login,Amount,Currency\n{world.account.login},500.000,IDR\n999,5,USD\n{world.account.login},x,USD\n"
    file = (BytesIO(sheet.encode()), "credits.csv")
    words = sign_in(world.staff).submit("/admin/credits", "Upload the batch", name="A", file=file, expect=422).words
    for message in ("2 Amount Enter this amount in USD, not IDR", "matches “999”", "4 Amount This is not an amount"):
        assert message in words
    assert world.all(CreditBatch) == []


def test_a_sheet_has_at_most_a_thousand_credits(app):
    def rows(count):
        return BytesIO(("CRM id,Amount,Currency\n" + "".join(f"C{n},1.5,USD\n" for n in range(count))).encode())

    assert [line.amount for line in sheets.read(rows(1000), Faults())] == [Money(Decimal("1.5"), "USD")] * 1000
    with pytest.raises(Refused, match="at most 1000"):
        sheets.read(rows(1001), Faults())
