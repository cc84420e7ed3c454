"""Mail, chat, rates and the payment providers. Every call only reads, except a test message that was asked for."""

import uuid
from collections.abc import Iterator

from cashier.core.settings import settings
from cashier.core.times import WIB, in_seconds, now
from cashier.doctor.findings import Finding, attempt, failed, ok, skipped, warning
from cashier.gateways import jisdor
from cashier.gateways.chat import post_message
from cashier.gateways.provider import Gateway
from cashier.gateways.registry import PROVIDERS
from cashier.gateways.settings import GatewayMisconfigured
from cashier.gateways.smtp import mail_sender
from cashier.providers.routing import can_check_names
from cashier.rates.plausibility import USD
from cashier.rates.quotes import Market
from cashier.rates.sources import RATES_PAGE


def check_mail() -> Iterator[Finding]:
    if not (url := settings().smtp_url):
        yield failed("there is no mail server", "Set SMTP_URL and MAIL_FROM.")
        return
    with mail_sender(url):
        yield ok("the server accepts the connection; nothing was sent")


def check_chat(sends_test: bool) -> Iterator[Finding]:
    if not (url := settings().chat_webhook_url):
        fix = "Set CHAT_WEBHOOK_URL to an incoming webhook of Slack, Mattermost or Google Chat."
        yield (failed if sends_test else warning)(
            "alarms go only by mail, so nobody hears them while mail is down", fix
        )
    elif sends_test:
        post_message(url, f"This is a test from kasir doctor. Alarms from {settings().base_url} will arrive here.")
        yield ok("the webhook took a test message; see that it arrived")
    else:
        yield skipped("it is set up; --test-chat posts a message to it")


def check_name_inquiry() -> Iterator[Finding]:
    try:
        can_check = can_check_names()
    except GatewayMisconfigured:
        yield skipped("a provider's settings are wrong")
        return
    if can_check:
        yield ok("a provider is set up that can ask a bank who holds an account")
    else:
        yield warning(
            "no provider here can ask a bank who holds an account, so staff judge each customer's proof",
            "Xendit has no such check. Midtrans Iris has: set MIDTRANS_SERVER_KEY and the three MIDTRANS_IRIS_* keys.",
        )


def check_jisdor() -> Iterator[Finding]:
    if latest := jisdor.latest_rate(settings().jisdor_url, now().astimezone(WIB).date()):
        yield ok(f"JISDOR was {latest[1]:,.2f} on {latest[0]}")
    else:
        yield failed("JISDOR has published nothing for two weeks", f"Set a rate at {RATES_PAGE}.")


def check_rate_in_force() -> Iterator[Finding]:
    if rate := Market().rate(USD):
        yield ok(f"conversions use {rate.rate:,.2f} from {rate.source}")
    else:
        fix = f"Start the background worker and the clock, which fetch it, or set one at {RATES_PAGE}."
        yield failed("no dollar rate is in force, so conversions wait", fix)


def check_provider(name: str) -> Iterator[Finding]:
    try:
        gateway = PROVIDERS[name].from_environment()
    except GatewayMisconfigured:
        yield skipped("its settings are wrong")
        return
    if gateway is None:
        yield skipped("not set up")
        return
    fix = f"Check the {name.upper()}_* keys and address, and the keys' rights and IP list in its dashboard."
    yield from attempt("reading payments", _read_payments(gateway), fix)
    yield from attempt("reading the balance", _read_balance(gateway), fix)
    if not gateway.is_live and not settings().rehearsal:
        yield warning("these are test keys, so no real money moves", "Before going live, set the production keys.")
    yield skipped(f"webhooks cannot be tried from here; they must go to {settings().base_url}/webhooks/{name}")


def _read_payments(gateway: Gateway) -> Iterator[Finding]:
    gateway.get_payment(str(uuid.uuid4()))
    if gateway.lists_payments:
        gateway.list_payments(in_seconds(-60), None, None)
    yield ok("its key can read payments")


def _read_balance(gateway: Gateway) -> Iterator[Finding]:
    if not gateway.payout_banks:
        yield skipped("payouts are off")
    elif (balance_idr := gateway.balance_idr()) > 0:
        yield ok(f"payouts can draw on IDR {balance_idr:,}")
    else:
        yield warning("its balance is empty, so payouts wait", "Top it up in the provider's dashboard.")
