"""A folder of images, with a subfolder for each class."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from dbn.errors import InputError
from dbn.memory import memory_available

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")

_TRAINING_PARTS = ("train", "training")
_TEST_PARTS = ("test", "testing", "val", "valid", "validation")


def files_in(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """At any depth, in order, without what operating systems and Spark hide there."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__MACOSX", "_temporary", "_delta_log"))
            and os.path.realpath(Path(parent, name)) not in seen
        ]
        found += [
            Path(parent, name)
            for name in names
            if name.lower().endswith(tuple(suffixes)) and not name.startswith(".")
        ]
    return sorted(found)


def parts_of(folder: Path) -> list[Path]:
    """The training and the test folder, if that is how this one is divided."""
    below = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    parts = [
        next((below[name] for name in names if name in below), None)
        for names in (_TRAINING_PARTS, _TEST_PARTS)
    ]
    is_divided = parts[0] and (parts[1] or len(below) == 1)  # a train may be one class of many
    return [part for part in parts if part] if is_divided else []


def class_of(path: Path, folder: Path) -> str:
    """An image that lies in `folder` itself has none, which is ""."""
    first, *rest = path.relative_to(folder).parts
    return first if rest else ""


def common_shape(paths: Sequence[Path], longest_side: int) -> tuple[list[int], list[str]]:
    """Channels, height and width: the median size, shrunk to `longest_side`. And a note of that."""
    sizes, is_grey = [], True
    for path in paths:
        with _opened(path) as image:
            is_turned = image.getexif().get(0x112, 1) in (5, 6, 7, 8)
            sizes.append(image.size if is_turned else image.size[::-1])
            is_grey &= image.mode.startswith(("1", "L", "I", "F"))
    sides = [median_low(side) for side in zip(*sizes, strict=True)]
    height, width = (math.ceil(side * longest_side / max(*sides, longest_side)) for side in sides)
    n_resized = sum(size != (height, width) for size in sizes)
    note = f"Resizing {n_resized:,} of the images to {width} × {height} pixels."
    return [1 if is_grey else 3, height, width], [note] * bool(n_resized)


def read_images(paths: Sequence[Path], shape: Sequence[int]) -> NDArray[np.uint8]:
    """(images, channels, height, width), upright, and on white where they are transparent."""
    from PIL import Image, ImageOps

    channels, height, width = shape
    if (size := len(paths) * math.prod(shape)) > (room := memory_available() // 8):
        raise InputError(f"The images take {size >> 20:,} MiB; the limit is {room >> 20:,}.")
    images = np.empty((len(paths), *shape), np.uint8)
    for number, path in enumerate(
        tqdm(paths, "Reading images", disable=None, leave=False, delay=2)
    ):
        with _opened(path) as image:
            image.draft(None, (2 * max(shape),) * 2)  # a photo decodes faster at a smaller size
            image = ImageOps.exif_transpose(image)
            if image.mode == "F":
                raise ValueError("its pixels are fractions of an unknown range")
            if image.mode.startswith("I"):  # 16 bits, which Pillow would clip
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            image = image.convert("RGBA")
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
            image = image.convert("L" if channels == 1 else "RGB").resize((width, height))
            images[number] = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
    return images


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from PIL import Image, UnidentifiedImageError

    try:
        with Image.open(path) as image:
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "it is no image" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(f"Cannot read {path}: {cause}. Replace or remove it.") from error
