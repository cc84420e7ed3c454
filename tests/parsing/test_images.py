import struct
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import pi_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageChops

from cashier.core.errors import Refused
from cashier.parsing.images import MAX_IMAGE_BYTES, read_image


def saved(image, kind, **options):
    output = BytesIO()
    image.save(output, kind, **options)
    return output.getvalue()


def read(data):
    return Image.open(BytesIO(read_image(BytesIO(data))))


def test_a_photo_comes_back_upright_smaller_and_without_metadata():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = 6, "private"
    photo = saved(Image.new("RGB", (3000, 1500)), "JPEG", exif=exif, comment="private") + b"private"
    assert read(photo).size == (1000, 2000)
    assert b"private" not in read_image(BytesIO(photo))


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "grey"),
    [("RGBA", (0, 0, 0, 0), "PNG", 255), ("I;16", 32768, "PNG", 128), ("P", 0, "PNG", 0), ("RGB", "gray", "WEBP", 128)],
)
def test_each_kind_of_image_becomes_a_jpeg_that_looks_the_same(mode, colour, kind, grey):
    image = read(saved(Image.new(mode, (20, 20), colour), kind))
    assert image.format == "JPEG"
    assert image.getpixel((5, 5)) == pytest.approx((grey,) * 3, abs=2)


def test_too_many_pixels_are_refused_from_the_header_alone():
    with pytest.raises(Refused, match="A PNG can have at most 36 megapixels"):
        read(saved(Image.new("1", (6001, 6000)), "PNG")[:100])


@pytest.mark.parametrize(
    ("size", "kind", "options", "limit"),
    [
        ((15_000, 14_000), "JPEG", {}, "A JPEG can have at most 201 "),
        ((6000, 4500), "JPEG", {"progressive": True}, "A progressive JPEG can have at most 25 "),
        ((4000, 3200), "WEBP", {"method": 0}, "A WebP can have at most 12.6 "),
    ],
)
def test_each_kind_is_told_its_own_limit(size, kind, options, limit):
    with pytest.raises(Refused, match=limit):
        read(saved(Image.new("L", size), kind, **options))


@pytest.mark.parametrize(
    ("name", "size"),
    [("12-megapixels.heic", (1500, 2000)), ("24-megapixels.heic", (1428, 1904)), ("48-megapixels.heic", (1500, 2000))],
)
def test_a_phones_heic_photo_comes_back_upright(name, size):
    """Each is made of tiles, with a red top left quarter, and was taken with the phone upright."""
    photo = read((Path(__file__).parent / name).read_bytes())
    assert photo.size == size
    assert photo.getpixel((1400, 100)) == pytest.approx((255, 0, 0), abs=8)
    assert photo.getpixel((100, 100)) == pytest.approx((255, 255, 255), abs=8)


@pytest.mark.parametrize("turn", [b"irot\0", b"irot\1", b"irot\2", b"imir\0", b"imir\1"])
def test_a_heic_photo_decoded_by_tiles_looks_as_it_does_decoded_whole(turn):
    data = (Path(__file__).parent / "48-megapixels.heic").read_bytes().replace(b"irot\3", turn)
    photo, whole = read(data), pi_heif.open_heif(BytesIO(data)).to_pillow().reduce(4)
    whole.thumbnail((2000, 2000))
    assert photo.size == whole.size
    assert max(ImageChops.difference(photo.convert("L"), whole.convert("L")).getextrema()) < 40


def test_a_heic_photo_with_too_many_pixels_is_told_the_limit():
    size = b"ispe" + struct.pack(">III", 0, 8064, 6048)
    data = (Path(__file__).parent / "48-megapixels.heic").read_bytes()
    with pytest.raises(Refused, match="A HEIC can have at most 51 megapixels"):
        read(data.replace(size, b"ispe" + struct.pack(">III", 0, 8064, 6400)))


@pytest.mark.parametrize("kind", ["PDF", "TIFF"])
def test_every_page_of_a_scan_is_kept_or_the_scan_is_refused(kind):
    first, second = Image.new("RGB", (300, 400), "white"), Image.new("RGB", (300, 400), "blue")
    first.paste("red", (0, 0, 200, 400))
    scan = read(saved(first, kind, save_all=True, append_images=[second]))
    colours = [scan.getpixel((scan.width // 2, scan.height * quarter // 4)) for quarter in (1, 3)]
    assert colours == [pytest.approx((255, 0, 0), abs=8), pytest.approx((0, 0, 255), abs=8)]
    with pytest.raises(Refused, match="at most 3 pages"):
        read(saved(first, kind, save_all=True, append_images=[second] * 3))


def test_a_blank_pdf_is_not_taken_for_proof():
    with pytest.raises(Refused, match="blank"):
        read(saved(Image.new("L", (300, 400), "white"), "PDF"))


def test_too_many_bytes_are_refused():
    with pytest.raises(Refused, match="larger than 40 MB"):
        read(bytes(MAX_IMAGE_BYTES + 1))


@pytest.mark.parametrize(
    "data",
    [b"", b"<svg/>", saved(Image.new("RGB", (9, 9)), "GIF"), b"%PDF-1.7 cut", b"\0\0\0\x18ftypheic cut"],
    ids=["empty", "svg", "gif", "pdf", "heic"],
)
def test_other_files_are_refused(data):
    with pytest.raises(Refused, match="not a JPEG"):
        read(data)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.sampled_from(["JPEG", "PNG", "WEBP"]), st.integers(0, 700), st.binary(min_size=1, max_size=4))
def test_a_damaged_image_is_refused_or_still_becomes_a_jpeg(kind, position, damage):
    data = bytearray(saved(Image.radial_gradient("L").resize((32, 32)), kind))
    position %= len(data)
    data[position : position + len(damage)] = damage
    with suppress(Refused):
        assert read(data).format == "JPEG"
