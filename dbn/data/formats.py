"""The file formats of the named data sets. Each reader returns features and labels."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]


def read_csv(content: bytes) -> tuple[Bytes, Bytes]:
    table = np.loadtxt(content.splitlines(), np.uint8, delimiter=",", skiprows=1)
    return table[:, :-1], table[:, -1]


def read_idx(images: bytes, labels: bytes) -> tuple[Bytes, Bytes]:
    pictures = _idx_array(images)
    return pictures.reshape(len(pictures), -1), _idx_array(labels)


def _idx_array(content: bytes) -> Bytes:
    n_axes = content[3]
    shape = np.frombuffer(content, ">u4", n_axes, offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + 4 * n_axes).reshape(shape)


READERS: dict[str, Callable[..., tuple[Bytes, Bytes]]] = {"csv": read_csv, "idx": read_idx}
