"""Turns an image or a PDF on standard input into a plain photo or a logo on standard output.

It runs as a process of its own, under limits of memory and time, because a small file can hold a huge image.
The HEIC and PDF decoders are imported only for their own files, since every library counts against the memory limit.
"""

import sys
from collections.abc import Callable
from io import BytesIO

from PIL import ExifTags, Image, ImageOps, ImageSequence

from cashier.parsing.image_limits import (
    BLANK,
    LOCKED,
    MOST_MEGAPIXELS,
    MOST_PAGES,
    OUT_OF_MEMORY,
    TOO_MANY_PAGES,
    TOO_MANY_PIXELS,
    UNREADABLE,
)
from cashier.parsing.process_limits import limit_this_process

MOST_HEIC_PIXELS_AT_ONCE = 25_000_000
PHOTO_SIDE = 2000
LOGO_PIXELS = (384, 96)  # three times the size at which it is shown
STRIP_PIXELS = 1_000_000
HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"msf1")

Box = tuple[int, int, int, int]


def check_size(kind: str, size: tuple[int, int]) -> None:
    if size[0] * size[1] > MOST_MEGAPIXELS[kind] * 10**6:
        sys.exit(TOO_MANY_PIXELS + list(MOST_MEGAPIXELS).index(kind))


def shrunk(size: tuple[int, int], crop: Callable[[Box], Image.Image]) -> Image.Image:
    """Scale an image down to a photo's size. It goes strip by strip, so that no second large copy is held."""
    (width, height), scale = size, max((max(size) + PHOTO_SIDE // 4) // PHOTO_SIDE, 1)
    small = Image.new("RGBA", (-(-width // scale), -(-height // scale)))
    rows = max(STRIP_PIXELS // width // scale, 1) * scale
    for top in range(0, height, rows):
        strip = crop((0, top, width, min(top + rows, height)))
        if strip.mode.startswith("I"):  # 16-bit grey, which a plain conversion would clip to white
            strip = strip.convert("I").point(lambda level: level / 256).convert("L")
        small.paste(strip.convert("RGBA").reduce(scale), (0, top // scale))
    return small


def read_heic(data: bytes) -> list[Image.Image]:
    import pi_heif

    pi_heif.options.DECODE_THREADS = 0  # each thread would reserve memory of its own
    photo = pi_heif.open_heif(BytesIO(data))  # the decoder turns it upright
    check_size("HEIC", photo.size)
    if photo.size[0] * photo.size[1] > MOST_HEIC_PIXELS_AT_ONCE:
        from cashier.parsing.heic_tiles import TiledPhoto

        tiled = TiledPhoto(data)
        check_size("HEIC", tiled.size)  # before any cropping
        return [tiled.upright(shrunk(tiled.size, tiled.crop))]
    pixels, stride = photo.data, photo.stride

    def crop(box: Box) -> Image.Image:
        rows = bytes(pixels[box[1] * stride : box[3] * stride])
        return Image.frombytes(photo.mode, (box[2], box[3] - box[1]), rows, "raw", photo.mode, stride)

    return [shrunk(photo.size, crop)]


def read_pdf(data: bytes) -> list[Image.Image]:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        sys.exit(LOCKED if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD else UNREADABLE)
    if len(document) > MOST_PAGES:
        sys.exit(TOO_MANY_PAGES)
    pages = []
    for page in document:
        pages.append(page.render(scale=(PHOTO_SIDE - 1) / max(page.get_size())).to_pil().convert("RGB"))
        page.close()
    # The renderer silently leaves out a scan that it has no memory for.
    if all(page.getcolors(1) for page in pages):
        sys.exit(BLANK)
    return pages


def read_picture(data: bytes) -> list[Image.Image]:
    Image.MAX_IMAGE_PIXELS = None  # check_size has a limit for each kind
    image = Image.open(BytesIO(data), formats=("JPEG", "PNG", "WEBP", "TIFF", "BMP"))
    kind = {"MPO": "JPEG", "WEBP": "WebP"}.get(image.format or "", image.format or "")
    if kind == "JPEG" and image.info.get("progressive"):
        kind = "progressive JPEG"
    pages: list[Image.Image] = []
    for page in ImageSequence.Iterator(image) if kind == "TIFF" else [image]:
        if len(pages) == MOST_PAGES:
            sys.exit(TOO_MANY_PAGES)
        check_size(kind, page.size)
        if (scale := max(page.size) // PHOTO_SIDE) > 1:
            page.draft(None, (page.width // scale or 1, page.height // scale or 1))
        page.load()
        pages.append(shrunk(page.size, page.crop))
        pages[-1].getexif()[ExifTags.Base.Orientation] = page.getexif().get(ExifTags.Base.Orientation, 1)
    return pages


def read_pages(data: bytes) -> list[Image.Image]:
    if data[4:8] == b"ftyp" and data[8:12] in HEIC_BRANDS:
        return read_heic(data)
    return read_pdf(data) if data[:1024].lstrip().startswith(b"%PDF-") else read_picture(data)


def convert(data: bytes, kind: str) -> bytes:
    pages = read_pages(data)
    for page in pages:
        page.thumbnail(LOGO_PIXELS if kind == "logo" else (PHOTO_SIDE, PHOTO_SIDE))
        ImageOps.exif_transpose(page, in_place=True)
    output = BytesIO()
    if kind == "logo":
        pages[0].info.clear()
        pages[0].save(output, "PNG", optimize=True)
        return output.getvalue()
    sheet, top = Image.new("RGB", (max(page.width for page in pages), sum(page.height for page in pages)), "white"), 0
    for page in pages:
        sheet.paste(page, (0, top), mask=page if page.mode == "RGBA" else None)
        top += page.height
    sheet.save(output, "JPEG", quality=85)
    return output.getvalue()


def main(kind: str) -> None:
    limit_this_process()
    try:
        sys.stdout.buffer.write(convert(sys.stdin.buffer.read(), kind))
    except MemoryError:
        sys.exit(OUT_OF_MEMORY)
    except Exception:  # the decoders report damage with many classes
        sys.exit(UNREADABLE)


if __name__ == "__main__":
    main(sys.argv[1])
