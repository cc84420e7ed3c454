"""Checks that every string has exactly one usable Indonesian translation, in the glossary's terms."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import click
from babel.messages import Message
from babel.messages.extract import DEFAULT_KEYWORDS, extract_from_file
from babel.messages.pofile import escape
from jinja2 import TemplateSyntaxError

from translations.catalogues import FOLDER, read_entries

SOURCES = ("app.py", "admin", "cashier", "jobs", "models", "templates")
LIBRARY_CATALOGUE = "security.po"  # its strings are in the libraries' source, not in ours
GLOSSARY = FOLDER.parent / "docs" / "reference" / "glossary.md"
RETIRED_HEADING = "## Retired Indonesian terms"
KEYWORDS = {**DEFAULT_KEYWORDS, "lazy_gettext": None, "_l": None, "lazy_pgettext": DEFAULT_KEYWORDS["pgettext"]}
JINJA_OPTIONS = {"trimmed": "true", "silent": "false", "extensions": "jinja2.ext.do,jinja2.ext.loopcontrols"}
# A lone % counts too: it breaks the formatting of a string that has placeholders.
PLACEHOLDER = re.compile(r"%%|%(?:\(\w+\))?[\d.]*[sdrf]?|\{\w*\}")


class Source(NamedTuple):
    """An English string, as gettext looks it up."""

    context: str | None
    singular: str
    plural: str | None

    def as_empty_entry(self) -> str:
        context = f"msgctxt {escape(self.context)}\n" if self.context else ""
        translation = f'msgid_plural {escape(self.plural)}\nmsgstr[0] ""' if self.plural else 'msgstr ""'
        return f"{context}msgid {escape(self.singular)}\n{translation}"


def source_of(message_id: str | tuple[str, ...] | list[str], context: str | None) -> Source:
    return Source(context, message_id, None) if isinstance(message_id, str) else Source(context, *message_id[:2])


def used_strings(paths: Iterable[Path]) -> dict[Source, str]:
    """Return each translatable string, with the first place that uses it."""
    used: dict[Source, str] = {}
    for file in (file for path in paths for file in (sorted(path.rglob("*.*")) if path.is_dir() else [path])):
        if file.suffix not in (".py", ".html", ".txt", ".jinja") or not file.is_file():
            continue
        method = "python" if file.suffix == ".py" else "jinja2.ext:babel_extract"
        try:
            for line, message_id, _, context in extract_from_file(method, file, KEYWORDS, options=JINJA_OPTIONS):
                used.setdefault(source_of(message_id, context), f"{file}:{line}")
        except TemplateSyntaxError as error:
            raise click.ClickException(f"{file}:{error.lineno}: {error.message}") from error
    return used


def placeholders(text: str) -> set[str]:
    return set(PLACEHOLDER.findall(text)) - {"%%"}


def translation_of(message: Message) -> str:
    """Return a message's translation. Indonesian has one form for any number."""
    return message.string if isinstance(message.string, str) else (message.string or [""])[0]


def find_problems(folder: Path, used: dict[Source, str], *, report_unused: bool) -> Iterator[str]:
    translated: dict[Source, tuple[str, str]] = {}
    for path, message in read_entries(folder, "id"):
        source, translation = source_of(message.id, message.context), translation_of(message)
        place = f"{path.name}:{message.lineno}"
        first_translation, first_place = translated.setdefault(source, (translation, place))
        if not translation.strip() or message.fuzzy:
            yield f"{place}: empty or fuzzy translation of {source.singular!r}"
        elif placeholders(translation) != placeholders(source.plural or source.singular):
            yield f"{place}: the placeholders differ from those of {source.singular!r}"
        elif translation != first_translation:
            yield f"{place}: {source.singular!r} is {translation!r} here, but {first_translation!r} in {first_place}"
        if report_unused and source not in used and path.name != LIBRARY_CATALOGUE:
            yield f"{place}: nothing uses {source.singular!r}"
    for source, place in used.items():
        if source not in translated:
            yield f"\n# missing, for {place}\n{source.as_empty_entry()}"


def retired_terms(glossary: str) -> dict[str, str]:
    """Return each Indonesian term that the glossary retires, with the term to use."""
    section = glossary.partition(RETIRED_HEADING)[2].partition("\n#")[0]
    rows = re.findall(r"^\| (.+?) \| (.+?) \|$", section, re.MULTILINE)[1:]
    if not rows:
        raise click.ClickException(f"The glossary has no table under “{RETIRED_HEADING}”.")
    return {term: replacement for terms, replacement in rows for term in terms.split(", ")}


def find_retired_terms(folder: Path, retired: dict[str, str]) -> Iterator[str]:
    """Name each use of a retired term. Placeholders, paths and variable names do not count."""
    pattern = re.compile(rf"(?<![\w/])({'|'.join(map(re.escape, retired))})(?:-?nya)?\b")
    for path, message in read_entries(folder, "id"):
        for term in pattern.findall(PLACEHOLDER.sub(" ", translation_of(message)).lower()):
            yield f"{path.name}:{message.lineno}: the glossary retires {term!r}. Use {retired[term]!r}"


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
def main(paths: tuple[Path, ...]) -> None:
    """Check the translations. With PATHS, scan only those files and folders, and do not look for unused entries."""
    used = used_strings(paths or [FOLDER.parent / name for name in SOURCES])
    problems = list(find_problems(FOLDER, used, report_unused=not paths))
    problems += find_retired_terms(FOLDER, retired_terms(GLOSSARY.read_text(encoding="utf-8")))
    for problem in problems:
        click.echo(problem)
    if problems:
        raise click.ClickException(f"Translation problems: {len(problems)}. The catalogues are in translations/id/.")
    click.echo(f"All {len(used)} strings are translated.")


if __name__ == "__main__":
    main()
