from contextlib import suppress
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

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
    with pytest.raises(Refused, match="too many pixels"):
        read(saved(Image.new("1", (5000, 5000)), "PNG")[:100])


def test_too_many_bytes_are_refused():
    with pytest.raises(Refused, match="larger than 15 MB"):
        read(bytes(MAX_IMAGE_BYTES + 1))


@pytest.mark.parametrize("data", [b"", b"<svg/>", saved(Image.new("RGB", (9, 9)), "GIF")], ids=["empty", "svg", "gif"])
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
