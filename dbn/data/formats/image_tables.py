"""Reading a folder of images, or one image, as a table of `file`, `image` and `class`."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from dbn.errors import InputError

from .blocks import pack_images
from .image_folders import class_of, common_shape, parts_of, read_images
from .raw_table import RawTable, numbered
from .table_file import TableFile

_LONGEST_SIDE = 64  # a dense first layer has a weight for each pixel and unit


def read_image_table(file: TableFile, paths: list[Path]) -> Iterator[RawTable]:
    folder = file.path if file.path.is_dir() else file.path.parent
    if parts := file.path.is_dir() and parts_of(folder):
        raise InputError(f"It is split into parts. Name one, such as {parts[0]}.")
    shape, notes = file.image_shape, list[str]()
    if shape is None:
        shape, notes = common_shape(paths, _LONGEST_SIDE)
    step = file.piece_rows(shape[1] * shape[2]) if file.in_pieces else len(paths)
    for start in range(0, len(paths), step):
        part = paths[start : start + step]
        columns = {
            "file": [_as_text(path.relative_to(folder).as_posix()) for path in part],
            "image": pack_images(read_images(part, shape)),
            "class": [_as_text(class_of(path, folder)) for path in part],
        }
        frame = numbered(pd.DataFrame(columns), start + 1)
        yield RawTable(
            frame,
            nominal={"class"},
            notes=[*notes],
            has_target=any(columns["class"]),
            ignored={"file": "the images' names"},
        )


def _as_text(name: str) -> str:
    """A file's name need not be UTF-8."""
    return name.encode(errors="backslashreplace").decode()
