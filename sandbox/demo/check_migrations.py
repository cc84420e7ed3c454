"""Fails when the migrations do not build exactly the tables that the models describe."""

import subprocess
import tempfile

import click

from sandbox.demo.stack import KASIR, SOURCE_FOLDER, Stack


@click.command()
def main() -> None:
    """Upgrade a scratch database, and compare it with the models."""
    with tempfile.TemporaryDirectory() as folder, Stack(folder, durable=False, processes=()) as stack:
        status = subprocess.call([*KASIR, "db", "check"], env=stack.environment, cwd=SOURCE_FOLDER)
    raise SystemExit(status)


if __name__ == "__main__":
    main()
