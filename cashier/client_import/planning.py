"""Planning what an import would add for each customer. An import only adds: what Kasir already has stays as it is."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from flask_babel import gettext as _

from cashier.accounts.provisioning import has_given_instructions
from cashier.accounts.used_logins import may_give
from cashier.client_import import identity_checks
from cashier.client_import.existing import Found, Holdings
from cashier.client_import.rows import BankAccount, Client, Login, Sheet, Va
from cashier.core.errors import Refused
from cashier.core.money import rupiah
from cashier.parsing.records import Faults
from cashier.rates.plausibility import is_listed
from cashier.users import verification
from models.accounts import TRADING_TYPES, Account, AccountType
from models.base import db
from models.clients import RemarkKind as Kind
from models.policy import FIAT_USD, currency_of

CLIENTS_AT_ONCE = 500  # read from the database, or written to it, to bound the memory
MOST_REGISTERED = 2_000  # each takes a lock, and PostgreSQL has room for only some thousands

Binding = tuple[str, Decimal | None]  # a denomination and a fixed rate


class Noted(NamedTuple):
    row_number: int
    email: str
    kind: Kind
    subject: str


@dataclass(slots=True)
class Addition:
    client: Client
    person: Found | None  # dropped for a customer who gets nothing
    customer_id: int | None
    is_first: bool  # no earlier import had this customer
    stores_identity: bool = False
    crm_details: dict[str, str] | None = None  # the columns that an existing customer still lacks
    logins: tuple[Login, ...] = ()
    waiting_ids: tuple[tuple[AccountType, int], ...] = ()  # existing accounts that wait for a login and get one
    banks: tuple[BankAccount, ...] = ()
    vas: tuple[Va, ...] = ()
    binding: Binding | None = None  # of the LIVE account that the VAs pay into

    @property
    def adds_anything(self) -> bool:
        return self.is_first or bool(self.logins or self.banks or self.vas or self.crm_details)


@dataclass
class Plan:
    sheet: Sheet
    cut_over: datetime
    faults: Faults
    additions: list[Addition] = field(default_factory=list)
    remarks: list[Noted] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    unlisted_rates: list[tuple[str, int]] = field(default_factory=list)  # each with its number of logins

    def remark(self, addition: Addition, kind: Kind, subject: str = "", row: int | None = None) -> None:
        self.remarks.append(Noted(row or addition.client.row, addition.client.email, kind, subject))


def make(sheet: Sheet, cut_over: datetime) -> Plan:
    plan = Plan(sheet, cut_over, Faults(list(sheet.faults.found)))
    if plan.faults.found:
        return plan
    clients, registered = list(sheet.clients.values()), 0
    rows_by_customer: dict[int, int] = {}
    rows_by_crm_id: dict[str, int] = {}
    for start in range(0, len(clients), CLIENTS_AT_ONCE):
        batch = clients[start : start + CLIENTS_AT_ONCE]
        held = Holdings(batch)
        registered += sum(not person.moved_as for person in held.people.values())
        if registered > MOST_REGISTERED:
            message = _(
                "More than %(limit)s of these customers have registered already. Split the file.", limit=MOST_REGISTERED
            )
            raise Refused(message, status=413)
        for client in batch:
            _plan_client(plan, client, held, rows_by_customer, rows_by_crm_id)
    _remark_on_shared_niks(plan)
    new_identities = [addition.client for addition in plan.additions if addition.stores_identity]
    doubts = ((client.row, client, kind, subject) for client, kind, subject in identity_checks.doubts(new_identities))
    plan.remarks += [
        Noted(row, client.email, kind, subject) for row, client, kind, subject in (*sheet.remarks, *doubts)
    ]
    plan.remarks.sort()
    plan.unlisted_rates = _unlisted_rates(plan)
    return plan


def _plan_client(
    plan: Plan, client: Client, held: Holdings, rows_by_customer: dict[int, int], rows_by_crm_id: dict[str, int]
) -> None:
    person = held.people.get(client.email)
    addition = Addition(client, person, person.id if person else None, is_first=not (person and person.moved_as))
    plan.additions.append(addition)
    if person and (row := rows_by_customer.setdefault(person.id, client.row)) != client.row:
        plan.faults.add(client.row, "Email", _("Row %(row)s is the same customer, by another address.", row=row))
    elif _plan_identity(plan, addition):
        _plan_crm_details(plan, addition, held, rows_by_crm_id)
        live_key = _plan_logins(plan, addition, held)
        _plan_banks(plan, addition, held)
        _plan_vas(plan, addition, held, live_key)
    _count(plan.counts, addition, held)
    _shrink(addition)


def _shrink(addition: Addition) -> None:
    """Drop what storing does not need, because a plan for 50,000 customers is kept in memory."""
    for part in ("logins", "banks", "vas"):
        if getattr(addition, part) == (whole := getattr(addition.client, part)):
            setattr(addition, part, whole)
    addition.binding = addition.binding if addition.vas else None
    if not addition.adds_anything:
        addition.person = None


def _remark_on_shared_niks(plan: Plan) -> None:
    first_with: dict[str, Client] = {}
    for addition in plan.additions:
        client = addition.client
        if client.nik and (other := first_with.setdefault(client.nik, client)) is not client:
            plan.remark(addition, Kind.SAME_NIK, other.email)


def _unlisted_rates(plan: Plan) -> list[tuple[str, int]]:
    logins = (login for addition in plan.additions for login in addition.logins)
    rates = Counter((login.denomination, login.fixed_rate) for login in logins if login.fixed_rate)
    return [
        (f"{rupiah(rate)}/{currency_of(denomination)}", count)
        for (denomination, rate), count in sorted(rates.items())
        if denomination != FIAT_USD or not is_listed(rate)
    ]


def _count(counts: Counter[str], addition: Addition, held: Holdings) -> None:
    counts["clients" if addition.is_first else "known"] += 1
    counts["niks"] += addition.stores_identity and addition.client.nik is not None
    counts["logins"] += len(addition.logins)
    counts["banks"] += len(addition.banks)
    counts["vas"] += len(addition.vas)
    for login in addition.logins:
        is_on_mt5 = login.mt_version == 5 and login.server in held.connected_servers
        counts["kept_by_kasir"] += login.type is AccountType.LIVE and not is_on_mt5


def _plan_identity(plan: Plan, addition: Addition) -> bool:
    """Plan the customer's identity. Return True if the rest of their rows may be added."""
    client, person = addition.client, addition.person
    if person is None:
        addition.stores_identity = True
        return True
    if person.closed_at:
        plan.faults.add(client.row, "Email", _("This customer is closed. Reopen them first."))
        return False
    if person.is_staff:
        plan.faults.add(client.row, "Email", _("This address belongs to a member of staff."))
        return False
    has_other_name = person.legal_name and person.legal_name.casefold() != client.name.casefold()
    if person.moved_as:
        if has_other_name:
            plan.remark(addition, Kind.OTHER_NAME, person.legal_name)
        return not has_other_name
    own = verification.latest(person.id) if person.has_submitted else None
    if has_other_name or (own and own.nik and client.nik and own.nik != client.nik):
        message = _("The customer who has this email address gave Kasir another name or NIK.")
        plan.faults.add(client.row, "Name" if has_other_name else "NIK", message)
        return False
    addition.stores_identity = own is None
    plan.remark(addition, Kind.REGISTERED if person.confirmed_at else Kind.NEVER_CONFIRMED)
    if own:
        plan.remark(addition, Kind.OWN_VERIFICATION)
    return True


def _plan_crm_details(plan: Plan, addition: Addition, held: Holdings, rows_by_crm_id: dict[str, int]) -> None:
    """Plan to fill in a missing CRM id or partner code. An import never replaces one."""
    client, person = addition.client, addition.person
    if crm_id := client.crm_id:
        person_id = person.id if person else None
        is_taken = held.crm_owners.get(crm_id, person_id) != person_id
        if is_taken or rows_by_crm_id.setdefault(crm_id, client.row) != client.row:
            plan.faults.add(client.row, "CRM id", _("Another customer has this CRM id."))
        elif person and person.external_id not in (None, crm_id):
            plan.faults.add(client.row, "CRM id", _("This customer has a CRM id already, and it cannot be changed."))
    if person:
        addition.crm_details = {
            name: value for name, value in client.crm_details.items() if value and not getattr(person, name)
        }


def _plan_logins(plan: Plan, addition: Addition, held: Holdings) -> str | None:
    """Choose the logins to add, and return the key of the LIVE login that the customer then has."""
    person, live_key = addition.person, None
    for account_type in TRADING_TYPES:
        account = held.accounts.get((person.id, account_type)) if person else None
        given = getattr(person, f"{account_type.lower()}_login", None)
        logins = [login for login in addition.client.logins if login.type is account_type]
        is_free = bool(logins) and not given and (account is None or _is_unused(account))
        for login in logins:
            if login.key == given or not _is_unheld(plan, login, person, held):
                continue
            if is_free:
                is_free = False
                addition.logins += (login,)
                if account:
                    addition.waiting_ids += ((account_type, account.id),)
            else:
                plan.remark(addition, Kind.EXTRA_LOGIN, f"{login.type} {login.key}", login.row)
        if account_type is not AccountType.LIVE:
            continue
        if addition.logins and (new := addition.logins[-1]).type is AccountType.LIVE:
            live_key, addition.binding = new.key, (new.denomination, new.fixed_rate)
        elif account:
            stated = next((login.denomination for login in logins if login.key == account.key), FIAT_USD)
            live_key, addition.binding = account.key, (account.denomination or stated, account.fixed_rate)
    return live_key


def _is_unused(account: Found) -> bool:
    """Return True if the account still waits for a login, and nothing has been promised under its rate mode."""
    return not (account.key or account.denomination or has_given_instructions(db.session.get_one(Account, account.id)))


def _is_unheld(plan: Plan, login: Login, person: Found | None, held: Holdings) -> bool:
    accounts = held.by_login.get(login.key, ())
    active = next((account for account in accounts if not account.deleted_at), None)
    if active is None and not may_give(held.owners, login.server, login.login, person.id if person else None):
        message = _("Another customer has had this login. Leave it out, and give it in the account editor.")
        plan.faults.add(login.row, "Login", message)
        return False
    if active is None:
        return not (person and any(account.customer_id == person.id for account in accounts))  # staff deleted it
    if active.customer_id is None:
        plan.faults.add(login.row, "Login", _("This login is in the pool. Delete it there first."))
    elif person is None or active.customer_id != person.id:
        plan.faults.add(login.row, "Login", _("This login belongs to another customer in Kasir."))
    elif active.type is not login.type:
        plan.faults.add(login.row, "Type", _("Kasir already has this login as %(type)s.", type=active.type))
    return False


def _plan_banks(plan: Plan, addition: Addition, held: Holdings) -> None:
    person = addition.person
    for account in addition.client.banks:
        # Skip a bank account that Kasir has in any state, so that a removed or rejected one is not added again.
        if person and (person.id, *account.key) in held.banks:
            continue
        if addition.stores_identity or (person and person.legal_name):
            addition.banks += (account,)
            if account.doubt:
                plan.remark(addition, Kind.SIMILAR_HOLDER, f"{account.short_name}, {account.holder}", account.row)
            elif person:
                plan.remark(addition, Kind.BANK_FOR_CUSTOMER, account.short_name, account.row)
        else:
            plan.remark(addition, Kind.BANK_WITHOUT_NAME, account.short_name, account.row)


def _plan_vas(plan: Plan, addition: Addition, held: Holdings, live_key: str | None) -> None:
    taken: set[str] = set()
    for va in addition.client.vas:
        known = held.vas.get(va.reference)
        is_anothers = known and not (addition.person and known.customer_id == addition.person.id)
        if is_anothers or va.reference in held.deposits:
            plan.faults.add(va.row, "VA reference", _("Kasir already has this reference for something else."))
        elif held.va_numbers.get((va.method, va.number), va.reference) != va.reference:
            plan.faults.add(va.row, "VA number", _("Kasir already has this number under another reference."))
        elif known and known.code == va.number:
            continue
        elif known or va.reference in taken:
            plan.remark(addition, Kind.VA_SHARES_REFERENCE, va.number, va.row)
        elif addition.binding is None or (va.beside and all(login.key != live_key for login in va.beside)):
            plan.remark(addition, Kind.VA_WITHOUT_ACCOUNT, va.number, va.row)
        else:
            taken.add(va.reference)
            addition.vas += (va,)
            for payment in held.in_suspense.get(va.reference, ()):
                kind = Kind.PAID_BEFORE if payment.paid_at < plan.cut_over else Kind.PAID_SINCE
                plan.remark(addition, kind, f"{rupiah(payment.amount_idr)} ({payment.payment_id})", va.row)
