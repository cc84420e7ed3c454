"""`kasir api-key`."""

import click

from cashier.users import api_keys
from models.api import Scope

ALL = "all"


@click.group("api-key")
def command() -> None:
    """Keys for the broker's own systems to call the API."""


@command.command()
@click.argument("name")
@click.option(
    "--scope",
    "scopes",
    type=click.Choice([ALL, *(scope.value for scope in Scope)]),
    multiple=True,
    required=True,
    help="What the key may do. Repeat it for each scope.",
)
def add(name: str, scopes: tuple[str, ...]) -> None:
    """Make a key, and print it as the last line. It is never shown again."""
    secret = api_keys.add(name, list(Scope) if ALL in scopes else [Scope(scope) for scope in scopes])
    click.echo("Keep this key secret. Kasir stores only its hash, and cannot show it again.", err=True)
    click.echo(secret)


@command.command("list")
def list_keys() -> None:
    """Show each key's name, ending, state and scopes."""
    for key in api_keys.unrevoked():
        click.echo(f"{key.name}\t...{key.ending}\t{key.state}\t{' '.join(key.scopes)}")


@command.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Stop a key at once."""
    key = api_keys.named(name)
    if key is None:
        raise click.ClickException(f"No key is named {name}. `kasir api-key list` shows the names.")
    api_keys.revoke(key.id, None)
    click.echo(f"{key.name} is revoked.")
