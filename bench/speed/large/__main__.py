import json

import click

from bench.speed.failures import failed
from bench.speed.large import STEPS, measure


@click.command()
@click.option("--scale", type=click.FloatRange(min=0.1), default=1, help="1 is a million movements.")
@click.option("--only", type=click.Choice(STEPS), multiple=True, help="Run just these steps.")
def main(scale: float, only: tuple[str, ...]) -> None:
    """Time the pages and the bulk jobs on a large database, and on a tenth of it."""
    click.echo(json.dumps({**measure(scale, only or STEPS), "failed": failed}))
    raise SystemExit(bool(failed))


main()
