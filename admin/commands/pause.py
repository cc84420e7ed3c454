"""`kasir pause`, and what it shares with `kasir resume`."""

from collections.abc import Callable

import click
from flask_babel import force_locale

from cashier.configuration import pause_scopes
from cashier.controls import pauses
from cashier.core.times import WIB

Command = Callable[..., None]


def scope_options(function: Command) -> Command:
    for option in (
        click.option("--customer", metavar="EMAIL_OR_ID", multiple=True, help="One customer's money."),
        click.option("--provider", metavar="NAME", multiple=True, help="A provider, such as xendit."),
        click.option("--method", metavar="NAME", multiple=True, help="A way to pay, such as qris or va-bca."),
        click.option("--payouts", is_flag=True, help="All payouts."),
    ):
        function = option(function)
    return function


def chosen_scopes(payouts: bool, method: list[str], provider: list[str], customer: list[str]) -> list[str]:
    """Return the scopes that the options name. Every name is checked before anything is paused or resumed."""
    scopes = [pauses.PAYOUTS] if payouts else []
    scopes += [pauses.of_method(name.strip().lower()) for name in method]
    scopes += [pauses.of_provider(name.strip().lower()) for name in provider]
    for scope in scopes:
        pause_scopes.require_known(scope)
    return scopes + [pauses.of_customer(pause_scopes.find_customer(each).id) for each in customer] or [pauses.MONEY]


def print_active() -> None:
    active = pause_scopes.active()
    click.echo("Paused:" if active else "Nothing is paused.")
    for pause, _paused_by, _customer in active:
        since = f"{pause.created_at.astimezone(WIB):%Y-%m-%d %H:%M} WIB"
        click.echo(f"  {pause_scopes.describe(pause.scope)}, since {since}: {pause.reason}")
        if pause.scope == pauses.RESTORE:
            click.echo("    Only `kasir reconcile` lifts this.")


@click.command("pause")
@scope_options
@click.option("--reason", default="Paused from the command line", help="Shown to staff and kept in the audit trail.")
def command(reason: str, payouts: bool, method: list[str], provider: list[str], customer: list[str]) -> None:
    """Stop all money, or only what the options name. Incoming payments are still recorded."""
    with force_locale("en"):
        for scope in chosen_scopes(payouts, method, provider, customer):
            pauses.pause(scope, reason, by=None)
        print_active()
