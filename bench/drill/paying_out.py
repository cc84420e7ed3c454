"""The ways in which a customer takes money out, or moves it. Each public function is one movement."""

from dataclasses import replace
from decimal import Decimal
from typing import Any

from bench.drill import paying_in
from bench.drill.browser import Refusal
from bench.drill.record import PASSWORD, Fate, Investment, Transfer, Withdrawal
from bench.drill.scene import CLERKS
from bench.drill.visit import AMOUNT, Visit

FATES = {Fate.APPROVE: 70, Fate.REJECT: 10, Fate.CANCEL: 12, Fate.RACE: 8}
CANCEL = '/cancel"'
OVER_THE_CAP = "That passes the"
TERM_DAYS = 30
# Terms are whole days and no setting shortens them, so the drill moves the investment into the past.
MATURE = """
    UPDATE investments SET started_at = started_at - %s * interval '1 day', matures_at = now(), due_at = now()
    WHERE reference = %s AND state = 'active' AND matures_at > now()"""


def withdraw(visit: Visit, **chosen: Any) -> Withdrawal | None:
    """Ask for a withdrawal. `chosen` fixes fields of the Withdrawal that are otherwise left to chance."""
    chance, customer = visit.chance, visit.customer
    (fate,) = chance.choices(list(FATES), list(FATES.values()))
    deciding = (chance.randrange(CLERKS), chance.random() < 0.75, chance.random() < 0.3)
    planned = replace(
        Withdrawal("", customer, customer.account_id, visit.some_money(), fate, False, *deciding), **chosen
    )
    is_by_hand = customer.profile.is_spot and not planned.to_wallet and planned.fate in (Fate.APPROVE, Fate.RACE)
    try:
        asked = replace(planned, reference=_ask(visit, planned), fate=Fate.SET_ASIDE if is_by_hand else planned.fate)
    except Refusal:
        paying_in.deposit(visit)
        return None
    visit.record.withdrawals[asked.reference] = asked
    if is_by_hand:
        visit.staff.pay_by_hand(asked.reference, twice=visit.taps_twice())
    elif asked.fate in (Fate.CANCEL, Fate.RACE):
        twice = visit.taps_twice()
        visit.stage.pause(chance.uniform(0, 2) if asked.fate is Fate.RACE else chance.choice((0, 1)))
        visit.browser.submit_while_offered(f"/forex/withdraw/{asked.reference}", CANCEL, twice=twice)
    return asked


def _ask(visit: Visit, planned: Withdrawal) -> str:
    unless = OVER_THE_CAP if visit.record.may_pass_cap(planned) else None
    fields = {"amount": planned.amount, "destination": "wallet" if planned.to_wallet else visit.customer.destination_id}
    form = visit.fill_in(f"/forex/withdraw?account={planned.source_id}", 'name="password"', unless=unless, **fields)
    return visit.submit(form.filled(password=PASSWORD), unless=unless)


def withdraw_from_wallet(visit: Visit) -> None:
    withdraw(visit, source_id=visit.customer.wallet_id)


def move_to_wallet(visit: Visit) -> None:
    withdraw(visit, to_wallet=True)


def move_from_wallet(visit: Visit, amount: Decimal | None = None) -> None:
    amount = amount or visit.some_money()
    form = visit.browser.open_form(f"/forex/transfer?wallet={visit.customer.wallet_id}", AMOUNT)
    reference = visit.submit(visit.browser.go_on(form.filled(amount=amount), "Transfer now"))
    visit.record.transfers.append(Transfer(reference, visit.customer, amount))


def invest(visit: Visit, ending: str | None = None) -> None:
    ending = ending or visit.chance.choice(("matures", "matures", "runs on", "own cancel", "staff cancel"))
    principal, staff = visit.some_money(), visit.staff
    result = None if ending.endswith("cancel") else Decimal(visit.chance.randint(-999, 1000)).scaleb(-2)
    path = f"/forex/investments/plans/{visit.stage.scene.plan_id}"
    form = visit.fill_in(path, 'value="confirm"', amount=principal, duration=TERM_DAYS, accepted="y")
    reference = visit.submit(form.filled(step="confirm"))
    visit.record.investments.append(Investment(reference, visit.customer, principal, result, ending == "matures"))
    if result is not None:
        staff.record_result(reference, result, twice=visit.taps_twice())
    elif ending == "staff cancel":
        staff.cancel_investment(reference, twice=visit.taps_twice())
    else:
        visit.submit(visit.browser.open_form(f"/forex/investments/{reference}", CANCEL))
    if ending == "matures":
        has_matured = f"WITH moved AS ({MATURE}) SELECT 1 FROM investments WHERE reference = %s AND matures_at <= now()"
        visit.stage.wait_for_row(f"the maturity of {reference}", has_matured, TERM_DAYS, reference, reference)
