"""`kasir staff`."""

import click

from cashier.mail.outbox import set_password_link
from cashier.users.invitations import add_staff
from models.users import StaffRole


@click.group("staff")
def command() -> None:
    """Manage staff."""


@command.command()
@click.argument("email")
@click.option("--role", type=click.Choice([role.value for role in StaffRole], case_sensitive=False), required=True)
@click.option("--show-link", is_flag=True, help="Also print the invitation's link, for when mail is not set up yet.")
def add(email: str, role: str, show_link: bool) -> None:
    """Give EMAIL a staff role. A new person is emailed a link that sets their password."""
    user = add_staff(email, StaffRole(role), by=None)
    click.echo(f"{user.email} now has the role {role}, and needs an authenticator app to sign in.")
    if not user.password:
        click.echo("An invitation is in the outbox.")
        if show_link:
            click.echo(set_password_link(user))
