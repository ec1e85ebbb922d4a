"""The convolutional layer. docs/guides/images.md describes the method."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from dbn import progress
from dbn.backends import get_backend
from dbn.backends.interface import Backend, Filters
from dbn.backends.rows import Floats, Rows
from dbn.config.shapes import Geometry
from dbn.errors import InputError
from dbn.io.model_files import storable
from dbn.layers import Cost, Steps
from dbn.pictures import kernel_sheet, sheet_figure
from dbn.rbm.tied import TiedLayer
from dbn.seeds import Branch, generator

from . import balancing, patches, pooling
from .operations import flattened, operations

_MEASURED_ROWS, _MEASURED_VALUES, _ROWS_AT_ONCE = 1000, 2**22, 100
_INK = 0.75  # the share of a drawing's pixels that are nearly black or white

for _kind in (Filters, balancing.Flattening, Geometry):
    storable()(_kind)


@storable("filters_", "patterns_", "of_channels_", "of_features_", "flattening_")
@dataclass(eq=False)
class Convolution:
    """An RBM on patches, applied at every place. It meets `dbn.layers.Layer`.

    Its rows hold the pooled maps for the next convolution, and the features of all so far.
    """

    geometry: Geometry
    rbm: TiedLayer = field(repr=False)  # which also has the seed and the device

    @property
    def has_learned(self) -> bool:
        return bool(self.rbm.reconstruction_errors_)

    def size(self, n_inputs: int) -> int:
        return self.geometry.size

    def cost(self, n_rows: int, n_inputs: int) -> Cost:
        return cost_of(self.geometry, n_rows)

    def pretrain(self, rows: Rows, learns: bool = True) -> Self:
        geometry, rng = self.geometry, generator(self.rbm._seed(), Branch.PATCHES)
        n_measured = min(_MEASURED_ROWS, 10 + _MEASURED_VALUES // rows.width)
        sample = rows.take(np.sort(rng.permutation(len(rows))[:n_measured]))
        # A centre and a factor for each channel.
        self.of_channels_ = np.indices((2, geometry.inputs.channels), np.float32)[0]
        whitens = False
        if geometry.is_first:
            whitens = not _are_drawings(images := self._images(sample))
            self.of_channels_ = balancing.standardising_channels(images, geometry.inputs.height > 1)
        cut = patches.cut_patches(
            lambda some: self._images(rows.take(some)), len(rows), geometry, rng
        )
        self.filters_, self.patterns_ = patches.learn_filters(
            self._backend, self.rbm, cut, geometry, whitens, learns
        )
        pieces = np.split(sample, range(_ROWS_AT_ONCE, len(sample), _ROWS_AT_ONCE))
        features = np.vstack([self._unscaled(piece)[1] for piece in pieces])
        n_own = geometry.n_filters * math.prod(geometry.grid)
        self.of_features_ = balancing.standardising(features, n_own, geometry.is_first)
        self.flattening_ = balancing.flattening(self._standardised(features))
        return self

    def forward(self, X: Floats) -> Floats:
        maps, features = self._unscaled(X)
        features = self._standardised(features)
        if maps is not None:
            return np.hstack([maps, features])
        excess = self._backend.forward(self.flattening_.layers(), Rows(features))
        features *= np.float32(self.flattening_.gain)
        return np.subtract(features, excess, out=features)

    def export(self) -> Steps:
        steps = operations(self.geometry, self.filters_, self.of_channels_, self.of_features_)
        return [*steps, flattened(self.flattening_)] if self.geometry.is_top else steps

    def maps(self, X: Floats) -> Floats:
        """The roots of the filters' responses at every place, as (rows, height, width, filters)."""
        return self._backend.convolve(
            self.filters_, [pooling.none(self.geometry)], self._images(X)
        )[0]

    def plot_filters(self) -> Any:
        """A matplotlib figure of the patterns that up to 100 of a first layer's filters find."""
        shown = min(100, self.geometry.n_filters)
        return sheet_figure(self.sheet(shown, math.ceil(math.sqrt(2 * shown))), f"{shown} filters")

    def sheet(self, n_filters: int, across: int) -> np.ndarray:
        if not self.geometry.is_first:
            raise InputError("Only the first convolution's filters are pictures.")
        return kernel_sheet(self.patterns_[..., :n_filters], across)

    @property
    def _backend(self) -> Backend:
        return get_backend(self.rbm.device, self.rbm.n_threads)

    def _images(self, X: Floats) -> Floats:
        """Scaled, as (rows, height, width, channels)."""
        channels, height, width, has_channels_last, _ = shape = self.geometry.inputs
        values = X[:, : shape.n_values]
        if not self.geometry.is_first:
            return values.reshape(len(X), height, width, channels)
        if has_channels_last:
            values = values.reshape(len(X), -1, channels).transpose(0, 2, 1)
        centre, factor = self.of_channels_[..., None, None]
        return ((values.reshape(len(X), -1, height, width) - centre) * factor).transpose(0, 2, 3, 1)

    def _standardised(self, features: Floats) -> Floats:
        if np.shape(self.of_features_) != (2, features.shape[1]):
            raise InputError("The model's scaling does not fit its features. Fit it again.")
        features -= self.of_features_[0]
        return np.multiply(features, self.of_features_[1], out=features)

    def _unscaled(self, X: Floats) -> tuple[Floats | None, Floats]:
        """The maps for the next layer, and the features."""
        geometry, images = self.geometry, self._images(X)
        poolings = [pooling.coarse(geometry), *[pooling.fine(geometry)] * (not geometry.is_top)]
        features, *maps = (
            pooled.reshape(len(X), -1)
            for pooled in self._backend.convolve(self.filters_, poolings, images)
        )
        parts = [features, X[:, geometry.inputs.n_values :]]
        if geometry.is_first:
            values = np.ascontiguousarray(images.transpose(0, 3, 1, 2)).reshape(
                len(X), images.shape[3], -1
            )
            parts[1:1] = values.mean(axis=2), np.sqrt(np.square(values).mean(axis=2))
        return maps[0] if maps else None, np.hstack(parts)


def cost_of(geometry: Geometry, n_rows: int) -> Cost:
    n_patches, shape = patches.n_patches(geometry), (geometry.patch_size, geometry.n_filters)
    work = patches.usual_epochs(geometry) * progress.cd_work(n_patches, *shape)
    n_values = n_rows * geometry.outputs.n_beside + shape[0] * (3 * n_patches + 8 * shape[1])
    return Cost(work, 4 * (n_values + 2 * _ROWS_AT_ONCE * geometry.size))


def _are_drawings(images: Floats) -> bool:
    """Whitening brings out a photograph's edges. In strokes of ink it brings out only noise."""
    levels = (images - images.min()) / (np.ptp(images) or 1)
    return images.shape[1] > 1 and bool(np.mean(np.abs(levels - 0.5) > 0.4) > _INK)
