import csv
import io
import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from click.testing import CliRunner
from python_calamine import CalamineWorkbook
from sqlalchemy import BigInteger, DateTime, Numeric, Text, cast, column, select, values

from app import cli
from cashier.accounting import closing
from cashier.core.periods import Period, start_of, today
from cashier.db.transactions import lock, transaction
from cashier.deposits import suspense
from cashier.exports import batches, catalogue, files
from cashier.withdrawals import approval
from models.audit import AuditEntry, Event
from models.base import db
from models.deposits import Deposit
from models.ledger import Book, Entry
from models.payments import Payment
from models.users import StaffRole
from models.withdrawals import WithdrawalState


def read_in_batches_of(rows, monkeypatch):
    monkeypatch.setattr(batches, "BATCH", rows)
    monkeypatch.setattr(batches, "CSV_BATCH", rows)


def csv_rows(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def xlsx_sheets(data):
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    return [workbook.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in workbook.sheet_names]


def export(client, name, first_day=None, last_day=None):
    query = f"export={name}&format=csv&first_day={first_day or today()}&last_day={last_day or today()}"
    return csv_rows(client.get(f"/admin/exports?{query}").data)


@pytest.fixture
def finance(world, sign_in):
    return sign_in(world.new_staff(StaffRole.FINANCE))


@pytest.fixture
def trading_day(world):
    """USD 312.50 in; USD 100 paid out and USD 50 held, each with a fee of 2; Rp 400,000 in suspense."""
    world.set_denomination(withdrawal_fee=2)
    world.deposit(5_000_000)
    paid = world.withdraw(100)
    approval.approve(paid.id, world.staff)
    world.run_until(lambda: paid.state is WithdrawalState.PAID)
    world.withdraw(50)
    world.pay(world.start_deposit(500_000, method="va-bri").reference, 400_000)
    world.run_jobs()


def test_the_exports_agree_with_what_happened(world, finance, trading_day):
    deposits = [(row["Status"], row["Received (IDR)"]) for row in export(finance, "deposits")]
    assert deposits == [("Credited", "5000000"), ("In review", "400000")]
    withdrawals = [(row["Amount"], row["Fee"], row["Payout (IDR)"]) for row in export(finance, "withdrawals")]
    assert withdrawals == [("100", "2", "1600000"), ("50", "2", "")]
    assert [(row["Earned (a cost is negative)"], row["Currency"]) for row in export(finance, "fees")] == [("2", "USD")]
    at_provider = next(row for row in export(finance, "trial-balance") if row["Provider"] == "Xendit")
    assert at_provider["Closing balance: Debit"] == "3800000"
    assert [row["Email"] for row in export(finance, "customers")] == [world.customer.email]
    approvals = [row for row in export(finance, "audit-trail") if row["Event code"] == "withdrawals.approved"]
    assert [(row["Done by"], row["Customer"]) for row in approvals] == [(world.staff.email, world.customer.email)]
    assert len(world.all(AuditEntry, AuditEntry.event == Event.EXPORTED)) == 6


def test_the_deposits_export_keeps_what_was_ordered_and_counts_each_payment_once(world, finance):
    other, staff = world.new_account(), world.staff
    world.pay(world.start_deposit(500_000, method="va-bri").reference, 400_000)
    world.pay("NOBODYS", 70_000, provider="xendit")
    world.pay("STRAY", 90_000, provider="xendit")
    world.run_jobs()
    misplaced = world.deposit(1_000_000)
    payments = {payment.amount_idr: payment.id for payment in world.all(Payment)}
    with transaction():
        suspense.reverse_by_staff(lock(Deposit, misplaced.id), staff, "Wrong customer")
    world.run_jobs()
    for amount_idr, account in ((400_000, world.account), (90_000, other), (1_000_000, other)):
        with transaction():
            suspense.credit(lock(Payment, payments[amount_idr]), account.id, None, staff, "Checked")
    with transaction():
        suspense.write_off(lock(Payment, payments[70_000]), staff, "Unclaimed")
    world.run_jobs()

    rows = [(row["Status"], row["Ordered (IDR)"], row["Received (IDR)"]) for row in export(finance, "deposits")]
    assert rows[:2] == [("Credited", "500000", "400000"), ("Reversed", "1000000", "1000000")]
    assert ("Written off", "", "70000") in rows
    assert sum(int(received or 0) for *_, received in rows) == sum(payments)


def test_the_deposits_export_has_a_payment_that_the_provider_refunded(world, finance):
    world.deposit(1_000_000)
    (payment,) = world.sandbox.payments()
    world.sandbox.reverse_payment(payment.id, deliveries=0)
    CliRunner().invoke(cli, ["reconcile"])
    world.run_jobs()
    (row,) = export(finance, "deposits")
    assert (row["Status"], row["Received (IDR)"], row["Taken back (IDR)"]) == ("Reversed", "1000000", "1000000")


def test_every_export_opens_as_a_workbook_and_needs_finance(world, finance, sign_in):
    world.deposit()
    closing.take()
    for name in catalogue.EXPORTS:
        (sheet,) = xlsx_sheets(finance.get(f"/admin/exports?export={name}&format=xlsx").data)
        assert {"Currency", "Customer"} & set(sheet[0])
    sign_in(world.new_staff(StaffRole.OPERATIONS)).visit("/admin/exports?export=deposits", expect=403)
    backwards = finance.visit("/admin/exports?export=fees&first_day=2026-02-02&last_day=2026-02-01", expect=422)
    assert "cannot be before" in backwards.words
    for bad in ("export=none", "export=fees&format=pdf", "export=fees&first_day=0001-01-01"):
        finance.visit(f"/admin/exports?{bad}", expect=422)


def test_the_trial_balance_matches_a_model_and_balances_in_each_currency(world, finance):
    world.plants_breaks = True  # these entries belong to no movement
    chance, midnight = random.Random(7), start_of(today())
    books = [book for book in Book if book not in (Book.CUSTOMER, Book.PROVIDER)]
    entries = [
        Entry(
            cause=str(number),
            step="sample",
            **dict(zip(("debit", "credit"), chance.sample(books, 2), strict=True)),
            amount=Decimal(chance.randint(1, 10**18)).scaleb(-8),
            currency=chance.choice(["IDR", "USD", "BTC"]),
            created_at=midnight + timedelta(seconds=chance.choice([-1, 0, 86_399, 86_400])),
        )
        for number in range(300)
    ]
    world.add(*entries)
    rows = export(finance, "trial-balance")
    totals = [row for row in rows if row["Book"] == "Total"]
    assert [row["Currency"] for row in totals] == ["BTC", "IDR", "USD"]
    for row in totals:
        for stage in ("Opening balance", "In the period", "Closing balance"):
            assert row[f"{stage}: Debit"] == row[f"{stage}: Credit"] != "0"
    for row in (row for row in rows if row["Book"] == "VAT"):
        counted = [e for e in entries if e.currency == row["Currency"] and e.created_at < midnight + timedelta(days=1)]
        expected = sum(e.amount * ((e.debit is Book.VAT) - (e.credit is Book.VAT)) for e in counted)
        assert Decimal(row["Closing balance: Debit"]) - Decimal(row["Closing balance: Credit"]) == expected


def test_batches_lose_no_row_of_a_shared_moment_and_hold_no_transaction(world, monkeypatch):
    read_in_batches_of(2, monkeypatch)
    references = [world.change(world.start_deposit(), created_at=start_of(today())).reference for _ in range(5)]
    seen = []
    for row in catalogue.EXPORTS["deposits"].sheet(Period(today(), today())).rows:
        assert not db.session().in_transaction()
        seen.append(row[0])
    assert seen == references
    pieces = []
    for piece in files.write_csv(catalogue.EXPORTS["deposits"].sheet(Period(today(), today()))):
        assert not db.session().in_transaction()
        pieces.append(piece)
    assert [row["Reference"] for row in csv_rows(b"".join(pieces))] == references


def written_by_postgresql_and_by_python(sheet):
    return [b"".join(files.write_csv(each)) for each in (sheet, replace(sheet, rows=list(sheet.rows)))]


def test_postgresql_writes_each_export_as_python_would(world, trading_day, monkeypatch):
    read_in_batches_of(3, monkeypatch)
    sheets = [
        export.sheet(Period(today(), today())) for name, export in catalogue.EXPORTS.items() if name != "client-money"
    ]
    copied = [sheet for sheet in sheets if isinstance(sheet.rows, batches.QueryRows)]
    assert {"Deposits", "Withdrawals", "Customers", "Audit trail"} <= {sheet.title for sheet in copied}
    for sheet in copied:
        by_postgresql, by_python = written_by_postgresql_and_by_python(sheet)
        assert by_postgresql == by_python
        assert all(len(row) == len(sheet.header) for row in sheet.rows)


def test_postgresql_guards_any_text_and_writes_any_amount_as_python_would(world, monkeypatch):
    read_in_batches_of(200, monkeypatch)
    chance, spaces = random.Random(7), [each for each in map(chr, range(1, 0x3100)) if each.isspace()]
    letters = [*"=+-@\t\r\n ,\"'\\%:.aZ09é", *spaces]
    texts = [f"{space}=A1" for space in spaces]
    texts += ["".join(chance.choices(letters, k=chance.randint(1, 4))) for _ in range(600)]
    table = values(
        column("id", BigInteger),
        column("text", Text),
        column("amount", Numeric(28, 8)),
        column("at", DateTime(timezone=True)),
        name="sample",
    ).data(
        [
            (
                number - 300,
                text,
                Decimal(chance.randint(-(10**9), 10**9) * 10 ** chance.randint(0, 9)).scaleb(-8),
                datetime.fromtimestamp(chance.uniform(1e9, 2e9), UTC),
            )
            for number, text in enumerate(texts)
        ]
    )
    typed = select(*(cast(each, each.type).label(f"the_{each.name}") for each in table.c))
    sheet = files.Sheet("Sample", table.c.keys(), batches.QueryRows((typed, [table.c.id])))
    by_postgresql, by_python = written_by_postgresql_and_by_python(sheet)
    assert by_postgresql == by_python
    assert [row["text"] for row in csv_rows(by_postgresql)[: len(spaces)]] == [f"'{space}=A1" for space in spaces]


def test_text_never_becomes_a_formula_and_amounts_stay_numbers():
    texts = ["=1+1", "+62812", "-x", "@SUM(A1)", " =A1", "\t=A1", 'a,"b"\n<c>&', "007"]
    moment = datetime(2026, 1, 31, 17, 0, 1, tzinfo=UTC)
    row = [*texts, None, Decimal("-312.50000000"), Decimal("1E-8"), 5_000_000, moment]
    sheet = files.Sheet("Sample", [str(place) for place in range(len(row))], [row])

    (written,) = csv_rows(b"".join(files.write_csv(sheet)))
    guarded = [f"'{text}" for text in texts[:6]] + texts[6:]
    assert list(written.values()) == [*guarded, "", "-312.5", "0.00000001", "5000000", "2026-02-01 00:00:01"]
    ((_, cells),) = xlsx_sheets(b"".join(files.write_xlsx(sheet)))
    assert cells[:-1] == [*texts, "", -312.5, 1e-8, 5_000_000]
    assert cells[-1].isoformat() == "2026-02-01T00:00:01"


@pytest.mark.parametrize(("count", "lengths"), [(0, [0]), (3, [3]), (4, [3, 1]), (9, [3, 3, 3])])
def test_rows_past_excels_limit_go_on_further_sheets(monkeypatch, count, lengths):
    monkeypatch.setattr(files, "ROWS_ON_A_SHEET", 3)
    sheets = xlsx_sheets(b"".join(files.write_xlsx(files.Sheet("Sample", ["n"], ([n] for n in range(count))))))
    assert [len(sheet) - 1 for sheet in sheets] == lengths
    assert [row[0] for sheet in sheets for row in sheet[1:]] == list(range(count))
