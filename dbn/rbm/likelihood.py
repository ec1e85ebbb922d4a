"""An RBM's probabilities, and the estimates of log Z that it keeps."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
from sklearn.utils.validation import check_is_fitted

from dbn import progress
from dbn.backends.interface import CDState, Doubles
from dbn.backends.rows import Floats, Rows
from dbn.config import rules
from dbn.errors import InputError
from dbn.estimator import Data
from dbn.row_weights import row_weights
from dbn.seeds import Branch, generator
from dbn.units import BERNOULLI

from .boltzmann import BoltzmannLayer, check_room
from .inference import energy, partition
from .inference.partition import Estimate

_FAR_APART = 2.0  # nats


@dataclass(eq=False, repr=False, kw_only=True)
class LikelihoodLayer(BoltzmannLayer):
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
        method = "exact" if self._is_enumerable else "reverse_ais"
        logs = np.asarray(self.log_likelihood(X, method=method))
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
        rows = self._rows(X)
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
        free = energy.free_energy(self._backend(), self._machine(), rows)
        if self._visible == BERNOULLI:
            self._values(rows.source).warn_unless_binary()
        log_partition, error = self._log_partition(method, n_chains, n_steps, rows)
        return (-free - log_partition, error) if return_error else -free - log_partition

    def _log_partition(self, method: str, n_chains: int, n_steps: int, rows: Rows) -> Estimate:
        """Reverse AIS starts from some of the `rows`."""
        rules.one_of("exact", "ais", "reverse_ais", "auto").check("method", method)
        rules.repetitions(2, 100).check("n_chains", n_chains)
        rules.repetitions(1, 1000).check("n_steps", n_steps)
        if method == "exact" and not self._is_enumerable:
            raise InputError(
                f"An exact likelihood needs a layer of at most {partition.MOST_ENUMERATED} binary "
                "units. Use method='ais' or 'reverse_ais'."
            )
        if method in ("exact", "auto") and self._is_enumerable:
            return self._remembered("exact", lambda: partition.exact(self._machine()))
        check_room([self], n_chains)
        name = f"{n_chains} chains, {n_steps} steps"
        hopeful = self._remembered(name, lambda: self._anneal(n_chains, n_steps))
        if method != "reverse_ais":
            return hopeful
        starts = rows.take(np.linspace(0, len(rows), n_chains, endpoint=False).astype(np.intp))
        name += f", back from {_digest(starts)}"
        cautious = self._remembered(name, lambda: self._anneal(n_chains, n_steps, starts))
        if abs(gap := cautious.log_partition - hopeful.log_partition) > _FAR_APART:
            warnings.warn(
                f"AIS and reverse AIS are {abs(gap):.1f} nats apart, so neither is the likelihood. "
                "Report both, and raise n_steps. A model from RBM.generative is easier to measure.",
                stacklevel=3,
            )
        return cautious

    def _anneal(self, n_chains: int, n_steps: int, starts: Floats | None = None) -> Estimate:
        backend, rng = self._backend(), generator(self._seed(), Branch.ANNEALING)
        machine = self._annealable(rng)
        with progress.bar("AIS" if starts is None else "Reverse AIS", n_steps):
            if starts is None:
                return partition.annealed(backend, machine, n_chains, n_steps, rng)
            return partition.reverse_annealed(backend, machine, starts, n_steps, rng)

    def _remembered(self, name: str, compute: Callable[[], Estimate]) -> Estimate:
        """The name gets the weights' digest, since they can be edited."""
        arrays = *vars(self._parameters()).values(), np.array(self.steepness, float)
        name += f", of {self.visible_units} {_digest(*arrays)}"
        known: dict[str, tuple[float, ...]] = getattr(self, "_log_partitions", {})
        self._log_partitions = known
        if name not in known:
            known[name] = tuple(compute())
        return Estimate(*known[name])

    @property
    def _is_enumerable(self) -> bool:
        return partition.enumerated_bits(self._machine()) <= partition.MOST_ENUMERATED

    def _keep(self, state: CDState) -> None:
        super()._keep(state)
        self._log_partitions = {}


def _digest(*arrays: np.ndarray) -> str:
    return blake2b(b"".join(array.tobytes() for array in arrays), digest_size=8).hexdigest()
