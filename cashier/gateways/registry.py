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
    """New gateways, each with its own connections, so keep them. Raises GatewayMisconfigured."""
    return {name: gateway for name, provider in PROVIDERS.items() if (gateway := provider.from_environment())}


def report_readers() -> dict[str, ReportReader]:
    """Of every provider: reading a file needs no keys."""
    return {name: provider.read_report for name, provider in PROVIDERS.items()}
