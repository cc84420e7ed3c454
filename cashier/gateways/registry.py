"""The payment providers that Kasir knows."""

from collections.abc import Callable, Iterator
from typing import Protocol

from cashier.gateways.headers import Rows
from cashier.gateways.midtrans import Midtrans
from cashier.gateways.provider import Gateway, SettlementLine
from cashier.gateways.xendit import Xendit

ReportReader = Callable[[Rows], Iterator[SettlementLine]]


class GatewayClass(Protocol):
    def from_environment(self) -> Gateway | None: ...

    def read_report(self, rows: Rows) -> Iterator[SettlementLine]: ...


PROVIDERS: dict[str, GatewayClass] = {
    "xendit": Xendit,
    "midtrans": Midtrans,
}


def configured_gateways() -> dict[str, Gateway]:
    """Build a gateway for each configured provider. Raises GatewayMisconfigured.

    Each new gateway has its own connections, so the caller should keep the result.
    """
    return {name: gateway for name, provider in PROVIDERS.items() if (gateway := provider.from_environment())}


def report_readers() -> dict[str, ReportReader]:
    """Return the report reader of every provider, configured or not: reading a file needs no keys."""
    return {name: provider.read_report for name, provider in PROVIDERS.items()}
