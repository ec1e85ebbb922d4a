"""A layer with Gibbs chains: how training ends, and where later chains start."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dbn import progress
from dbn.backends.interface import CDSettings, CDState, CDTrainer, Doubles, Machine, Mask
from dbn.backends.rows import Floats, Rows
from dbn.config.settings import ChainSettings
from dbn.errors import InputError
from dbn.memory import memory_available
from dbn.units import BERNOULLI, NO_ENERGY

from .inference import balancing, gibbs
from .inference.conditionals import likely_starts
from .inference.tempering import advance, with_base
from .tied import LAYER_STATE, TiedLayer

BOLTZMANN_STATE = (*LAYER_STATE, "_balanced_states")

_BYTES_PER_SAMPLED_UNIT = 32
_TYPICAL_STATES = 200


@dataclass(eq=False, repr=False, kw_only=True)
class BoltzmannLayer(TiedLayer, ChainSettings):
    # The defaults of scikit-learn's BernoulliRBM.
    persistent: bool = True
    centred: bool = False
    cd_steps: int = 1
    binarise: bool = False
    restart: float = 0.0
    tempering: int = 0

    @property
    def _is_strict(self) -> bool:
        return super()._is_strict or self.binarise

    def _check_arguments(self) -> None:
        super()._check_arguments()
        if self.tempering and not self._hidden.has_energy:
            raise InputError(f"{NO_ENERGY} Tempering needs one.")

    def _trainer(self, state: CDState, rows: Rows, settings: CDSettings) -> CDTrainer:
        settings = replace(settings, binarise=self.binarise and self._visible == BERNOULLI)
        return self._backend().cd_trainer(state, rows, settings)

    def _keep(self, state: CDState) -> None:
        super()._keep(state)
        self._balanced_states: Mask | None = None

    def _balance(self, rows: Rows, weights: Doubles | None = None) -> Self:
        if self.tempering and self.reconstruction_errors_:
            with progress.bar("Weighing clusters", balancing.n_steps(self.tempering)):
                self.intercept_visible_, states = balancing.balance(
                    self._backend(),
                    self._machine(),
                    self._resampled(rows, weights),
                    self.tempering,
                    self._rng,
                )
            self._balanced_states = states.astype(bool)
        return self

    def _run_chains(
        self,
        n_chains: int,
        n_steps: int,
        tempering: int,
        rng: np.random.Generator,
        start: Floats | None = None,
        given: tuple[Floats, Mask] | None = None,
    ) -> Floats:
        """Their last hidden states. Without a `start`, they begin where training left its own."""
        backend, machine, kept = self._backend(), self._machine(), self._kept_states(rng)
        if start is not None:
            start = start if given is None else np.where(given[1], given[0], start)
        elif given is not None:
            start = likely_starts(backend, machine, kept, *given, rng)
        else:
            chosen = np.resize(rng.permutation(len(kept)), n_chains)
            start = gibbs.draw_visible(backend, machine, kept[chosen], rng)
        if tempering:
            machine = self._annealable(rng)
        clamp = None if given is None else given[1]
        chains = backend.sampler(machine).chains(start, clamp)
        advance(chains, machine, n_steps, tempering, rng, clamp)
        return chains.hidden()

    def _annealable(self, rng: np.random.Generator) -> Machine:
        typical = self._run_chains(_TYPICAL_STATES, 20, 0, rng)
        return with_base(self._backend(), self._machine(), typical, rng)

    def _kept_states(self, rng: np.random.Generator) -> Floats:
        states = self._chains("_balanced_states" if self._is_balanced else "h_samples_")
        is_used = states.any(axis=1) | self._is_balanced  # a short batch leaves zeros
        if is_used.any():
            return states[is_used]
        return BERNOULLI.sample(np.zeros((_TYPICAL_STATES, states.shape[1])), rng)

    @property
    def _is_balanced(self) -> bool:
        return getattr(self, "_balanced_states", None) is not None

    def _chains(self, name: str = "h_samples_") -> Floats:
        """Weights that were set by hand come without any."""
        n_hidden = self._n_features_out
        chains = np.asarray(getattr(self, name, np.zeros((1, n_hidden))), np.float32)
        if chains.shape[1:] != (n_hidden,) or not np.isfinite(chains).all() or not len(chains):
            raise InputError(f"{name} do not fit {n_hidden} hidden units. Delete them.")
        return chains

    def _generator(self) -> np.random.Generator:
        if not hasattr(self, "_rng"):
            self._rng = np.random.default_rng(self._seed())
        return self._rng


def check_room(layers: Sequence[TiedLayer], n_chains: int) -> None:
    widest = max(32, *(max(layer._parameters().weights.shape) for layer in layers))
    if _BYTES_PER_SAMPLED_UNIT * n_chains * widest > memory_available():
        raise InputError(f"{n_chains:,} chains do not fit the free memory. Use fewer at a time.")
