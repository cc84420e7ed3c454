"""What one customer does, from signing in to their last movement."""

import time
from collections.abc import Callable, Mapping
from decimal import Decimal
from itertools import islice
from random import Random

from bench.drill.browser import Browser, Form, GaveUp
from bench.drill.record import OPENING_IDR, PASSWORD, Customer, Fate, Investment, Paid, Record, Transfer, Withdrawal
from bench.drill.staff import DOUBLE_TAPS, Staff
from sandbox.control import SandboxControl

MOVEMENTS_EACH = 20
LARGEST_CENTS = 10_000
METHODS = ("qris", "qris", "va-bni", "va-bri", "va-bri")
BANK_METHODS = ("va-bni", "va-bri")
FIXED_VA_SHARE = 0.5  # of customers
LOOKS_FOR_INSTRUCTIONS = 4
AMOUNT = 'name="amount"'

Mix = Mapping[Callable[["Visit"], None], float]
FATES = {Fate.APPROVE: 70, Fate.REJECT: 10, Fate.CANCEL: 12, Fate.RACE: 8}


class Visit:
    def __init__(
        self,
        customer: Customer,
        chance: Random,
        browser: Browser,
        staff: Staff,
        sandbox: SandboxControl,
        record: Record,
        plan_id: int,
    ) -> None:
        self._customer, self._chance, self._browser, self._staff = customer, chance, browser, staff
        self._sandbox, self._record, self._plan_id = sandbox, record, plan_id
        self._fixed_method = chance.choice(BANK_METHODS) if chance.random() < FIXED_VA_SHARE else None
        self._fixed_reference: str | None = None
        self._payable_again: Paid | None = None

    def run(self, movements: int, mix: Mix, before_each: Callable[[], None]) -> None:
        try:
            self._browser.sign_in(self._customer.email)
            openings = []
            for account_id in (self._customer.account_id, self._customer.wallet_id)[:movements]:
                before_each()
                openings.append(self._deposit(account_id, self._chance.choice(BANK_METHODS), OPENING_IDR))
            # Midtrans has one transaction for each order, so only Xendit's can be paid twice.
            self._payable_again = next((paid for paid in openings if paid.provider == "xendit"), None)
            for opening in openings:
                self._browser.wait_for(f"/forex/deposit/{opening.reference}", "Credited on")
            for move in self._chance.choices(list(mix), list(mix.values()), k=movements - len(openings)):
                before_each()
                move(self)
        except GaveUp as error:
            self._record.given_up.append(f"{self._customer.email}: {error}")

    # Money in

    def deposit(self, mistake: str | None = None) -> None:
        self._deposit(self._customer.account_id, self._chance.choice(METHODS), self._rupiah(), mistake)

    def top_up_wallet(self) -> None:
        self._deposit(self._customer.wallet_id, self._chance.choice(METHODS), self._rupiah())

    def pay_short(self) -> None:
        self.deposit("short")

    def pay_late(self) -> None:
        self.deposit("late")

    def pay_again(self) -> None:
        if (first := self._payable_again) is None:
            self.deposit()
            return
        self._pay(first.reference, first.account_id, first.amount_idr, "second")

    def pay_fixed_va(self) -> None:
        if self._fixed_method is None:
            self.deposit()
            return
        if self._fixed_reference is None:
            form = self._browser.open_form("/forex/deposit/fixed", 'name="method"')
            self._fixed_reference = self._submit(form.filled(method=self._fixed_method))
        self._pay(self._fixed_reference, self._customer.account_id, self._rupiah(), None)

    def _deposit(self, account_id: int, method: str, amount_idr: int, mistake: str | None = None) -> Paid:
        twice = self._taps_twice()
        for _ in self._browser.site.tries():
            form = self._browser.open_form(f"/forex/deposit?account={account_id}", AMOUNT)
            form = self._browser.go_on(form.filled(method=method, amount=amount_idr), 'value="confirm"')
            if reference := self._get_instructions(form.filled(step="confirm"), twice):
                return self._pay(reference, account_id, amount_idr - 1000 * (mistake == "short"), mistake)
        raise GaveUp("no deposit came with instructions")

    def _get_instructions(self, form: Form, twice: bool) -> str | None:
        """Return the new deposit's reference, or None if the customer should start again.

        That happens when no provider answered, or when the web process died while it asked.
        """
        for _ in self._browser.site.tries():
            page = self._browser.tap(form, twice=twice)
            if page.form(AMOUNT):
                return None
            if page.location:
                for _ in islice(self._browser.site.tries(), LOOKS_FOR_INSTRUCTIONS):
                    if "Pay before" in self._browser.send(page.location).text:
                        return page.location.rpartition("/")[2]
                return None
        return None

    def _pay(self, reference: str, account_id: int, amount_idr: int, mistake: str | None) -> Paid:
        receipt = self._sandbox.pay(reference, amount_idr, late=mistake == "late")
        paid = Paid(receipt.provider, receipt.payment_id, reference, amount_idr, account_id, mistake)
        self._record.payments.append(paid)
        return paid

    # Money out, and between accounts

    def withdraw(self, fates: Mapping[Fate, float] = FATES) -> None:
        self._withdraw(self._customer.account_id, False, fates)

    def withdraw_from_wallet(self) -> None:
        self._withdraw(self._customer.wallet_id, False, FATES)

    def move_to_wallet(self) -> None:
        self._withdraw(self._customer.account_id, True, FATES)

    def _withdraw(self, source_id: int, to_wallet: bool, fates: Mapping[Fate, float]) -> None:
        chance, customer, amount = self._chance, self._customer, self._dollars()
        (fate,) = chance.choices(list(fates), list(fates.values()))
        form = self._browser.open_form(f"/forex/withdraw?account={source_id}", AMOUNT)
        form = form.filled(amount=amount, destination="wallet" if to_wallet else customer.destination_id)
        reference = self._submit(self._browser.go_on(form, 'name="password"').filled(password=PASSWORD))
        in_bulk, clerk = chance.random() < 0.75, chance.randrange(len(self._staff.browsers))
        self._record.withdrawals[reference] = Withdrawal(
            reference, customer, source_id, to_wallet, amount, fate, in_bulk, clerk
        )
        if fate in (Fate.CANCEL, Fate.RACE):
            twice = self._taps_twice()
            time.sleep(chance.uniform(0, 2) if fate is Fate.RACE else chance.choice((0, 1)))
            if cancel := self._browser.wait_for(f"/forex/withdraw/{reference}", reference).form('/cancel"'):
                self._browser.submit(cancel, twice=twice)

    def move_from_wallet(self) -> None:
        amount = self._dollars()
        form = self._browser.open_form(f"/forex/transfer?wallet={self._customer.wallet_id}", AMOUNT)
        reference = self._submit(self._browser.go_on(form.filled(amount=amount), "Transfer now"))
        self._record.transfers.append(Transfer(reference, self._customer, amount))

    def invest(self) -> None:
        principal, ending = self._dollars(), self._chance.choice(("result", "result", "own", "staff"))
        result = Decimal(self._chance.randint(-1000, 1000)).scaleb(-2) if ending == "result" else None
        form = self._browser.open_form(f"/forex/investments/plans/{self._plan_id}", AMOUNT)
        reference = self._submit(form.filled(amount=principal, duration=30, accepted="y"))
        self._record.investments.append(Investment(reference, self._customer, principal, result))
        if result is not None:
            self._staff.record_result(reference, result, twice=self._taps_twice())
        elif ending == "staff":
            self._staff.cancel_investment(reference, twice=self._taps_twice())
        else:
            self._submit(self._browser.open_form(f"/forex/investments/{reference}", '/cancel"'))

    def _submit(self, form: Form) -> str:
        """Submit a form, and return the reference of the page that it leads to."""
        return self._browser.submit(form, twice=self._taps_twice()).rpartition("/")[2]

    def _taps_twice(self) -> bool:
        return self._chance.random() < DOUBLE_TAPS

    def _rupiah(self) -> int:
        return self._chance.randint(50_000, 9_000_000)

    def _dollars(self) -> Decimal:
        return Decimal(self._chance.randint(1000, LARGEST_CENTS)).scaleb(-2)


MIX: Mix = {
    Visit.deposit: 24,
    Visit.pay_fixed_va: 26,
    Visit.top_up_wallet: 5,
    Visit.pay_short: 0.7,
    Visit.pay_late: 0.7,
    Visit.pay_again: 1,
    Visit.withdraw: 18,
    Visit.withdraw_from_wallet: 4,
    Visit.move_to_wallet: 6,
    Visit.move_from_wallet: 9,
    Visit.invest: 5,
}
