"""The restricted Boltzmann machine."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from ..backends.checked import require_finite
from ..backends.interface import CDSettings, CDState, CDTrainer, RBMParameters
from ..backends.rows import Floats, Rows
from ..errors import InputError
from .base import Data, derive_seed
from .checks import check_memory, check_settings, memory_available
from .energy import MOST_ENUMERATED, Doubles, Energy
from .tied import TiedLayer

_SAMPLING, _ANNEALING = 4, 5  # branches of the seed
_BYTES_PER_SAMPLED_UNIT = 32


@dataclass(eq=False, repr=False, kw_only=True)
class RBM(TiedLayer):
    """A restricted Boltzmann machine with binary hidden units, trained by contrastive divergence.

    It has the arguments, methods and weight attributes of scikit-learn's `BernoulliRBM`, and by
    default its algorithm: persistent CD without momentum or decay.

    Parameters
    ----------
    n_components : number of hidden units.
    visible_units : "bernoulli" for features within [0, 1], or "gaussian" for standardised ones.
    learning_rate : the α of Rusiecki & Kordos. Gaussian units divide it by
        `max(10, n_components / 8)`, since nothing bounds their reconstruction.
    learning_rate_decay : let the rate fall linearly to zero over the epochs of `fit`.
    batch_size : rows in a mini-batch. They are shuffled in every epoch.
    n_iter : epochs.
    momentum : share of the last update that is added to the next.
    weight_decay : each update shrinks the weights by `learning_rate * weight_decay`.
    cd_steps : the k of CD-k.
    persistent : continue the Gibbs chains from batch to batch (PCD).
    centred : remove the units' running means from the gradient.
    noise : standard deviation of the Gaussian R added to a hidden unit's input in training.
    steepness : the A in σ(A · x), for both layers.
    verbose : print each epoch's reconstruction error.
    random_state, device, n_threads : see `DBNClassifier`.

    Attributes
    ----------
    components_ : (n_components, n_features)
    intercept_hidden_ : (n_components,)
    intercept_visible_ : (n_features,)
    h_samples_ : (batch_size, n_components), the last sampled hidden states.
    reconstruction_errors_ : mean squared error of one reconstruction, for each epoch.
    """

    cd_steps: int = 1
    persistent: bool = True
    centred: bool = False
    noise: float = 0.0

    def partial_fit(self, X: Data, y: Any = None) -> Self:
        """Train for one more epoch on these rows, keeping the momentum and the chains."""
        if self.learning_rate_decay:
            raise InputError(
                "learning_rate_decay needs the number of epochs, which partial_fit cannot know. "
                "Use fit, or lower the rate between calls with set_params(learning_rate=...)."
            )
        if not self.__sklearn_is_fitted__():
            return self._fit_rows(self._suitable_rows(self._training_data(X)), epochs=1)
        check_settings(vars(self))
        rows, parameters = self._suitable_rows(self._new_data(X)), self._parameters()
        check_memory(0, parameters.weights.shape, self.batch_size)
        at_rest = RBMParameters(*map(np.zeros_like, vars(parameters).values()))
        chain = np.resize(self._chains(), (self.batch_size, self._n_features_out))
        self._generator()
        errors = self._train(
            CDState(parameters, getattr(self, "_velocity", at_rest), chain), rows, 1
        )
        self.reconstruction_errors_ = [*getattr(self, "reconstruction_errors_", []), *errors]
        return self

    def gibbs(self, v: Data) -> NDArray[Any]:
        """Sample the hidden units given `v`, then the visible ones given those."""
        rows = Rows(self._new_data(np.atleast_2d(v) if np.ndim(v) == 1 else v))
        rng, p = self._generator(), self._backend().forward([self._upward()], rows, "sigmoid")
        mean = self._decode((rng.random(p.shape, np.float32) < p).astype(np.float32))
        visible: NDArray[Any]
        if self._is_gaussian:
            visible = rng.normal(mean, self.steepness**-0.5)
        else:
            visible = rng.random(mean.shape, np.float32) < mean
        return visible[0] if np.ndim(v) == 1 else visible

    def score_samples(self, X: Data) -> NDArray[np.float64]:
        """Each row's log pseudo-likelihood, estimated from one randomly flipped feature."""
        rows = Rows(self._new_data(X))
        if self._is_gaussian:
            raise InputError("The pseudo-likelihood flips bits, so it needs Bernoulli units.")
        flips = np.random.default_rng(self._seed()).integers(rows.width, size=len(rows))
        scores, free = [], self._energy().free
        for chunk in rows.chunks():
            v = rows.take(chunk)
            flipped, where = v.copy(), (np.arange(len(v)), flips[chunk])
            flipped[where] = 1 - v[where]
            scores.append(-np.logaddexp(0, free(v) - free(flipped)))
        return rows.width * np.concatenate(scores)

    def free_energy(self, X: Data) -> Doubles:
        """Each row's F(v), where p(v) = exp(-F(v)) / Z. Rows that the model expects have less."""
        rows, energy = Rows(self._new_data(X)), self._energy()
        return np.concatenate([energy.free(rows.take(chunk)) for chunk in rows.chunks()])

    def log_likelihood(
        self,
        X: Data,
        *,
        method: str = "auto",
        n_chains: int = 100,
        n_steps: int = 10_000,
        return_error: bool = False,
    ) -> Doubles | tuple[Doubles, float]:
        """Each row's log p(v), in nats.

        Parameters
        ----------
        method : "exact" sums over a layer of up to 20 binary units. "ais" is annealed importance
            sampling, with `n_chains` chains of `n_steps` steps. "auto" is exact where it can be.
        return_error : also return the standard error, which all rows share. It is 0 if exact. It
            cannot know of modes that every chain missed, so AIS tends to flatter a model.
        """
        check_settings({"method": method, "n_chains": n_chains, "n_steps": n_steps})
        free, energy, rows = self.free_energy(X), self._energy(), Rows(self._new_data(X))
        if not self._is_gaussian and not all(
            np.isin(rows.take(chunk), (0, 1)).all() for chunk in rows.chunks()
        ):
            warnings.warn(
                "Bernoulli units give a probability only to rows of 0s and 1s. Binarise these "
                "rows, or the figures are no likelihoods.",
                stacklevel=2,
            )
        if method == "exact" and not energy.is_enumerable:
            raise InputError(
                f"An exact likelihood needs a layer of at most {MOST_ENUMERATED} binary units. "
                "Use method='ais'."
            )
        if method != "ais" and energy.is_enumerable:
            log_partition, error = energy.exact_log_partition(), 0.0
        else:
            rng = np.random.default_rng(derive_seed(self._seed(), _ANNEALING))
            typical = self._wander(200, 50, rng)
            log_partition, error = energy.annealed_log_partition(typical, n_chains, n_steps, rng)
        return (-free - log_partition, error) if return_error else -free - log_partition

    def sample(
        self,
        n_samples: int = 1,
        *,
        n_steps: int = 1000,
        means: bool = False,
        random_state: int | None = None,
    ) -> Floats:
        """New rows, each from its own Gibbs chain of `n_steps` steps.

        With `means` the last step gives the visible units' means, which make clearer pictures.
        `random_state` is the model's own by default.
        """
        return sample_stack([self], n_samples, n_steps, means, self._seed(random_state))

    def _wander(self, n_chains: int, n_steps: int, rng: np.random.Generator) -> Floats:
        """Hidden states, from chains that start where training left its own."""
        chains = self._chains()
        states = chains[chains.any(axis=1)]  # a short batch leaves zeros
        states = states if len(states) else chains
        return self._energy().walk(states[rng.integers(len(states), size=n_chains)], n_steps, rng)

    def _chains(self) -> Floats:
        """Weights that were set by hand come without any."""
        n_hidden = self._n_features_out
        chains = np.asarray(getattr(self, "h_samples_", np.zeros((1, n_hidden))), np.float32)
        if chains.shape[1:] != (n_hidden,) or not np.isin(chains, (0, 1)).all() or not len(chains):
            raise InputError(f"h_samples_ do not fit {n_hidden} binary hidden units. Delete them.")
        return chains

    def _generator(self) -> np.random.Generator:
        if not hasattr(self, "_rng"):
            self._rng = np.random.default_rng(self._seed())
        return self._rng

    def _energy(self) -> Energy:
        folded = (np.float32(self.steepness) * a for a in vars(self._parameters()).values())
        weights, visible_bias, hidden_bias = folded
        require_finite([weights, visible_bias, hidden_bias])
        precision = float(self.steepness) if self._is_gaussian else None
        return Energy(weights, visible_bias, hidden_bias, precision)

    def _trainer(self, state: CDState, rows: Rows, settings: CDSettings) -> CDTrainer:
        chains = {
            name: getattr(self, name) for name in ("cd_steps", "persistent", "centred", "noise")
        }
        return self._backend().cd_trainer(state, rows, replace(settings, **chains))


def sample_stack(
    layers: Sequence[TiedLayer], n_samples: int, n_steps: int, means: bool, seed: int
) -> Floats:
    """Gibbs sampling in the top RBM, then one pass down through those below."""
    check_settings({"n_samples": n_samples, "n_steps": n_steps})
    rbms = [layer for layer in layers if isinstance(layer, RBM)]
    if not rbms:
        raise InputError("Only RBMs can be sampled, and this model has none. Pretrain with them.")
    check_is_fitted(rbms[-1])
    widest = max(max(rbm._parameters().weights.shape) for rbm in rbms)
    if _BYTES_PER_SAMPLED_UNIT * n_samples * widest > memory_available():
        raise InputError(f"{n_samples:,} samples do not fit the free memory. Draw fewer at a time.")
    rng = np.random.default_rng(derive_seed(seed, _SAMPLING))
    states = rbms[-1]._wander(n_samples, n_steps, rng)
    for rbm in reversed(rbms):
        energy = rbm._energy()
        field = energy.visible_field(states)
        is_last = means and rbm is rbms[0]
        states = energy.visible_mean(field) if is_last else energy.draw_visible(field, rng)
    return states
