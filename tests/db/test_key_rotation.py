from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import SecretStr
from sqlalchemy import select, text

from cashier.account_admin import uploads
from cashier.controls.policy import levels
from cashier.core import startup
from cashier.core.settings import settings
from cashier.db import key_rotation
from cashier.db.transactions import lock, transaction
from cashier.users import verification
from cashier.users.verification import Identity, Photo
from models.accounts import Account
from models.audit import Event
from models.base import db
from sandbox.settings import MT5_PASSWORD
from tests.support.settings import audited, run_kasir
from tests.support.world import wait_until

NEW_KEY, NIK = "n" * 40, "3171011708900001"


@pytest.fixture
def use_keys(app, monkeypatch):
    def use_keys(*keys):
        changed = settings().model_copy(update={"encryption_keys": SecretStr(",".join(keys))})
        monkeypatch.setitem(app.extensions, "cipher", startup.cipher(changed))

    return use_keys


def old_key():
    return settings().encryption_keys.get_secret_value()


def stored_values():
    columns = key_rotation.encrypted_columns()
    return {str(column): sorted(db.session.scalars(select(column).where(column.is_not(None)))) for column in columns}


def test_after_rotation_the_old_key_can_go_and_a_shared_nik_is_still_found(world, use_keys, monkeypatch):
    monkeypatch.setattr(key_rotation, "TEXT_BATCH", 2)
    for _ in range(5):
        world.new_account()
    world.new_staff()
    first, second = world.new_customer(verified=False), world.new_customer(verified=False)
    verification.keep_photos(first, {Photo.KTP: b"card", Photo.SELFIE: b"face"})
    earlier = verification.submit(first, Identity("Contoh Satu", NIK))
    before = stored_values()
    assert (before["servers.manager_password"], before["verifications.ktp_image"]) == ([MT5_PASSWORD], [b"card"])

    use_keys(NEW_KEY, old_key())
    for _ in range(2):
        assert "accounts.password: 5 re-encrypted" in run_kasir("keys", "rotate")
    use_keys(NEW_KEY)

    assert stored_values() == before
    assert len(audited(Event.KEYS_ROTATED)) == 2
    with transaction():
        later = verification.store_approved(second, Identity("Contoh Dua", NIK), levels()[1])
    assert verification.others_with_same_nik(later) == [earlier]


def test_a_file_stored_in_pieces_is_whole_before_and_after_rotation(world, use_keys, monkeypatch):
    monkeypatch.setattr(uploads, "PIECE_BYTES", 100)
    contents = [b"", b"." * 100, b"." * 101, bytes(range(256)) * 2]
    staged_ids = [uploads.stage(content, world.staff) for content in contents]
    assert [uploads.fetch(each, world.staff).read() for each in staged_ids] == contents

    use_keys(NEW_KEY, old_key())
    run_kasir("keys", "rotate")
    use_keys(NEW_KEY)
    assert [uploads.fetch(each, world.staff).read() for each in staged_ids] == contents


def test_a_missing_key_is_reported_and_destroys_nothing(world, use_keys):
    use_keys(NEW_KEY)
    assert "servers.manager_password: 0 re-encrypted, 1 unreadable" in run_kasir("keys", "rotate", expect=1)
    use_keys(old_key())
    assert world.server.manager_password == MT5_PASSWORD


def test_a_value_written_during_rotation_is_kept(world, app, use_keys):
    account_id = world.account.id
    use_keys(NEW_KEY, old_key())

    def rotate():
        with app.app_context():
            return list(key_rotation.rotate())

    def until_someone_waits():
        with app.app_context():
            wait_until(lambda: db.session.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted")))

    with ThreadPoolExecutor(2) as threads:
        with transaction():
            lock(Account, account_id).password = "Changed#456"
            db.session.flush()
            rotation = threads.submit(rotate)
            threads.submit(until_someone_waits).result()
        rotation.result()

    use_keys(NEW_KEY)
    assert stored_values()["accounts.password"] == ["Changed#456"]
