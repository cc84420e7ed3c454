"""`python -m sandbox`"""

import argparse
import asyncio
import re
from pathlib import Path

from pydantic import ValidationError

from sandbox.server import load, serve
from sandbox.wire import problems

TOTP_SECRET = r"^([A-Z2-7]{8}){2,}([A-Z2-7]{2}|[A-Z2-7]{4,5}|[A-Z2-7]{7})?$"  # base32, unpadded


def labelled_secret(text: str) -> tuple[str, str]:
    label, _, secret = text.rstrip("=").rpartition("=")
    if not label or not re.fullmatch(TOTP_SECRET, secret.upper()):
        raise argparse.ArgumentTypeError("expected LABEL=SECRET, with a base32 secret of 16 characters or more")
    return label, secret.upper()


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m sandbox", description="Local stand-ins for Kasir's outside systems."
    )
    parser.add_argument("--port", type=int, required=True, help="for all HTTP; 0 picks a free one")
    parser.add_argument("--smtp-port", type=int, required=True, help="for mail; 0 picks a free one")
    parser.add_argument("--kasir-url", help="where webhooks go")
    parser.add_argument("--state", type=Path, metavar="FILE", help="keep the records here between runs")
    parser.add_argument(
        "--staff-totp",
        type=labelled_secret,
        nargs="+",
        action="extend",
        default=[],
        metavar="LABEL=SECRET",
        help="show this person's sign-in code on the page",
    )
    parser.add_argument("--mt5-idle-seconds", type=float, default=180, help="when MT5 drops a silent connection")
    options = parser.parse_args()
    try:
        if options.state:
            options.state.parent.mkdir(parents=True, exist_ok=True)
        asyncio.run(
            serve(
                load(options.state),
                port=options.port,
                smtp_port=options.smtp_port,
                kasir_url=options.kasir_url,
                state_file=options.state,
                staff_totp_secrets=dict(options.staff_totp),
                mt5_idle_seconds=options.mt5_idle_seconds,
            )
        )
    except ValidationError as error:
        parser.exit(1, f"{options.state} is not a sandbox state file ({problems(error)[0]}).\n")
    except (OSError, OverflowError) as error:
        parser.exit(1, f"The sandbox cannot run: {error}\n")


if __name__ == "__main__":
    main()
