"""Photographs of documents, and logos. Only the pixels are kept: no location, no other metadata, nothing appended."""

import io
import threading
from typing import IO

from flask_babel import gettext

from cashier.core.errors import Refused
from cashier.parsing import image_process
from cashier.parsing.subprocesses import in_turn, reading_process

MAX_IMAGE_BYTES = 15_000_000
PIXEL_LIMITS = {
    image_process.TOO_MANY_PIXELS: image_process.MAX_PIXELS,
    image_process.TOO_MANY_WEBP_PIXELS: image_process.MAX_WEBP_PIXELS,
}

_turn = threading.Lock()


def read_image(stream: IO[bytes]) -> bytes:
    """An upright JPEG of at most 2,000 pixels a side, from a JPEG, PNG or WebP."""
    return _converted(stream, "photo")


def read_logo(stream: IO[bytes]) -> bytes:
    """A small PNG that keeps its transparency."""
    return _converted(stream, "logo")


def _converted(stream: IO[bytes], kind: str) -> bytes:
    if stream.seek(0, io.SEEK_END) > MAX_IMAGE_BYTES:
        raise Refused(gettext("The image is larger than %(limit)s MB.", limit=MAX_IMAGE_BYTES // 10**6), status=413)
    stream.seek(0)
    with in_turn(_turn), reading_process(image_process, stream, kind) as reader:
        assert reader.stdout
        image = reader.stdout.read()
    if limit := PIXEL_LIMITS.get(reader.returncode):
        message = gettext("The image has too many pixels. Use at most %(limit)s megapixels.", limit=limit // 10**6)
        raise Refused(message, status=413)
    if reader.returncode:
        raise Refused(gettext("This is not a JPEG, PNG or WebP image, or it is damaged. Take the photo again."))
    return image
