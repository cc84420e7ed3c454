"""`kasir doctor`. It builds its own app, because it has to run when the settings are wrong."""

from collections import Counter

import click
from flask.cli import ScriptInfo, pass_script_info

from cashier.core.startup import read_settings
from cashier.doctor.findings import Verdict
from cashier.doctor.run import examine

COLOURS = {Verdict.OK: "green", Verdict.WARNING: "yellow", Verdict.FAILED: "red"}


@click.command("doctor")
@click.option(
    "--test-login",
    type=click.IntRange(min=1),
    metavar="LOGIN",
    help="Also post a unit or two on this MT5 login and take them back. It must be nobody's.",
)
@click.option("--server", metavar="NAME", help="The test login's server, when there are several.")
@pass_script_info
def doctor(info: ScriptInfo, test_login: int | None, server: str | None) -> None:
    """Check every setting and connection. Exits 1 on a failure."""
    if server and not test_login:
        raise click.UsageError("--server needs --test-login.")
    if info.create_app is None:
        raise click.UsageError("Run this as: kasir doctor")
    reading, counts = read_settings(), Counter[Verdict]()
    with info.create_app(reading.settings).app_context():
        for subject, finding in examine(reading, str(test_login) if test_login else None, server):
            counts[finding.verdict] += 1
            verdict = click.style(f"{finding.verdict:4}", fg=COLOURS.get(finding.verdict))
            click.echo(f"{verdict}  {subject}: {finding.text}")
            if finding.mend:
                click.echo(f"      -> {finding.mend}")
    click.echo(
        f"\nPassed {counts[Verdict.OK]}, warned {counts[Verdict.WARNING]}, "
        f"skipped {counts[Verdict.SKIPPED]}, failed {counts[Verdict.FAILED]}."
    )
    if counts[Verdict.FAILED]:
        raise SystemExit(1)
