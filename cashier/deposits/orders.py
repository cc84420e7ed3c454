"""Starting a one-time deposit."""

from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import partial

from flask_babel import gettext as _
from sqlalchemy import select

from cashier.accounts.binding import lock_own, rupiah_denomination
from cashier.controls.policy import denomination, plain_name, policy
from cashier.core.errors import Refused
from cashier.core.money import Money
from cashier.core.times import now
from cashier.db import audit
from cashier.db.one_use_tokens import open_token
from cashier.db.transactions import NoSuchRow, lock, transaction
from cashier.deposits import issuing, methods
from cashier.deposits.eligibility import require_may_pay_in
from cashier.gateways.provider import OrderRequest
from cashier.rates.quotes import Market, Quote
from models.accounts import Account
from models.base import db
from models.deposits import Deposit, DepositState
from models.policy import currency_of
from models.users import User

QUOTE_LIFE = timedelta(minutes=30)
QRIS_LIFE = timedelta(minutes=30)
VA_LIFE = timedelta(hours=24)
TOKEN_PURPOSE = "deposit"


@dataclass(frozen=True)
class Preview:
    denomination: str
    quote: Quote | None  # None while the rate is stale: the payment then takes the next one
    amount: Decimal | None

    @classmethod
    def of(cls, account: Account, code: str, amount_idr: int) -> "Preview":
        quote = Market().deposit_quote(code, account.fixed_rate)
        return cls(code, quote, quote.from_rupiah(amount_idr, code) if quote else None)

    @property
    def arrives(self) -> Money | None:
        """Return what the account would receive, or None while the rate is stale."""
        return None if self.amount is None else Money(self.amount, currency_of(self.denomination))

    @property
    def shown_rate(self) -> str:
        """Return the rate as a form hands it back to `start`. It is empty while the rate is stale."""
        return f"{self.quote.rate.normalize():f}" if self.quote else ""


class RateChanged(Refused):
    """The deposit would take another rate than the one that the customer saw."""


def require_may_deposit(customer: User, account: Account) -> str:
    """Refuse a deposit to this account if it is not allowed. Return the denomination that the rupiah will become."""
    require_may_pay_in(customer)
    code = rupiah_denomination(account)
    if not denomination(code).enabled:
        raise Refused(_("%(denomination)s is not on offer.", denomination=plain_name(code)))
    return code


def payer_name(customer: User) -> str:
    """Return the name that the payer's bank shows on the virtual account."""
    return customer.legal_name or policy().brand_name


def preview(customer: User, account_id: int, method: str, amount_idr: int) -> Preview:
    """Check a deposit and price it, without creating it."""
    with transaction():
        return _checked(customer, lock_own(customer, account_id), method, amount_idr)


def _checked(customer: User, account: Account, method: str, amount_idr: int) -> Preview:
    code = require_may_deposit(customer, account)
    methods.require_offered(method, amount_idr)
    return Preview.of(account, code, amount_idr)


def start(
    customer: User, account_id: int, method: str, amount_idr: int, token: str, shown_rate: str | None = None
) -> Deposit:
    """Create a deposit and ask the providers for its instructions. A repeated token returns the same deposit.

    The deposit is committed before any provider is called. Its state on return is `waiting`, `failed` if no provider
    gave instructions, or `issuing` if they are still being asked.
    """
    with transaction():
        account = lock_own(customer, account_id)
        reference, earlier = open_token(
            Deposit, TOKEN_PURPOSE, customer, token, account_id=account_id, method=method, amount_idr=amount_idr
        )
        if earlier:
            return earlier
        terms = _checked(customer, account, method, amount_idr)
        if shown_rate not in (None, terms.shown_rate):
            raise RateChanged(_("The exchange rate has changed. Check the new amount, then confirm again."), status=409)
        deposit = Deposit(
            reference=reference,
            customer_id=customer.id,
            account_id=account.id,
            denomination=terms.denomination,
            fixed_rate=account.fixed_rate,
            method=method,
            state=DepositState.ISSUING,
            amount_idr=amount_idr,
            amount=terms.amount,
            expires_at=now() + (QRIS_LIFE if method == methods.QRIS else VA_LIFE),
        )
        if terms.quote:
            terms.quote.store_on(deposit)
            deposit.quote_expires_at = now() + QUOTE_LIFE
        db.session.add(deposit)
        request = OrderRequest(reference, method, payer_name(customer), amount_idr, deposit.expires_at)
    issuing.issue(request, partial(_store, deposit.id, audit.origin()))
    with transaction():
        db.session.refresh(deposit)
    return deposit


def _store(deposit_id: int, origin: dict[str, str], issued: issuing.Issued) -> None:
    with transaction():
        deposit = lock(Deposit, deposit_id)
        if deposit.state is DepositState.ISSUING:
            if issued:
                methods.store_instructions(deposit, *issued)
            customer = db.session.get_one(User, deposit.customer_id)
            audit.move(deposit, DepositState.WAITING if issued else DepositState.FAILED, customer, **origin)


def by_reference(reference: str) -> Deposit:
    """Return the deposit with this reference, or raise NoSuchRow."""
    deposit = db.session.scalar(select(Deposit).where(Deposit.reference == reference))
    if deposit is None:
        raise NoSuchRow("Deposit")
    return deposit
