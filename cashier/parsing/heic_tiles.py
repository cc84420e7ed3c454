"""Decoding a large HEIC photo one row of tiles at a time.

Decoded whole, 48 megapixels take 220 MB. pi-heif does not wrap libheif's functions for tiles, so they are called here,
in the libheif that pi-heif has loaded.
"""

import ctypes
from ctypes import POINTER, Structure, byref, c_char_p, c_int, c_size_t, c_uint8, c_uint32, c_void_p
from functools import lru_cache
from importlib import import_module

from PIL import Image, ImageOps

COLOURSPACE_RGB, CHROMA_RGB, CHANNEL_INTERLEAVED = 1, 10, 10
MEMORY_ERROR = 6
ROTATION, MIRROR = int.from_bytes(b"irot"), int.from_bytes(b"imir")


class _Error(Structure):
    _fields_ = (("code", c_int), ("subcode", c_int), ("message", c_char_p))


class _Tiling(Structure):
    _fields_ = (
        ("version", c_int),
        *((name, c_uint32) for name in ("columns", "rows", "tile_width", "tile_height", "width", "height")),
        *((name, c_uint32) for name in ("top_offset", "left_offset")),
        ("extra_dimensions", c_uint8),
        ("extra_dimension_sizes", c_uint32 * 8),
    )


class _Options(Structure):
    _fields_ = (("version", c_uint8), ("ignore_transformations", c_uint8))  # libheif allocates the rest


_libheif = ctypes.CDLL(import_module("_pi_heif").__file__)
_libheif.heif_context_alloc.restype = _libheif.heif_image_get_plane_readonly.restype = c_void_p
_libheif.heif_decoding_options_alloc.restype = POINTER(_Options)


def _call(name: str, *arguments: object) -> None:
    function = _libheif[name]
    function.restype = _Error
    if (error := function(*arguments)).code:
        raise (MemoryError if error.code == MEMORY_ERROR else ValueError)(error.message)


class TiledPhoto:
    """The file's main image as it is stored, because libheif misplaces the tiles of a photo that it has turned.

    Nothing but the tiles is freed, since the process ends with the photo.
    """

    def __init__(self, data: bytes) -> None:
        self._context, self._handle, self._tiling = c_void_p(_libheif.heif_context_alloc()), c_void_p(), _Tiling()
        _call("heif_context_read_from_memory", self._context, data, c_size_t(len(data)), None)
        _call("heif_context_get_primary_image_handle", self._context, byref(self._handle))
        _call("heif_image_handle_get_image_tiling", self._handle, False, byref(self._tiling))
        self._options = _libheif.heif_decoding_options_alloc()
        self._options.contents.ignore_transformations = True
        self._row = lru_cache(1)(self._decode_row)
        self.size: tuple[int, int] = (self._tiling.width, self._tiling.height)

    def crop(self, box: tuple[int, int, int, int]) -> Image.Image:
        """Return a strip of the whole width. Asking from top to bottom decodes each tile once."""
        (_left, top, width, bottom), tiling = box, self._tiling
        strip = Image.new("RGB", (width, bottom - top))
        for row in range(top // tiling.tile_height, (bottom - 1) // tiling.tile_height + 1):
            for column, tile in enumerate(self._row(row)):
                strip.paste(tile, (column * tiling.tile_width, row * tiling.tile_height - top))
        return strip

    def upright(self, image: Image.Image) -> Image.Image:
        """Turn and mirror the decoded image, in the order that the file gives."""
        item, steps = (self._context, _libheif.heif_image_handle_get_item_id(self._handle)), (c_uint32 * 8)()
        for step in steps[: _libheif.heif_item_get_transformation_properties(*item, steps, len(steps))]:
            kind = _libheif.heif_item_get_property_type(*item, step)
            if kind == ROTATION:
                image = image.rotate(_libheif.heif_item_get_property_transform_rotation_ccw(*item, step), expand=True)
            elif kind == MIRROR:
                is_sideways = _libheif.heif_item_get_property_transform_mirror(*item, step)
                image = ImageOps.mirror(image) if is_sideways else ImageOps.flip(image)
        return image

    def _decode_row(self, row: int) -> list[Image.Image]:
        return [self._decode_tile(column, row) for column in range(self._tiling.columns)]

    def _decode_tile(self, column: int, row: int) -> Image.Image:
        tile, stride = c_void_p(), c_int()
        as_rgb = (COLOURSPACE_RGB, CHROMA_RGB, self._options)
        _call("heif_image_handle_decode_image_tile", self._handle, byref(tile), *as_rgb, column, row)
        width = _libheif.heif_image_get_width(tile, CHANNEL_INTERLEAVED)
        height = _libheif.heif_image_get_height(tile, CHANNEL_INTERLEAVED)
        plane = _libheif.heif_image_get_plane_readonly(tile, CHANNEL_INTERLEAVED, byref(stride))
        pixels = ctypes.string_at(plane, stride.value * height)
        _libheif.heif_image_release(tile)
        return Image.frombytes("RGB", (width, height), pixels, "raw", "RGB", stride.value)
