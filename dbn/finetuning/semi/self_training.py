"""Learning from unlabelled rows: their targets come from the network and from their neighbours."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax

from dbn.backends.interface import Backend, Indices, Layer, Targets
from dbn.backends.rows import Floats, Rows
from dbn.finetuning.held_out import Examples

from .neighbours import neighbour_graph, renumbered

BATCH_SIZE = 128
ADVERSARIAL = 0.3  # of the distance between neighbours: a row stays nearest to itself

_LABELLED_SHARE = 0.25  # of an epoch's rows, at least
# Steps along the graph, and the share of a belief that each one takes from the neighbours.
_SPREADING, _SMOOTHING = (100, 0.99), (5, 0.8)
_BALANCING_ROUNDS = 3
_HANDOVER = 0.5  # of the epochs, after which the network alone supplies the beliefs


def rows_per_epoch(n_rows: int) -> int:
    """Small tables need more passes than large ones. This is one pass at 16,384 rows."""
    return BATCH_SIZE * math.ceil(math.sqrt(n_rows))


class PseudoLabeller:
    """Supplies each epoch's rows and targets. Its `rows` have the labelled ones first."""

    def __init__(
        self,
        backend: Backend,
        examples: Examples,
        unlabelled: NDArray[np.intp],
        n_classes: int,
        n_threads: int | None,
    ) -> None:
        """`unlabelled` numbers rows of the examples' source, in random order."""
        known, self._weights = examples.rows, examples.targets.weights
        labelled = np.arange(len(known)) if known.subset is None else known.subset
        chosen = np.concatenate([labelled, unlabelled])
        self.rows = Rows(known.source, known.scaling, chosen).for_many_passes()
        self._backend, self._n_threads = backend, n_threads
        self._labels = (examples.targets.values[:, None] == np.arange(n_classes)).astype(np.float32)
        self._shares = class_shares(self._labels.sum(axis=0))
        if self._weights is not None:
            self._labels[self._weights == 0] = 0  # such a label must not spread either

    def order(self, rng: np.random.Generator) -> Indices:
        n_labelled, n_rows = len(self._labels), len(self.rows)
        total = rows_per_epoch(n_rows)
        n_known = round(total * max(_LABELLED_SHARE, n_labelled / n_rows))
        known = np.resize(rng.permutation(n_labelled), n_known)
        unknown = np.resize(n_labelled + rng.permutation(n_rows - n_labelled), total - n_known)
        return rng.permutation(np.concatenate([known, unknown])).astype(np.int32)

    def targets(self, layers: Sequence[Layer], elapsed: float) -> Targets:
        """At first the labels, spread along the graph; in the end the network's smoothed beliefs.

        `elapsed` runs from 0 to 1. A sudden handover would lose what the network has yet to fit.
        """
        labels, weights = self._labels, self._weights
        if len(self.rows) == len(labels):
            return Targets(labels, weights)
        own = softmax(self._backend.forward(layers, self.rows), axis=1)
        trust = min(1.0, elapsed / _HANDOVER)
        smoothed = self._diffuse(own, labels, *_SMOOTHING)
        beliefs = trust * smoothed + (1 - trust) * self._spread_labels
        values = self._balanced(np.square(beliefs + 1e-9))  # the square makes them more decided
        values[: len(labels)] = labels
        if weights is not None:
            of_class = weights @ labels / np.maximum(1, labels.sum(axis=0))
            weights = np.concatenate([weights, values[len(labels) :] @ of_class])
        return Targets(values, weights)

    def guess(self, is_hidden: NDArray[np.bool_]) -> NDArray[np.intp]:
        """The classes that spread to these labelled rows from the others."""
        beliefs = self._spread(self._labels * ~is_hidden[:, None])
        return beliefs[: len(is_hidden)][is_hidden].argmax(axis=1)

    @property
    def can_guess(self) -> bool:
        return len(self._labels) >= 2

    @cached_property
    def _walk(self) -> tuple[NDArray[np.intp], sparse.csr_array]:
        return renumbered(neighbour_graph(self._backend, self.rows, self._n_threads))

    @cached_property
    def _spread_labels(self) -> Floats:
        return self._spread(self._labels)

    def _spread(self, labels: Floats) -> Floats:
        nothing = np.zeros((len(self.rows), labels.shape[1]), np.float32)
        return self._balanced(self._diffuse(nothing, labels, *_SPREADING) + 1e-20)

    def _diffuse(self, start: Floats, labels: Floats, steps: int, taken: float) -> Floats:
        """Lower fᵀMf, equation 7 of Yao et al., while staying near `start`. Labels hold still."""
        (places, graph), known = self._walk, np.flatnonzero(labels.any(axis=1))
        beliefs = np.empty_like(start)
        beliefs[places] = start
        kept = (1 - taken) * beliefs
        for _ in range(steps):
            beliefs[places[known]] = labels[known]
            beliefs = graph @ beliefs
            beliefs *= taken
            beliefs += kept
        return beliefs[places]

    def _balanced(self, scores: Floats) -> Floats:
        """Probabilities, nudged towards the classes' shares, so that none swallows another."""
        for _ in range(_BALANCING_ROUNDS):
            scores = scores / scores.sum(axis=1, keepdims=True)
            scores *= self._shares / scores.mean(axis=0)
        return scores / scores.sum(axis=1, keepdims=True)


def class_shares(counts: Floats) -> Floats:
    """The labels' shares, shrunk towards equal ones as far as chance explains their spread."""
    expected = counts.mean()
    chi_square = np.square(counts - expected).sum() / expected
    shrinkage = min(1, 1.5 * (len(counts) - 1) / max(chi_square, 1e-9))
    shrunk = (1 - shrinkage) * counts + shrinkage * expected + 1e-3
    return shrunk / shrunk.sum()
