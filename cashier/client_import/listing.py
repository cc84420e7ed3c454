"""An import plan as text, for the people who approve it. It never shows a NIK or a password."""

import hashlib
from collections.abc import Iterator
from typing import Any

from cashier.client_import.planning import Addition, Plan
from cashier.client_import.rows import Login
from cashier.core.money import rupiah
from models.clients import RemarkKind
from models.policy import FIAT_USD, currency_of

HEADER = "Email\tName\tLevel\tNIK\tBirth date\tPhone\tState\tLogins\tBanks\tFixed VAs"
# Left out of the fingerprint: customers keep paying while an import waits, and a rule decides on those payments.
PAYMENT_REMARKS = (RemarkKind.PAID_BEFORE, RemarkKind.PAID_SINCE)


def describe(addition: Addition) -> dict[str, Any]:
    """Return what would be added for one customer."""
    client = addition.client
    return {
        "row": client.row,
        "email": client.email,
        "name": client.name,
        "level": client.level,
        "is_new": addition.is_first,
        "logins": [_login(login) for login in addition.logins],
        "banks": [f"{account.bank.label} {account.number}" for account in addition.banks],
        "vas": [f"{va.provider} {va.method} {va.number} {va.reference}" for va in addition.vas],
    }


def lines(plan: Plan) -> Iterator[str]:
    """Yield a header, and then one line of tab-separated cells for each customer."""
    yield HEADER
    for addition in plan.additions:
        shown, who = describe(addition), addition.client.identity
        person = (shown["email"], shown["name"], shown["level"], "given" if who.nik else "", who.birth_date, who.phone)
        added = ("; ".join(shown[part]) for part in ("logins", "banks", "vas"))
        yield "\t".join(str(cell or "") for cell in (*person, "new" if addition.is_first else "known", *added))


def fingerprint(content: bytes, plan: Plan) -> str:
    """Return a digest that changes when the file changes, or when importing it would do something else."""
    digest = hashlib.sha256(content)
    for line in lines(plan):
        digest.update(line.encode())
    for each in plan.additions:
        digest.update(repr((each.customer_id, each.stores_identity, each.vas and each.binding)).encode())
    remarks = [remark for remark in plan.remarks if remark.kind not in PAYMENT_REMARKS]
    digest.update(repr((remarks, plan.counts["kept_by_kasir"], plan.unlisted_rates)).encode())
    return digest.hexdigest()


def _login(login: Login) -> str:
    currency = "" if login.denomination == FIAT_USD else f" {currency_of(login.denomination)}"
    rate = f" {rupiah(login.fixed_rate)}" if login.fixed_rate else ""
    return f"{login.type} {login.key} MT{login.mt_version} 1:{login.leverage}{currency}{rate}"
