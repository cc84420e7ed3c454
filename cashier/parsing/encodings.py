"""Turning an uploaded file's bytes into text."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import chardet

# What spreadsheets and banks in Indonesia write.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
SAMPLE_BYTES = 65_536


@contextmanager
def open_text(file: IO[bytes]) -> Iterator[IO[str]]:
    """Open a seekable file as text, with its line ends unchanged. Reading may raise UnicodeError."""
    file.seek(0)
    # ASCII says nothing about the encoding, and a long file's only dash may be on its last line.
    pieces = iter(lambda: file.read(SAMPLE_BYTES) + file.readline(SAMPLE_BYTES), b"")
    sample = next((piece for piece in pieces if not piece.isascii()), b"")
    encoding = chardet.detect(sample, include_encodings=ENCODINGS)["encoding"]
    file.seek(0)
    text = io.TextIOWrapper(file, encoding=encoding, newline="")
    try:
        yield text
    finally:
        if not file.closed:
            text.detach()  # otherwise it would close the caller's file
