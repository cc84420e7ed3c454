"""`kasir doctor`. It builds its own app, because it has to run when the settings are wrong."""

from collections import Counter

import click
from flask.cli import ScriptInfo, pass_script_info

from cashier.core.startup import read_settings
from cashier.doctor.findings import Result
from cashier.doctor.run import examine

COLOURS = {Result.OK: "green", Result.WARNING: "yellow", Result.FAILED: "red"}


@click.command("doctor")
@click.option(
    "--test-login",
    type=click.IntRange(min=1),
    metavar="LOGIN",
    help="Also post a unit or two on this MT5 login and take them back. It must be nobody's.",
)
@click.option("--server", metavar="NAME", help="The test login's server, when there are several.")
@click.option("--test-chat", is_flag=True, help="Also post a test message to the chat webhook.")
@pass_script_info
def doctor(info: ScriptInfo, test_login: int | None, server: str | None, test_chat: bool) -> None:
    """Check every setting and connection. Exits 1 on a failure."""
    if server and not test_login:
        raise click.UsageError("--server needs --test-login.")
    if info.create_app is None:
        raise click.UsageError("Run this as: kasir doctor")
    reading, counts = read_settings(), Counter[Result]()
    with info.create_app(reading.settings).app_context():
        for subject, finding in examine(reading, str(test_login) if test_login else None, server, test_chat=test_chat):
            counts[finding.result] += 1
            result = click.style(f"{finding.result:4}", fg=COLOURS.get(finding.result))
            click.echo(f"{result}  {subject}: {finding.text}")
            if finding.fix:
                click.echo(f"      -> {finding.fix}")
    click.echo(
        f"\nPassed {counts[Result.OK]}, warned {counts[Result.WARNING]}, "
        f"skipped {counts[Result.SKIPPED]}, failed {counts[Result.FAILED]}."
    )
    if counts[Result.FAILED]:
        raise SystemExit(1)
