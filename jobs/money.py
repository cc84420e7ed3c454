"""The jobs that move money, and that read the balances and rates which they depend on."""

from cashier.accounts import balances
from cashier.accounts.operations import LEDGER
from cashier.db.enqueue import MONEY, PAYMENTS
from cashier.deposits import crediting, fixed_vas, payment_polling, payment_webhooks
from cashier.operation_runner import to_ledger, to_mt5
from cashier.providers import routing
from cashier.providers.mt5_servers import connected_server_ids
from cashier.providers.routing import gateways
from cashier.rates import sources
from cashier.withdrawals import payout_calls, payout_routing
from jobs.registry import job


def _providers_without_a_list() -> list[str]:
    return [name for name, gateway in gateways().items() if not gateway.lists_payments]


@job("payments", process=PAYMENTS, arguments=gateways)
def read_payments(provider: str) -> bool:
    """Confirm the payments that a provider's webhooks name, and request their credits."""
    return payment_webhooks.read_due(gateways()[provider])


@job("orders", process=PAYMENTS, arguments=_providers_without_a_list)
def poll_orders(provider: str) -> bool:
    """Ask a provider that cannot list its payments about each open order."""
    return payment_polling.poll_due(gateways()[provider])


@job("conversions", process=PAYMENTS)
def convert() -> bool:
    """Convert the paid deposits that waited for a fresh rate."""
    return crediting.convert_waiting()


# Four workers, so that the connections stay busy while one searches and another records.
@job("operations", process=MONEY, arguments=lambda: [LEDGER, *connected_server_ids()], workers=4)
def run_operations(keeper: str) -> bool:
    """Carry out the due credits and debits on one MT5 server, or in the ledger."""
    return to_ledger.run_due() if keeper == LEDGER else to_mt5.run_due(int(keeper))


@job("payouts", process=MONEY, arguments=routing.payers, workers=2)
def send_payouts(provider: str) -> bool:
    """Send the approved payouts for which a provider is first in line."""
    return payout_routing.send_due(provider)


@job("payout_events", process=MONEY, arguments=gateways)
def follow_payouts(provider: str) -> bool:
    """Read the status of a provider's payouts, prompted by a webhook or by the time."""
    gateway = gateways()[provider]
    return any([payout_calls.follow_events(gateway), payout_calls.follow_due(gateway)])


@job("balances", every_seconds=15, arguments=connected_server_ids)
def read_balances(server_id: str) -> bool:
    """Read the due logins' balances from one MT5 server."""
    return balances.read_due(int(server_id))


@job("providers", every_seconds=120, arguments=gateways)
def check_provider(provider: str) -> None:
    """Read a provider's balance, and clear its alarms that are no longer true."""
    routing.check(gateways()[provider])


@job("retired_vas", every_seconds=60)
def close_retired_vas() -> None:
    """Ask the providers to close the fixed VAs that have been retired."""
    fixed_vas.close_retired()


@job("jisdor", every_seconds=600)
def refresh_jisdor() -> None:
    """Fetch Bank Indonesia's JISDOR rate."""
    sources.refresh_jisdor()


@job("mt5_quote", every_seconds=60)
def refresh_mt5_quote() -> None:
    """Read the rupiah rate from MT5."""
    sources.refresh_mt5_quote()
