"""Reading the original files of the named data sets.

A reader takes a data set's files and returns its parts as (features, labels): the training part
and, if there is one, the official test part.
"""

import gzip
import io
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources.abc import Traversable

import numpy as np
from numpy.typing import NDArray

from dbn.errors import InputError

from .catalogue import Entry

Bytes = NDArray[np.uint8]
Part = tuple[Bytes, Bytes]

_BITMAP_SIDE = 32


@contextmanager
def blaming(file: object) -> Iterator[None]:
    """Turn a failure to read `file` into a message that names it."""
    try:
        yield
    except InputError:
        raise
    except (
        OSError,
        EOFError,
        ValueError,
        zlib.error,
        zipfile.BadZipFile,
        tarfile.TarError,
    ) as error:
        raise InputError(f"Cannot read {file}: {error}. Replace it by the original.") from error


def _content(file: Traversable) -> bytes:
    suffix = file.name.lower().rpartition(".")[2]
    if suffix == "z":
        from unlzw3 import unlzw

        return unlzw(file.read_bytes())
    return gzip.decompress(file.read_bytes()) if suffix == "gz" else file.read_bytes()


def read_csv(files: Sequence[Traversable]) -> list[Part]:
    table = np.loadtxt(_content(files[0]).splitlines(), np.uint8, delimiter=",", skiprows=1)
    return [(table[:, :-1], table[:, -1])]


def read_idx(files: Sequence[Traversable]) -> list[Part]:
    parts = []
    for images_file, labels_file in zip(files[::2], files[1::2], strict=True):
        images, labels = (
            read_idx_array(images_file, n_axes=3),
            read_idx_array(labels_file, n_axes=1),
        )
        with blaming(labels_file):
            if len(images) != len(labels) or len(labels) == 0:
                raise ValueError(f"it has {len(labels):,} labels for {len(images):,} images")
        parts.append((images.reshape(len(images), -1), labels))
    return parts


def read_idx_array(file: Traversable, n_axes: int) -> Bytes:
    with blaming(file):
        content = _content(file)
        if content[:4] != bytes([0, 0, 8, n_axes]):
            raise ValueError(f"it is not an IDX file of bytes in {n_axes} dimensions")
        shape = np.frombuffer(content, ">u4", n_axes, offset=4).tolist()
        values = np.frombuffer(content, np.uint8, offset=4 + 4 * n_axes)
        if values.size != np.prod(shape, dtype=object):
            raise ValueError(f"its header promises {shape} values, and it has {values.size:,}")
        return values.reshape(shape)


def read_bitmaps(files: Sequence[Traversable]) -> list[Part]:
    """UCI's text bitmaps: a header, then for each digit 32 lines of 0s and 1s and its label."""
    with blaming(files[0]):
        lines = [line.strip() for line in _content(files[0]).splitlines() if line.strip()]
        start = next((i for i, line in enumerate(lines) if line.isdigit()), len(lines))
        header = dict(
            line.lower().replace(b" ", b"").partition(b"=")[::2] for line in lines[:start]
        )
        body = lines[start:]
        labels = body[_BITMAP_SIDE :: _BITMAP_SIDE + 1]
        del body[_BITMAP_SIDE :: _BITMAP_SIDE + 1]
        if {len(line) for line in body} != {_BITMAP_SIDE} or len(body) != _BITMAP_SIDE * len(
            labels
        ):
            raise ValueError("it does not hold whole 32×32 bitmaps, each with its label")
        if (promised := int(header.get(b"ntot", len(labels)))) != len(labels):
            raise ValueError(f"its header promises {promised} bitmaps, and it has {len(labels)}")
        if any(len(label) != 1 or not label.isdigit() for label in labels):
            raise ValueError("a label is not a digit")
        X, y = (np.frombuffer(b"".join(text), np.uint8) - ord("0") for text in (body, labels))
        return [(X.reshape(len(y), -1), y)]


def read_cifar(files: Sequence[Traversable], entry: Entry) -> list[Part]:
    """The binary archive, or its batches with the test batch last. The fine label counts."""
    size, batches = entry.features + (2 if entry.classes == 100 else 1), []
    for name, content in _unpacked(files[0], entry) if len(files) == 1 else _each(files):
        with blaming(name):
            if not content or len(content) % size:
                raise ValueError(f"it does not hold whole records of {size:,} bytes")
        batches.append(np.frombuffer(content, np.uint8).reshape(-1, size))
    parts = np.concatenate(batches[:-1]), batches[-1]
    return [(part[:, -entry.features :], part[:, -entry.features - 1]) for part in parts]


def _each(files: Sequence[Traversable]) -> Iterator[tuple[object, bytes]]:
    for file in files:
        with blaming(file):
            yield file, _content(file)


def _unpacked(file: Traversable, entry: Entry) -> Iterator[tuple[object, bytes]]:
    with blaming(file), tarfile.open(fileobj=io.BytesIO(_content(file))) as archive:
        members = {member.name.rpartition("/")[2]: member for member in archive if member.isfile()}
        for name in entry.files:
            if not (content := name in members and archive.extractfile(members[name])):
                raise ValueError(f"it has no {name}, so it is cut short or not the binary version")
            yield f"{name} in {file}", content.read()


READERS = {"csv": read_csv, "idx": read_idx, "bitmaps": read_bitmaps}
