"""A tied-weight autoencoder on the device. It differs from CD only in its gradient."""

import numpy as np
import torch
from torch import Tensor

from . import kernels
from .backprop import through_units
from .cd import CDTrainer


class AutoencoderTrainer(CDTrainer):
    def _fill_phases(self, batch: int, v0: Tensor, v1: Tensor, p0: Tensor, p1: Tensor) -> None:
        """ΔW = eᵀ p + ṽᵀ δ, for the corrupted input ṽ, the error e and the hidden deltas δ."""
        launch, corrupted = self._gpu.launch, v0.clone()
        share = np.float32(self._settings.corruption)
        launch(kernels.corrupt, v0.numel(), corrupted, self._n_visible, share, self._cursor, batch)
        torch.mm(corrupted, self._parameters, out=p0)
        launch(kernels.activate, p0.numel(), p0, self._n_hidden, self._settings.hidden.code)
        self._down(p0, v0, v1, (False, True), batch, draw=0)
        v0.sub_(v1)
        v1.copy_(corrupted)
        p1.copy_(through_units(v0 @ self._parameters, p0, self._settings.hidden, self._n_hidden))
