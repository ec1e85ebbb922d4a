"""A folder of images, with a subfolder for each class."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from dbn.errors import InputError
from dbn.text import listed

from .blocks import pack_images
from .image_files import common_range, common_shape, read_images
from .raw_table import RawTable, numbered
from .table_file import TableFile

IMAGE_SUFFIXES = (
    ".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm",
)  # fmt: skip

_UNREAD = (
    ".heic", ".heif", ".avif", ".jxl", ".jp2", ".dcm", ".dng", ".cr2", ".cr3", ".nef", ".arw",
)  # fmt: skip
_LONGEST_SIDE = 64  # a dense first layer has a weight for each pixel and unit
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


def images_in(folder: Path) -> list[Path]:
    """A photograph in a format that is not read needs a converted copy, or it would be lost."""
    paths = files_in(folder, IMAGE_SUFFIXES + _UNREAD)
    images = [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]
    stems = {path.with_suffix("") for path in images}
    if lost := [str(path) for path in paths if path.with_suffix("") not in stems]:
        raise InputError(
            f"These formats are not read: {listed(lost)}. Convert them to JPEG or PNG."
        )
    return images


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


def read_image_table(file: TableFile, paths: list[Path]) -> Iterator[RawTable]:
    """With the columns `file`, `image` and `class`."""
    folder = file.path if file.path.is_dir() else file.path.parent
    if parts := file.path.is_dir() and parts_of(folder):
        raise InputError(f"It is split into parts. Name one, such as {parts[0]}.")
    shape, notes = (
        (file.image_shape, []) if file.image_shape else common_shape(paths, _LONGEST_SIDE)
    )
    pixel_range = list(file.pixel_range) if file.pixel_range else common_range(paths)
    if pixel_range and not file.pixel_range:
        notes.append(f"Pixels go from {pixel_range[0]:,} for black to {pixel_range[1] - 1:,}.")
    step = file.piece_rows(shape[1] * shape[2]) if file.in_pieces else len(paths)
    for start in range(0, len(paths), step):
        part = paths[start : start + step]
        columns = {
            "file": [_as_text(path.relative_to(folder).as_posix()) for path in part],
            "image": pack_images(read_images(part, shape, pixel_range)),
            "class": [_as_text(class_of(path, folder)) for path in part],
        }
        frame = numbered(pd.DataFrame(columns), start + 1)
        yield RawTable(
            frame,
            nominal={"class"},
            notes=[*notes],
            has_target=any(columns["class"]),
            ignored={"file": "the images' names"},
            pixel_range=pixel_range,
        )


def _as_text(name: str) -> str:
    """A file's name need not be UTF-8."""
    return name.encode(errors="backslashreplace").decode()
