"""Writes the manual's lists of settings, commands and alarms from the code: `python -m docs.generate`."""

import ast
import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from functools import cache, partial
from itertools import pairwise

import click
from babel.dates import format_timedelta
from pydantic import SecretStr
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings

from app import cli
from cashier.cli.discovery import modules_of
from cashier.core.settings import Settings
from cashier.gateways.settings import GatewaySettings
from cashier.monitoring.alarm_labels import WORDING
from cashier.monitoring.backlogs import QUEUES
from docs.pages import all_pages
from models.alarms import Alarm, AlarmKind

_REGION = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end generated -->)", re.DOTALL)
DOCUMENTED_DB_COMMANDS = ("upgrade",)  # the others are Flask-Migrate's, for developers


def _table(headings: tuple[str, ...], rows: Iterable[tuple[object, ...]]) -> str:
    def line(cells: tuple[object, ...]) -> str:
        return "| " + " | ".join(" ".join(str(cell).split()).replace("|", r"\|") for cell in cells) + " |\n"

    return line(headings) + "|---" * len(headings) + "|\n" + "".join(map(line, rows))


def _field_docstrings(kind: type[BaseSettings]) -> dict[str, str]:
    """Return the string under each field. Pydantic can read these too, but it would slow every process's start."""
    (definition,) = ast.parse(inspect.getsource(kind)).body
    assert isinstance(definition, ast.ClassDef)
    return {
        ast.unparse(field.target): ast.literal_eval(below.value)
        for field, below in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def _default(field: FieldInfo) -> str:
    value = field.default
    if field.is_required():
        return "required"
    if isinstance(value, dict):
        return f"{len(value)} entries"
    if isinstance(value, bool):
        return f"`{str(value).lower()}`"
    return "none" if isinstance(value, SecretStr) or value in (None, "", frozenset()) else f"`{value}`"


def settings(kind: type[BaseSettings]) -> str:
    meanings = _field_docstrings(kind)
    if missing := kind.model_fields.keys() - meanings.keys():
        raise click.ClickException(f"Write a docstring under each of these fields of {kind.__name__}: {missing}")
    rows = [
        (f"`{kind.model_config['env_prefix']}{name.upper()}`", _default(field), meanings[name])
        for name, field in kind.model_fields.items()
    ]
    return _table(("Variable", "Default", "Meaning"), rows)


def _contexts_under(parent: click.Context) -> Iterator[click.Context]:
    if not isinstance(parent.command, click.Group):
        yield parent
        return
    for name in parent.command.list_commands(parent):
        if (command := parent.command.get_command(parent, name)) and not command.hidden:
            yield from _contexts_under(click.Context(command, parent, name))


@cache
def all_commands() -> dict[str, click.Context]:
    """Return each command by the words that start it, such as `kasir bank add`."""
    return {context.command_path: context for context in _contexts_under(click.Context(cli, info_name="kasir"))}


def commands() -> str:
    sections: list[str] = []
    for words, context in all_commands().items():
        if words.startswith("kasir db ") and context.info_name not in DOCUMENTED_DB_COMMANDS:
            continue
        command = context.command
        usage = " ".join(piece for piece in (words, *command.collect_usage_pieces(context)) if piece != "[OPTIONS]")
        summary = inspect.cleandoc(command.help or "").replace("\b\n", "")
        records = [each.get_help_record(context) for each in command.params if isinstance(each, click.Option)]
        options = [(f"`{record[0]}`", record[1]) for record in records if record]
        parts = [f"## {words}\n", f"`{usage}`\n" if usage != words else "", f"{summary}\n"]
        if options and not words.startswith("kasir db "):
            parts.append(_table(("Option", "Meaning"), options))
        sections += filter(None, parts)
    return "\n".join(sections)


def alarms() -> str:
    rows = [(f"`{kind}`{' †' if Alarm(kind=kind).is_one_off else ''}", *WORDING[kind]) for kind in sorted(AlarmKind)]
    return _table(("Alarm", "Means", "Do"), rows)


def _duration(span: timedelta) -> str:
    return format_timedelta(span, threshold=2, locale="en")


def queues() -> str:
    rows = [(f"`{name}`", queue.label, _duration(queue.patience), queue.advice) for name, queue in QUEUES.items()]
    return _table(("Queue", "Holds", "Limit", "Do"), rows)


@cache
def writers() -> dict[str, Callable[[], str]]:
    """Return what writes each region, by the name in its `<!-- generated: NAME -->` comment."""
    for package in ("models", "cashier.gateways"):
        modules_of(package)
    kinds: list[type[BaseSettings]] = [Settings, *GatewaySettings.__subclasses__()]
    of_settings = {kind.__name__: partial(settings, kind) for kind in kinds}
    return {"commands": commands, "alarms": alarms, "queues": queues, **of_settings}


def regions_in(text: str) -> list[str]:
    return [found[2] for found in _REGION.finditer(text)]


def refreshed(text: str) -> str:
    """Return a page's text with each generated region written again."""
    return _REGION.sub(lambda found: f"{found[1]}\n{writers()[found[2]]()}\n{found[3]}", text)


@click.command()
def main() -> None:
    for page in all_pages():
        text = page.read_text(encoding="utf-8")
        if (fresh := refreshed(text)) != text:
            page.write_text(fresh, encoding="utf-8")
            click.echo(f"Wrote {page.name}")


if __name__ == "__main__":
    main()
