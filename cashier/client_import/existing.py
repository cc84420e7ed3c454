"""What Kasir already has about a batch of a file's customers, read in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, exists, func, select

from cashier.accounts.used_logins import owners_of
from cashier.client_import.rows import Client
from cashier.db.transactions import is_in
from cashier.users.staff import IS_STAFF
from models.accounts import TRADING_TYPES, Account
from models.base import db
from models.clients import MovedClient
from models.deposits import Deposit, FixedVa
from models.destinations import Destination
from models.payments import Payment, PaymentState
from models.servers import Group, Server
from models.users import User
from models.verifications import Verification, VerificationState

Found = Row[*tuple[Any, ...]]


def _people(emails: list[str]) -> dict[str, Found]:
    """Return the existing users, by their email address in the file.

    A customer who was imported earlier is found by the address in that import, even if they have changed it since.
    """
    has_submitted = exists().where(Verification.customer_id == User.id, Verification.state != VerificationState.DRAFT)
    people = select(
        *(User.id, User.legal_name, User.confirmed_at, User.external_id, User.partner_code, IS_STAFF.label("is_staff")),
        *(User.closed_at, func.lower(User.email).label("email"), has_submitted.label("has_submitted")),
        *(MovedClient.email.label("moved_as"), MovedClient.demo_login, MovedClient.live_login),
    ).outerjoin(MovedClient, MovedClient.customer_id == User.id)
    by_present = db.session.execute(people.where(is_in(func.lower(User.email, type_=User.email.type), emails)))  # type: ignore[arg-type]
    found = {person.email: person for person in by_present}
    moved = db.session.execute(people.where(is_in(MovedClient.email, emails)))
    return found | {person.moved_as: person for person in moved}


class Holdings:
    def __init__(self, clients: Sequence[Client]) -> None:
        execute = db.session.execute
        self.people = _people([client.email for client in clients])
        ids = [person.id for person in self.people.values()]

        crm_ids = [client.crm_id for client in clients if client.crm_id]
        with_crm_id = select(User.external_id, User.id).where(is_in(User.external_id, crm_ids))
        self.crm_owners = {each.external_id: each.id for each in execute(with_crm_id)}

        accounts = (
            select(
                *(Account.id, Account.customer_id, Account.type, Account.deleted_at, Account.fixed_rate),
                (Account.login + "@" + Server.name).label("key"),
                func.coalesce(Account.denomination, Group.denomination).label("denomination"),
            )
            .outerjoin(Account.server)
            .outerjoin(Account.group)
        )
        owned = (is_in(Account.customer_id, ids), Account.type.in_(TRADING_TYPES), Account.deleted_at.is_(None))
        self.accounts = {(each.customer_id, each.type): each for each in execute(accounts.where(*owned))}
        self.by_login: dict[str, list[Found]] = defaultdict(list)
        numbers = {login.login for client in clients for login in client.logins}
        for account in execute(accounts.where(is_in(Account.login, numbers))):
            self.by_login[account.key].append(account)
        self.owners = owners_of(numbers)
        self.connected_servers = set(db.session.scalars(select(Server.name).where(Server.api_url.is_not(None))))

        banks = select(Destination.customer_id, Destination.bank, Destination.number)
        self.banks = set(map(tuple, execute(banks.where(is_in(Destination.customer_id, ids)))))

        references = {va.reference for client in clients for va in client.vas}
        codes = {va.number for client in clients for va in client.vas}
        vas = select(FixedVa.reference, FixedVa.customer_id, FixedVa.method, FixedVa.code)
        self.vas = {va.reference: va for va in execute(vas.where(is_in(FixedVa.reference, references)))}
        open_vas = vas.where(is_in(FixedVa.code, codes), FixedVa.retired_at.is_(None))
        self.va_numbers = {(va.method, va.code): va.reference for va in execute(open_vas)}
        self.deposits = set(db.session.scalars(select(Deposit.reference).where(is_in(Deposit.reference, references))))
        self.in_suspense: dict[str, list[Found]] = defaultdict(list)
        waiting = select(Payment.reference, Payment.payment_id, Payment.amount_idr, Payment.paid_at)
        for payment in execute(
            waiting.where(Payment.state == PaymentState.SUSPENSE, is_in(Payment.reference, references))
        ):
            self.in_suspense[payment.reference].append(payment)
