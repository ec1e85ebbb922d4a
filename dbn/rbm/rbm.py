"""The restricted Boltzmann machine."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted, validate_data

from dbn import progress
from dbn.backends.interface import CDSettings, CDState, CDTrainer, Doubles, Mask, RBMParameters
from dbn.backends.rows import Floats, Rows
from dbn.config.docstrings import documented
from dbn.config.recipes import resolve, values_in
from dbn.config.settings import Phase
from dbn.errors import InputError
from dbn.estimator import Data
from dbn.holding_out import hold_out
from dbn.io.model_files import storable
from dbn.memory import check_memory
from dbn.row_weights import row_weights
from dbn.seeds import Branch, derive_seed, generator
from dbn.units import BERNOULLI, NO_ENERGY

from . import likelihood
from .drawing import Columns, Request, draw
from .inference import balancing, energy, gibbs
from .inference.partition import Estimate
from .inference.sampling import TYPICAL_STATES, Trained
from .monitor import Monitor
from .pretraining import at_rest, resampled
from .suitability import values_of
from .tied import LAYER_STATE, TiedLayer

RBM_STATE = (*LAYER_STATE, "validation_epochs_", "validation_scores_")
RBM_STATE += ("_balanced_states", "_velocity", "_rng", "_log_partitions")


@storable(*RBM_STATE)
@documented
@dataclass(eq=False, repr=False, kw_only=True)
class RBM(TiedLayer):
    """A restricted Boltzmann machine, trained by contrastive divergence (CD).

    It has the arguments, methods and weight attributes of scikit-learn's `BernoulliRBM`, and by
    default its algorithm: persistent CD without momentum or weight decay. For likelihoods and
    samples, start from `RBM.generative`.

    Parameters
    ----------
    n_components : int, default=256
        Hidden units.
    n_iter : int or "auto", default=10
        Epochs. The rows are shuffled for each. "auto" goes by `n_updates`.
    visible_units : {"bernoulli", "gaussian", "spin", "categorical"}, default="bernoulli"
        Bernoulli for features within [0, 1], Gaussian for standardised ones, spin for -1 and +1,
        or categorical for columns of the codes 0, 1, 2, …
    n_categories : int, sequence of int or None, default=None
        Of every categorical column, or of each. None goes by a column's highest code.
    persistent : bool, default=True
        Continue the Gibbs chains from batch to batch.
    early_stopping : bool, default=False
        Stop when the held-out likelihood no longer rises, and keep the best weights.
    validation_fraction : float, default=0.1
        The share of the rows that early stopping holds out, unless `fit` gets `X_val`.
    n_iter_no_change : int, default=10
        Early stopping's patience: held-out scores in a row without a higher one.
    verbose : int, default=0
        Print each epoch's reconstruction error, and the held-out scores.
    {settings}

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The weights. A categorical column has one for each of its codes.
    intercept_hidden_ : ndarray of shape (n_components,)
        The hidden units' biases.
    intercept_visible_ : ndarray of shape (n_features,)
        The visible units' biases.
    h_samples_ : ndarray of shape (batch_size, n_components)
        The last sampled hidden states.
    reconstruction_errors_ : list of float
        The mean squared error of one reconstruction, in each epoch. With persistent chains the CPU
        measures it on evenly spaced batches that make at least 1,000 rows.
    validation_scores_ : list of float
        The held-out rows' mean log-likelihood, if there were any: exact for a tiny model, and
        otherwise by a short reverse AIS, which understates it.
    validation_epochs_ : list of int
        The epochs after which those were taken: each, or about 50 evenly spaced ones.
    n_categories_ : ndarray of shape (n_features,)
        For categorical units.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from dbn import RBM
    >>> X = load_digits().data / 16
    >>> RBM(64, random_state=0).fit_transform(X).shape
    (1797, 64)
    """

    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 10

    @classmethod
    def generative(cls, n_components: int = 200, **arguments: Any) -> Self:
        """An RBM with the settings of the recipe `generative`, for likelihood and samples.

        That is 30,000 updates of persistent, centred CD-5 at a falling rate, and tempering.

        Parameters
        ----------
        n_components : int, default=200
            Hidden units.
        **arguments
            Any others of `RBM`, which override the recipe's.

        Returns
        -------
        RBM

        Examples
        --------
        >>> from dbn import RBM
        >>> rbm = RBM.generative(4, random_state=0).fit([[0, 0, 1], [1, 1, 0]] * 50)
        >>> rbm.sample(given=[1, None, None]).tolist()
        [[1.0, 1.0, 0.0]]
        """
        own = cls().get_params().keys() - {"visible_units"}
        values = values_in(resolve({"recipe": "generative"}), Phase.INPUT, Phase.PRETRAINING)
        recipe = {name: value for name, value in values.items() if name in own}
        return cls(n_components, **{"n_iter": "auto", **recipe, **arguments})

    def fit(
        self,
        X: Data,
        y: Any = None,
        sample_weight: Any = None,
        *,
        X_val: Data | None = None,
        callback: Callable[["RBM", int], Any] | None = None,
    ) -> Self:
        """Train from new weights, for `n_iter` epochs.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Values that suit the visible units. They are not scaled.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            An epoch draws each row in proportion to its weight. Only their ratios matter.
        X_val : array-like or sparse matrix, default=None
            Held-out rows, whose likelihood goes into `validation_scores_`.
        callback : callable, default=None
            Called as ``callback(rbm, epoch)`` after each epoch, counting from 1, with the weights
            so far. If it returns True, training stops.

        Returns
        -------
        self

        Examples
        --------
        >>> from dbn import RBM
        >>> RBM(2, n_iter=3).fit([[0, 1], [1, 0]], X_val=[[0, 1]]).validation_epochs_
        [1, 2, 3]
        """
        rows, held_out = self._training_rows(X), None
        weights = row_weights(rows.source, sample_weight)
        if X_val is not None:
            held_out = self._rows_like(rows, X_val)
        elif self.early_stopping:
            kept, others = self._split(len(rows), weights)
            held_out = rows.select(others)
            rows, weights = rows.select(kept), None if weights is None else weights[kept]
        patience = self.n_iter_no_change if self.early_stopping else None
        monitor = Monitor(held_out, patience, self._seed(), bool(self.verbose))
        if held_out is not None:
            self.validation_epochs_, self.validation_scores_ = monitor.epochs, monitor.scores

        def watch(epoch: int, n_epochs: int, trainer: CDTrainer) -> bool:
            if (is_due := monitor.is_due(epoch, n_epochs)) or callback:
                self._keep(state := trainer.state())
            if is_due:
                monitor.score(epoch, self.trained(), state)
            return bool(callback and callback(self, epoch)) or monitor.has_stalled

        self._train(self._start(rows, weights=weights), rows, self.n_iter, weights, watch)
        if monitor.best is not None:
            self._keep(monitor.best)
        return self._balance(rows, weights)

    def partial_fit(self, X: Data, y: Any = None, sample_weight: Any = None) -> Self:
        """Train for one more epoch on these rows, keeping the momentum and the chains.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None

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
                "Use fit, or set it to False and lower learning_rate between the calls."
            )
        if not self.__sklearn_is_fitted__():
            rows = self._training_rows(X)
            weights = row_weights(rows.source, sample_weight)
            self._train(self._start(rows, weights=weights), rows, 1, weights)
            return self
        self._check_arguments()
        rows, parameters = self._rows(X), self._parameters()
        values_of(self, rows.source).warn_unless_suited(self.visible_units)
        check_memory(0, parameters.weights.shape, self.batch_size)
        velocity = getattr(self, "_velocity", None) or at_rest(parameters, 0).velocity
        chain = np.resize(self._chains("h_samples_"), (self.batch_size, self._n_features_out))
        self._generator()
        self.reconstruction_errors_ = [*getattr(self, "reconstruction_errors_", [])]
        state = CDState(parameters, velocity, chain)
        self._train(state, rows, 1, row_weights(rows.source, sample_weight))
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
        rows = self._rows(np.atleast_2d(v) if np.ndim(v) == 1 else v)
        backend, machine, rng = self._backend(), self.machine(), self._generator()
        hidden = gibbs.draw_hidden(backend, machine, rows.take(slice(None)), rng)
        visible = self._as_features(gibbs.draw_visible(backend, machine, hidden, rng))
        typed = visible.astype(bool if self._visible == BERNOULLI else float)
        return typed[0] if np.ndim(v) == 1 else typed

    def sample(
        self,
        n_samples: int = 1,
        *,
        given: Data | None = None,
        start: Data | None = None,
        n_steps: int = 1000,
        tempering: int | None = None,
        means: bool = False,
        random_state: int | None = None,
    ) -> Floats:
        """Draw new rows, each from its own Gibbs chain.

        Parameters
        ----------
        n_samples : int, default=1
            With several rows in `given` or `start`, there is one sample for each.
        given : array-like of shape (n_samples, n_features) or (n_features,), default=None
            Rows to complete. NaN marks the cells to draw, and the others are kept.
        start : array-like of shape (n_samples, n_features) or (n_features,), default=None
            Where the chains begin. None is where training left its own.
        n_steps : int, default=1000
            Gibbs steps of each chain. Up to half go into tempered transitions.
        tempering : int or None, default=None
            Steps in each tempered transition, or 0 for none. None is the model's own.
        means : bool, default=False
            Let the last step give the visible units' means, which make clearer pictures, or
            their likeliest codes.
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
        check_is_fitted(self)
        seed = self._seed(random_state)
        tempering = self.tempering if tempering is None else tempering
        request = Request(n_samples, given, start, n_steps, tempering, means, seed)
        columns = Columns(self._n_features, getattr(self, "feature_names_in_", None), self._one_hot)
        return draw([], self.trained(), columns, request).astype(np.float32)

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """The mean log-likelihood, in nats: exact where it can be, and otherwise by reverse AIS.

        That is the cautious estimate, so a search does not pick a model that fools AIS.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        float

        Examples
        --------
        >>> from dbn import RBM
        >>> rbm = RBM(2).fit([[0, 1]] * 50)
        >>> rbm.score([[0, 1]]) > rbm.score([[1, 0]])
        True
        """
        check_is_fitted(self)
        logs = np.asarray(self.log_likelihood(X, method=likelihood.cautious_method(self.machine())))
        return float(np.average(logs, weights=row_weights(logs, sample_weight)))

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
        rows, rng = self._rows(X), np.random.default_rng(self._seed())
        if self._visible != BERNOULLI:
            raise InputError("The pseudo-likelihood flips bits, so it needs Bernoulli units.")
        return energy.pseudo_likelihood(self._backend(), self.machine(), rows, rng)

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
        rows = self._rows(X)
        return energy.free_energy(self._backend(), self.machine(), rows)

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
        method : {"auto", "exact", "ais", "reverse_ais"}, default="auto"
            "exact" sums over a layer of up to 20 binary units. "ais" is annealed importance
            sampling, which tends to flatter a model. "reverse_ais" starts from some of the rows
            and tends to understate; it warns if the two are over 2 nats apart. "auto" is exact
            where it can be, and otherwise "ais". Each is computed once, and kept with the model.
        n_chains : int, default=100
            Chains of AIS.
        n_steps : int, default=10000
            Steps of each chain.
        return_error : bool, default=False
            Also return the standard error, which all rows share. It is 0 if exact. It cannot know
            of modes that every chain missed.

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
        rows = self._rows(X)
        free = energy.free_energy(self._backend(), self.machine(), rows)
        if self._visible == BERNOULLI:
            values_of(self, rows.source).warn_unless_binary()
        log_partition, error = self.log_partition(rows, method, n_chains, n_steps)
        return (-free - log_partition, error) if return_error else -free - log_partition

    def pretrain(
        self, rows: Rows, learns: bool = True, start: RBMParameters | None = None,
        sparsity: float | None = None,
    ) -> Self:  # fmt: skip
        return super().pretrain(rows, learns, start, sparsity)._balance(rows)

    def trained(self) -> Trained:
        """The machine on its device, with the hidden states that new chains start from."""
        is_balanced = getattr(self, "_balanced_states", None) is not None
        states = self._chains("_balanced_states" if is_balanced else "h_samples_")
        states = states[states.any(axis=1) | is_balanced]  # a short batch leaves zeros
        if not len(states):
            fields = np.zeros((TYPICAL_STATES, states.shape[1]))
            states = BERNOULLI.sample(fields, generator(self._seed(), Branch.INITIALISATION))
        return Trained(self._backend(), self.machine(), states)

    def log_partition(self, rows: Rows, method: str, n_chains: int, n_steps: int) -> Estimate:
        """log Z and its standard error, with the arguments of `log_likelihood`."""
        self._log_partitions = known = getattr(self, "_log_partitions", {})
        arguments = self._seed(), rows, method, n_chains, n_steps
        return likelihood.log_partition(self.trained(), known, *arguments)

    def _check_arguments(self) -> None:
        super()._check_arguments()
        if self.tempering and not self._hidden.has_energy:
            raise InputError(f"{NO_ENERGY} Tempering needs one.")

    def _trainer(self, state: CDState, rows: Rows, settings: CDSettings) -> CDTrainer:
        return self._backend().cd_trainer(state, rows, settings)

    def _keep(self, state: CDState) -> None:
        super()._keep(state)
        self._balanced_states: Mask | None = None
        self._log_partitions = {}

    def _balance(self, rows: Rows, weights: Doubles | None = None) -> Self:
        if self.tempering and self.reconstruction_errors_:
            rows = resampled(rows, weights, self._rng)
            with progress.bar("Weighing clusters", balancing.n_steps(self.tempering)):
                self.intercept_visible_, states = balancing.balance(
                    self._backend(), self.machine(), rows, self.tempering, self._rng
                )
            self._balanced_states = states.astype(bool)
        return self

    def _chains(self, name: str) -> Floats:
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

    def _rows_like(self, training: Rows, X: Data) -> Rows:
        """Before there are weights."""
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        if self._is_strict:
            values_of(self, X).require(self.visible_units, training.n_categories)
        return Rows(X, training.scaling)

    def _split(self, n_rows: int, weights: Doubles | None) -> list[NDArray[np.intp]]:
        """The rows to train on, and the held-out ones, which recur by their weights."""
        rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
        seed = derive_seed(self._seed(), Branch.HOLDING_OUT)
        if len(rows) < 2 or not (parts := hold_out(len(rows), self.validation_fraction, seed)):
            raise InputError("Early stopping needs more than 1 sample, to hold some out.")
        kept, others = rows[parts.training], rows[parts.validation]
        if weights is not None:
            shares = weights[others] / weights[others].sum()
            others = np.random.default_rng(seed).choice(others, len(others), p=shares)
        return [kept, others]
