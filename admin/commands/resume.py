"""`kasir resume`."""

import click
from flask_babel import force_locale

from admin.commands.pause import chosen_scopes, print_active, scope_options
from cashier.configuration import pause_scopes


@click.command("resume")
@scope_options
def command(payouts: bool, method: list[str], provider: list[str], customer: list[str]) -> None:
    """Lift the pause on all money, or those that the options name. Other pauses stay as they are."""
    with force_locale("en"):
        for scope in chosen_scopes(payouts, method, provider, customer):
            pause_scopes.resume(scope, by=None)
        print_active()
