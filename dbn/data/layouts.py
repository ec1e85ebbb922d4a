"""Where in a picture a row's features lie."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dbn.config.shapes import ImageShape, image_shape_of
from dbn.errors import InputError

from .named.catalogue import catalogue
from .named.loader import load_named


class Layout(NamedTuple):
    shape: ImageShape
    pixels: NDArray[np.bool_]  # (height, width); a data set may leave out those that never vary

    @classmethod
    def of(cls, given: Any, n_features: int) -> Self:
        """From what `image_shape_of` takes, or from the name of a data set."""
        if not (entry := isinstance(given, str) and catalogue().get(given.strip().lower())):
            shape = image_shape_of(given, n_features)
            return cls(shape, np.ones(shape[1:3], bool))
        if not (entry.image and entry.features == n_features):
            raise InputError(f"{entry.name} is no data set of images with {n_features} features.")
        shape = ImageShape(entry.channels, entry.image[0], entry.image[1])
        pixels = load_named(entry.name).pixels if entry.drop_constant else None
        return cls(shape, np.ones(entry.image, bool) if pixels is None else pixels)

    def images(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        """As (rows, height, width, channels)."""
        n_channels, n_pixels = self.shape.channels, self.pixels.sum()
        values = rows[:, : n_channels * n_pixels]
        images = np.zeros((len(rows), *self.pixels.shape, n_channels))
        if self.shape.has_channels_last:
            images[:, self.pixels] = values.reshape(len(rows), n_pixels, n_channels)
        else:
            images[:, self.pixels] = values.reshape(len(rows), n_channels, -1).transpose(0, 2, 1)
        return images
