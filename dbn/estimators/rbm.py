"""The restricted Boltzmann machine."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from dbn import rules
from dbn.backends.interface import CDSettings, CDState, CDTrainer, Doubles, RBMParameters
from dbn.backends.rows import Floats, Rows
from dbn.errors import InputError
from dbn.generative import energy, partition, sampling
from dbn.memory import check_memory, memory_available
from dbn.seeds import Branch, generator
from dbn.settings import ChainSettings
from dbn.storage.model_files import storable
from dbn.units import BERNOULLI

from .base import Data
from .docstrings import documented
from .tied import LAYER_STATE, TiedLayer

_BYTES_PER_SAMPLED_UNIT = 32


@storable(*LAYER_STATE, "_velocity", "_rng")
@documented
@dataclass(eq=False, repr=False, kw_only=True)
class RBM(TiedLayer, ChainSettings):
    """A restricted Boltzmann machine, trained by contrastive divergence (CD).

    It has the arguments, methods and weight attributes of scikit-learn's `BernoulliRBM`, and by
    default its algorithm: persistent CD without momentum or weight decay.

    Parameters
    ----------
    n_components : int, default=256
        Hidden units.
    n_iter : int, default=10
        Epochs. The rows are shuffled for each.
    visible_units : {"bernoulli", "gaussian"}, default="bernoulli"
        Bernoulli for features within [0, 1], or Gaussian for standardised ones.
    persistent : bool, default=True
        Continue the Gibbs chains from batch to batch.
    weight_decay : float, default=0.0
        Each update shrinks the weights by the learning rate times this.
    verbose : int, default=0
        Print each epoch's reconstruction error.
    {settings}

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The weights.
    intercept_hidden_ : ndarray of shape (n_components,)
        The hidden units' biases.
    intercept_visible_ : ndarray of shape (n_features,)
        The visible units' biases.
    h_samples_ : ndarray of shape (batch_size, n_components)
        The last sampled hidden states.
    reconstruction_errors_ : list of float
        The mean squared error of one reconstruction, in each epoch.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from dbn import RBM
    >>> X = load_digits().data / 16
    >>> RBM(64, random_state=0).fit_transform(X).shape
    (1797, 64)
    """

    persistent: bool = True
    centred: bool = False

    def partial_fit(self, X: Data, y: Any = None) -> Self:
        """Train for one more epoch on these rows, keeping the momentum and the chains.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self

        Examples
        --------
        >>> from dbn import RBM
        >>> len(RBM(2).partial_fit([[0, 1]]).partial_fit([[1, 0]]).reconstruction_errors_)
        2
        """
        if self.learning_rate_decay:
            raise InputError(
                "learning_rate_decay needs the number of epochs, which partial_fit cannot know. "
                "Use fit, or lower the rate between calls with set_params(learning_rate=...)."
            )
        if not self.__sklearn_is_fitted__():
            return self._fit_rows(self._suitable_rows(self._training_data(X)), epochs=1)
        rows, parameters = self._suitable_rows(self._new_data(X)), self._parameters()
        check_memory(0, parameters.weights.shape, self.batch_size)
        at_rest = RBMParameters(*map(np.zeros_like, vars(parameters).values()))
        chain = np.resize(self._chains(), (self.batch_size, self._n_features_out))
        self._generator()
        state = CDState(parameters, getattr(self, "_velocity", at_rest), chain)
        errors = self._train(state, rows, epochs=1)
        self.reconstruction_errors_ = [*getattr(self, "reconstruction_errors_", []), *errors]
        return self

    def gibbs(self, v: Data) -> NDArray[Any]:
        """Take one Gibbs step: sample the hidden units given `v`, then the visible ones.

        Parameters
        ----------
        v : array-like of shape (n_samples, n_features) or (n_features,)

        Returns
        -------
        ndarray of the same shape
            Booleans, for Bernoulli units.

        Examples
        --------
        >>> from dbn import RBM
        >>> RBM(2).fit([[0, 1], [1, 0]]).gibbs([0, 1]).shape
        (2,)
        """
        rows = Rows(self._new_data(np.atleast_2d(v) if np.ndim(v) == 1 else v))
        backend, machine, rng = self._backend(), self._machine(), self._generator()
        field = sampling.hidden_field(backend, machine, rows)
        hidden = machine.hidden.sample(field, rng, self.steepness)
        visible = sampling.draw_visible(backend, machine, hidden, rng)
        typed = visible.astype(bool if self._visible == BERNOULLI else float)
        return typed[0] if np.ndim(v) == 1 else typed

    def score_samples(self, X: Data) -> Doubles:
        """Each row's log pseudo-likelihood, estimated from one randomly flipped feature.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            For Bernoulli units.

        Returns
        -------
        ndarray of shape (n_samples,)

        Examples
        --------
        >>> from dbn import RBM
        >>> bool(RBM(2).fit([[0, 1], [1, 0]]).score_samples([[0, 1]])[0] < 0)
        True
        """
        rows, rng = Rows(self._new_data(X)), np.random.default_rng(self._seed())
        if self._visible != BERNOULLI:
            raise InputError("The pseudo-likelihood flips bits, so it needs Bernoulli units.")
        return energy.pseudo_likelihood(self._backend(), self._machine(), rows, rng)

    def free_energy(self, X: Data) -> Doubles:
        """Each row's F(v), where p(v) = exp(-F(v)) / Z. Rows that the model expects have less.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)

        Examples
        --------
        >>> from dbn import RBM
        >>> seen, unseen = RBM(2).fit([[0, 1]] * 50).free_energy([[0, 1], [1, 0]])
        >>> bool(seen < unseen)
        True
        """
        rows = Rows(self._new_data(X))
        return energy.free_energy(self._backend(), self._machine(), rows)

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
        X : array-like or sparse matrix of shape (n_samples, n_features)
        method : {"auto", "exact", "ais"}, default="auto"
            "exact" sums over a layer of up to 20 binary units. "ais" is annealed importance
            sampling. "auto" is exact where it can be.
        n_chains : int, default=100
            Chains of AIS.
        n_steps : int, default=10000
            Steps of each chain.
        return_error : bool, default=False
            Also return the standard error, which all rows share. It is 0 if exact. It cannot know
            of modes that every chain missed, so AIS tends to flatter a model.

        Returns
        -------
        ndarray of shape (n_samples,)

        Examples
        --------
        >>> import numpy as np
        >>> from dbn import RBM
        >>> rbm = RBM(2).fit([[0, 1], [1, 0]])
        >>> round(float(np.exp(rbm.log_likelihood([[0, 0], [0, 1], [1, 0], [1, 1]])).sum()), 4)
        1.0
        """
        rules.one_of("exact", "ais", "auto").check("method", method)
        rules.repetitions(2, 100).check("n_chains", n_chains)
        rules.repetitions(1, 1000).check("n_steps", n_steps)
        free, machine, rows = self.free_energy(X), self._machine(), Rows(self._new_data(X))
        if self._visible == BERNOULLI and not all(
            np.isin(rows.take(chunk), (0, 1)).all() for chunk in rows.chunks()
        ):
            warnings.warn(
                "Bernoulli units give a probability only to rows of 0s and 1s. Binarise these "
                "rows, or the figures are no likelihoods.",
                stacklevel=2,
            )
        if method != "ais" and partition.is_enumerable(machine):
            log_partition, error = partition.exact(machine)
        elif method == "exact":
            raise InputError(
                f"An exact likelihood needs a layer of at most {partition.MOST_ENUMERATED} binary "
                "units. Use method='ais'."
            )
        else:
            _check_room([self], n_chains)
            rng = generator(self._seed(), Branch.ANNEALING)
            log_partition, error = partition.annealed(
                self._backend(), machine, self._burn_in(200, 50, rng), n_chains, n_steps, rng
            )
        return (-free - log_partition, error) if return_error else -free - log_partition

    def sample(
        self,
        n_samples: int = 1,
        *,
        n_steps: int = 1000,
        means: bool = False,
        random_state: int | None = None,
    ) -> Floats:
        """Draw new rows, each from its own Gibbs chain.

        Parameters
        ----------
        n_samples : int, default=1
        n_steps : int, default=1000
            Gibbs steps of each chain.
        means : bool, default=False
            Let the last step give the visible units' means, which make clearer pictures.
        random_state : int or None, default=None
            None is the model's own.

        Returns
        -------
        ndarray of shape (n_samples, n_features)

        Examples
        --------
        >>> from dbn import RBM
        >>> RBM(2).fit([[0, 1], [1, 0]]).sample(5).shape
        (5, 2)
        """
        return sample_stack([self], n_samples, n_steps, means, self._seed(random_state))

    def _burn_in(self, n_chains: int, n_steps: int, rng: np.random.Generator) -> Floats:
        """Hidden states, from chains that start where training left its own."""
        chains = self._chains()
        states = chains[chains.any(axis=1)]  # a short batch leaves zeros
        states = states if len(states) else chains
        starts = states[rng.integers(len(states), size=n_chains)]
        return sampling.burn_in(self._backend(), self._machine(), starts, n_steps, rng)

    def _chains(self) -> Floats:
        """Weights that were set by hand come without any."""
        n_hidden = self._n_features_out
        chains = np.asarray(getattr(self, "h_samples_", np.zeros((1, n_hidden))), np.float32)
        if chains.shape[1:] != (n_hidden,) or not np.isfinite(chains).all() or not len(chains):
            raise InputError(f"h_samples_ do not fit {n_hidden} hidden units. Delete them.")
        return chains

    def _generator(self) -> np.random.Generator:
        if not hasattr(self, "_rng"):
            self._rng = np.random.default_rng(self._seed())
        return self._rng

    def _trainer(self, state: CDState, rows: Rows, settings: CDSettings) -> CDTrainer:
        return self._backend().cd_trainer(state, rows, settings)


def sample_stack(
    layers: Sequence[TiedLayer], n_samples: int, n_steps: int, means: bool, seed: int
) -> Floats:
    """Gibbs sampling in the top RBM, then one pass down through those below."""
    rules.whole(1, 100).check("n_samples", n_samples)
    rules.repetitions(1, 1000).check("n_steps", n_steps)
    rbms = [layer for layer in layers if isinstance(layer, RBM)]
    if not rbms:
        raise InputError("Only RBMs can be sampled, and this model has none. Pretrain with them.")
    check_is_fitted(top := rbms[-1])
    if not top._hidden.is_bounded and not top._visible.is_bounded:
        raise InputError(
            "Rectified units on unbounded ones cannot be sampled, since their Gibbs chains grow "
            "without limit. Use Bernoulli hidden units."
        )
    _check_room(rbms, n_samples)
    rng, machines = generator(seed, Branch.SAMPLING), [rbm._machine() for rbm in rbms]
    states = top._burn_in(n_samples, n_steps, rng)
    return sampling.pass_down(top._backend(), machines, states, bool(means), rng)


def _check_room(rbms: Sequence[RBM], n_chains: int) -> None:
    widest = max(32, *(max(rbm._parameters().weights.shape) for rbm in rbms))
    if _BYTES_PER_SAMPLED_UNIT * n_chains * widest > memory_available():
        raise InputError(f"{n_chains:,} chains do not fit the free memory. Use fewer at a time.")
