"""Photographs of documents. Only the pixels are kept: no location, no other metadata, nothing appended."""

from io import BytesIO
from typing import IO

from flask_babel import gettext
from PIL import Image, ImageOps

from cashier.refusal import Refused

MAX_IMAGE_BYTES = 15_000_000
MAX_PIXELS = 16_000_000
MAX_PLAIN_JPEG_PIXELS = 65_000_000  # a plain JPEG, as cameras write, is scaled down while it is decoded
LONGEST_SIDE_PIXELS = 2000


def read_image(stream: IO[bytes]) -> bytes:
    """An upright JPEG of at most 2,000 pixels a side, from a JPEG, PNG or WebP."""
    data = stream.read(MAX_IMAGE_BYTES + 1)
    if len(data) > MAX_IMAGE_BYTES:
        raise Refused(gettext("The image is larger than %(limit)s MB.", limit=MAX_IMAGE_BYTES // 10**6), status=413)
    try:
        with Image.open(BytesIO(data), formats=("JPEG", "PNG", "WEBP")) as image:
            is_plain_jpeg = image.format in ("JPEG", "MPO") and not image.info.get("progressive")
            if image.width * image.height > (MAX_PLAIN_JPEG_PIXELS if is_plain_jpeg else MAX_PIXELS):
                raise Image.DecompressionBombError
            return _as_plain_jpeg(image)
    except Image.DecompressionBombError:
        raise Refused(
            gettext("The image has too many pixels. Use at most %(limit)s megapixels.", limit=MAX_PIXELS // 10**6),
            status=413,
        ) from None
    except (OSError, SyntaxError, ValueError, TypeError):  # Pillow reports damage with all of these
        raise Refused(
            gettext("This is not a JPEG, PNG or WebP image, or it is damaged. Take the photo again.")
        ) from None


def _as_plain_jpeg(image: Image.Image) -> bytes:
    if image.mode.startswith("I"):  # 16-bit grey, which a plain conversion would clip to white
        image = image.point(lambda level: level / 256).convert("L")
    elif image.mode in ("1", "P"):  # these cannot be scaled smoothly
        image = image.convert("RGBA")
    image.thumbnail((LONGEST_SIDE_PIXELS, LONGEST_SIDE_PIXELS), reducing_gap=1)
    upright = ImageOps.exif_transpose(image).convert("RGBA")
    page = Image.new("RGB", upright.size, "white")
    page.paste(upright, mask=upright)
    output = BytesIO()
    page.save(output, "JPEG", quality=85)
    return output.getvalue()
