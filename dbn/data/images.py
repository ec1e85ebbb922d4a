"""Data sets as images, and a user's images in an .npz file or a folder."""

import logging
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbn.errors import InputError
from dbn.memory import require_memory
from dbn.text import printable

from .dataset import Dataset, RowNumbers
from .formats.arrays import find_arrays
from .formats.image_files import common_range, common_shape, read_images
from .formats.image_folders import class_of, images_in, parts_of
from .labels import is_one_hot

_log = logging.getLogger(__name__)

_COPIES = 4  # while the parts are converted and joined
_SIDES = range(4, 257)
_CHANNELS = (1, 3)


def images_of(data: Dataset, rows: RowNumbers) -> NDArray[Any]:
    """(rows, channels, height, width). Pixels that the data set leaves out are zero."""
    shape = image_shape(data)
    return data.for_convolutions.X[rows].reshape(len(rows), *shape)


def image_shape(data: Dataset) -> tuple[int, ...]:
    if data.pixels is None:
        raise InputError(f"{data.name} does not consist of images. Try optdigits8 or cifar10.")
    return data.channels, *data.pixels.shape


def read_own_images(path: Path) -> Dataset:
    return _read_folder(path) if path.is_dir() else read_npz(path)


def _read_folder(path: Path) -> Dataset:
    """A subfolder for each class, or train/ and test/ with such subfolders."""
    files = {folder: images_in(folder) for folder in parts_of(path) or [path]}
    labels = {folder: [class_of(file, folder) for file in files[folder]] for folder in files}
    for folder, classes in labels.items():
        if not classes or not all(classes):
            raise InputError(
                f"{folder} needs a subfolder for each class, with all images in those."
            )
    shape, notes = common_shape([file for part in files.values() for file in part], _SIDES[-1])
    for note in notes:
        _log.info(note)
    shape[1:] = [max(side, _SIDES[0]) for side in shape[1:]]
    # Test images set the range only if no training image has one.
    pixel_range = next(filter(None, map(common_range, files.values())), None)
    images = {folder: read_images(files[folder], shape, pixel_range) for folder in files}
    return _joined(path, [(images[folder], np.array(labels[folder])) for folder in files])


def read_npz(path: Path) -> Dataset:
    """x_train and y_train, or x and y, with x_test and y_test if there is a test set."""
    arrays = _arrays(path)
    parts = [_part(path, arrays, "")]
    if arrays.keys() & {"x_test", "y_test"}:
        parts.append(_part(path, arrays, "_test"))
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


def _arrays(path: Path) -> dict[str, NDArray[Any]]:
    """By the names x, y, x_test and y_test, however the file spells them."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        require_memory(_COPIES * size, f"The images in {path}", "Use fewer or smaller ones.")
        with np.load(path) as file:
            found = {role: keys for role, keys in find_arrays(file).items() if role[0] in "xy"}
            arrays = {key: file[key] for keys in found.values() for key in keys}
    except InputError:
        raise
    except (OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path} as an .npz of plain arrays: {error}.") from error
    for role, keys in found.items():  # scikit-learn's digits have flat `data` beside `images`
        found[role] = keys = [key for key in keys if arrays[key].ndim > 2] or keys
        if len(keys) > 1:
            raise InputError(f"{path} has two arrays like {keys[1]!r}. Keep one.")
    return {role: arrays[keys[0]] for role, keys in found.items()}


def _part(path: Path, arrays: dict[str, Any], part: str) -> tuple[NDArray[Any], NDArray[Any]]:
    suffix = part or "_train"
    if not {f"x{part}", f"y{part}"} <= arrays.keys():
        raise InputError(f"{path} needs the arrays x{suffix} and y{suffix}.")
    images, labels = _channels_first(path, arrays[f"x{part}"]), arrays[f"y{part}"]
    if labels.ndim == 2 and labels.shape[1] > 1 and is_one_hot(labels):
        labels = labels.argmax(axis=1)
    if labels.shape not in [(len(images),), (len(images), 1)]:
        raise InputError(f"{path} has {len(images):,} images, and labels of shape {labels.shape}.")
    if labels.dtype.kind == "f" and not np.all(np.isfinite(labels) & (labels == labels.round())):
        raise InputError(f"y{suffix} in {path} has NaN or fractions. Labels must be classes.")
    if images.dtype.kind not in "biuf" or not np.isfinite(images).all():
        raise InputError(f"x{suffix} in {path} has values that are not finite numbers.")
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
