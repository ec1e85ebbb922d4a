"""Greedy pretraining: each layer learns from what those below it make of the rows."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from dbn import progress
from dbn.backends import get_backend
from dbn.backends.rows import Rows
from dbn.config.recipes import built_from, values_in
from dbn.config.settings import Phase, Settings
from dbn.errors import InputError
from dbn.layers import Layer
from dbn.memory import require_memory
from dbn.rbm.autoencoder import Autoencoder
from dbn.rbm.first_weights import mirrored
from dbn.rbm.rbm import RBM
from dbn.rbm.tied import TiedLayer
from dbn.seeds import Branch, derive_seed, generator

_KINDS: dict[str, type[TiedLayer]] = {"rbm": RBM, "autoencoder": Autoencoder}


@dataclass(frozen=True)
class Greedy:
    seed: int
    device: str
    n_threads: int | None

    def fixed_layers(
        self, X: Any, layers: Sequence[Layer], n_pretrained: int, done: Sequence[Layer]
    ) -> tuple[list[Layer], Any]:
        """Copies of `layers`, trained unless they are `done`, and the features that they give."""
        fitted, X = list(done), through(done, X)
        for depth, layer in list(enumerate(layers))[len(done) :]:
            work, memory = layer.cost(*X.shape)
            require_memory(memory, f"The features of {type(layer).__name__}", "Make it smaller.")
            layer = deepcopy(layer)
            if getattr(layer, "random_state", 0) is None:
                layer.random_state = derive_seed(self.seed, Branch.FIXED_LAYERS, depth)  # type: ignore[attr-defined]
            with progress.uncounted():
                fitted.append(layer.pretrain(Rows(X), learns=depth < n_pretrained))
            progress.report(work)
            X = through(fitted[-1:], X)
        return fitted, X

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


def through(layers: Sequence[Layer], X: Any) -> Any:
    """The last layer's features. Those between are never all in memory."""
    if not layers:
        return X
    rows, widths = Rows(X), [X.shape[1]]
    for layer in layers:
        widths.append(layer.size(widths[-1]))
    features = np.empty((len(rows), widths[-1]), np.float32)
    for chunk in rows.chunks():
        values = rows.take(chunk)
        for layer, width in zip(layers, widths[1:], strict=True):
            values = np.ascontiguousarray(layer.forward(values), np.float32)
            if values.shape[1:] != (width,) or not np.isfinite(values).all():
                raise InputError(
                    f"{type(layer).__name__}.forward must give {width} finite numbers for each "
                    "row, as its size says."
                )
        features[chunk] = values
    return features
