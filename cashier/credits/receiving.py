"""Checking and storing a batch of credits. Nothing here moves money."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import func, select
from sqlalchemy.orm import selectinload

from cashier.accounts.binding import denomination_of
from cashier.controls.policy import require_exact
from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.core.references import digest, new_token, reference_for
from cashier.db import audit, locks
from cashier.db.queries import insert_rows
from cashier.db.transactions import as_json, is_in
from cashier.parsing.amounts import TOO_LARGE
from cashier.parsing.records import Faults
from cashier.parsing.text import tidy
from models.accounts import Account, AccountType
from models.api import ApiKey
from models.base import db
from models.credits import BatchState, Credit, CreditBatch
from models.policy import currency_of
from models.users import User

MOST_CREDITS = 1000  # confirming takes a lock for each customer, and PostgreSQL has room for only some thousands
LONGEST_NAME = 100
CUSTOMER, AMOUNT = "customer", "amount"  # what a fault is about
IS_LIVE = (Account.type == AccountType.LIVE) & Account.deleted_at.is_(None) & Account.customer_id.is_not(None)

# The ways to name a customer.
NAMES = {"customer_id": User.id, "external_id": User.external_id, "email": User.email, "login": Account.login}


@dataclass(frozen=True)
class Line:
    row: int
    names: Mapping[str, object]  # by the keys of NAMES. All must name the same customer
    amount: Money


Checked = list[tuple[Account, Money]]


def read_name(text: str) -> str:
    if not 0 < len(name := tidy(text)) <= LONGEST_NAME:
        raise Refused(_("Use 1 to %(limit)s characters.", limit=LONGEST_NAME))
    return name


def check(lines: Sequence[Line], faults: Faults) -> Checked:
    """Find each line's LIVE account, and add a fault for each line that cannot be credited."""
    found, rows_by_account, checked = _live_accounts(lines), dict[int, int](), []
    for line in lines:
        try:
            account = _account_of(line, found)
            if (first_row := rows_by_account.setdefault(account.id, line.row)) != line.row:
                message = _("Row %(row)s credits this customer too. Add the two together.", row=first_row)
                raise Refused(message, CUSTOMER)
            _require_fits(account, line.amount)
            checked.append((account, line.amount))
        except Refused as refusal:
            faults.add(line.row, str(refusal.field), refusal.message)
    return checked


def _live_accounts(lines: Sequence[Line]) -> dict[tuple[str, object], list[Account]]:
    found: dict[tuple[str, object], list[Account]] = defaultdict(list)
    for kind, column in NAMES.items():
        if values := {line.names[kind] for line in lines if kind in line.names}:
            query = select(Account, column).join(Account.customer).where(IS_LIVE, is_in(column, values))
            for account, value in db.session.execute(query.options(selectinload(Account.group))):
                found[kind, value].append(account)
    return found


def _account_of(line: Line, found: Mapping[tuple[str, object], list[Account]]) -> Account:
    if not line.names:
        raise Refused(_("Name the customer."), CUSTOMER)
    for name in line.names.items():
        if name not in found:
            raise Refused(_("No customer with a LIVE account matches “%(name)s”.", name=name[1]), CUSTOMER)
    accounts = set.intersection(*(set(found[name]) for name in line.names.items()))
    if len(accounts) != 1:  # the names disagree, or two servers have this login
        raise Refused(_("This names more than one customer."), CUSTOMER)
    return accounts.pop()


def _require_fits(account: Account, money: Money) -> None:
    code = denomination_of(account)
    if money.currency != currency_of(code):
        message = _("Enter this amount in %(wanted)s, not %(typed)s.", wanted=currency_of(code), typed=money.currency)
        raise Refused(message, AMOUNT)
    if money.amount >= TOO_LARGE:
        raise Refused(_("This amount is too large."), AMOUNT)
    require_exact(money.amount, code)


def store(name: str, credits: Checked, sender: ApiKey | User) -> CreditBatch:
    """Store a batch inside the caller's transaction. Its name must not be that of a waiting or confirmed batch."""
    locks.acquire(locks.Lock.CREDIT_BATCH)
    is_namesake = (func.lower(CreditBatch.name) == func.lower(name)) & (CreditBatch.state != BatchState.DECLINED)
    if earlier := db.session.scalar(select(CreditBatch.reference).where(is_namesake)):
        message = _("Batch %(reference)s has this name. A batch is paid only once.", reference=earlier)
        raise Refused(message, "name", 409, code="batch_exists")
    totals = defaultdict[str, Decimal](Decimal)
    for _account, money in credits:
        totals[money.currency] += money.amount
    contents = sorted((account.id, money.amount.normalize()) for account, money in credits)
    by = sender if isinstance(sender, User) else None
    batch = CreditBatch(
        reference=reference_for(new_token()),
        name=name,
        digest=digest(*contents, length=20),
        size=len(credits),
        totals=as_json(totals),
        state=BatchState.RECEIVED,
        api_key_id=None if by else sender.id,
        uploaded_by_id=by.id if by else None,
    )
    db.session.add(batch)
    db.session.flush()
    rows = [
        {
            "batch_id": batch.id,
            # From the name, so that a batch sent again after a restore has the same deal comments on MT5.
            "reference": reference_for("credit", name.lower(), account.id),
            "customer_id": account.customer_id,
            "account_id": account.id,
            "denomination": denomination_of(account),
            "amount": money.amount,
        }
        for account, money in sorted(credits, key=lambda credit: -credit[1].amount)  # staff read the largest first
    ]
    insert_rows(Credit, rows)
    audit.entered(batch, by, batch=name, credits=batch.size)
    return batch
