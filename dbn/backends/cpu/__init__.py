"""The Numba back end. docs/reference/architecture.md says why it is fast."""

from collections.abc import Sequence

from dbn.backends.interface import (
    CDSettings,
    CDState,
    Codes,
    Factors,
    Filters,
    Layer,
    Machine,
    MinibatchSettings,
    Pooling,
    RpropSettings,
    Targets,
)
from dbn.backends.one_hot import OneHot
from dbn.backends.rows import Floats, Rows

from .autoencoder import AutoencoderTrainer
from .cd import CDTrainer
from .chains import Sampler
from .convolution import convolve
from .forward import forward
from .minibatch import MinibatchTrainer
from .rprop import RpropTrainer
from .short_cd import ShortCDTrainer, suits_shorts
from .table import TableTrainer


class CPUBackend:
    def __init__(self, n_threads: int | None) -> None:
        self.n_threads = n_threads

    def cd_trainer(self, state: CDState, rows: Rows, settings: CDSettings) -> CDTrainer:
        rows, n_hidden = rows.for_many_passes(), len(state.parameters.hidden_bias)
        kind = ShortCDTrainer if suits_shorts(rows, n_hidden, settings) else CDTrainer
        return kind(state, rows, settings, self.n_threads)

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

    def table_trainer(
        self, machine: Machine, factors: Factors, codes: Codes, batch_size: int
    ) -> TableTrainer:
        layout = OneHot(machine.widths, factors.visible_means)
        return TableTrainer(self.sampler(machine), layout, factors, codes, batch_size)

    def sampler(self, machine: Machine) -> Sampler:
        return Sampler(machine, self.n_threads)

    def forward(self, layers: Sequence[Layer], rows: Rows) -> Floats:
        return forward(layers, rows, self.n_threads)

    def convolve(
        self, filters: Filters, poolings: Sequence[Pooling], images: Floats
    ) -> list[Floats]:
        return convolve(filters, poolings, images, self.n_threads)
