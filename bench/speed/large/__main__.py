import json

import click

from bench.speed.large import measure


@click.command()
@click.option("--scale", type=click.FloatRange(min=0.1), default=1, help="1 is a million movements.")
def main(scale: float) -> None:
    """Time the pages and the bulk jobs on a large database, and on a tenth of it."""
    click.echo(json.dumps(measure(scale)))


main()
