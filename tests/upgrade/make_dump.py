"""Makes `released/`: the demo's database as commit d305f1f left it, with open work of every kind.

It imports that commit's modules, so run it with that commit's Python:

    git worktree add ../released d305f1f && make -C ../released translations
    ../released/.venv/bin/python tests/upgrade/make_dump.py
"""

import gzip
import io
import json
import re
import subprocess
import tempfile
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import psycopg
from cashier.database import transaction
from cashier.policy import denomination
from cashier.servers import close_pools
from cashier.times import now
from PIL import Image

from bench.inside import app_on
from cashier import providers, webhooks
from cashier.bank_transfers import booking
from cashier.investments import results
from cashier.remedies import applying
from cashier.remedies.offers import Remedy
from cashier.withdrawals import approval, by_hand
from models.bank_transfers import BankTransfer
from models.base import db
from models.investments import Investment
from models.policy import FIAT_USD
from models.reviews import ReviewItem
from models.users import User
from models.verifications import Verification
from sandbox.control import SandboxControl
from sandbox.demo.seed import movements as do
from sandbox.demo.seed.passing_time import Calendar
from sandbox.demo.seed.scene import Scene, run_jobs
from sandbox.demo.stack import Stack

FOLDER = Path(__file__).parent / "released"
# They protect only the sample data in the dump.
SETTINGS = {"SECRET_KEY": "sample-secret-" * 4, "ENCRYPTION_KEYS": "sample-encryption-" * 4}


def leave_open_work(scene):
    """Return the references of the open work. The seed has already proposed an adjustment."""

    def newest(model, **where):
        return db.session.query(model).filter_by(**where).order_by(model.id.desc()).first()

    def pay_unread(reference):
        receipt = scene.sandbox.pay(reference, deliveries=0)
        webhooks.store(providers.gateways()[receipt.provider], receipt.webhook.headers, receipt.webhook.body.encode())

    finance, work = scene.finance, {}
    with transaction():
        denomination(FIAT_USD).second_approval_above = Decimal(100)

    do.invest(scene, 7, principal=40, days=14)
    scene.calendar.let_pass(timedelta(days=14, minutes=1))
    run_jobs("jisdor")
    investment = newest(Investment)
    results.record(investment.id, Decimal("2.50"), "Sample statement", finance)
    work["investment"] = investment.reference

    do.prefer("xendit", providers.PAYOUT)
    names = ("sent", "approved", "by_hand", "in_doubt", "first_approval")
    asks = zip(names, (5, 6, 7, 8, 10), (20, 30, 40, 50, 120), strict=True)
    withdrawals = {name: do.ask_to_withdraw(scene, number, amount) for name, number, amount in asks}
    work |= {name: withdrawal.reference for name, withdrawal in withdrawals.items()}
    approval.approve(withdrawals["sent"].id, finance)
    run_jobs("payouts")
    approval.approve(withdrawals["approved"].id, finance)
    approval.approve(withdrawals["first_approval"].id, finance)
    by_hand.take(withdrawals["by_hand"].id, finance)
    by_hand.take(withdrawals["in_doubt"].id, scene.administrator)
    by_hand.mark_failed(withdrawals["in_doubt"].id, "Sample: the bank shows no such transfer.", finance)

    transfer = newest(BankTransfer, reference=do.announce_bank_transfer(scene, 6, 2_000_000).reference)
    booking.record(transfer.id, Decimal(2_000_000), now(), "CONTOH-BARU", "Sample statement line", finance)
    work["bank_transfer"] = transfer.reference

    work["short"] = do.underpay(scene, 1)
    item_id = newest(ReviewItem, reference=work["short"]).id
    applying.apply(item_id, Remedy.PLACE, applying.Terms(account_id=scene.live_account(1).id), "Sample.", finance)

    work |= {name: do.order(scene, 9, 1_650_000) for name in ("unpaid", "unread", "uncredited")}
    pay_unread(work["uncredited"])
    run_jobs("payments")
    pay_unread(work["unread"])
    return work


def shrink_images():
    """The sample photos would be most of the dump."""
    jpeg = io.BytesIO()
    Image.new("L", (8, 8)).save(jpeg, "JPEG")
    with transaction():
        for column in (Verification.ktp_image, Verification.selfie_image, BankTransfer.proof):
            db.session.query(column.class_).filter(column.is_not(None)).update({column: jpeg.getvalue()})


def main():

    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        with Stack(folder, settings=SETTINGS, durable=False, seed=True, processes=()) as stack, app_on(stack):
            sandbox, url = SandboxControl(stack.sandbox_url), stack.settings["DATABASE_URL"]
            sandbox.set_kasir_url(None)
            sandbox.set_payouts("hold")
            users = {user.email.partition("@")[0]: user for user in db.session.query(User)}
            customers = {number: users[f"contoh{number}"] for number in range(1, 12)}
            with psycopg.connect(url, autocommit=True) as connection:
                calendar = Calendar(connection, sandbox)
                work = leave_open_work(Scene(sandbox, calendar, users["admin"], users["finance"], customers))
            shrink_images()
            close_pools()
            made_at = now()
            command = [stack.postgres.program("pg_dump"), "--no-owner", "--rows-per-insert=500", url]
            dump = re.sub(rb"(?m)^\\(un)?restrict .*$", b"", subprocess.check_output(command))  # only psql reads these
        (FOLDER / "database.sql.gz").write_bytes(gzip.compress(dump, mtime=0))
        (FOLDER / "sandbox.json.gz").write_bytes(gzip.compress((Path(folder) / "sandbox.state").read_bytes(), mtime=0))
    about = {"made_at": made_at.isoformat(), "settings": SETTINGS, "work": work}
    (FOLDER / "about.json").write_text(json.dumps(about, indent=2) + "\n")


if __name__ == "__main__":
    main()
