"""`python -m sandbox.rehearsal`"""

import secrets
from dataclasses import asdict

import click

from sandbox.keys import fresh_keys
from sandbox.settings import HOST, kasir_environment

PORT = click.IntRange(1, 65535)


@click.command()
@click.option("--port", type=PORT, default=8900, show_default=True, help="The sandbox's port for HTTP.")
@click.option("--smtp-port", type=PORT, default=8925, show_default=True, help="The sandbox's port for mail.")
def main(port: int, smtp_port: int) -> None:
    """Print the settings of a new rehearsal, with fresh keys. Give them to both Kasir and the sandbox."""
    seed = secrets.token_hex(32)
    variables = {
        "REHEARSAL": "true",
        "SECRET_KEY": secrets.token_hex(32),
        "ENCRYPTION_KEYS": secrets.token_hex(32),
        "SANDBOX_SEED": seed,
        **kasir_environment(f"http://{HOST}:{port}", smtp_port),
        **{name.upper(): key for name, key in asdict(fresh_keys(seed)).items()},
    }
    for name, value in variables.items():
        click.echo(f"{name}='{value}'")  # systemd and the shell read single quotes alike


if __name__ == "__main__":
    main()
