"""Greedy pretraining: each layer learns from what those below it make of the rows."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from dbn import progress
from dbn.backends import get_backend
from dbn.backends.rows import Rows
from dbn.config import defaults
from dbn.config.recipes import built_from, values_in
from dbn.config.settings import Phase, Settings
from dbn.config.shapes import ImageShape, geometries
from dbn.convolution.layer import Convolution
from dbn.convolution.patches import n_patches, usual_epochs
from dbn.errors import InputError
from dbn.layers import Layer
from dbn.memory import require_memory
from dbn.rbm.autoencoder import Autoencoder
from dbn.rbm.first_weights import mirrored
from dbn.rbm.rbm import RBM
from dbn.rbm.tied import TiedLayer
from dbn.seeds import Branch, derive_seed, generator

_KINDS: dict[str, type[TiedLayer]] = {"rbm": RBM, "autoencoder": Autoencoder}
_VALUES_AT_ONCE, _FEWEST_AT_ONCE = 2**21, 8


@dataclass(frozen=True)
class Greedy:
    seed: int
    device: str
    n_threads: int | None

    def fixed_layers(
        self, X: Any, layers: Sequence[Layer], n_pretrained: int, done: Sequence[Layer]
    ) -> list[Layer]:
        """Copies of `layers`, trained unless they are `done`."""
        fitted = list(done)
        for depth, layer in list(enumerate(layers))[len(done) :]:
            below = _Features(tuple(fitted), X) if fitted else X
            work, memory = layer.cost(*below.shape)
            require_memory(memory, f"The features of {type(layer).__name__}", "Make it smaller.")
            layer = deepcopy(layer)
            if getattr(layer, "random_state", 0) is None:
                layer.random_state = derive_seed(self.seed, Branch.FIXED_LAYERS, depth)  # type: ignore[attr-defined]
            with progress.uncounted():
                fitted.append(layer.pretrain(Rows(below), learns=depth < n_pretrained))
            progress.report(work)
        return fitted

    def convolutions(self, names: Sequence[str], shape: ImageShape, asked: Settings) -> list[Layer]:
        """Each has an RBM of Gaussian and rectified units, with the settings of pretraining."""
        layers = list[Layer]()
        for depth, geometry in enumerate(geometries(names, shape)):
            patches = n_patches(geometry), geometry.patch_size
            settings = defaults.resolved(asked, patches, False, "gaussian", False)
            rbm = built_from(
                values_in(settings, Phase.PRETRAINING),
                _KINDS[settings.pretrain],
                n_components=geometry.n_filters,
                visible_units="gaussian",
                hidden_units="relu",
                n_iter=usual_epochs(geometry) if asked.cd_epochs == "auto" else asked.cd_epochs,
                sparse_initialisation=True,
                tempering=0,
                random_state=derive_seed(self.seed, Branch.FIXED_LAYERS, depth),
                device=self.device,
                n_threads=self.n_threads,
            )
            layers.append(Convolution(geometry, rbm))
        return layers

    def dense_layers(
        self, rows: Rows, sizes: tuple[int, ...], settings: Settings, done: Sequence[TiedLayer]
    ) -> list[TiedLayer]:
        rbms, is_binary = list(done), settings.hidden_units == "bernoulli"
        draws_inputs = settings.sampled_inputs and bool(settings.persistent) and is_binary
        for depth in range(len(rbms), len(sizes)):
            # A layer's seed depends only on those below it, so stacks that begin alike share it.
            path, start = sizes[: depth + 1], None
            rbm = built_from(
                values_in(settings, Phase.INPUT, Phase.PRETRAINING),
                _KINDS[settings.pretrain],
                n_components=sizes[depth],
                visible_units=rbms[-1].hidden_units if rbms else settings.visible_units,
                n_iter=settings.cd_epochs,
                binarise=settings.binarise or (bool(rbms) and draws_inputs),
                random_state=derive_seed(self.seed, Branch.PRETRAINING, *path),
                device=self.device,
                n_threads=self.n_threads,
            )
            if rbms and settings.mirrored:
                rng = generator(self.seed, Branch.INITIALISATION, *path)
                start = mirrored(rbms[-1].machine(), sizes[depth], rng)
            # Each layer's input comes from the data anew, so that only one is ever in memory.
            rbms.append(rbm.pretrain(self.above(rbms, rows), start=start))
        return rbms

    def above(self, rbms: Sequence[TiedLayer], rows: Rows) -> Rows:
        backend = get_backend(self.device, self.n_threads)
        return Rows(backend.forward([rbm.dense() for rbm in rbms], rows)) if rbms else rows


@dataclass(frozen=True)
class _Features:
    """What layers make of the rows, computed when it is asked for. Maps can take gigabytes."""

    layers: tuple[Layer, ...]
    X: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape[0], _widths(self.layers, self.X)[-1]

    def __getitem__(self, which: Any) -> Any:
        return through(self.layers, self.X[which])


def _widths(layers: Sequence[Layer], X: Any) -> list[int]:
    return list(accumulate(layers, lambda width, layer: layer.size(width), initial=X.shape[1]))


def through(layers: Sequence[Layer], X: Any) -> Any:
    """The last layer's features. Those between are never all in memory."""
    if not layers:
        return X
    rows, widths = Rows(X), _widths(layers, X)
    features = np.empty((len(rows), widths[-1]), np.float32)
    n_at_once = max(_FEWEST_AT_ONCE, _VALUES_AT_ONCE // max(widths))
    for start in range(0, len(rows), n_at_once):
        values = rows.take(chunk := slice(start, start + n_at_once))
        for layer, width in zip(layers, widths[1:], strict=True):
            values = np.ascontiguousarray(layer.forward(values), np.float32)
            if values.shape[1:] != (width,) or not np.isfinite(values).all():
                raise InputError(
                    f"{type(layer).__name__}.forward must give {width} finite numbers for each "
                    "row, as its size says."
                )
        features[chunk] = values
        progress.report(0)
    return features
