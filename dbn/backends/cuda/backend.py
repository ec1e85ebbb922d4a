"""The interface of `interface.py`, on a GPU."""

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
from .gpu import GPU
from .minibatch import MinibatchTrainer
from .resident import ResidentLayers
from .rprop import RpropTrainer
from .table import TableTrainer


class CUDABackend:
    def __init__(self) -> None:
        self.gpu = GPU()
        self._resident = ResidentLayers(self.gpu)

    def cd_trainer(self, state: CDState, rows: Rows, settings: CDSettings) -> CDTrainer:
        return CDTrainer(self.gpu, state, rows, settings)

    def autoencoder_trainer(self, state: CDState, rows: Rows, settings: CDSettings) -> CDTrainer:
        return AutoencoderTrainer(self.gpu, state, rows, settings)

    def rprop_trainer(
        self, layers: Sequence[Layer], rows: Rows, targets: Targets, settings: RpropSettings
    ) -> RpropTrainer:
        return RpropTrainer(self.gpu, self._resident, layers, rows, targets, settings)

    def minibatch_trainer(
        self, layers: Sequence[Layer], rows: Rows, settings: MinibatchSettings
    ) -> MinibatchTrainer:
        return MinibatchTrainer(self.gpu, self._resident, layers, rows, settings)

    def table_trainer(
        self, machine: Machine, factors: Factors, codes: Codes, batch_size: int
    ) -> TableTrainer:
        layout = OneHot(machine.widths, factors.visible_means)
        return TableTrainer(self.sampler(machine), layout, factors, codes, batch_size)

    def sampler(self, machine: Machine) -> Sampler:
        return Sampler(self.gpu, machine)

    def forward(self, layers: Sequence[Layer], rows: Rows) -> Floats:
        return forward(self.gpu, self._resident, layers, rows)

    def convolve(
        self, filters: Filters, poolings: Sequence[Pooling], images: Floats
    ) -> list[Floats]:
        return convolve(self.gpu, filters, poolings, images)
