"""Decoding image files to bytes of one shape, as a viewer shows them."""

import math
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from dbn.errors import InputError
from dbn.memory import require_memory

_ORIENTATION = 274  # in Exif and TIFF
_WIDTH, _HEIGHT, _BITS, _PHOTOMETRIC, _SAMPLE_FORMAT = 256, 257, 258, 262, 339  # TIFF's tags
_SIGNED, _WHITE_IS_ZERO = 2, 0
_BYTES_PER_PIXEL = 8  # its own, and the floats that training makes of it


def common_shape(paths: Sequence[Path], longest_side: int) -> tuple[list[int], list[str]]:
    """Channels, height and width: the median size, shrunk to `longest_side`. And a note of that."""
    sizes, is_grey = [], True
    for path in paths:
        with _opened(path) as image:
            tags = _tiff_tags(image)  # some versions of Pillow turn a TIFF's size, and some do not
            size = tags.get(_HEIGHT, image.height), tags.get(_WIDTH, image.width)
            is_turned = image.getexif().get(_ORIENTATION) in (5, 6, 7, 8)
            sizes.append(size[::-1] if is_turned else size)
            is_grey &= image.mode.startswith(("1", "L", "I", "F"))
    sides = [median_low(side) for side in zip(*sizes, strict=True)]
    height, width = (math.ceil(side * longest_side / max(*sides, longest_side)) for side in sides)
    n_resized = sum(size != (height, width) for size in sizes)
    note = f"Resizing {n_resized:,} of the images to {height} pixels high and {width} wide."
    return [1 if is_grey else 3, height, width], [note] * bool(n_resized)


def common_range(paths: Sequence[Path]) -> list[int] | None:
    """Black, and one past white, for the images whose pixels are not bytes. None if all are.

    Its length is a power of two, so that 12 bits that are stored in 16 are read as 12.
    """
    ends = []
    for path in paths:
        with _opened(path) as image:
            if (pixels := _deep_pixels(image, path)) is not None:
                ends += [int(pixels[..., :3].min()), int(pixels[..., :3].max())]
    if not ends:
        return None
    low, high = min(ends), max(ends)
    if low >= 0 and (high < 256 or 2 * low < high):  # unlike a thermal camera's narrow band
        low = 0
    return [low, low + 2 ** max(8, (high - low).bit_length())]


def read_images(
    paths: Sequence[Path], shape: Sequence[int], pixel_range: Sequence[int] | None
) -> NDArray[np.uint8]:
    """(images, channels, height, width), upright, and on white where they are transparent."""
    from PIL import Image, ImageOps

    channels, height, width = shape
    low, stop = pixel_range or (0, 2**16)
    n_bytes = _BYTES_PER_PIXEL * len(paths) * math.prod(shape)
    require_memory(n_bytes, f"{len(paths):,} images", "Use fewer or smaller ones.")
    images = np.empty((len(paths), *shape), np.uint8)
    for number, path in enumerate(
        tqdm(paths, "Reading images", disable=None, leave=False, delay=2)
    ):
        with _opened(path) as image:
            image.draft(None, (2 * max(shape),) * 2)  # a photo decodes faster at a smaller size
            if (pixels := _deep_pixels(image, path)) is None:
                image = ImageOps.exif_transpose(image)
            else:
                levels = ((pixels - low) * 256 // (stop - low)).clip(0, 255)
                levels[..., 3:] = pixels[..., 3:] >> 8  # opacity always has the full range
                levels = levels[..., 0] if levels.shape[2] == 1 else levels
                image = Image.fromarray(levels.astype(np.uint8))
            image = image.convert("RGBA")
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
            image = image.convert("L" if channels == 1 else "RGB").resize((width, height))
            images[number] = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
    return images


def _deep_pixels(image: Any, path: Path) -> NDArray[np.int64] | None:
    """(height, width, channels), upright, if they are signed or have more than 8 bits."""
    if image.mode == "F":
        raise ValueError("its pixels are fractions of an unknown range")
    tags = _tiff_tags(image)
    is_signed = _SIGNED in tags.get(_SAMPLE_FORMAT, ())
    if image.mode == "L" and is_signed:
        return _upright(image).astype(np.int8).astype(np.int64)
    if image.mode.startswith("I"):
        bits, pixels = tags.get(_BITS, [16])[0], _upright(image)
        pixels = pixels if is_signed else pixels % 2**32  # Pillow's 32 bits have a sign
        return 2**bits - 1 - pixels if tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO else pixels
    if image.mode in ("RGB", "RGBA") and (tiles := _tiles_of_low_bytes(image)):
        with _opened(path) as again:
            again.tile = tiles
            return _upright(image) * 256 + _upright(again)
    return None


def _tiles_of_low_bytes(image: Any) -> list[Any]:
    """Pillow keeps the high byte of 16-bit colours. Told the other byte order, it keeps the low."""
    tiles = []
    for tile in image.tile:
        mode, *rest = tile[3] if isinstance(tile[3], tuple) else [tile[3]]
        if not (isinstance(mode, str) and re.fullmatch("RGB[AX]?;16[BLN]", mode)):
            return []
        is_big_endian = mode[-1] == "B" or (mode[-1] == "N" and sys.byteorder == "big")
        swapped = mode[:-1] + ("L" if is_big_endian else "B")
        parts = *tile[:3], (swapped, *rest) if rest else swapped
        tiles.append(getattr(tile, "_make", tuple)(parts))  # named since Pillow 11
    return tiles


def _upright(image: Any) -> NDArray[np.int64]:
    from PIL import ImageOps

    return np.atleast_3d(np.asarray(ImageOps.exif_transpose(image))).astype(np.int64)


def _tiff_tags(image: Any) -> Any:
    return getattr(image, "tag_v2", {})


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from PIL import Image, UnidentifiedImageError

    try:
        # Given a name, Pillow maps the file into memory, and scrambles a rotated TIFF.
        with path.open("rb") as stream, Image.open(stream) as image:
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "it is no image" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(f"Cannot read {path}: {cause}. Replace or remove it.") from error
