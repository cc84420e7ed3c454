"""A customer's own data, as a ZIP file with `data.json` and the images that they sent."""

import json
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

from sqlalchemy import case, select

from cashier.customers.personal_data import STORES, Store
from cashier.db import audit
from cashier.db.transactions import transaction
from models.audit import Event
from models.base import db
from models.users import User


def archive(customer: User) -> IO[bytes]:
    """Return the file, at its start. The caller closes it."""
    file = TemporaryFile()  # noqa: SIM115
    with transaction(), ZipFile(file, "w", ZIP_DEFLATED) as zipped:
        data = {each.model.__tablename__: _rows(each, customer, zipped) for each in reversed(STORES) if each.downloaded}
        zipped.writestr("data.json", json.dumps(data, default=str, ensure_ascii=False, indent=1))
        audit.record(Event.DATA_DOWNLOADED, customer, customer_id=customer.id)
    file.seek(0)
    return file


def _column(store: Store, name: str) -> Any:
    column = getattr(store.model, name)
    return case((store.withheld[name], None), else_=column).label(name) if name in store.withheld else column


def _rows(store: Store, customer: User, zipped: ZipFile) -> list[dict[str, Any]]:
    """Read one table's rows. Each image goes into the ZIP file, and its row holds the file's name."""
    model, found = store.model, []
    columns = [_column(store, name) for name in ("id", "created_at", *store.downloaded.split())]
    query = select(*columns).where(store.rows(model, customer)).order_by(model.id + 0)
    for row in db.session.execute(query.execution_options(yield_per=20)):
        values = row._asdict()
        for name, value in values.items():
            if isinstance(value, bytes):
                values[name] = f"{model.__tablename__}/{row.id}-{name}.jpg"
                zipped.writestr(values[name], value)
        found.append(values)
    return found
