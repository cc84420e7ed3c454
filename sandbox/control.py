"""A client for the sandbox's control API, for tests, the demo's seeding and the drill."""

import time
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import Any, Literal, TypeVar

import requests
from pydantic import TypeAdapter
from pydantic_core import to_json
from requests.adapters import HTTPAdapter

from sandbox.records import (
    Account,
    BankLine,
    Behaviour,
    Counts,
    Deal,
    Effect,
    Fault,
    HeldRequest,
    Mail,
    Order,
    Payment,
    Payout,
    PayoutOutcome,
    Provider,
    Receipt,
    ReceivedEvent,
    System,
    Webhook,
    WebhookOrder,
)
from sandbox.settings import kasir_environment

TIMEOUT_SECONDS = 120
MOST_THREADS = 128  # that share one client, and each keep a connection alive

Answer = TypeVar("Answer")
Amount = Decimal | int | str


class SandboxError(Exception):
    """The sandbox refused an action."""


class SandboxControl:
    """Controls a running sandbox.

    Lists come oldest first. Where a method takes an `id`, a reference means its newest payment or payout.
    """

    def __init__(self, url: str, smtp_port: int = 0) -> None:
        self.url = url.rstrip("/")
        self.smtp_port = smtp_port
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.mount("http://", HTTPAdapter(pool_maxsize=MOST_THREADS))

    def close(self) -> None:
        self._session.close()

    def environment(self) -> dict[str, str]:
        return kasir_environment(self.url, self.smtp_port)

    # Set-up

    def reset(self) -> None:
        """Forget every record, setting, fault and count. The Kasir URL and open MT5 connections stay."""
        self._do("reset")

    def age(self, seconds: int) -> None:
        """Move every record that far into the past."""
        self._do("age", seconds=seconds)

    def set_kasir_url(self, url: str | None) -> None:
        self._do("set_kasir_url", url=url)

    def configure(self, **changes: object) -> Behaviour:
        """Change any fields of `Behaviour`, such as `mt5_latency_seconds` or `xendit_requests_per_minute`."""
        return self._ask(Behaviour, "configure", changes=changes)

    def switch(self, system: System, *, on: bool) -> None:
        self._do("switch", system=system, on=on)

    def set_rate(self, usd_idr: Amount, *, last_day: date | None = None) -> None:
        """Set the rate for JISDOR and MT5's tick. JISDOR publishes nothing after `last_day`."""
        self.configure(usd_idr=usd_idr, jisdor_last_day=last_day)

    # MT5

    def add_logins(
        self,
        logins: int | Iterable[int] = 1,
        *,
        group: str = "real\\std",
        password: str = "Trader#123",
        balance: Amount = 0,
        name: str = "Demo Trader",
    ) -> list[int]:
        """Add that many logins, or exactly those."""
        which = {"count": logins} if isinstance(logins, int) else {"logins": list(logins)}
        return self._ask(list[int], "add_logins", **which, group=group, password=password, balance=balance, name=name)

    def set_trading(
        self, login: int, *, profit: Amount = 0, margin: Amount | None = None, floating: Amount | None = None
    ) -> Account:
        """`profit` closes a trade, which moves the balance. `margin` and `floating` describe the open positions."""
        return self._ask(Account, "set_trading", login=login, profit=profit, margin=margin, floating=floating)

    def set_group(self, login: int, group: str) -> Account:
        return self._ask(Account, "set_group", login=login, group=group)

    def add_deal(
        self, login: int, amount: Amount, comment: str = "", *, action: int = 2, booked_at: datetime | None = None
    ) -> Deal:
        return self._ask(
            Deal, "add_deal", login=login, amount=amount, comment=comment, action=action, booked_at=booked_at
        )

    def delete_deal(self, ticket: int) -> None:
        self._do("delete_deal", ticket=ticket)

    def drop_mt5_connections(self) -> None:
        self._do("drop_mt5_connections")

    def set_mt5_idle_seconds(self, seconds: float) -> None:
        """Set MT5's idle timeout, as `--mt5-idle-seconds` does. A reset does not undo it."""
        self._do("set_mt5_idle_seconds", seconds=seconds)

    # Payments

    def pay(
        self,
        reference: str,
        amount: int | None = None,
        *,
        deliveries: int = 1,
        late: bool = False,
        provider: Provider | None = None,
        paid_at: datetime | None = None,
    ) -> Receipt:
        fields = {"amount": amount, "deliveries": deliveries, "late": late, "provider": provider, "paid_at": paid_at}
        return self._ask(Receipt, "pay", reference=reference, **fields)

    def pay_many(self, payments: Iterable[Mapping[str, object]]) -> list[Receipt]:
        """Make many payments, each given as the arguments of `pay`.

        With `deliveries` 0, the caller can send the receipts' webhooks itself.
        """
        return self._ask(list[Receipt], "pay_many", payments=[dict(payment) for payment in payments])

    def expire_order(self, reference: str, *, notify: bool = True) -> Order:
        return self._ask(Order, "expire_order", reference=reference, notify=notify)

    def replay_webhook(self, id: str, *, deliveries: int = 1) -> list[int]:
        return self._ask(list[int], "replay_webhook", id=id, deliveries=deliveries)

    def payment_webhook(self, id: str) -> Webhook:
        """Return a payment's webhook as it would be sent now, without sending it."""
        return self._ask(Webhook, "payment_webhook", id=id)

    def reverse_payment(self, id: str, *, deliveries: int = 1) -> list[int]:
        return self._ask(list[int], "reverse_payment", id=id, deliveries=deliveries)

    def refund_payment(self, id: str, amount: int, *, deliveries: int = 1) -> list[int]:
        """Refund a part of a Midtrans payment, or all that is left."""
        return self._ask(list[int], "refund_payment", id=id, amount=amount, deliveries=deliveries)

    def hide_payment(self, id: str, *, hidden: bool = True) -> None:
        self._do("hide_payment", id=id, hidden=hidden)

    # Payouts

    def set_payouts(
        self,
        outcome: PayoutOutcome = "succeed",
        *,
        delay_seconds: float = 2,
        failure_code: str | None = None,
        webhooks: WebhookOrder = "in_order",
    ) -> None:
        """Set what happens to the payouts that are accepted from now on."""
        self._do(
            "set_payouts", outcome=outcome, delay_seconds=delay_seconds, failure_code=failure_code, webhooks=webhooks
        )

    def finish_payout(
        self,
        id: str,
        status: Literal["succeeded", "failed", "reversed", "cancelled"] = "succeeded",
        *,
        failure_code: str | None = None,
        webhooks: WebhookOrder = "in_order",
    ) -> Payout:
        return self._ask(Payout, "finish_payout", id=id, status=status, failure_code=failure_code, webhooks=webhooks)

    def reverse_payout(self, id: str, *, webhooks: WebhookOrder = "in_order") -> Payout:
        return self.finish_payout(id, "reversed", webhooks=webhooks)

    def payout_webhook(self, id: str) -> Webhook:
        """Return a payout's webhook as it would be sent now, without sending it."""
        return self._ask(Webhook, "payout_webhook", id=id)

    def add_older_payout(self, reference: str, amount_idr: int, *, api: str, status: str) -> Payout:
        """Add a payout made through an older Xendit API: `disbursements` or `v2`."""
        return self._ask(Payout, "add_older_payout", reference=reference, amount_idr=amount_idr, api=api, status=status)

    def set_balance(self, provider: Provider, balance_idr: int) -> None:
        self._do("set_balance", provider=provider, balance_idr=balance_idr)

    def set_holder_names(self, names: Mapping[str, str | None]) -> None:
        """Set account holders' names by account number. None means that the account does not exist."""
        self._do("set_holder_names", names=dict(names))

    # The broker's bank accounts

    def bank_transfer(self, amount_idr: int, name: str = "", **options: object) -> BankLine:
        """Send money in, or out if the amount is negative. `options` are those of sandbox.bank.actions."""
        direction = "in" if amount_idr > 0 else "out"
        return self._ask(BankLine, "bank_transfer", amount=abs(amount_idr), name=name, direction=direction, **options)

    def bank_lines(self) -> list[BankLine]:
        return self._ask(list[BankLine], "read", kind="bank_lines")

    def date_bank_line(self, id: int, at: datetime | None = None) -> None:
        """Give a pending line its date, or move a line to another."""
        self._do("date_bank_line", id=id, at=at)

    def remove_bank_line(self, id: int) -> None:
        self._do("remove_bank_line", id=id)

    def bank_statement(self, name: str, first_day: date | None = None, last_day: date | None = None) -> bytes:
        """Return the statement file that the bank would give. `name` is a key of sandbox.bank.files.FILES."""
        days = {"from": str(first_day or ""), "to": str(last_day or "")}
        reply = self._session.get(f"{self.url}/files/bank/{name}", params=days, timeout=TIMEOUT_SECONDS)
        reply.raise_for_status()
        return reply.content

    # Faults

    def add_fault(
        self,
        system: System,
        path: str,
        effect: Effect,
        *,
        method: str | None = None,
        count: int | None = None,
        probability: float | None = None,
        seed: int = 0,
        seconds: float = 1,
        status: int = 503,
        retcode: int = 10012,
        copies: int = 2,
    ) -> int:
        """Add a rule and return its id. `path` is a glob for the end of a request's path, or of a webhook's event.

        With neither `count` nor `probability` it fires once.
        """
        when = {"method": method, "count": count, "probability": probability, "seed": seed}
        how = {"seconds": seconds, "status": status, "retcode": retcode, "copies": copies}
        return self._ask(int, "add_fault", system=system, path=path, effect=effect, **when, **how)

    def faults(self) -> list[Fault]:
        return self._ask(list[Fault], "faults")

    def clear_faults(self, fault_id: int | None = None) -> None:
        self._do("clear_faults", fault_id=fault_id)

    def held(self) -> list[HeldRequest]:
        return self._ask(list[HeldRequest], "held")

    def wait_until_held(self, count: int = 1, *, timeout_seconds: float = 30) -> list[HeldRequest]:
        deadline = time.monotonic() + timeout_seconds
        while len(held := self.held()) < count:
            if time.monotonic() > deadline:
                raise TimeoutError(f"The sandbox holds {len(held)} requests, not {count}.")
            time.sleep(0.02)
        return held

    def release(self, fault_id: int | None = None, *, drop: bool = False) -> int:
        """Let held requests go on. With `drop`, hang up on them instead; one held before acting never acts."""
        return self._ask(int, "release", fault_id=fault_id, drop=drop)

    # Records

    def accounts(self) -> list[Account]:
        return self._ask(list[Account], "read", kind="accounts")

    def account(self, login: int) -> Account:
        if not (found := self._ask(list[Account], "read", kind="accounts", where={"login": login})):
            raise SandboxError(f"There is no login {login}.")
        return found[0]

    def deals(self, login: int | None = None, *, skip: int = 0) -> list[Deal]:
        """Return every deal, including those that a lagging history still hides."""
        return self._ask(list[Deal], "read", kind="deals", where={"login": login}, skip=skip)

    def orders(self, reference: str | None = None) -> list[Order]:
        return self._ask(list[Order], "read", kind="orders", where={"reference": reference})

    def payments(self, reference: str | None = None) -> list[Payment]:
        return self._ask(list[Payment], "read", kind="payments", where={"reference": reference})

    def payouts(self, reference: str | None = None, *, skip: int = 0) -> list[Payout]:
        return self._ask(list[Payout], "read", kind="payouts", where={"reference": reference}, skip=skip)

    def mail(self, to: str | None = None) -> list[Mail]:
        return [mail for mail in self._ask(list[Mail], "read", kind="mail") if to is None or to in mail.recipients]

    def events(self, reference: str | None = None) -> list[ReceivedEvent]:
        return self._ask(list[ReceivedEvent], "read", kind="events", where={"reference": reference})

    def chat(self) -> list[str]:
        """Return the bodies that were posted to the chat webhook."""
        return self._ask(list[str], "read", kind="chat")

    def settlement_file(
        self, name: Literal["xendit/transactions", "xendit/detailed", "xendit/balance", "midtrans/transactions"]
    ) -> bytes:
        """Return the CSV that the provider's dashboard would export, for all time."""
        reply = self._session.get(f"{self.url}/files/{name}.csv", timeout=TIMEOUT_SECONDS)
        reply.raise_for_status()
        return reply.content

    def counts(self) -> Counts:
        return self._ask(Counts, "counts")

    def _ask(self, answer: type[Answer], name: str, /, **fields: object) -> Answer:
        parsed: Answer = _adapter(answer).validate_json(self._do(name, **fields))  # type: ignore[arg-type]
        return parsed

    def _do(self, name: str, /, **fields: object) -> bytes:
        reply = self._session.post(
            f"{self.url}/control/{name}",
            data=to_json(fields),
            headers={"Content-Type": "application/json"},
            timeout=TIMEOUT_SECONDS,
        )
        if reply.status_code == 400:
            raise SandboxError(reply.json()["error"])
        reply.raise_for_status()
        return reply.content


@cache
def _adapter(answer: Any) -> TypeAdapter[Any]:
    return TypeAdapter(answer)
