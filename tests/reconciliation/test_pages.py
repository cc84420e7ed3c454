import io

from models.ledger import Book
from models.reconciliation import Run
from models.users import StaffRole

PAGE = "/admin/reconciliation"


def upload(client, content, **options):
    return client.submit(PAGE, "Upload and compare", file=(io.BytesIO(content.encode()), "laporan.csv"), **options)


def test_an_upload_is_read_by_a_worker_and_its_findings_are_shown(world, provider, reconciler, sign_in, confirm_all):
    deposit, client = world.deposit(), sign_in(world.staff)
    waiting = upload(client, reconciler.export(provider).replace("5000000", "4000000"))
    assert "Checking" in waiting.words and world.book(Book.PROVIDER_FEES) == 0
    world.run_jobs("reconciliation")
    words = client.visit(waiting.path).words
    assert "The amounts differ" in words and deposit.reference in words
    assert "once a colleague has checked them" in words and world.book(Book.PROVIDER_FEES) == 0
    confirm_all()
    world.run_jobs("reconciliation")
    assert world.book(Book.PROVIDER_FEES) < 0 and [run.gzipped_file for run in world.all(Run)] == [None, None]
    assert len(world.open_items()) == 1


def test_a_file_that_is_no_report_says_so(world, reconciler, sign_in):
    client = sign_in(world.staff)
    assert "The file is empty" in upload(client, "", expect=422).words
    path = upload(client, "name,age\nContoh,3\n").path
    world.run_jobs("reconciliation")
    assert "not a settlement report" in client.visit(path).words


def test_run_now_starts_each_check_once(world, reconciler, sign_in):
    client = sign_in(world.staff)
    client.submit(PAGE, "Run now"), client.submit(PAGE, "Run now")
    assert len(world.all(Run)) == 7
    world.run_jobs("sweep", "reconciliation")
    assert client.visit(PAGE).words.count("Nothing to review") == 6


def test_support_only_reads(world, sign_in):
    client = sign_in(world.new_staff(StaffRole.SUPPORT))
    assert "Run now" not in client.visit(PAGE).words
    assert [client.forge(f"{PAGE}/{action}").status_code for action in ("run", "upload")] == [403, 403]
