"""Fills a stack's database with a year of a busy broker, in bulk."""

import io
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg
from flask_security import hash_password
from PIL import Image
from psycopg import sql
from psycopg.rows import DictRow, dict_row

from bench.inside import app_on
from cashier.accounting import closing, valuation
from cashier.controls.policy import denomination
from cashier.db.transactions import transaction
from cashier.monitoring import totals
from cashier.users.invitations import add_staff
from models.base import db
from models.encrypted import cipher
from models.policy import FIAT_IDR, FIAT_USD
from models.servers import Group, Server
from models.users import StaffRole
from sandbox.control import SandboxControl
from sandbox.demo.stack import Stack
from sandbox.settings import EVENT_SECRET, MT5_MANAGER, MT5_PASSWORD

CUSTOMERS, MOVEMENTS, STAFF = 100_000, 1_000_000, 6
SERVER = "Kasir-Bench"
GIVEN_NAMES = (
    "Muhammad Siti Nur Dewi Sri Agus Ahmad Budi Putri Dwi Tri Eko Andi Rina Wahyu Indah Rizky Ayu Dian Fitri Hendra "
    "Yusuf Ratna Bambang Made Wayan Ketut Nyoman Asep Ujang Joko Slamet Maria Yohanes Fajar Bayu Intan Lestari Arif "
    "Teguh Citra Gilang Hana Ilham Kartika Lukman Mega Nanda Oki Prasetyo Qori Reza Sinta Taufik Umar Vina Zainal"
)
FAMILY_NAMES = (
    "Saputra Wijaya Santoso Hidayat Pratama Kurniawan Setiawan Nugroho Wibowo Susanto Siregar Nasution Lubis Harahap "
    "Simanjuntak Sinaga Ginting Tanjung Gunawan Halim Kusuma Permana Rahman Firmansyah Utami Handayani Maharani "
    "Purnama Ramadhan Suryadi Tambunan Manurung Pattinama Wenas Daeng Chaniago Effendi Iskandar Yulianto Zulkarnain"
)
WHILE_LOADING = {
    "fsync": "off",
    "autovacuum": "off",
    "wal_level": "minimal",
    "max_wal_senders": "0",
    "max_wal_size": "4GB",
}
# Hash joins alone keep the rows in the order of their times.
LOADING_SESSION = """
SET session_replication_role = replica; SET work_mem = '256MB'; SET temp_buffers = '512MB'; SET jit = off;
SET enable_mergejoin = off; SET max_parallel_workers_per_gather = 0
"""
# The indexes that no foreign key needs, the largest tables' first.
INDEXES = """
SELECT coalesce('ALTER TABLE ' || indrelid::regclass || ' DROP CONSTRAINT ' || conname,
        'DROP INDEX ' || indexrelid::regclass) AS remove,
    pg_get_indexdef(indexrelid) AS build,
    'ALTER TABLE ' || indrelid::regclass || ' ADD CONSTRAINT ' || conname
        || CASE contype WHEN 'p' THEN ' PRIMARY KEY' ELSE ' UNIQUE' END || ' USING INDEX ' || conname AS attach
FROM pg_index JOIN pg_class ON pg_class.oid = indrelid LEFT JOIN pg_constraint ON conindid = indexrelid
WHERE relnamespace = 'public'::regnamespace
    AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype = 'f')
ORDER BY relname NOT IN ('entries', 'audit_entries'), relname
"""
CATCH_UP_IDS = """
SELECT format('SELECT setval(pg_get_serial_sequence(%L, ''id''), max(id)) FROM %I', table_name, table_name) AS statement
FROM information_schema.columns WHERE table_schema = 'public' AND column_name = 'id' AND is_identity = 'YES'
"""


def connect(stack: Stack) -> psycopg.Connection[DictRow]:
    return psycopg.connect(stack.settings["DATABASE_URL"], autocommit=True, row_factory=dict_row)


def rows_of(stack: Stack, query: str) -> list[DictRow]:
    with connect(stack) as connection:
        cursor = connection.execute(query)
        return cursor.fetchall() if cursor.description else []


def generate(stack: Stack, scale: float) -> None:
    """Fill the database. Call it before any of Kasir's processes has started."""
    with app_on(stack):
        _set_up_the_house(stack)
        values = _values(scale)
    script = sql.SQL(Path(__file__).with_name("broker.sql").read_text()).format(**values)
    with _without_durability(stack):
        with _without_indexes(stack), connect(stack) as connection, connection.transaction():
            connection.execute(LOADING_SESSION)
            connection.execute(script)
        for row in rows_of(stack, CATCH_UP_IDS):
            rows_of(stack, row["statement"])
        rows_of(stack, "VACUUM ANALYZE")
    with app_on(stack):
        for number in range(1, STAFF + 1):
            add_staff(f"staff{number}@example.com", StaffRole.ADMINISTRATOR, stack.settings["DEMO_PASSWORD"])
        while totals.refresh():
            pass
        _close_yesterday(stack)
        valuation.refresh()


def _close_yesterday(stack: Stack) -> None:
    """Take a nightly close. The sandbox has the logins only for this; later parts add the logins that they need."""
    sandbox = SandboxControl(stack.sandbox_url)
    logins = rows_of(stack, "SELECT login FROM accounts WHERE keeper = 'mt5' AND deleted_at IS NULL")
    sandbox.add_logins([int(row["login"]) for row in logins], balance=1000)
    closing.take(is_interim=False)
    sandbox.reset()


def _set_up_the_house(stack: Stack) -> None:
    credentials = {"manager_login": str(MT5_MANAGER), "manager_password": MT5_PASSWORD}
    server = Server(name=SERVER, api_url=stack.sandbox_url, terminal_url=f"{stack.sandbox_url}/terminal", **credentials)
    with transaction():
        db.session.add(Group(server=server, name="real\\std", denomination=FIAT_USD))
        denomination(FIAT_IDR).deposit_instructions = "Sample Bank 1234567890"


def _values(scale: float) -> dict[str, Any]:
    photo = io.BytesIO()
    Image.effect_noise((600, 400), 20).save(photo, "JPEG")
    secrets = {
        "photo": photo.getvalue(),
        "nik": b"3171011708900001",
        "birth_date": b"1990-08-17",
        "trading_password": b"Trader#123",
        "event_secret": EVENT_SECRET.encode(),
    }
    customers = round(CUSTOMERS * scale)
    return {
        "customers": customers,
        "verified": customers * 9 // 10,
        "movements": round(MOVEMENTS * scale),
        "staff": STAFF,
        "given_names": GIVEN_NAMES.split(),
        "family_names": FAMILY_NAMES.split(),
        "password_hash": hash_password("contoh-kata-sandi"),
        **{name: cipher().encrypt(secret) for name, secret in secrets.items()},
    }


@contextmanager
def _without_durability(stack: Stack) -> Iterator[None]:
    def restart_after(*statements: str) -> None:
        for statement in (*statements, "CHECKPOINT"):
            rows_of(stack, statement)
        stack.postgres.stop()
        stack.postgres.start()

    restart_after(*(f"ALTER SYSTEM SET {name} = '{value}'" for name, value in WHILE_LOADING.items()))
    yield
    restart_after("ALTER SYSTEM RESET ALL")
    os.sync()  # or the disk would still be catching up during the measurements


@contextmanager
def _without_indexes(stack: Stack) -> Iterator[None]:
    indexes = rows_of(stack, INDEXES)
    rows_of(stack, ";".join(index["remove"] for index in indexes))
    yield
    with ThreadPoolExecutor(2) as builders:
        settings = "SET maintenance_work_mem = '512MB'; SET max_parallel_maintenance_workers = 0"
        list(builders.map(lambda index: rows_of(stack, f"{settings}; {index['build']}"), indexes))
    rows_of(stack, ";".join(index["attach"] for index in indexes if index["attach"]))
