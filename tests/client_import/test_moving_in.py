from io import BytesIO

import pytest
from flask_babel import force_locale
from xlsxwriter import Workbook

from cashier.accounts import balances
from cashier.client_import import importing, invitations
from cashier.client_import import rows as reading
from cashier.controls.policy import level_of
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.db.locks import Lock, acquire
from cashier.db.transactions import transaction
from cashier.mail import delivery, outbox
from cashier.users import verification
from cashier.withdrawals.destinations import saving
from models.accounts import Account, AccountType, Keeper, StagedFile
from models.audit import AuditEntry
from models.clients import ClientImport, MovedClient
from models.deposits import FixedVa
from models.destinations import Destination
from models.ledger import Entry
from models.mail import Mail
from models.users import User
from models.verifications import Verification
from tests.support.moving_in import EMAIL, NIK, TRADING_PASSWORD, as_csv, client_row
from tests.support.people import PASSWORD, link_in

PAGE = "/admin/clients/import"
OTHER = "dua@example.com"
BANK = {"Bank": "BCA", "Bank account": "0123456789"}
VA = {
    "VA provider": "Xendit",
    "VA bank": "BRI",
    "VA number": "1328100001",
    "VA reference": "a-1",
    "VA order id": "pr-1",
}
WHOLE = client_row(NIK=NIK, Birth_date="17-08-1990", Phone="0812 3456 7890", Fixed_rate="10.000", **BANK, **VA)


def test_a_client_arrives_whole_and_mt5_keeps_the_balance_where_it_is(world, mover):
    world.sandbox.add_logins([7001], balance=250, name="Contoh Satu")
    deals = world.sandbox.deals(7001)
    mover.load(WHOLE, client_row(EMAIL.upper(), 7002, Type="demo", Name="", Level=""))
    world.run_jobs("logins")
    customer, (live, demo) = mover.customer(), sorted(world.all(Account), key=lambda account: account.login)
    identity, (bank,), (va,) = verification.latest(customer.id), world.all(Destination), world.all(FixedVa)
    assert (customer.legal_name, customer.phone, level_of(customer).name) == (
        "Contoh Satu",
        "+6281234567890",
        "Verified",
    )
    assert (identity.state, identity.nik, identity.birth_date) == ("approved", NIK, "1990-08-17")
    assert (live.keeper, live.fixed_rate, live.password, demo.type) == (Keeper.MT5, 10_000, TRADING_PASSWORD, "DEMO")
    assert (bank.state, bank.number, bank.holder_name) == ("approved", "0123456789", "Contoh Satu")
    assert (va.account_id, va.method, va.code, va.fixed_rate) == (live.id, "va-bri", "1328100001", 10_000)
    balances.ask_for_reading(live)
    world.run_jobs("balances")
    assert (live.mt5_balance, world.sandbox.deals(7001), world.all(Entry), world.all(Mail)) == (250, deals, [], [])


def test_a_new_client_gets_the_identity_that_a_registered_one_gets(world, mover):
    registered = world.new_customer(verified=False)
    password = registered.password
    output = mover.load(client_row(NIK=NIK), client_row(registered.email, 7002, NIK=NIK))
    names = [column.name for column in Verification.__table__.c if not column.name.endswith(("id", "_at"))]
    one, two = ({name: getattr(row, name) for name in (*names, "level_id")} for row in world.all(Verification))
    assert (one, registered.password) == (two, password)
    assert "the same NIK" in output


def test_an_import_gives_way_to_another_import_but_not_to_a_server_being_saved(app, world, mover):
    with transaction():
        acquire(Lock.CLIENT_IMPORT)
        with app.app_context(), pytest.raises(Refused, match="Another customer import"), force_locale("en"):
            importing.load(reading.read(BytesIO(as_csv(WHOLE))), "clients.csv", now(), invite=False)
    with transaction():
        acquire(Lock.SERVERS)
        with app.app_context():  # another session, as another process would have
            importing.load(reading.read(BytesIO(as_csv(WHOLE))), "clients.csv", now(), invite=False)
    assert mover.customer().legal_name == "Contoh Satu"


def test_a_dry_run_adds_nothing(world, mover):
    assert "Would add: clients 1, logins 1, banks 1, fixed VAs 1" in mover.load(WHOLE, options=["--dry-run"])
    assert world.all(User) == world.all(ClientImport) == []


def test_an_extra_login_and_its_va_are_reported_and_the_report_is_kept(world, mover, sign_in):
    mover.load(client_row(), client_row(login=7002, **VA))
    assert ([account.login for account in world.all(Account)], world.all(FixedVa)) == (["7001"], [])
    (record,) = world.all(ClientImport)
    for report in (mover.run("report"), sign_in(world.staff).visit(f"{PAGE}/{record.id}").words):
        assert "LIVE 7002@Kasir-Live" in report
        assert "Fixed VA not imported" in report


def test_an_mt4_login_starts_at_zero_and_the_report_says_so(world, mover):
    assert "starts at zero: 1" in mover.load(client_row(MT="MT4", Balance="900"))
    assert [(account.keeper, account.balance) for account in world.all(Account)] == [(Keeper.KASIR, 0)]


def test_a_repeat_undoes_nothing_that_has_changed_since(world, mover):
    rows = WHOLE, client_row(login=7002, Type="DEMO")
    mover.load(*rows)
    customer, (va,), (bank,) = mover.customer(), world.all(FixedVa), world.all(Destination)
    (demo,), counts_from = world.all(Account, Account.type == AccountType.DEMO), va.counts_from
    saving.remove(customer, bank.id)
    world.change(customer, email=OTHER, level_id=None, phone=None)
    world.change(va.account, login="7009", active=False)
    world.change(demo, deleted_at=now())
    world.change(va, retired_at=now())
    assert "Added: clients 0, logins 0, banks 0, fixed VAs 0. Moved in before: 1" in mover.load(*rows)
    assert [len(world.all(model)) for model in (User, Account, Destination, FixedVa, Verification)] == [1, 2, 1, 1, 1]
    assert (customer.email, customer.level, customer.phone, va.counts_from) == (OTHER, None, None, counts_from)


def test_a_later_file_adds_to_a_client(world, mover):
    mover.load(client_row(login=None))
    waiting = world.add(Account(customer=mover.customer(), type=AccountType.LIVE))
    mover.load(WHOLE)
    assert (waiting.login, [va.account_id for va in world.all(FixedVa)]) == ("7001", [waiting.id])
    assert [moved.live_login for moved in world.all(MovedClient)] == ["7001@Kasir-Live"]


@pytest.mark.parametrize(
    ("cells", "error"),
    [
        ({"NIK": "3,17101E+15"}, "NIK: A spreadsheet has rounded"),
        ({"NIK": "3171011708900000"}, "NIK: A spreadsheet has rounded"),
        ({"Level": TRADING_PASSWORD}, "Level: Use one of: Basic, Verified"),
        ({"Level": ""}, "Level: Every customer needs"),
        ({"Server": "Kasir-Lvie"}, "Server: Kasir has no server"),
        ({"Login": 7001}, "Login: Row 2 has this login"),
        ({"Email": EMAIL, "Name": "Contoh Dua"}, "Name: An earlier row"),
        ({"Rate mode": "fixed"}, "Fixed rate: This cell is empty"),
        ({"Fixed rate": "10"}, "Fixed rate: That rate is implausible"),
        ({"Bank": "BCA", "Bank account": "123456789"}, "Bank account: A BCA account number has 10"),
        (BANK | {"Bank holder": "Demo Trader"}, "Bank holder: This bank account is not"),
        (VA, "VA number: Row 2 has this virtual account"),
        (VA | {"VA number": "1328100002"}, "VA reference: Row 2 has this virtual account"),
    ],
)
def test_one_bad_cell_is_named_and_stops_the_whole_file(world, mover, cells, error):
    assert f"Row 3, {error}" in mover.load(WHOLE, client_row(OTHER, 7002) | cells, exit_code=1)
    assert world.all(User) == []


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        *[("VA number", "1328100001.0"), ("VA reference", "4711.0"), ("Bank account", "123456789.0")],
        *[("Phone", "81234567890.0"), ("NIK", f"{NIK[:-1]}.0"), ("VA biller code", "70012,00")],
    ],
)
def test_a_spreadsheets_zero_decimals_never_become_digits(world, mover, column, cell):
    assert f"Row 2, {column}: This number ends in decimals" in mover.load(WHOLE | {column: cell}, exit_code=1)


def test_zero_decimals_are_dropped_where_they_cannot_be_digits(world, mover):
    mover.load(client_row(login="7001.0", MT="5.0", Leverage="100.0", Fixed_rate="10000.0"))
    (live,) = world.all(Account)
    assert (live.login, live.mt_version, live.leverage, live.fixed_rate) == ("7001", 5, 100, 10_000)


def test_niks_that_a_spreadsheet_kept_as_numbers_are_errors(world, mover):
    rounded = [client_row(f"c{n}@example.com", None, NIK=f"31710117089000{n}0") for n in range(1, 6)]
    assert "Row 6, NIK: A spreadsheet has rounded" in mover.load(*rounded, exit_code=1)
    row = client_row(NIK=int(NIK))
    with Workbook(mover.path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, row)
        sheet.write_row(1, 0, row.values())
    assert "Row 2, NIK: A spreadsheet has rounded" in mover.run("import", str(mover.path), exit_code=1)


def test_staff_other_names_and_logins_that_are_taken_are_errors(world, mover):
    pooled = world.add(Account(type=AccountType.LIVE, server=world.server, login="7003"))
    output = mover.load(
        client_row(world.staff.email),
        client_row(world.customer.email, 7002, Name="Contoh Dua"),
        client_row(login=pooled.login),
        client_row(OTHER, world.account.login),
        exit_code=1,
    )
    for error in (
        "2, Email: This address belongs",
        "3, Name:",
        "4, Login: This login is in",
        "5, Login: This login bel",
    ):
        assert f"Row {error}" in output
    assert (world.staff.legal_name, world.all(MovedClient)) == (None, [])


def test_whoever_registered_the_address_without_confirming_it_cannot_sign_in(world, mover, client, sent_mail):
    client.submit("/register", email=EMAIL, password=PASSWORD)
    confirmation = link_in(sent_mail(EMAIL)[0])
    mover.load(WHOLE)
    client.visit(confirmation)
    assert (mover.customer().password, mover.customer().confirmed_at) == (None, None)
    assert "is wrong" in client.submit("/login", email=EMAIL, password=PASSWORD, expect=422).words


def test_an_invitation_goes_once_when_asked_for_and_its_link_signs_the_client_up(world, mover, client, sent_mail):
    mover.load(WHOLE)
    world.run_jobs("invitations")
    assert sent_mail() == []
    for _ in range(2):
        mover.load(WHOLE, options=["--invite"])
        mover.run("invite")
        world.run_jobs("invitations")
    (row,) = world.all(Mail)
    assert (row.context, row.secret_context) == ({}, None)  # no link yet, so none can expire in the outbox
    (invitation,) = sent_mail()
    client.submit(link_in(invitation), password=PASSWORD, password_confirm=PASSWORD)
    assert client.submit("/login", email=EMAIL, password=PASSWORD).path == "/forex/dashboard"


def test_invitations_never_fill_the_outbox_ahead_of_other_mail(world, mover, sent_mail, monkeypatch):
    monkeypatch.setattr(invitations, "MOST_IN_OUTBOX", 2)
    mover.load(*(client_row(f"c{number}@example.com", None) for number in range(5)))
    assert "queued: 5" in mover.run("invite")
    world.run_jobs("invitations")
    customer = world.new_customer()
    with transaction():
        outbox.queue(customer.id, "verification_approved")
    delivery.send_due()
    assert (len(world.sandbox.mail()), len(world.sandbox.mail(customer.email))) == (3, 1)
    world.run_until(lambda: len(sent_mail()) == 6, "invitations")


def upload(world, client, content, **fields):
    page = client.submit(PAGE, "Preview the import", file=(BytesIO(content), "clients.csv"), **fields)
    world.run_jobs("client_imports", rounds=1)
    return client.visit(page.path)


def test_the_page_previews_and_then_imports_on_a_worker(world, mover, sign_in):
    client = sign_in(world.staff)
    preview = upload(world, client, as_csv(WHOLE))
    assert ("LIVE 7001@Kasir-Live" in preview.words, world.all(Account)) == (True, [])
    for _ in range(2):
        client.submit(preview, "Import these customers", invite="y")
    world.run_jobs("client_imports", "invitations")
    assert (len(world.all(Account)), len(world.all(Mail, Mail.user_id == mover.customer().id))) == (1, 1)
    kept = str([preview.text, world.all(ClientImport)[0].report, [entry.details for entry in world.all(AuditEntry)]])
    assert (NIK in kept, TRADING_PASSWORD in kept, world.all(StagedFile)) == (False, False, [])


def test_the_page_names_what_is_wrong(world, sign_in):
    client = sign_in(world.staff)
    assert "A NIK has 16 digits" in upload(world, client, as_csv(client_row(NIK="123"))).words
    assert "columns are missing: Email" in upload(world, client, b"Name\nContoh Satu\n").words
    file = (BytesIO(as_csv(WHOLE)), "clients.csv")
    assert (
        "Type the cut-over" in client.submit(PAGE, "Preview the import", file=file, cut_over="soon", expect=422).words
    )
    assert world.all(StagedFile) == []
    sign_in(world.new_staff("finance")).visit(PAGE, expect=403)
