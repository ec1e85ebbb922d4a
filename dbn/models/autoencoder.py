"""The tied-weight autoencoder, the second way to pretrain a layer."""

from dataclasses import dataclass, replace

from ..backends.interface import CDSettings, CDState, CDTrainer
from ..backends.rows import Rows
from .tied import TiedLayer


@dataclass(eq=False, repr=False, kw_only=True)
class Autoencoder(TiedLayer):
    """Descends the cross-entropy of Bernoulli inputs, or half the squared error of Gaussian ones.

    With `corruption` it is a denoising autoencoder (Vincent et al. 2008): that share of the inputs
    is set to zero, and must be reconstructed from the rest.
    """

    corruption: float = 0.0

    def _trainer(self, state: CDState, rows: Rows, settings: CDSettings) -> CDTrainer:
        settings = replace(settings, corruption=self.corruption)
        return self._backend().autoencoder_trainer(state, rows, settings)
