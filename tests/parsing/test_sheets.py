import csv
import sys
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from io import BytesIO, StringIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from cashier.core.errors import Refused
from cashier.parsing.records import Column, Faults, Records
from cashier.parsing.sheets import Limits, read_rows

COLUMNS = [
    Column("login", str, ["Account ID"]),
    Column("name", str, ["Nama"]),
    Column("leverage", str, required=False, default="", may_be="ungkit"),
]
seeded = settings(derandomize=True, deadline=None)


def table(data, **limits):
    faults = Faults()
    rows = list(Records(BytesIO(data), COLUMNS, faults, Limits(**limits)))
    assert not faults.found
    return rows


def workbook(cells):
    """An xlsx file from {"A1": value} or {"A1": (value, number format)}, behind a hidden sheet."""
    output = BytesIO()
    with xlsxwriter.Workbook(output, {"in_memory": True}) as book:
        hidden, sheet = book.add_worksheet(), book.add_worksheet()
        hidden.write("A1", "hidden")
        sheet.activate()
        hidden.hide()
        for place, cell in cells.items():
            value, number_format = cell if isinstance(cell, tuple) else (cell, "General")
            sheet.write(place, value, book.add_format({"num_format": number_format}))
    return output.getvalue()


def sheets(**rows_by_name):
    output = BytesIO()
    with xlsxwriter.Workbook(output, {"in_memory": True}) as book:
        for name, rows in rows_by_name.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return output.getvalue()


def rewritten(data, old, new):
    output = BytesIO()
    with ZipFile(BytesIO(data)) as original, ZipFile(output, "w", ZIP_DEFLATED) as copy:
        assert any(old in original.read(name) for name in original.namelist())
        for name in original.namelist():
            copy.writestr(name, original.read(name).replace(old, new))
    return output.getvalue()


@pytest.mark.parametrize(
    ("text", "row_number"),
    [
        ('Login,Name\n007,"Contoh, S.E., M.M."', 2),
        ("\ufeffaccount_id;NAMA (KTP)\r\n007;Contoh, S.E., M.M.\r\n;\r\n", 2),
        ("Clients, January, final\n\nName\tNote\tLogin\n Contoh, S.E., M.M. \t\t007", 4),
        ("sep=|\rLogin|Name|Leverage\r007|Contoh, S.E., M.M.\rLogin|Name|Leverage", 3),
    ],
)
def test_a_csv_file_gives_the_same_table_however_it_was_saved(text, row_number):
    assert table(text.encode()) == [(row_number, {"login": "007", "name": "Contoh, S.E., M.M.", "leverage": ""})]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["Ma’ruf", "Contoh – Satu", "André"])
@pytest.mark.parametrize("plain_rows", [0, 20_000])
def test_excels_encodings_are_read_wherever_the_one_unusual_character_is(encoding, name, plain_rows):
    text = "Login\tName\r\n" + "1\tContoh\r\n" * plain_rows + f"2\t{name}\r\n"
    assert table(text.encode(encoding))[-1][1]["name"] == name


@seeded
@given(st.text("aZ9#$%&*!@–’é€£", min_size=1), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_a_unicode_file_never_changes_a_password(password, encoding):
    assert list(read_rows(BytesIO(f"Login,Password\n1,{password}\n".encode(encoding))))[1] == (2, ["1", password])


def test_the_sheet_with_the_table_is_read_and_not_the_notes_around_it():
    notes = [["How to fill this in"], ["Login", "The account's number"], ["Name", "As on the KTP"]]
    data = sheets(Notes=notes, Data=[["Login", "Name"], ["007", "Contoh"]], Lists=[["DEMO"], ["LIVE"]])
    assert table(data) == [(2, {"login": "007", "name": "Contoh", "leverage": ""})]


def test_an_xls_workbook_is_read():
    data = (Path(__file__).parent / "logins.xls").read_bytes()
    assert table(data) == [(2, {"login": "100001", "name": "Ma’ruf", "leverage": "02:40:00"})]


def test_an_html_table_is_read_with_its_merged_cells_in_place():
    page = """<html><style>td { color: red }</style><table><tr><th colspan=3>Clients
        <tr><th>Branch</th><th>Login</th><th>Name</th></tr>
        <tr><td rowspan="2">Jakarta</td><td>007</td><td><b>Ma&#39;ruf</b><br>Satu&nbsp;</td></tr>
        <tr><td>008<td>Dua</table></html>"""
    assert [(number, row["login"], row["name"]) for number, row in table(page.encode())] == [
        (3, "007", "Ma'ruf Satu"),
        (4, "008", "Dua"),
    ]


def test_dashes_are_blank_and_numbered_empty_rows_and_totals_are_skipped():
    data = b'No,Login,Name,Leverage\n1,="007",Contoh,-\n2,"=""008""",Dua,N/A\n3,,,\n4,-,-,-\nTotal,2,,'
    assert [tuple(row.values()) for _, row in table(data)] == [("007", "Contoh", ""), ("008", "Dua", "")]


def test_a_spreadsheets_error_is_a_fault_in_any_column_and_ignored_columns_are_listed():
    faults = Faults()
    records = Records(BytesIO(b"No,Account ID,Nama\n1,#REF!,#NAME?\n2,7,#1"), COLUMNS, faults, Limits())
    assert [number for number, _ in records] == [3]
    assert [(fault.row, fault.column) for fault in faults.found] == [(2, "login"), (2, "name")]
    assert records.file_columns == [("No", None), ("Account ID", "login"), ("Nama", "name")]


def test_a_workbook_keeps_the_row_numbers_that_a_spreadsheet_shows():
    data = workbook({"B3": "Clients", "B5": "Login", "C5": "Name", "B7": 100001, "C7": "Contoh"})
    assert table(data) == [(7, {"login": "100001", "name": "Contoh", "leverage": ""})]


def test_workbook_cells_become_text_that_the_field_readers_cannot_misread():
    cells = {
        "007": "007",
        "0.3": 0.1 + 0.2,
        "1.2340": 1.234,
        "0.00000001": 1e-8,
        "3.17101570890000E+15": 3171015708900001,
        "1990-08-17": (date(1990, 8, 17), "dd/mm/yyyy"),
        "2025-03-03 14:30:00": (datetime.fromisoformat("2025-03-03 14:30"), "dd/mm/yyyy hh:mm"),
        "02:40:00": (time(2, 40), "h:mm"),
        "34:20:00": (timedelta(hours=1, minutes=2000), "[h]:mm:ss"),
    }
    data = workbook({f"A{row}": cell for row, cell in enumerate(cells.values(), start=1)})
    assert [text for _, (text,) in read_rows(BytesIO(data))] == list(cells)


def test_a_failed_formula_does_not_pass_for_an_empty_cell():
    data = rewritten(workbook({"A1": 7}), b"><v>7</v>", b' t="e"><v>#N/A</v>')
    assert list(read_rows(BytesIO(data))) == [(1, ["#N/A"])]


@pytest.mark.parametrize(
    ("data", "limits", "reason"),
    [
        (b"\n,,\n", {}, "empty"),
        (b"Login,Note\n1,x", {}, "missing: name"),
        (b"Login,Name,Account ID\n", {}, "“Login” and “Account ID”"),
        (b"Login,Name\n1,Contoh, S.E.", {}, "Row 2 has more cells"),
        (b'Login,Name\n1,"Contoh\n2,Dua\n', {}, "Row 2 has a quotation mark"),
        (b"Login,Name,Faktor ungkit\n1,Contoh,100", {}, "“Faktor ungkit” may be the column “leverage”"),
        (b"%PDF-1.7", {}, "This is a PDF"),
        (b"<?xml version='1.0'?><Workbook><Row/></Workbook>", {}, "XML file with no table"),
        (b"<table><tr><td colspan=99999>x", {}, "too wide"),
        (b"\xd0\xcf\x11\xe0 cut short", {}, "cannot be read"),
        (sheets(Live=[["Login", "Name"]], Demo=[["Login", "Name"]]), {}, "“Live” and “Demo” both hold"),
        (sheets(Notes=[["Fill this in"]], Data=[["Login", "Note"]]), {}, "missing: name"),
        ("Login,Name".encode("utf-16-le"), {}, "CSV UTF-8"),
        (b"PK\x03\x04 cut short", {}, "cannot be read"),
        (b"Login,Name" + b"\n" * 20, {"max_rows": 10}, "more than 10 rows"),
        (b"Login,Name\n" + b'"\n",' * 50, {"max_row_characters": 99}, "Row 2 is longer than 99"),
        (b"x" * 1_000_001, {"max_csv_bytes": 1_000_000}, "larger than 1 MB"),
        (workbook({"A1": "Login", "XFD1048576": "x"}), {}, "spans more than"),
        (rewritten(workbook({"A1": "word"}), b"word", b" " * 2_000_000), {"max_unpacked_bytes": 10**6}, "unpacks"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_file_is_refused_with_the_reason(data, limits, reason):
    with pytest.raises(Refused, match=reason):
        table(data, **limits)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory limit")
def test_a_small_workbook_that_hides_its_size_cannot_exhaust_memory():
    far_cell = rewritten(workbook({"A1": "Login", "XFD1048576": "x"}), b"A1:XFD1048576", b"A1")
    nearer_cell = rewritten(workbook({"A1": "Login", "Z1048576": "x"}), b"A1:Z1048576", b"A1")
    repeated_text = rewritten(workbook({f"A{row}": "word" for row in range(1, 1000)}), b"word", b"x" * 10**6)
    for data in (far_cell, nearer_cell, repeated_text):
        with pytest.raises(Refused, match="too much text, or spans"):
            table(data)


@pytest.mark.parametrize(
    "data", [b"a,b\n" * 9, workbook({f"A{row}": "x" * 99 for row in range(1, 2000)})], ids=["csv", "xlsx"]
)
def test_a_reader_that_stops_early_leaves_the_file_open(data):
    file = BytesIO(data)
    rows = read_rows(file)
    next(rows)
    rows.close()
    assert not file.closed


@seeded
@given(st.lists(st.tuples(*[st.text('aé0,;|"\t\n ').map(lambda text: f"<{text}>")] * 2)), st.sampled_from(",;\t|"))
def test_whatever_is_written_as_csv_reads_back(rows, separator):
    output = StringIO()
    csv.writer(output, delimiter=separator).writerows([("Login", "Name"), *rows])
    assert [(row["login"], row["name"]) for _, row in table(output.getvalue().encode())] == rows


@seeded
@given(st.binary() | st.text('sep=,;"\r\n a\0').map(str.encode))
def test_any_bytes_are_refused_or_give_rows_that_hold_something(data):
    with suppress(Refused):
        assert all(any(cells) for _, cells in read_rows(BytesIO(data)))
