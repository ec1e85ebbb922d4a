"""The Numba back end. docs/architecture.md says why it is fast."""

from collections.abc import Sequence

from ..interface import (
    CDSettings,
    CDState,
    Layer,
    MinibatchSettings,
    Output,
    RpropSettings,
    Targets,
)
from ..rows import Floats, Rows
from .autoencoder import AutoencoderTrainer
from .cd import CDTrainer
from .forward import forward
from .minibatch import MinibatchTrainer
from .rprop import RpropTrainer


class CPUBackend:
    def __init__(self, n_threads: int | None) -> None:
        self.n_threads = n_threads

    def cd_trainer(self, state: CDState, rows: Rows, settings: CDSettings) -> CDTrainer:
        return CDTrainer(state, rows, settings, self.n_threads)

    def autoencoder_trainer(self, state: CDState, rows: Rows, settings: CDSettings) -> CDTrainer:
        return AutoencoderTrainer(state, rows, settings, self.n_threads)

    def rprop_trainer(
        self, layers: Sequence[Layer], rows: Rows, targets: Targets, settings: RpropSettings
    ) -> RpropTrainer:
        return RpropTrainer(layers, rows, targets, settings, self.n_threads)

    def minibatch_trainer(
        self, layers: Sequence[Layer], rows: Rows, settings: MinibatchSettings
    ) -> MinibatchTrainer:
        return MinibatchTrainer(layers, rows, settings, self.n_threads)

    def forward(self, layers: Sequence[Layer], rows: Rows, output: Output) -> Floats:
        return forward(layers, rows, output, self.n_threads)
