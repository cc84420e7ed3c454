"""Merges the area catalogues into the one that Flask-Babel loads. The build runs this too, with only Babel at hand."""

import os
from pathlib import Path

from babel.messages import Catalog, Message
from babel.messages.mofile import write_mo
from babel.messages.pofile import PoFileError, PoFileParser

FOLDER = Path(__file__).parent
LOCALES = ("id", "en")  # English has no entries: the source strings are English


class EveryEntry(Catalog):
    """A catalogue that keeps repeated entries, which a plain catalogue would silently merge."""

    def __init__(self, locale: str) -> None:
        super().__init__(locale=locale)
        self.entries: list[Message] = []

    def __setitem__(self, key: object, message: Message) -> None:
        if message.id:
            self.entries.append(message)


def read_entries(folder: Path, locale: str) -> list[tuple[Path, Message]]:
    entries = []
    for path in sorted((folder / locale).glob("*.po")):
        catalogue = EveryEntry(locale)
        try:
            PoFileParser(catalogue, abort_invalid=True).parse(path.read_text(encoding="utf-8").splitlines())
        except PoFileError as error:
            raise SystemExit(f"{path}: {error}") from error
        entries += [(path, message) for message in catalogue.entries]
    return entries


def compile_catalogues(folder: Path = FOLDER) -> None:
    for locale in LOCALES:
        merged = Catalog(locale=locale, fuzzy=False)
        for _, message in read_entries(folder, locale):
            merged[message.id] = message
        compiled = folder / locale / "LC_MESSAGES" / "messages.mo"
        compiled.parent.mkdir(parents=True, exist_ok=True)
        # Renamed into place, because a running process may be reading the old one.
        draft = compiled.with_suffix(f".{os.getpid()}.draft")
        with draft.open("wb") as output:
            write_mo(output, merged)
        draft.replace(compiled)


if __name__ == "__main__":
    compile_catalogues()
