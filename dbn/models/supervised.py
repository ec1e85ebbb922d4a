"""What the classifier and the regressor share: pretraining, then fine-tuning."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_array, check_consistent_length

from ..backends.interface import Layer, Loss, Targets
from ..backends.rows import Floats, Rows
from ..errors import InputError
from .base import Data, derive_seed
from .checks import check_layers
from .network import FineTuning, complete
from .recipes import check_task, resolve_recipe
from .selection import WEAKEST_PENALTY, choose_penalty, neighbours_beat, spread_to_held_out
from .self_training import Teacher
from .stack import StackEstimator, layers_of
from .validation import EarlyStopping, Examples, held_out, is_constant

_HOLDING_OUT, _UNLABELLED = 2, 6  # branches of the run's seed

Labelled = NDArray[np.intp] | slice


@dataclass(eq=False, repr=False, kw_only=True)
class SupervisedDBN(StackEstimator):
    pretrain_layers: int | None = None
    top_epochs: int | None = None
    epochs: int | None = None
    optimizer: str | None = None
    fine_tuning_rate: float | None = None
    l2: float | str | None = None
    output_penalty: float = 0.0
    radius: float | None = None
    csm: float = 0.0
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 20
    unlabeled: Any = None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_")

    def _fit_network(
        self, X: Data, labelled: Labelled, targets: Targets, n_outputs: int, loss: Loss
    ) -> None:
        recipe = resolve_recipe(self.recipe, vars(self))
        check_task(self.recipe, recipe.csm, loss == "regression")
        hidden = check_layers(self.hidden_layer_sizes)
        if self.early_stopping and len(targets.values) < 2:
            raise InputError("Early stopping needs more than 1 sample with a label.")
        seed, backend = self._seed(), self._backend()

        pretrained = hidden[: self.pretrain_layers]
        self._pretrain(X, pretrained, recipe, seed, (*hidden[len(pretrained) :], n_outputs))
        sizes = (Rows(X, self.scaling_).width, *hidden, n_outputs)
        is_real_valued = self.visible_units_ == "gaussian"
        layers = complete(layers_of(self.rbms_), sizes, is_real_valued, recipe, seed)
        subset = None if isinstance(labelled, slice) else labelled
        examples, stopping = Examples(Rows(X, self.scaling_, subset), targets), None
        if self.early_stopping:
            is_held = held_out(
                targets.values, self.validation_fraction, derive_seed(seed, _HOLDING_OUT)
            )
            examples, validation = examples.parted(is_held)
            stopping = EarlyStopping(backend, validation, loss, self.n_iter_no_change)

        tuning, teacher = FineTuning(backend, layers, recipe, loss, seed), None
        if recipe.self_training:
            others = np.delete(np.arange(X.shape[0]), labelled)
            others = np.random.default_rng(derive_seed(seed, _UNLABELLED)).permutation(others)
            teacher = Teacher(backend, examples, others, n_outputs, self.n_threads)
            tuning, teacher = self._unless_misled(tuning, teacher, examples)
        else:
            tuning = self._with_penalty(tuning, examples)
        tuned = tuning.run(layers, examples, self._epochs(tuning), stopping, teacher)
        self.is_constant_ = is_constant(backend, tuned.layers, examples)
        if self.is_constant_ and tuning.recipe.l2 == "auto" and tuning.l2 > WEAKEST_PENALTY:
            tuning = replace(tuning, l2=WEAKEST_PENALTY)
            stopping = stopping and replace(stopping, losses=[], best=None)
            tuned = tuning.run(layers, examples, self._epochs(tuning), stopping, teacher)
            self.is_constant_ = is_constant(backend, tuned.layers, examples)
        if self.is_constant_:
            warnings.warn(
                "The network gives every training row the same output, so it has learned nothing. "
                "Use a smaller l2, more epochs or fewer layers, and check that the features vary.",
                stacklevel=3,
            )
        layers, self.top_loss_curve_, self.loss_curve_ = tuned
        self.l2_, self.self_trained_, self.loss_name_ = tuning.l2, teacher is not None, loss
        self.validation_loss_curve_ = stopping.losses if stopping else []
        self.intercepts_ = [layer.bias for layer in layers]
        self.coefs_ = [layer.weights for layer in layers]

    def _epochs(self, tuning: FineTuning) -> tuple[int, int]:
        is_all_pretrained = 0 < len(self.rbms_) == len(tuning.start) - 1
        return tuning.recipe.top_epochs if is_all_pretrained else 0, tuning.recipe.epochs

    def _with_penalty(self, tuning: FineTuning, examples: Examples) -> FineTuning:
        if tuning.recipe.l2 != "auto":
            return replace(tuning, l2=float(tuning.recipe.l2))
        if self.visible_units_ != "gaussian" and tuning.loss != "regression":
            return replace(tuning, l2=WEAKEST_PENALTY)
        seed = derive_seed(tuning.seed, _HOLDING_OUT)
        return replace(tuning, l2=choose_penalty(tuning, examples, self._epochs(tuning), seed))

    def _unless_misled(
        self, tuning: FineTuning, teacher: Teacher, examples: Examples
    ) -> tuple[FineTuning, Teacher | None]:
        """Self-training, or else exactly what the recipe `standard` would have done."""
        seed = derive_seed(tuning.seed, _HOLDING_OUT)
        guesses = spread_to_held_out(teacher, examples, seed) if teacher.can_guess else None
        if guesses and guesses.are_beyond_doubt:
            return self._with_penalty(tuning, examples), teacher
        rate = self.fine_tuning_rate if self.optimizer else None  # Rprop has none
        standard = resolve_recipe("standard", {**vars(self), "fine_tuning_rate": rate})
        rival = self._with_penalty(replace(tuning, recipe=standard), examples)
        if guesses and neighbours_beat(rival, guesses, examples, self._epochs(rival), seed):
            return self._with_penalty(tuning, examples), teacher
        return rival, None

    def _outputs(self, X: Data) -> Floats:
        """The output layer's sums."""
        rows = Rows(self._new_data(X), self.scaling_)
        layers = [Layer(*pair) for pair in zip(self.coefs_, self.intercepts_, strict=True)]
        outputs = self._backend().forward(layers, rows, "linear")
        if outputs.shape[1] != self._n_outputs:
            raise InputError("The output layer's weights do not fit the targets. Fit again.")
        return outputs

    @property
    def _n_outputs(self) -> int:
        raise NotImplementedError

    def _labelled(self, X: Data, y: Any) -> tuple[NDArray[Any], Labelled]:
        """The targets that are present, and their rows."""
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if self.unlabeled is None:
            check_consistent_length(X, y := np.asarray(y))
            if _is_missing(y).any():
                raise InputError(
                    "y contains NaN or None. If that marks rows without a label, pass "
                    "unlabeled=np.nan."
                )
            return y, slice(None)
        # As plain text, the -1 among text labels would become "-1".
        y = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
        check_consistent_length(X, y)
        is_marked = _is_missing(y) if self.unlabeled != self.unlabeled else y == self.unlabeled
        labelled = np.flatnonzero(~is_marked.reshape(len(y), -1).any(axis=1))
        if len(labelled) == 0:
            raise InputError(
                f"Every row is marked as unlabelled ({self.unlabeled!r}). Label some, or use DBN."
            )
        present = np.array(y[labelled].tolist()) if y.dtype == object else y[labelled]
        return present, slice(None) if len(labelled) == len(y) else labelled


def _is_missing(y: NDArray[Any]) -> NDArray[np.bool_]:
    if y.dtype != object:
        return y != y
    from pandas import isna  # slow to import, and only objects can be None or pandas' NA

    return isna(y)


def row_weights(X: Data, sample_weight: Any, labelled: Labelled) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    check_consistent_length(X, weights)
    if weights.ndim != 1 or weights.min() < 0 or not weights[labelled].any():
        raise InputError("sample_weight needs a number for each row: none negative, not all zero.")
    return weights[labelled] / magnitude(weights[labelled])


def magnitude(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """A power of two near each column's largest value. Dividing by it rounds nothing."""
    return np.ldexp(0.5, np.frexp(np.abs(values).max(axis=0))[1])


def normalised(weights: NDArray[np.float64] | None) -> Floats | None:
    """With a mean of 1, so that the weights' scale does not change what `l2` means."""
    if weights is None:
        return None
    weights = weights / magnitude(weights)
    return (weights / weights.mean()).astype(np.float32)
