"""Finds what has gone stale in the manual: `python -m docs.check`, which `make check` runs."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import click

from docs import generate, pages
from docs.pages import ROOT
from translations import catalogues

AGAINST_THE_DEMO = "demo"  # tests/demo/test_manual.py runs these blocks as they are written
GUIDES = ROOT / "docs/how-to/staff"
_SOURCE_FOLDERS = ("admin", "bench", "cashier", "jobs", "migrations", "models", "sandbox", "templates", "tests")
_SOURCE_PATH = re.compile(rf"(?:{'|'.join(_SOURCE_FOLDERS)})/[\w./]*")
_KASIR = re.compile(r"(?<![\w/.-])kasir((?: [a-z][a-z-]*)+)([^|;&#\n]*)")


def broken_links(page: Path) -> Iterator[str]:
    """Find links to a file or heading that does not exist. Links to other sites are not followed."""
    for link in pages.links(page):
        parts = urlsplit(link)
        if parts.scheme:
            continue
        target = (page.parent / unquote(parts.path)).resolve() if parts.path else page
        if not target.exists():
            yield f"{link}: there is no such file"
        elif parts.fragment and (target.suffix != ".md" or unquote(parts.fragment) not in pages.anchors(target)):
            yield f"{link}: there is no such heading"


def missing_paths(page: Path) -> Iterator[str]:
    """Find source files that the page names and that are gone. One that the reader creates starts with `./`."""
    for span in pages.code_spans(page):
        if _SOURCE_PATH.fullmatch(span) and not (ROOT / span).exists():
            yield f"{span}: there is no such file"


def _exists(test: str) -> bool:
    file, _, name = test.partition("::")
    return (ROOT / file).is_file() and (not name or f"def {name}(" in (ROOT / file).read_text(encoding="utf-8"))


def unmarked_commands(page: Path) -> Iterator[str]:
    """Find blocks of commands that name no test, and do not say that they are untried."""
    for block in pages.commands(page):
        if not block.tested_by and not block.text.startswith("# Untried"):
            yield f"line {block.line}: put <!-- tested: ... --> above these commands, or start them with # Untried"
        for test in block.tested_by:
            if test != AGAINST_THE_DEMO and not _exists(test):
                yield f"line {block.line}: {test} does not exist"


def unknown_commands(page: Path) -> Iterator[str]:
    """Find `kasir` commands and options that do not exist, in the text as well as in blocks."""
    lines = [line for block in pages.commands(page) for line in block.text.splitlines()]
    for line in (*pages.code_spans(page), *lines):
        if not (found := _KASIR.match(line.strip().removeprefix("$ "))):
            continue
        words = f"kasir{found[1]} "
        named = [
            context.command
            for path, context in generate.all_commands().items()
            if words.startswith(f"{path} ") or path.startswith(words)
        ]
        options = {"--help", *(name for command in named for each in command.params for name in each.opts)}
        if not named or not options.issuperset(re.findall(r"(?<= )--[a-z-]+", found[2])):
            yield f"{found[0].strip()}: there is no such command or option"


def stale_tables(page: Path) -> Iterator[str]:
    text = page.read_text(encoding="utf-8")
    if generate.refreshed(text) != text:
        yield "the code has changed: run python -m docs.generate"


@cache
def _labels(language: str) -> set[str]:
    """Return every string that the pages show in this language."""
    entries = catalogues.read_entries(catalogues.FOLDER, "id")
    return {str(message.string if language == "id" else message.id) for _, message in entries}


def guide_faults(page: Path) -> Iterator[str]:
    """Find what would mislead staff in a guide: a label that no page shows, or a link that Kasir cannot serve."""
    if GUIDES not in page.parents:
        return
    for label in pages.bold_texts(page):
        if label not in _labels("en" if page.parent == GUIDES else page.parent.name):
            yield f"**{label}**: no page shows this label"
    for link in pages.links(page):
        if not re.fullmatch(r"[\w-]+\.md", link):
            yield f"{link}: a guide can link only to another whole guide"


CHECKS = (broken_links, missing_paths, unmarked_commands, unknown_commands, stale_tables, guide_faults)


def faults() -> list[str]:
    everything = pages.all_pages()
    found = [f"{page.relative_to(ROOT)}: {fault}" for page in everything for check in CHECKS for fault in check(page)]
    used = {name for page in everything for name in generate.regions_in(page.read_text(encoding="utf-8"))}
    return found + [f"No page has <!-- generated: {name} -->" for name in generate.writers().keys() - used]


@click.command()
def main() -> None:
    if found := faults():
        raise click.ClickException("The manual has faults:\n" + "\n".join(found))
    click.echo(f"The manual's {len(pages.all_pages())} pages agree with each other and with the code.")


if __name__ == "__main__":
    main()
