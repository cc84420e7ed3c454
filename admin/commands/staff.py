"""`kasir staff`."""

import click

from cashier.mail.outbox import set_password_link
from cashier.users.access_recovery import reset_from_host
from cashier.users.invitations import add_staff
from cashier.users.staff import confirm_as_separate_person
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
    user = add_staff(email, StaffRole(role))
    click.echo(f"{user.email} now has the role {role}, and needs an authenticator app to sign in.")
    if not user.password:
        click.echo("An invitation is in the outbox.")
        if show_link:
            click.echo(set_password_link(user))


@command.command()
@click.argument("email")
def confirm(email: str) -> None:
    """Vouch that EMAIL, whom one administrator invited, is another person, who may confirm their proposals."""
    click.echo(f"{confirm_as_separate_person(email).email} now counts as a second person.")


@command.command()
@click.argument("email")
@click.option("--new-email", help="Replace their address, and leave their second factor as it is.")
def reset(email: str, new_email: str | None) -> None:
    """Reset the second factor of EMAIL, a member of staff, and sign them out."""
    user = reset_from_host(email, new_email)
    click.echo(f"Their address is now {user.email}." if new_email else "They set up a new authenticator at sign-in.")
