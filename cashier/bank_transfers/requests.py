"""The customer's side: instructions with a reference, then proof. Nothing here moves money."""

import re
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal

from flask_babel import gettext as _
from sqlalchemy import ColumnElement, func, select

from cashier.accounts.binding import denomination_of, lock_own, rupiah_denomination
from cashier.bank_transfers import codes
from cashier.controls import pauses, two_person
from cashier.controls.policy import denomination, plain_name, policy, require_exact
from cashier.core.errors import Refused
from cashier.core.money import rupiah
from cashier.core.references import require_same_request
from cashier.core.times import now
from cashier.db import audit
from cashier.db.one_use_tokens import open_token
from cashier.db.transactions import lock_where, transaction
from cashier.deposits.eligibility import require_may_pay_in
from cashier.deposits.methods import Offer
from cashier.deposits.orders import QUOTE_LIFE, Preview
from cashier.rates.quotes import Market
from models.accounts import Account, AccountType
from models.bank import BankAccount
from models.bank_transfers import BANK_TRANSFER_METHOD, OPEN, BankTransfer
from models.bank_transfers import BankTransferState as State
from models.base import db
from models.policy import FIAT_IDR, Denomination, WalletType
from models.proposals import ProposalKind
from models.users import User

MOST_OPEN = 10
MOST_IN_A_DAY = 30  # each request keeps its unique code from everyone else for days


def sent_as(account: Account) -> Denomination:
    """Return what the customer sends to fund the account: a SPOT wallet's own currency, and otherwise rupiah."""
    held = denomination(denomination_of(account))
    return (
        held if account.type is AccountType.WALLET and held.wallet_type is WalletType.SPOT else denomination(FIAT_IDR)
    )


def bank_accounts_for(sent: Denomination) -> Sequence[BankAccount]:
    """Return the accounts on offer. Without any, a request shows the denomination's written instructions."""
    on_offer = select(BankAccount).where(BankAccount.takes_deposits).order_by(BankAccount.id)
    return db.session.scalars(on_offer).all() if sent.code == FIAT_IDR else []


def is_open_for(customer_id: int) -> ColumnElement[bool]:
    is_live = (BankTransfer.state == State.SUBMITTED) | BankTransfer.expires_at.is_(None)
    is_open = BankTransfer.state.in_(OPEN) & (is_live | (BankTransfer.expires_at > now()))
    return (BankTransfer.customer_id == customer_id) & is_open


def require_offered(customer: User, account: Account) -> None:
    require_may_pay_in(customer, pauses.of_method(BANK_TRANSFER_METHOD))
    sent = sent_as(account)
    held = rupiah_denomination(account) if sent.code == FIAT_IDR else sent.code
    if not denomination(held).enabled:
        raise Refused(_("%(denomination)s is not on offer.", denomination=plain_name(held)))
    if not _has_instructions(sent):
        raise Refused(
            _("Direct transfers in %(currency)s are not on offer yet.", currency=sent.currency),
            code="method_unavailable",
        )


def _has_instructions(sent: Denomination) -> bool:
    return bool(sent.deposit_instructions.strip() or bank_accounts_for(sent))


def offer() -> Offer | None:
    """Return the terms of a transfer in rupiah, or None if it is not on offer."""
    if pauses.paused_among(pauses.of_method(BANK_TRANSFER_METHOD)) or not _has_instructions(denomination(FIAT_IDR)):
        return None
    return Offer(BANK_TRANSFER_METHOD, policy().minimum_deposit_idr, policy().maximum_deposit_idr, reusable=False)


def require_takes_rupiah(customer: User, account_id: int) -> None:
    """Refuse a SPOT wallet, for which `start` would read the amount in the wallet's own currency."""
    with transaction():
        rupiah_denomination(lock_own(customer, account_id))


def preview(customer: User, account_id: int, amount_idr: int) -> Preview:
    """Check a transfer in rupiah, and quote it without its unique code."""
    with transaction():
        account = lock_own(customer, account_id)
        require_offered(customer, account)
        _require_within_limits(Decimal(amount_idr))
        return Preview.of(account, rupiah_denomination(account), amount_idr)


def start(
    customer: User, account_id: int, amount: Decimal, token: str, bank_account_id: int | None = None
) -> BankTransfer:
    """Start a transfer request.

    `bank_account_id` chooses among the broker's accounts on offer, by default the first.
    """
    with transaction():
        account = lock_own(customer, account_id)
        reference, earlier = open_token(BankTransfer, "bank transfer", customer, token, account_id=account_id)
        if earlier:
            require_same_request(_amount_asked(earlier), amount)
            return earlier
        require_offered(customer, account)
        sent = sent_as(account)
        require_exact(amount, sent.code)
        if sent.code == FIAT_IDR:
            _require_within_limits(amount)
        _require_room(customer)
        transfer = BankTransfer(
            reference=reference,
            customer_id=customer.id,
            account_id=account.id,
            denomination=denomination_of(account),
            fixed_rate=account.fixed_rate,
            sent_as=sent.code,
            instructions=sent.deposit_instructions.strip(),
            amount=amount,
            state=State.WAITING,
        )
        if on_offer := bank_accounts_for(sent):
            _give_code_and_quote(transfer, _chosen(on_offer, bank_account_id))
        db.session.add(transfer)
        audit.entered(transfer, customer, amount=transfer.amount, currency=transfer.currency)
    return transfer


def _amount_asked(transfer: BankTransfer) -> Decimal | int:
    return transfer.coded_amount_idr - (transfer.unique_code or 0) if transfer.coded_amount_idr else transfer.amount


def _require_room(customer: User) -> None:
    if db.session.scalars(select(func.count()).where(is_open_for(customer.id))).one() >= MOST_OPEN:
        raise Refused(_("You have %(count)s open transfers. Finish or cancel one first.", count=MOST_OPEN), status=409)
    recent = (BankTransfer.customer_id == customer.id, BankTransfer.created_at > now() - timedelta(days=1))
    if db.session.scalars(select(func.count()).where(*recent)).one() >= MOST_IN_A_DAY:
        raise Refused(_("You have made too many transfer requests today. Try again tomorrow."), status=409)


def _chosen(on_offer: Sequence[BankAccount], bank_account_id: int | None) -> BankAccount:
    for bank_account in on_offer:
        if bank_account_id in (None, bank_account.id):
            return bank_account
    raise Refused(_("That way to pay is not available right now. Choose another."), "bank_account")


def _give_code_and_quote(transfer: BankTransfer, bank_account: BankAccount) -> None:
    transfer.unique_code = codes.unused_code(int(transfer.amount))
    transfer.coded_amount_idr = amount_idr = int(transfer.amount) + transfer.unique_code
    transfer.amount, transfer.expires_at = Decimal(amount_idr), now() + codes.REQUEST_LIFE
    transfer.bank_account_id = bank_account.id
    if not names_account(transfer.instructions, bank_account.number):
        transfer.instructions = ""  # they are about another account
    if quote := Market().deposit_quote(transfer.denomination, transfer.fixed_rate):
        quote.store_on(transfer)
        transfer.quoted_amount = quote.from_rupiah(amount_idr, transfer.denomination)
        transfer.quote_expires_at = now() + QUOTE_LIFE


def names_account(instructions: str, number: str) -> bool:
    return number in re.sub(r"[\s.-]", "", instructions)


def _require_within_limits(amount_idr: Decimal) -> None:
    least, most = policy().minimum_deposit_idr, policy().maximum_deposit_idr
    if not least <= amount_idr <= most:
        raise Refused(
            _("Enter an amount from %(least)s to %(most)s.", least=rupiah(least), most=rupiah(most)),
            "amount",
            code="amount_out_of_range",
        )


def submit_proof(customer: User, reference: str, image: bytes | None, claimed_reference: str) -> None:
    """Store the customer's proof. It can be sent again until staff have recorded the money."""
    with transaction():
        transfer = _lock_own(customer, reference)
        if transfer.state not in OPEN or two_person.open_proposal(ProposalKind.BANK_TRANSFER, transfer.id):
            raise Refused(_("This transfer has been recorded or closed, so it needs no more proof."), status=409)
        if transfer.is_rupiah and not image:
            raise Refused(_("Choose a photo or screenshot of the receipt."), "proof")
        if not transfer.is_rupiah and not claimed_reference:
            raise Refused(_("Enter the transaction id."), "bank_reference")
        if image:
            transfer.proof = image
        transfer.claimed_reference = claimed_reference or None
        if transfer.state is State.WAITING:
            transfer.move_to(State.SUBMITTED)
            transfer.submitted_at = now()
        audit.entered(transfer, customer, claimed_reference=transfer.claimed_reference)


def cancel(customer: User, reference: str) -> None:
    with transaction():
        transfer = _lock_own(customer, reference)
        if transfer.state is State.WAITING:
            audit.move(transfer, State.CANCELLED, customer)
        elif transfer.state is not State.CANCELLED:
            raise Refused(_("This transfer can no longer be cancelled."), status=409)


def _lock_own(customer: User, reference: str) -> BankTransfer:
    return lock_where(BankTransfer, BankTransfer.reference == reference, BankTransfer.customer_id == customer.id)
