"""`kasir keys`."""

import click

from cashier.db import key_rotation


@click.group("keys")
def command() -> None:
    """Manage the encryption keys."""


@command.command()
def rotate() -> None:
    """Re-encrypt everything under the first of ENCRYPTION_KEYS.

    First restart every process with ENCRYPTION_KEYS=new,old. It is safe to repeat, and to run while they work.
    """
    unreadable = 0
    for progress in key_rotation.rotate():
        problem = f", {progress.unreadable} unreadable" if progress.unreadable else ""
        click.echo(f"{progress.column}: {progress.rotated} re-encrypted{problem}")
        unreadable += progress.unreadable
    if unreadable:
        raise click.ClickException(
            f"Values that no key in ENCRYPTION_KEYS opens: {unreadable}. Put the missing key back and run this again."
        )
    click.echo("Done. If every process had the new key first, drop the old ones. Keep them for older backups.")
