"""Remarks on the identities that an import would store as verified."""

from collections.abc import Iterator, Sequence

from sqlalchemy import select

from cashier.client_import.rows import Client
from cashier.db.transactions import is_in
from cashier.parsing.identity import nik_agrees_with
from cashier.users import verification
from models.base import db
from models.clients import RemarkKind as Kind
from models.users import User
from models.verifications import Verification, VerificationState

NIKS_AT_ONCE = 1000


def doubts(clients: Sequence[Client]) -> Iterator[tuple[Client, Kind, str]]:
    """Yield each customer whom staff should check, with the kind of remark and its subject."""
    for client in clients:
        nik, born = client.nik, client.birth_date
        if born and not verification.is_adult(born):
            yield client, Kind.MINOR, f"{born:%d-%m-%Y}"
        if born and nik and not nik_agrees_with(nik, born):
            yield client, Kind.NIK_AND_BIRTH_DATE, f"{born:%d-%m-%Y}"
    with_nik = [client for client in clients if client.nik]
    for start in range(0, len(with_nik), NIKS_AT_ONCE):
        yield from _with_a_customers_nik(with_nik[start : start + NIKS_AT_ONCE])


def _with_a_customers_nik(clients: Sequence[Client]) -> Iterator[tuple[Client, Kind, str]]:
    key = verification.nik_key()
    digests = [verification.nik_digest(key, client.nik or "") for client in clients]
    given = select(Verification.nik_digest, User.email).join(User, User.id == Verification.customer_id)
    given = given.where(is_in(Verification.nik_digest, digests), Verification.state != VerificationState.DRAFT)
    emails = {row.nik_digest: row.email for row in db.session.execute(given.order_by(Verification.id.desc()))}
    for client, digest in zip(clients, digests, strict=True):
        if digest in emails:
            yield client, Kind.CUSTOMERS_NIK, emails[digest]
