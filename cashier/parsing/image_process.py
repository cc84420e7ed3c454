"""Turns an image on standard input into a plain photo or a logo on standard output.

It runs as a process of its own, under limits of memory and time, because a small file can hold a huge image.
"""

import sys
from io import BytesIO

from PIL import Image, ImageOps

from cashier.parsing.process_limits import limit_this_process

UNREADABLE, TOO_MANY_PIXELS, TOO_MANY_WEBP_PIXELS = 10, 11, 12
MAX_PIXELS = 16_000_000
MAX_WEBP_PIXELS = 8_000_000  # its decoder holds four copies
MAX_PLAIN_JPEG_PIXELS = 65_000_000  # a plain JPEG, as cameras write, is scaled down while it is decoded
PHOTO_PIXELS = (2000, 2000)
LOGO_PIXELS = (384, 96)  # three times the size at which it is shown


def check_size(image: Image.Image) -> None:
    pixels = image.width * image.height
    is_plain_jpeg = image.format in ("JPEG", "MPO") and not image.info.get("progressive")
    if image.format == "WEBP" and pixels > MAX_WEBP_PIXELS:
        sys.exit(TOO_MANY_WEBP_PIXELS)
    if pixels > (MAX_PLAIN_JPEG_PIXELS if is_plain_jpeg else MAX_PIXELS):
        sys.exit(TOO_MANY_PIXELS)


def small_and_upright(image: Image.Image) -> Image.Image:
    if (scale := max(image.size) // max(PHOTO_PIXELS)) > 1:
        image.draft(None, (image.width // scale or 1, image.height // scale or 1))
    if image.mode.startswith("I"):  # 16-bit grey, which a plain conversion would clip to white
        image = image.point(lambda level: level / 256).convert("L")
    elif image.mode in ("1", "P"):  # these cannot be scaled smoothly
        image = image.convert("RGBA")
    # The whole part of the scale first: resizing alone would hold a third large copy.
    if (scale := -(-max(image.size) // max(PHOTO_PIXELS))) > 1 and image.mode in ("RGBA", "LA"):
        image = image.reduce(scale)
    image.thumbnail(PHOTO_PIXELS, reducing_gap=1)
    return ImageOps.exif_transpose(image).convert("RGBA")


def convert(data: bytes, kind: str) -> bytes:
    with Image.open(BytesIO(data), formats=("JPEG", "PNG", "WEBP")) as image:
        check_size(image)
        upright = small_and_upright(image)
    output = BytesIO()
    if kind == "logo":
        upright.thumbnail(LOGO_PIXELS)
        upright.info.clear()
        upright.save(output, "PNG", optimize=True)
    else:
        page = Image.new("RGB", upright.size, "white")
        page.paste(upright, mask=upright)
        page.save(output, "JPEG", quality=85)
    return output.getvalue()


def main(kind: str) -> None:
    limit_this_process()
    try:
        sys.stdout.buffer.write(convert(sys.stdin.buffer.read(), kind))
    except (Image.DecompressionBombError, MemoryError):
        sys.exit(TOO_MANY_PIXELS)
    except (OSError, SyntaxError, ValueError, TypeError):  # Pillow reports damage with all of these
        sys.exit(UNREADABLE)


if __name__ == "__main__":
    main(sys.argv[1])
