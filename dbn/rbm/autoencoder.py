"""The tied-weight autoencoder, the second way to pretrain a layer."""

from dataclasses import dataclass
from typing import Any, Self

from dbn.backends.interface import CDSettings, CDState, CDTrainer
from dbn.backends.rows import Rows
from dbn.estimator import Data
from dbn.io.model_files import storable

from .tied import LAYER_STATE, TiedLayer


@storable(*LAYER_STATE)
@dataclass(eq=False, repr=False, kw_only=True)
class Autoencoder(TiedLayer):
    """Descends the cross-entropy of Bernoulli inputs, or half the squared error of Gaussian ones.

    With `corruption` it is a denoising autoencoder (Vincent et al. 2008): that share of the inputs
    is set to zero, and must be reconstructed from the rest.
    """

    corruption: float = 0.0
    persistent: bool = False

    def fit(self, X: Data, y: Any = None) -> Self:
        return self.pretrain(self._training_rows(X))

    def _trainer(self, state: CDState, rows: Rows, settings: CDSettings) -> CDTrainer:
        return self._backend().autoencoder_trainer(state, rows, settings)
