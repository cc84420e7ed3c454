from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from babel.numbers import format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st

from cashier.gateways.fields import WIB
from cashier.gateways.provider import UnreadableReport
from cashier.gateways.registry import report_readers
from cashier.gateways.report_cells import Amounts

VERSION_2 = "Status|Type|Currency|Amount|Total Fee|Total VAT|Reference|Transaction ID|Product ID|Timestamp - Created"
VERSION_0 = VERSION_2.replace("Total ", "").replace("Product", "Payment")
BALANCE = "Product ID|Transaction ID|Transaction Type|Line Type|Reference|Amount|Debit or Credit|Time Zone|Created Date"
OLD_DASHBOARD = "Order ID|Amount|Transaction status|Transaction Time"
AT = "2027-01-05T02:15:00Z"


def read(provider, *rows):
    return list(report_readers()[provider](enumerate((row.split("|") for row in rows), start=1)))


def facts(lines):
    return [(line.kind, line.subject_id, line.amount_idr) for line in lines]


def old_dashboard_row(amount="750000", time=AT):
    return f"7K2M9QX4AB|{amount}|Settlement|{time}"


@pytest.mark.parametrize("header", [VERSION_2, VERSION_0, VERSION_2.upper().replace(" ", "_")])
def test_xendit_transactions_give_each_fact_once(header):
    lines = read(
        "xendit",
        "Laporan Januari",
        "",
        header,
        f"SUCCESS|PAYMENT|IDR|750000|4000|440|R1|txn_1|py-a|{AT}",
        f"REVERSED|PAYMENT|IDR|20000|||R2|txn_2|b|{AT}",
        f"PENDING|DISBURSEMENT|IDR|30000|||R3|txn_3|po-c|{AT}",
        f"REVERSED|DISBURSEMENT|IDR|40000|0|0|R4|txn_4|d|{AT}",
        "|||",
        header,
        f"SUCCESS|PAYMENT|USD|5|0|0|R5|txn_5|e|{AT}",
        f"SUCCESS|ADJUSTMENT_DEDUCT|IDR|600|0|0||txn_6||{AT}",
        f"SUCCESS|WITHDRAWAL|IDR|700|0|0||txn_7||{AT}",
        "Total|||841305",
    )
    assert facts(lines) == [
        ("payment", "a", 750_000),
        ("fee", "a", 4000),
        ("vat", "a", 440),
        ("payment", "b", 20_000),
        ("payment_reversal", "b", 20_000),
        ("payout", "po-d", 40_000),
        ("payout_return", "po-d", 40_000),
        ("other", "6", -600),
        ("sweep", "7", 700),
    ]
    assert (lines[0].row_number, lines[0].reference) == (4, "R1")


def test_xendit_balance_history_names_facts_as_the_transactions_report_does():
    rows = [
        "a|1|VA_PAYMENT|TRANSACTION|R1|750000|CREDIT",
        "a|1|VA_PAYMENT|FEE|R1|4000|DEBIT",
        "a|1|VA_PAYMENT|VAT|R1|440|DEBIT",
        "a|1|VA_PAYMENT|TRANSACTION_REVERSAL|R1|750000|DEBIT",
        "a|1|VA_PAYMENT|FEE_REVERSAL|R1|4000|CREDIT",
        "d|4|DISBURSEMENT|TRANSACTION_REVERSAL|R4|40000|CREDIT",
        "a|8|PROCESSING_FEE_DEDUCTION|TRANSACTION||8000|DEBIT",
        "|9|BRAND_NEW|TRANSACTION||5|DEBIT",
    ]
    lines = read("xendit", BALANCE, *(f"{row}|'+0700 UTC|05 Jan 2027, 09:15:00" for row in rows))
    assert facts(lines) == [
        ("payment", "a", 750_000),
        ("fee", "a", 4000),
        ("vat", "a", 440),
        ("payment_reversal", "a", 750_000),
        ("fee", "a", -4000),
        ("payout_return", "po-d", 40_000),
        ("fee", "8", 8000),
        ("other", "9", -5),
    ]
    assert {line.at for line in lines} == {datetime(2027, 1, 5, 2, 15, tzinfo=UTC)}


def test_midtrans_exports_give_payments_under_kasir_s_reference():
    lines = read(
        "midtrans",
        "Order ID|Transaction ID|Amount|Transaction status|Transaction time|Settlement time|Mdr amount",
        f"R1-270105021500123|a|750000.00|settlement|{AT}|{AT}|4440",
        f"R2|b|20000.00|deny|{AT}|{AT}|",
        f"R3|c|30000.00|deny|{AT}||",
        f"R4|d|40000.00|Pending|{AT}||",
    )
    assert facts(lines) == [
        ("payment", "a", 750_000),
        ("fee", "a", 4440),
        ("payment", "b", 20_000),
        ("payment_reversal", "b", 20_000),
    ]
    assert lines[0].reference == "R1"


def test_an_iris_statement_gives_payouts_and_their_fees():
    rows = ["r1|Payout|500.0|debit", "r1|Payout fee|25|debit", "r1|Refund|500|credit", "|Manual|7|debit"]
    lines = read("midtrans", "reference_no|type|amount|status|created_at", *(f"{row}|{AT}" for row in rows))
    assert facts(lines) == [("payout", "r1", 500), ("fee", "r1", 25), ("payout_return", "r1", 500), ("other", "", -7)]


@pytest.mark.parametrize(
    "cell", ["750000.00", "750000,00", "750.000", "750,000", "Rp 750.000,-", "IDR 750,000.00", " 750\xa0000 "]
)
def test_an_amount_reads_the_same_however_it_is_spelled(cell):
    assert read("midtrans", OLD_DASHBOARD, old_dashboard_row(cell))[0].amount_idr == 750_000


@pytest.mark.parametrize("cell", ["", "-", "7.5E+05", "7,5E+05", "NaN", "####", "7.50.000", "(750", "0", "9" * 40])
def test_an_unreadable_amount_names_its_row(cell):
    with pytest.raises(UnreadableReport) as raised:
        read("midtrans", OLD_DASHBOARD, old_dashboard_row(), old_dashboard_row(cell))
    assert (raised.value.row_number, raised.value.column, raised.value.value) == (3, "Amount", cell)


@pytest.mark.parametrize(
    "cell",
    [
        "2027-01-05 21:15:00",
        "2027-01-05T14:15:00.000Z",
        "2027/01/05 21:15",
        "05 Jan 2027, 21:15:00",
        "5 Januari 2027 21.15 WIB",
        "Jan 5, 2027 9:15 PM",
        "05-Jan-27 21:15",
        "05/01/2027 21.15",
        "05/01/2027 21:15",
        "1/5/2027 9:15 PM",
    ],
)
def test_a_time_reads_the_same_however_it_is_spelled(cell):
    assert read("midtrans", OLD_DASHBOARD, old_dashboard_row(time=cell))[0].at == datetime(
        2027, 1, 5, 21, 15, 0, 0, WIB
    )


@pytest.mark.parametrize(("later", "month"), [("1/13/2027 9:15", 1), ("13/5/2027 9:15", 5)])
def test_a_later_row_settles_the_order_of_day_and_month(later, month):
    rows = old_dashboard_row(time="1/5/2027 9:15"), old_dashboard_row(time=later)
    assert read("midtrans", OLD_DASHBOARD, *rows)[0].at.month == month


@pytest.mark.parametrize(
    "row",
    [
        old_dashboard_row(time="1/5/2027 9:15"),
        old_dashboard_row(time=""),
        old_dashboard_row("750.000"),
        old_dashboard_row() + "|moved",
        f"1.23457E+11|750000|Settlement|{AT}",
        f"R1|750000|Unheard of|{AT}",
    ],
)
def test_an_ambiguous_row_is_refused(row):
    with pytest.raises(UnreadableReport) as raised:
        read("midtrans", OLD_DASHBOARD, old_dashboard_row("472.97"), row)
    assert raised.value.row_number == 3


@pytest.mark.parametrize("provider", report_readers())
def test_an_unknown_layout_is_refused(provider):
    with pytest.raises(UnreadableReport, match="unknown layout"):
        read(provider, "Name|Amount", "Contoh|1")


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.decimals(-(10**12), 10**12, places=2)),
    st.sampled_from(["en", "id"]),
    st.sampled_from(["0.##", "0.00", "#,##0.##", "#,##0.00", "Rp #,##0.00;(Rp #,##0.00)"]),
)
def test_amounts_survive_either_locale(amounts, locale, pattern):
    reader = Amounts()
    assert [reader.read(format_decimal(amount, pattern, locale)) for amount in amounts] == amounts


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.integers(0, 10), st.text() | st.text("0123456789 .,:/-+TZe"))
def test_any_cell_gives_sound_lines_or_an_unreadable_report(position, cell):
    cells = ["SUCCESS", "PAYMENT", "IDR", "750000", "4000", "440", "R1", "txn_1", "a", "2027-01-05 02:15", "UTC"]
    cells[position] = cell
    with suppress(UnreadableReport):
        for line in report_readers()["xendit"]([(1, [*VERSION_2.split("|"), "Timezone"]), (2, cells)]):
            assert isinstance(line.amount_idr, Decimal)
            assert line.amount_idr.is_finite()
            assert line.at.utcoffset() is not None
            assert f"{line.subject_id}{line.reference}".isprintable()


def test_a_garbled_currency_is_not_skipped_as_a_foreign_one():
    with pytest.raises(UnreadableReport, match="row 2, Currency"):
        read("xendit", VERSION_2, f"SUCCESS|PAYMENT|750000|750000|0|0|R1|txn_1|a|{AT}")
