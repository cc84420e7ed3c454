"""`kasir resume`."""

import click
from flask_babel import force_locale

from admin.commands.pause import chosen_scopes, print_standing, switch_options
from cashier.configuration import pauses


@click.command("resume")
@switch_options
def command(payouts: bool, method: list[str], provider: list[str], customer: list[str]) -> None:
    """Lift the switch on all money, or those that the options name. Other switches stay as they are."""
    with force_locale("en"):
        for scope in chosen_scopes(payouts, method, provider, customer):
            pauses.resume(scope, by=None)
        print_standing()
