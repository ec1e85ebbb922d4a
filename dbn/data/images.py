"""Data sets as images, and a user's images in an .npz file or a folder."""

import math
import re
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from dbn.errors import InputError
from dbn.text import printable

from .dataset import Dataset, RowNumbers
from .formats.image_folders import (
    IMAGE_SUFFIXES,
    class_of,
    common_shape,
    files_in,
    parts_of,
    read_images,
)
from .labels import is_one_hot

_SIDES = range(4, 257)
_CHANNELS = (1, 3)
_WORDS = {"x": "x", "image": "x", "images": "x", "data": "x", "train": "", "training": ""}
_WORDS |= {"y": "y", "label": "y", "labels": "y", "target": "y", "targets": "y", "test": "test"}


def images_of(data: Dataset, rows: RowNumbers) -> NDArray[Any]:
    """(rows, channels, height, width). Pixels that the data set leaves out are zero."""
    shape = image_shape(data)
    images = np.zeros((len(rows), math.prod(shape)), data.X.dtype)
    images[:, np.tile(np.ravel(data.pixels), data.channels)] = data.X[rows]  # type: ignore[arg-type]
    return images.reshape(len(rows), *shape)


def image_shape(data: Dataset) -> tuple[int, ...]:
    if data.pixels is None:
        raise InputError(f"{data.name} does not consist of images. Try optdigits8 or cifar10.")
    return data.channels, *data.pixels.shape


def read_own_images(path: Path) -> Dataset:
    return _read_folder(path) if path.is_dir() else read_npz(path)


def _read_folder(path: Path) -> Dataset:
    """A subfolder for each class, or train/ and test/ with such subfolders."""
    files = {folder: files_in(folder, IMAGE_SUFFIXES) for folder in parts_of(path) or [path]}
    labels = {folder: [class_of(file, folder) for file in files[folder]] for folder in files}
    for folder, classes in labels.items():
        if not classes or not all(classes):
            raise InputError(
                f"{folder} needs a subfolder for each class, with all images in those."
            )
    shape, notes = common_shape([file for part in files.values() for file in part], _SIDES[-1])
    for note in notes:
        warnings.warn(note, stacklevel=2)
    shape[1:] = [max(side, _SIDES[0]) for side in shape[1:]]
    return _joined(path, [(read_images(files[f], shape), np.array(labels[f])) for f in files])


def read_npz(path: Path) -> Dataset:
    """x_train and y_train, or x and y, with x_test and y_test if there is a test set."""
    arrays = _arrays(path)
    parts = [_part(path, arrays, part) for part in ("", "test") if not part or _has(arrays, part)]
    if len(shapes := {images.shape[1:] for images, _ in parts}) > 1:
        raise InputError(f"The training and test images in {path} differ in shape: {shapes}.")
    if len({images.dtype == np.uint8 for images, _ in parts}) > 1:
        raise InputError(f"Of the training and test images in {path}, only one set is bytes.")
    return _joined(path, parts)


def _joined(path: Path, parts: list[tuple[NDArray[Any], NDArray[Any]]]) -> Dataset:
    """The training images with their labels, and the test images if there are any."""
    images, labels = (np.concatenate(both) for both in zip(*parts, strict=True))
    classes, y = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"All images in {path} have the same label.")
    X, pixels = images.reshape(len(y), -1), np.ones(images.shape[2:], bool)
    n_test = len(y) - len(parts[0][1])
    return Dataset(
        printable(path.resolve().name if path.is_dir() else path.name),
        X,
        y,
        None,
        pixels,
        n_test,
        channels=images.shape[1],
        class_names=tuple(printable(str(name)) for name in classes),
    )


def _has(arrays: dict[str, Any], part: str) -> bool:
    return any(name.endswith(part) for name in arrays)


def _arrays(path: Path) -> dict[str, NDArray[Any]]:
    """By the names x, y, xtest and ytest, however the file spells them."""
    arrays: dict[str, NDArray[Any]] = {}
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > (room := psutil.virtual_memory().available // 4):
            raise InputError(f"{path} unpacks to {size >> 20:,} MiB; the limit is {room >> 20:,}.")
        with np.load(path) as file:
            for name in file:
                words = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
                meanings = {_WORDS.get(word.lower()) for word in words}
                if None in meanings or len(kinds := meanings & {"x", "y"}) != 1:
                    continue
                if (key := f"{kinds.pop()}{'test' * ('test' in meanings)}") in arrays:
                    raise InputError(f"{path} has two arrays like {name!r}. Keep one.")
                arrays[key] = file[name]
    except InputError:
        raise
    except (OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path} as an .npz of plain arrays: {error}.") from error
    return arrays


def _part(path: Path, arrays: dict[str, Any], part: str) -> tuple[NDArray[Any], NDArray[Any]]:
    suffix = part or "train"
    if not {f"x{part}", f"y{part}"} <= arrays.keys():
        raise InputError(f"{path} needs the arrays x_{suffix} and y_{suffix}.")
    images, labels = _channels_first(path, arrays[f"x{part}"]), arrays[f"y{part}"]
    if labels.ndim == 2 and labels.shape[1] > 1 and is_one_hot(labels):
        labels = labels.argmax(axis=1)
    if labels.shape not in [(len(images),), (len(images), 1)]:
        raise InputError(f"{path} has {len(images):,} images, and labels of shape {labels.shape}.")
    if labels.dtype.kind == "f" and not np.all(np.isfinite(labels) & (labels == labels.round())):
        raise InputError(f"y_{suffix} in {path} has gaps or fractions. Labels must be classes.")
    if images.dtype.kind not in "biuf" or not np.isfinite(images).all():
        raise InputError(f"x_{suffix} in {path} has values that are not finite numbers.")
    return images if images.dtype == np.uint8 else images.astype(np.float32), labels.ravel()


def _channels_first(path: Path, given: NDArray[Any]) -> NDArray[Any]:
    images = given[:, None] if given.ndim == 3 else given
    if images.ndim == 4 and images.shape[3] in _CHANNELS:
        images = images.transpose(0, 3, 1, 2)
    sides_fit = all(side in _SIDES for side in images.shape[2:])
    if images.ndim != 4 or not len(images) or images.shape[1] not in _CHANNELS or not sides_fit:
        raise InputError(
            f"The images in {path} have the shape {given.shape}. Give (rows, height, width), with "
            f"1 or 3 channels before or after, and sides from {_SIDES[0]} to {_SIDES[-1]}."
        )
    return images
