"""The `kasir` command. A subcommand is imported, and the settings are read, only when that subcommand runs."""

import gc
import pkgutil
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import click
from flask import Flask
from flask.cli import FlaskGroup, with_appcontext

# Imports leave almost no garbage, and at Python's default of 700 the collector takes a tenth of the start-up time.
OBJECTS_BETWEEN_COLLECTIONS = 20_000


class Subcommand(NamedTuple):
    import_name: str
    summary: str  # for the list in `kasir --help`
    needs_app: bool = True


SUBCOMMANDS = {
    "accounts": Subcommand("admin.commands.accounts:command", "Manage trading accounts."),
    "api-key": Subcommand("admin.commands.api_keys:command", "Manage the API's keys."),
    "bank": Subcommand("admin.commands.bank:command", "Work with the segregated bank accounts."),
    "clients": Subcommand("admin.commands.clients:command", "Import the customers of a previous system."),
    "clock": Subcommand("jobs.clock:command", "Enqueue the jobs every few seconds."),
    "close": Subcommand("admin.commands.close:command", "Compare what is owed with what is held, now."),
    "db": Subcommand("flask_migrate.cli:db", "Migrate the database.", needs_app=False),
    "demo": Subcommand("sandbox.demo.command:demo", "Run Kasir on this machine, with sample data.", needs_app=False),
    "doctor": Subcommand("admin.commands.doctor:doctor", "Check every setting and connection.", needs_app=False),
    "keys": Subcommand("admin.commands.keys:command", "Manage the encryption keys."),
    "pause": Subcommand("admin.commands.pause:command", "Stop all money, or some of it."),
    "pool": Subcommand("admin.commands.pool:command", "Stock the pool of MetaTrader logins."),
    "reconcile": Subcommand("admin.commands.reconcile:command", "Compare with the providers, MT5 and the ledger."),
    "resume": Subcommand("admin.commands.resume:command", "Lift a pause."),
    "settlement": Subcommand("admin.commands.settlement:command", "Work with the providers' settlement reports."),
    "staff": Subcommand("admin.commands.staff:command", "Manage staff."),
    "verify": Subcommand("admin.commands.verify:command", "Check the books."),
    "web": Subcommand("cashier.web.server:serve", "Serve the pages, the API and the webhooks.", needs_app=False),
    "worker": Subcommand("jobs.worker:command", "Run the payments, money or background jobs."),
}


def _inside_app(command: click.Command) -> click.Command:
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            _inside_app(subcommand)
    elif command.callback:
        command.callback = with_appcontext(command.callback)
    return command


@cache
def _load(subcommand: Subcommand) -> click.Command:
    command: click.Command = pkgutil.resolve_name(subcommand.import_name)
    return _inside_app(command) if subcommand.needs_app else command


class Kasir(FlaskGroup):
    def __init__(self, create_app: Callable[[], Flask]) -> None:
        super().__init__(
            name="kasir",
            help="Kasir, a forex broker's cashier. Settings come from the environment.",
            create_app=create_app,
            add_default_commands=False,
            add_version_option=False,
            load_dotenv=False,
            set_debug_flag=False,
        )
        self.params.clear()  # Flask's --app, --debug and --env-file

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUBCOMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, subcommand.summary) for name, subcommand in SUBCOMMANDS.items()])

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return _load(SUBCOMMANDS[name]) if name in SUBCOMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        # Imported here, because `kasir --help` never gets this far.
        from pydantic import ValidationError
        from sqlalchemy.exc import OperationalError

        from cashier.core.errors import Refused
        from cashier.core.rehearsal import WrongDatabase
        from cashier.core.startup import BadSettings, describe

        try:
            return super().invoke(ctx)
        except (BadSettings, Refused) as error:
            raise click.ClickException(str(error)) from None
        except ValidationError as error:
            raise click.ClickException(describe(error)) from None
        except OperationalError as error:
            cause = str(error.orig).partition("\n")[0]
            is_refused = isinstance(error.orig, WrongDatabase)
            raise click.ClickException(cause if is_refused else f"The database did not answer: {cause}") from None
