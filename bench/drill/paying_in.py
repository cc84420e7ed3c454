"""The ways in which a customer pays money in. Each public function that takes only a visit is one movement."""

import json
import re
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from http import HTTPStatus
from itertools import islice

from bench.drill.browser import Form, GaveUp, twice_at_once
from bench.drill.record import FED_BANK, FILED_BANK, Mistake, Paid, Remedy, TopUp
from bench.drill.visit import AMOUNT, Order, Visit, since

OPENING_IDR = 40_000_000  # into the account and into the wallet; it covers every later debit
XENDIT_VA, MIDTRANS_VA = BANK_METHODS = ("va-bni", "va-bri")
METHODS = ("qris", "qris", XENDIT_VA, MIDTRANS_VA, MIDTRANS_VA)
LOOKS_FOR_INSTRUCTIONS = 4
HAS_INSTRUCTIONS = "SELECT 1 FROM deposits WHERE reference = %s AND state = 'waiting'"
# The sandbox's own late payments are dated in the future, where no close can see them.
EXPIRE = "UPDATE deposits SET expires_at = now() - interval '1 minute' WHERE reference = %s RETURNING 1"
NETWORK_FEE = Decimal("0.812345")
STRANGER = "Orang Lain"
_COPYABLE = re.compile(r'data-copy="(\d+)"')


# Orders


def order(
    visit: Visit, method: str | None = None, amount_idr: int | None = None, account_id: int | None = None
) -> Order:
    method, amount_idr = method or visit.chance.choice(METHODS), amount_idr or visit.some_rupiah()
    account_id, twice, began_at = account_id or visit.customer.account_id, visit.taps_twice(), datetime.now(UTC)
    for _ in visit.stage.site.tries():
        form = visit.fill_in(
            f"/forex/deposit?account={account_id}", 'value="confirm"', method=method, amount=amount_idr
        )
        if reference := _get_instructions(visit, form.filled(step="confirm"), twice):
            return Order(reference, account_id, amount_idr, since(began_at))
    raise GaveUp("no deposit came with instructions")


def _get_instructions(visit: Visit, form: Form, twice: bool) -> str | None:
    """Return the deposit's reference, or None if the rate changed, no provider answered or the web process died."""
    for _ in visit.stage.site.tries():
        page = visit.browser.tap(form, twice=twice)
        if page.review or page.form(AMOUNT):
            return None
        if page.location:
            reference = page.location.rpartition("/")[2]
            for _ in islice(visit.stage.site.tries(), LOOKS_FOR_INSTRUCTIONS):
                if visit.stage.database.rows(HAS_INSTRUCTIONS, reference):
                    return reference
            return None
    return None


def pay(
    visit: Visit,
    ordered: Order,
    mistake: Mistake | None = None,
    remedy: Remedy | None = None,
    *,
    is_spare: bool = False,
) -> Paid:
    amount_idr = ordered.amount_idr - 1000 * (mistake == "short")
    receipt = visit.sandbox.pay(ordered.reference, amount_idr)
    whose = (visit.customer, ordered.account_id, ordered.quoted)
    paid = Paid(receipt.provider, receipt.payment_id, ordered.reference, amount_idr, *whose, mistake, remedy, is_spare)
    visit.record.payments.append(paid)
    return paid


def wait_until_credited(visit: Visit, paid: Paid) -> None:
    its_credit = """
        SELECT 1 FROM deposits d JOIN payments p ON p.id = d.payment_id
        WHERE p.payment_id = %s AND d.state = 'credited'"""
    visit.stage.wait_for_row(f"the credit of payment {paid.payment_id}", its_credit, paid.payment_id)


# At the providers


def open_with(visit: Visit, account_id: int) -> Paid:
    paid = pay(visit, order(visit, visit.chance.choice(BANK_METHODS), OPENING_IDR, account_id))
    if paid.provider == "xendit" and account_id == visit.customer.account_id:
        visit.payable_again = paid  # Midtrans has one transaction for each order
    return paid


def deposit(visit: Visit) -> None:
    pay(visit, order(visit), is_spare=True)


def top_up_wallet(visit: Visit) -> None:
    pay(visit, order(visit, account_id=visit.customer.wallet_id), is_spare=True)


def order_and_pay_later(visit: Visit) -> None:
    visit.unpaid.append(order(visit))


def open_fixed_va(visit: Visit, method: str | None = None) -> Order:
    if visit.fixed_va is None:
        form = visit.browser.open_form("/forex/deposit/fixed", 'name="method"')
        visit.fixed_va = visit.submit(form.filled(method=method or visit.chance.choice(BANK_METHODS)))
    return Order(visit.fixed_va, visit.customer.account_id, visit.some_rupiah(), None)


def pay_fixed_va(visit: Visit) -> None:
    pay(visit, open_fixed_va(visit), is_spare=True)


def pay_and_get_part_back(visit: Visit) -> None:
    paid = pay(visit, order(visit, MIDTRANS_VA))
    wait_until_credited(visit, paid)
    parts = visit.chance.randint(1, 2) if paid.provider == "midtrans" else 0  # Xendit may have stood in for it
    for _ in range(parts):
        visit.sandbox.refund_payment(paid.payment_id, visit.chance.randint(1000, paid.amount_idr // 3))


def pay_short(visit: Visit) -> None:
    pay(visit, order(visit), "short", visit.chance.choice(("credit", "refund", None)))


def pay_late(visit: Visit) -> None:
    ordered = order(visit)
    visit.stage.wait_for_row(f"the expiry of {ordered.reference}", EXPIRE, ordered.reference)
    pay(visit, ordered, "late", visit.chance.choice(("place", "place", "refund")))


def pay_again(visit: Visit) -> None:
    if (first := visit.payable_again) is None:
        pay_short(visit)
        return
    again = Order(first.reference, first.account_id, first.amount_idr, None)
    pay(visit, again, "second", visit.chance.choice(("credit", "refund", None)))


def deposit_through_crm(visit: Visit, *, twice: bool = False) -> None:
    """The broker's CRM starts the deposit by the API."""
    customer, amount_idr, began_at = visit.customer, visit.some_rupiah(), datetime.now(UTC)
    amount = {"amount": str(amount_idr), "currency": "IDR"}
    body = {"customer_id": customer.id, "method": visit.chance.choice(METHODS), "amount": amount}
    twice = twice or visit.taps_twice()
    for _ in visit.stage.site.tries():
        answer = _post_until_answered(visit, json.dumps(body).encode(), twice)
        if answer.get("state") == "waiting":
            pay(visit, Order(answer["reference"], customer.account_id, amount_idr, since(began_at)), is_spare=True)
            return
    raise GaveUp("the API started no deposit")


def _post_until_answered(visit: Visit, body: bytes, twice: bool) -> dict[str, str]:
    key, site = str(uuid.uuid4()), visit.stage.site
    headers = {"Authorization": f"Bearer {visit.stage.scene.api_key}", "Idempotency-Key": key}
    send = partial(site.exchange, "/api/v1/deposits", body, headers | {"Content-Type": "application/json"})
    for _ in site.tries():
        pages = [page for page, _ in (twice_at_once(send) if twice else [send()])]
        if answers := [json.loads(page.text) for page in pages if page.status == HTTPStatus.CREATED]:
            visit.record.api_answers[key].update(answer["reference"] for answer in answers)
            return dict(answers[0])
    raise GaveUp(f"the API never accepted a deposit: {pages[0]} {pages[0].text}")


# At the broker's banks and address


def _ask_to_transfer(visit: Visit, account_id: int, amount: Decimal | int, **fields: object) -> str:
    form = visit.browser.open_form(f"/forex/bank-transfer?account={account_id}", AMOUNT)
    return visit.submit(form.filled(amount=amount, **fields))


def transfer_from_bank(visit: Visit, bank: str | None = None, *, by_a_stranger: bool = False) -> None:
    bank, customer, began_at = bank or visit.chance.choice((FED_BANK, FILED_BANK)), visit.customer, datetime.now(UTC)
    asked_idr = visit.chance.randint(1_000_000, 90_000_000)
    to_bank = visit.stage.scene.bank_account_ids[bank]
    reference = _ask_to_transfer(visit, customer.account_id, asked_idr, bank_account=to_bank)
    page, quoted = visit.browser.wait_for(f"/forex/bank-transfer/{reference}", "Pay before"), since(began_at)
    (coded_idr,) = {shown for shown in map(int, _COPYABLE.findall(page.text)) if 0 < shown - asked_idr < 10_000}
    line = visit.sandbox.bank_transfer(coded_idr, STRANGER if by_a_stranger else customer.name, bank=bank)
    paid = partial(Paid, bank, str(line.id), reference, coded_idr, customer, customer.account_id, quoted)
    visit.record.payments.append(paid("stranger", "place") if by_a_stranger else paid())


def have_a_stranger_transfer(visit: Visit) -> None:
    transfer_from_bank(visit, by_a_stranger=True)


def top_up_spot_wallet(visit: Visit, announced: Decimal | None = None) -> None:
    announced = announced or visit.some_money()
    reference = _ask_to_transfer(visit, visit.customer.wallet_id, announced)
    visit.record.top_ups.append(TopUp(reference, visit.customer, announced - NETWORK_FEE))
    visit.staff.book_top_up(reference, announced - NETWORK_FEE, twice=visit.taps_twice())
