"""Client files, and running `kasir clients` in the test's own process."""

import csv
import io

import pytest

from admin.commands import clients
from cashier.core.errors import Refused
from models.base import db
from models.users import User

EMAIL, NIK, TRADING_PASSWORD = "satu@example.com", "3171011708900001", "Rahasia#123"


def client_row(email=EMAIL, login=7001, **cells):
    """Return the row of a verified customer with a LIVE login. An underscore in a keyword stands for a space."""
    row = {"Email": email, "Name": "Contoh Satu", "Level": "Verified"}
    if login:
        row |= {"Login": login, "Server": "Kasir-Live", "Type": "LIVE", "Password": TRADING_PASSWORD}
    return row | {name.replace("_", " "): value for name, value in cells.items()}


def as_csv(*rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


class Mover:
    def __init__(self, world, folder):
        self.world, self.path = world, folder / "clients.csv"

    def run(self, *arguments, exit_code=0):
        db.session.rollback()
        with self.world.app.app_context():
            result = self.world.app.test_cli_runner().invoke(clients.command, arguments)
        if result.exception and not isinstance(result.exception, Refused):  # which `kasir` prints as an error
            raise result.exception
        db.session.expire_all()
        assert result.exit_code == exit_code, result.output
        assert NIK not in result.output
        assert TRADING_PASSWORD not in result.output
        return result.output

    def load(self, *rows, options=(), exit_code=0):
        self.path.write_bytes(as_csv(*rows))
        return self.run("import", str(self.path), *options, exit_code=exit_code)

    def customer(self, email=EMAIL):
        (customer,) = self.world.all(User, User.email == email)
        return customer


@pytest.fixture
def mover(world, tmp_path):
    return Mover(world, tmp_path)
