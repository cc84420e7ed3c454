"""The `kasir` command. Settings are read only when a command that needs them runs."""

import pkgutil
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import click
from flask import Flask
from flask.cli import FlaskGroup, with_appcontext
from pydantic import ValidationError
from sqlalchemy.exc import OperationalError

from cashier.core.errors import Refused
from cashier.core.startup import BadSettings, describe

# Imported on demand, and run without an app.
STANDALONE_COMMANDS = {
    "db": "flask_migrate.cli:db",
    "demo": "sandbox.demo.command:demo",
    "doctor": "admin.commands.doctor:doctor",
    "web": "cashier.web.server:serve",
}


def _inside_app(command: click.Command) -> click.Command:
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            _inside_app(subcommand)
    elif command.callback:
        command.callback = with_appcontext(command.callback)
    return command


class Kasir(FlaskGroup):
    def __init__(self, create_app: Callable[[], Flask], find_commands: Callable[[], Iterable[click.Command]]) -> None:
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
        self._find_commands = find_commands

    @cached_property
    def _found(self) -> dict[str, click.Command]:
        return {str(command.name): _inside_app(command) for command in self._find_commands()}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*STANDALONE_COMMANDS, *self._found})

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name in STANDALONE_COMMANDS:
            command: click.Command = pkgutil.resolve_name(STANDALONE_COMMANDS[name])
            return command
        return self._found.get(name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (BadSettings, Refused) as error:
            raise click.ClickException(str(error)) from None
        except ValidationError as error:
            raise click.ClickException(describe(error)) from None
        except OperationalError as error:
            cause = str(error.orig).partition("\n")[0]
            raise click.ClickException(f"The database did not answer: {cause}") from None
