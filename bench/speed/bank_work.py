"""The timed part of bench.speed.bank. It imports only Kasir, and stays until its parent has read its size."""

import json
import sys
import time
from pathlib import Path

from sqlalchemy import select

from app import create_app
from cashier.bank import booking, uploads
from cashier.db.transactions import transaction
from models.bank import StatementLine
from models.base import db
from models.users import User


def _work(file: Path) -> dict[str, object]:
    staff = db.session.scalars(select(User).where(User.email.startswith("finance")).order_by(User.id)).all()
    seconds, matched, sure = {}, 0, 0
    for step, by in zip(("first upload", "second upload and recording"), staff, strict=True):
        began_at = time.perf_counter()
        with file.open("rb") as opened:
            uploads.upload(opened, file.name, by)
        seconds[step] = time.perf_counter() - began_at
    began_at = time.perf_counter()
    line_ids = db.session.scalars(select(StatementLine.id).order_by(*booking.OLDEST_FIRST)).all()
    for start in range(0, len(line_ids), booking.BATCH):
        with transaction():
            matches = booking.match_new(line_ids[start : start + booking.BATCH])
            matched += len(matches)
            sure += sum(found.request is not None and found.objection is None for found in matches)
    seconds["matching"] = time.perf_counter() - began_at
    return {"seconds": seconds, "matched": matched, "sure": sure}


if __name__ == "__main__":
    with create_app().app_context():
        print(json.dumps(_work(Path(sys.argv[1]))), flush=True)
    sys.stdin.read()
