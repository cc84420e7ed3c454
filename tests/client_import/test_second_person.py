from datetime import timedelta
from io import BytesIO

import pytest

from cashier.account_admin import uploads
from cashier.core.errors import Refused
from cashier.core.times import now
from cashier.proposals import deciding
from models.accounts import Account, StagedFile
from models.clients import ClientImport, MovedClient
from models.destinations import Destination
from tests.support.moving_in import NIK, TRADING_PASSWORD, as_csv, client_row
from tests.support.proposals import LIST, waiting

ROWS = [
    client_row(NIK=NIK, Fix_Rate="12.345", Bank="BCA", Bank_account="0123456789", Cabang="Bandung"),
    *(client_row(f"c{number}@example.com", None) for number in range(25)),
]


def started(world, sign_in, button="Propose this import"):
    client = sign_in(world.staff)
    page = client.submit("/admin/clients/import", "Preview the import", file=(BytesIO(as_csv(*ROWS)), "clients.csv"))
    world.run_jobs("client_imports")
    client.submit(page.path, button)
    world.run_jobs("client_imports")
    return page.path


def test_an_import_by_page_waits_for_a_second_person_who_sees_all_of_it(trading, sign_in, confirm_all):
    world, path = trading, started(trading, sign_in)
    (proposal,), finance = waiting(world), world.new_staff("finance")
    with pytest.raises(Refused):
        deciding.confirm(proposal.id, world.staff)
    assert world.all(MovedClient) == []

    second = sign_in(finance)
    assert "345/USD" in second.visit(LIST).words
    for words in ("Ignored columns: Cabang", "Fix Rate Read as Fixed rate", "does not list"):
        assert words in second.visit(path).words
    whole = second.get(f"{path}/list").text
    assert ("c24@example.com" in whole, NIK in whole, TRADING_PASSWORD in whole) == (True, False, False)

    confirm_all(finance)
    world.run_jobs("client_imports")
    (bank,) = world.all(Destination, Destination.number == "0123456789")
    assert (len(world.all(MovedClient)), bank.approved_by_id, world.all(StagedFile)) == (26, None, [])


def test_an_administrator_who_sets_up_alone_imports_once_and_is_recorded(world, sign_in):
    started(world, sign_in, "Import these customers")
    (bank,), (account,) = world.all(Destination), world.all(Account)
    assert (bank.approved_by_id, account.set_up_by_id) == (world.staff.id, world.staff.id)
    started(world, sign_in)
    assert len(waiting(world)) == 1


@pytest.mark.parametrize("change", ["file", "plan"])
def test_nothing_is_imported_if_the_file_or_the_plan_has_changed(trading, sign_in, confirm_all, change):
    world, path = trading, started(trading, sign_in)
    if change == "file":
        (staged,) = world.all(StagedFile, StagedFile.id == world.all(ClientImport)[0].staged_id)
        world.change(staged, content=as_csv(*ROWS).replace(TRADING_PASSWORD.encode(), b"Lain#4567"))
    else:
        world.change(world.new_customer(verified=False), email="c24@example.com")
    confirm_all()
    world.run_jobs("client_imports")
    assert "no longer do what its preview showed" in sign_in(world.staff).visit(path).words
    assert world.all(MovedClient) == []


def test_a_proposed_file_outlasts_the_hour_and_its_proposal_lapses_after_a_day(trading, sign_in, confirm_all):
    world, path = trading, started(trading, sign_in)
    for staged in world.all(StagedFile):
        world.change(staged, created_at=now() - timedelta(hours=2))
    uploads.discard_expired()
    assert len(world.all(StagedFile)) == 2
    world.change(waiting(world)[0], created_at=now() - timedelta(hours=25))
    assert "more than a day" in confirm_all()
    assert "declined, or has lapsed" in sign_in(world.staff).visit(path).words
