import subprocess
import sys
from io import BytesIO

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import text

from cashier.account_admin import closing, pool_import
from cashier.accounts.logins import read_login
from cashier.accounts.provisioning import ensure_accounts
from cashier.core.errors import Refused
from models.accounts import Account, AccountType, StagedFile
from models.base import db
from models.servers import Server

POOL = "/admin/forex/pool"
HEADER = "Login,Server,Password,MT,Type,Leverage\n"
CLEAN = HEADER + "00123,Other-Live,Secret#1,5,LIVE,1:100\n456,Other-Live,Secret#2,4,DEMO,500\n"
PARSED = [("00123", "Secret#1", 5, "LIVE", 100), ("456", "Secret#2", 4, "DEMO", 500)]


def preview(content, default_type=None):
    return pool_import.preview(BytesIO(content if isinstance(content, bytes) else content.encode()), default_type)


def values(rows):
    return [(row.login, row.password, row.mt_version, row.type, row.leverage) for row in rows]


def workbook():
    file = BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER.strip().split(","))
        sheet.write_row(1, 0, ["00123", "Other-Live", "Secret#1", 5, "LIVE", "1:100"])
        sheet.write_row(2, 0, [456, "Other-Live", "Secret#2", 4, "DEMO", 500])
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN + CLEAN,
        (
            "New stock\r\n\r\naccountId;BROKER;password;mt;type;leverage\r\n"
            "'00123;Other-Live;Secret#1;MT5;real;100\r\n456.0;other-live;Secret#2;4.0;Demo;1:500\r\n"
        ),
        pytest.param(workbook(), id="xlsx"),
    ],
)
def test_files_as_people_save_them_read_alike(app, content):
    found = preview(content)
    assert (values(found.logins), found.new_servers, found.faults.found) == (PARSED, ["Other-Live"], [])


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(1, 10**12), st.sampled_from(["{}", "{}.0", "{:,}", "{:,}.00", "'{}"]), st.booleans())
def test_a_login_survives_a_spreadsheets_number_formats(number, spelling, is_indonesian):
    spelled = spelling.format(number)
    assert read_login(spelled.translate(str.maketrans(",.", ".,")) if is_indonesian else spelled) == str(number)


def test_errors_name_their_row_and_column_and_stop_the_whole_file(world):
    found = preview(CLEAN + "1.2E+11,Other-Live,,6,LIVE,1\n456,Other-Live,Another#3,4,DEMO,500\n")
    places = [(fault.row, fault.column) for fault in found.faults.in_order()]
    assert places == [(4, "Login"), (4, "Password"), (4, "MT"), (5, "Login")]
    with pytest.raises(Refused):
        pool_import.load(found, None)
    assert (world.all(Account), len(world.all(Server))) == ([], 1)


def test_the_type_is_never_guessed(app):
    content = "Login,Server,Password\n1,Other-Live,Secret#1\n"
    with pytest.raises(Refused, match="missing: Type"):
        preview(content)
    assert values(preview(content, AccountType.DEMO).logins) == [("1", "Secret#1", 5, "DEMO", 1)]


def test_a_repeat_adds_nothing_even_after_an_owner_has_left(world):
    stale = preview(CLEAN)
    assert pool_import.load(preview(CLEAN), None) == 2
    assert pool_import.load(stale, None) == 0
    live = ensure_accounts(world.new_customer())[AccountType.LIVE]
    closing.delete(live.id, live.customer_id, world.staff, "Left")
    assert pool_import.load(preview(CLEAN), None) == 0
    assert "already has this login as DEMO" in preview(CLEAN.replace("DEMO", "LIVE")).faults.found[0].message


def test_the_browser_previews_without_passwords_and_then_imports(world, sign_in):
    client = sign_in(world.staff)
    page = client.submit(POOL, "Preview the import", file=(BytesIO(CLEAN.encode()), "stock.csv"))
    assert "New servers: Other-Live" in page.words
    assert "Secret#" not in page.text
    assert b"Secret#" not in db.session.scalar(text("SELECT content FROM staged_files"))
    assert not world.all(Account)
    sign_in(world.second_staff).forge(page.page.select_one("main form")["action"], expect=409)
    client.submit(page, "Add to the pool")
    assert (values(world.all(Account)), world.all(StagedFile)) == (PARSED, [])
    client.submit(page, "Add to the pool", expect=409)


def test_an_upload_never_touches_the_disk(world, sign_in, monkeypatch):
    monkeypatch.setattr("werkzeug.formparser.SpooledTemporaryFile", lambda *_, **__: pytest.fail("spooled"))
    sign_in(world.staff).submit(POOL, "Preview the import", file=(BytesIO(CLEAN.encode()), "stock.csv"))


@pytest.mark.parametrize("content", [b"", b"\xff\xfe\x00", HEADER.encode(), (HEADER + "x,y,z,5,LIVE,1").encode()])
def test_a_bad_file_gets_a_message(world, sign_in, content):
    page = sign_in(world.staff).submit(POOL, "Preview the import", file=(BytesIO(content), "stock.csv"), expect=422)
    assert page.page.select("[role=alert]")


def test_the_command_prints_rows_without_passwords_and_imports_them(world, environment, tmp_path):
    (tmp_path / "stock.csv").write_text(CLEAN)

    def run(*options):
        command = [sys.executable, "-m", "app", "pool", "import", tmp_path / "stock.csv", *options]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout

    printed = run("--dry-run")
    assert "00123\tOther-Live\t5\tLIVE\t1:100\tnew" in printed
    assert "Secret#" not in printed
    assert not world.all(Account)
    assert "Added 2." in run()
    assert values(world.all(Account)) == PARSED
