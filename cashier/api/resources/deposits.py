"""Quoting and starting a deposit, and its payment instructions."""

from base64 import b64encode
from decimal import Decimal
from typing import Any

from flask_babel import gettext as _
from marshmallow import Schema, fields
from sqlalchemy import select

from cashier.accounts import provisioning
from cashier.accounts.binding import live_account_of
from cashier.api import idempotency
from cashier.api.endpoints import Resource
from cashier.api.fields import GivenMoney, Money, Number, Time, about, choice, nullable, optional, row_id, text
from cashier.bank_transfers import requests
from cashier.controls.policy import require_exact
from cashier.core import money
from cashier.core.errors import Refused
from cashier.core.money import IDR, rupiah
from cashier.db.transactions import NoSuchRow
from cashier.deposits import methods, orders
from cashier.deposits.eligibility import require_may_pay_in
from cashier.users import crm
from models import deposits as models
from models.accounts import AccountType
from models.api import Scope
from models.bank_transfers import BANK_TRANSFER_METHOD, BankTransfer, BankTransferState
from models.base import db
from models.policy import FIAT_IDR, currency_of
from models.users import User

resource = Resource("deposits", "Starting a deposit in rupiah, and telling the customer how to pay it.")

EXPIRED = "expired"
STATES = dict.fromkeys([*models.DepositState, EXPIRED, "submitted", "cancelled", "rejected"])
RATE = "Rupiah for one unit, with the spread. Null while the rate is stale: the payment then takes the next one."


class DepositTerms(Schema):
    customer_id = row_id(**about("Who pays."))
    account_id = row_id(**optional("A wallet's id. Without it, the money goes to the LIVE account."))
    method = text(40, **about("A `code` from the list of methods.", examples=["qris"]))


class QuoteQuery(DepositTerms):
    amount = Number(**about("What the customer would pay.", examples=["500000"]))
    currency = choice([IDR], load_default=IDR, **optional("The currency of `amount`."))


class NewDeposit(DepositTerms):
    amount = fields.Nested(GivenMoney, **about("What the customer will pay, in whole rupiah."))


class Quote(Schema):
    account_id = row_id(**about("The account or wallet that would be credited."))
    amount = fields.Nested(Money, **about("What the customer would pay."))
    rate = fields.Nested(Money, **nullable(RATE))
    converted = fields.Nested(Money, **nullable("What would arrive."))


class Instructions(Schema):
    qris = fields.String(**nullable("The text to draw as a QR code."))
    qris_png = fields.String(**nullable("The QR code as a PNG in base64, where the provider gave no text."))
    bank = fields.String(**nullable("The bank of the virtual account or the broker's account, such as `bca`."))
    va_number = fields.String(**nullable("The virtual account's number, or the bill key."))
    biller_code = fields.String(**nullable("Typed before the bill key, where a virtual account is paid as a bill."))
    account_number = fields.String(**nullable("The broker's account, for a bank transfer."))
    account_holder = fields.String(**nullable("The name on the broker's account."))
    text = fields.String(**nullable("The broker's written instructions for a bank transfer."))


class Deposit(Schema):
    reference = fields.String(**about("What the customer sees. Events and movements carry it too."))
    customer_id = row_id(**about("Who pays."))
    account_id = row_id(**about("The account or wallet to credit."))
    method = fields.String(**about("The way to pay."))
    state = choice(STATES, **about("`issuing`: read it again in a second. `failed`: start another deposit."))
    amount = fields.Nested(Money, **about("Exactly what to pay, with a bank transfer's unique code."))
    rate = fields.Nested(Money, **nullable(RATE))
    converted = fields.Nested(Money, **nullable("The quote, and once it is paid, what is credited."))
    instructions = fields.Nested(Instructions, **nullable("How to pay. Null unless the state is `waiting`."))
    quote_expires_at = Time(**nullable("A later payment takes the rate of its own time."))
    expires_at = Time(**nullable("The end of the time to pay."))
    credited_at = Time(**nullable("When the money reached the account."))
    created_at = Time(**about("When the deposit was started."))


def _whole_rupiah(amount: Decimal, currency: str) -> int:
    if currency != IDR:
        raise Refused(_("Enter this amount in %(wanted)s, not %(typed)s.", wanted=IDR, typed=currency), "amount")
    require_exact(amount, FIAT_IDR)
    return int(amount)


def _account_id(customer: User, terms: dict[str, Any], *, may_open: bool = False) -> int:
    """Return the account that the request names, or the LIVE one. `may_open` opens it as a first visit would."""
    if "account_id" in terms:
        return int(terms["account_id"])
    if account := live_account_of(customer):
        return account.id
    require_may_pay_in(customer)  # usually the reason why there is no account
    if may_open and (account := provisioning.ensure_accounts(customer).get(AccountType.LIVE)):
        return account.id
    raise Refused(_("This customer has no LIVE account."), "customer_id", 409, code="no_account")


def _shown(order: models.Deposit | BankTransfer) -> dict[str, Any]:
    shared = ("reference", "customer_id", "account_id", "quote_expires_at", "expires_at", "created_at")
    shown = _of_transfer(order) if isinstance(order, BankTransfer) else _of_deposit(order)
    state = EXPIRED if order.is_expired else shown["state"]
    converted, instructions = shown["converted"], dict.fromkeys(Instructions().fields) | shown["instructions"]
    return {
        **{name: getattr(order, name) for name in shared},
        **shown,
        "state": state,
        "rate": order.rate and rupiah(order.rate),
        "converted": None if converted is None else money.Money(converted, currency_of(order.denomination)),
        "instructions": instructions if state == models.DepositState.WAITING else None,
    }


def _of_deposit(deposit: models.Deposit) -> dict[str, Any]:
    if deposit.method != methods.QRIS:
        bank = deposit.method.removeprefix("va-")
        instructions = {"bank": bank, "va_number": deposit.code, "biller_code": deposit.biller_code}
    elif deposit.qr_image:
        instructions = {"qris_png": b64encode(deposit.qr_image).decode()}
    else:
        instructions = {"qris": deposit.code}
    return {
        "method": deposit.method,
        "state": models.DepositState.FAILED if deposit.has_failed else deposit.state,
        "amount": rupiah(deposit.amount_idr),
        "converted": deposit.amount,
        "credited_at": deposit.credited_at,
        "instructions": instructions,
    }


def _of_transfer(transfer: BankTransfer) -> dict[str, Any]:
    instructions = {"text": transfer.instructions or None}
    if to := transfer.bank_account:
        instructions |= {"bank": to.bank, "account_number": to.number, "account_holder": to.holder or None}
    return {
        "method": BANK_TRANSFER_METHOD,
        "state": transfer.state,
        "amount": rupiah(transfer.amount),
        "converted": transfer.quoted_amount,
        "credited_at": None,
        "instructions": instructions,
    }


@resource.endpoint("GET", "/deposits/quote", Scope.WRITE_DEPOSITS, query=QuoteQuery, returns=Quote)
def quote_deposit(query: dict[str, Any]) -> dict[str, Any]:
    """Quote a deposit

    It makes the checks that starting the deposit would make, and stores nothing. A rate is held only once the deposit
    is started.
    """
    customer, amount_idr = crm.customer(query["customer_id"]), _whole_rupiah(query["amount"], query["currency"])
    account_id = _account_id(customer, query)
    if query["method"] == BANK_TRANSFER_METHOD:
        preview = requests.preview(customer, account_id, amount_idr)
    else:
        preview = orders.preview(customer, account_id, query["method"], amount_idr)
    rate = preview.quote and rupiah(preview.quote.rate)
    return {"account_id": account_id, "amount": rupiah(amount_idr), "rate": rate, "converted": preview.arrives}


@resource.endpoint("POST", "/deposits", Scope.WRITE_DEPOSITS, body=NewDeposit, returns=Deposit, commits_itself=True)
def start_deposit(body: dict[str, Any]) -> dict[str, Any]:
    """Start a deposit

    The answer has the QRIS text, the virtual account's number or the bank instructions. Check its `state` first.
    """
    customer, amount_idr = crm.customer(body["customer_id"]), _whole_rupiah(**body["amount"])
    account_id, token = _account_id(customer, body, may_open=True), idempotency.token()
    if body["method"] == BANK_TRANSFER_METHOD:
        requests.require_takes_rupiah(customer, account_id)
        return _shown(requests.start(customer, account_id, Decimal(amount_idr), token))
    return _shown(orders.start(customer, account_id, body["method"], amount_idr, token))


@resource.endpoint("GET", "/deposits/<reference>", Scope.WRITE_DEPOSITS, returns=Deposit)
def get_deposit(reference: str) -> dict[str, Any]:
    """Read a deposit"""
    if deposit := db.session.scalar(select(models.Deposit).filter_by(reference=reference)):
        return _shown(deposit)
    is_announced = (BankTransfer.sent_as == FIAT_IDR, BankTransfer.state != BankTransferState.DEPOSITED)
    if transfer := db.session.scalar(select(BankTransfer).where(BankTransfer.reference == reference, *is_announced)):
        return _shown(transfer)
    raise NoSuchRow("Deposit")
