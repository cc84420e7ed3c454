"""Photographs of documents, and logos. Only the pixels are kept: no location, no other metadata, nothing appended."""

import io
import threading
from typing import IO

from flask_babel import format_decimal, gettext

from cashier.core.errors import Refused
from cashier.parsing import image_limits
from cashier.parsing.subprocesses import in_turn, reading_process

MAX_IMAGE_BYTES = 40_000_000  # a 108-megapixel photo takes up to about 35 MB

_turn = threading.Lock()


def read_image(stream: IO[bytes]) -> bytes:
    """Return an upright JPEG of at most 2,000 pixels a side. A scan's pages are that size each, one below another."""
    return _converted(stream, "photo")


def read_logo(stream: IO[bytes]) -> bytes:
    """Return the logo as a small PNG that keeps its transparency."""
    return _converted(stream, "logo")


def _converted(stream: IO[bytes], kind: str) -> bytes:
    if stream.seek(0, io.SEEK_END) > MAX_IMAGE_BYTES:
        raise Refused(gettext("The image is larger than %(limit)s MB.", limit=MAX_IMAGE_BYTES // 10**6), status=413)
    stream.seek(0)
    with in_turn(_turn), reading_process("image_process", stream, kind) as reader:
        assert reader.stdout
        image = reader.stdout.read()
    if reader.returncode:
        raise _refusal(reader.returncode)
    return image


def _refusal(exit_status: int) -> Refused:
    if exit_status >= image_limits.TOO_MANY_PIXELS:
        kind, limit = list(image_limits.MOST_MEGAPIXELS.items())[exit_status - image_limits.TOO_MANY_PIXELS]
        message = gettext(
            "The image has too many pixels. A %(kind)s can have at most %(limit)s megapixels. "
            "Take it at a lower resolution, or send a screenshot of it.",
            kind=gettext("progressive JPEG") if kind == "progressive JPEG" else kind,
            limit=format_decimal(limit),
        )
        return Refused(message, status=413)
    if exit_status == image_limits.TOO_MANY_PAGES:
        message = gettext("Send at most %(limit)s pages, or a screenshot of one page.", limit=image_limits.MOST_PAGES)
        return Refused(message, status=413)
    if exit_status == image_limits.LOCKED:
        return Refused(gettext("This PDF has a password. Open it, and send a screenshot of the page."))
    if exit_status == image_limits.BLANK:
        return Refused(gettext("This PDF is blank, or its scan is too large to show. Send a screenshot of the page."))
    if exit_status == image_limits.OUT_OF_MEMORY or exit_status < 0:  # a signal: out of time, or of memory in C
        return Refused(gettext("This file takes too much memory or time to open. Send a screenshot of it."), status=413)
    return Refused(
        gettext("This is not a JPEG, PNG, HEIC, WebP, TIFF, BMP or PDF file, or it is damaged. Take the photo again.")
    )
