"""A run of the CD study: scaling, a step for each pretrained layer, and fine-tuning."""

import time
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dbn.config import defaults
from dbn.config.recipes import built_from, check_regression
from dbn.config.settings import Settings
from dbn.config.shapes import NO_SHAPE, Geometry, ImageShape, convolutions_in, geometries
from dbn.convolution.layer import cost_of
from dbn.data.dataset import Dataset
from dbn.errors import InputError
from dbn.finetuning.optimizers import ADVERSARIAL_COST, adversarial_share
from dbn.finetuning.semi.self_training import rows_per_epoch
from dbn.memory import check_memory, memory_needed
from dbn.pictures import filter_sheet
from dbn.progress import cd_work, network_work
from dbn.stack.belief_network import DBN
from dbn.stack.classifier import DBNClassifier
from dbn.stack.regressor import DBNRegressor
from dbn.study import store
from dbn.study.importance import column_importance
from dbn.study.run import Record, Result, SplitRun, Step
from dbn.study.testing import course_file, tested

from .variant import FOLLOW_THE_RUN, Arguments, variant_of

_UNLABELLED = -1  # no class has this number


class Trained(NamedTuple):
    model: Any
    seconds: float  # including those of the layers that it was built on


@dataclass(frozen=True, kw_only=True)
class DBNRun(SplitRun):
    layers: tuple[Any, ...]  # convolutions, such as "c32", and then sizes
    settings: Settings
    pretrain_layers: int | None = None
    device: str = "cpu"
    window: int | None = None  # of a series; None is the data's own

    @cached_property
    def n_pretrained(self) -> int:
        return self.split.pretrained_layers(len(self.layers), self.pretrain_layers)

    @property
    def top_epochs(self) -> int:
        is_all_pretrained = len(self.convolutions) < self.n_pretrained == len(self.layers)
        return self.settings.top_epochs if is_all_pretrained else 0

    @cached_property
    def convolutions(self) -> list[str]:
        return convolutions_in(self.layers)

    def describe(self, data: Dataset) -> Record:
        if data.is_regression:
            check_regression(self.settings)
        return {
            **super().describe(data),
            **({"window": self.window} if self.window else {}),
            "model": "dbn",
            "layers": "-".join(map(str, self.layers)),
            "pretrain_layers": self.n_pretrained,
            "fitted_on": self._fitted_on(data),
            "device": self.device,
            "method_revision": store.METHOD_REVISION,
            **variant_of(self.settings).recorded,
            "top_epochs": self.top_epochs,
        }

    def steps(self, data: Dataset) -> list[Step]:
        variant, (n_labelled, n_unlabelled, n_test) = variant_of(self.settings), self.sizes(data)
        settings = variant.effective
        below, width = self._geometries(data), self._view(data).width
        width = below[-1].size if below else width
        sizes = width, *self.layers[len(below) :], data.n_outputs
        memory, of_layers, of_top, of_network = _costs(
            sizes, n_labelled, n_unlabelled, settings.batch_size, settings.self_training
        )
        rows, steps = (self.row_order, n_test, n_unlabelled), []
        source = rows, self.window, self.device, self._has_fixed_scale(data)
        costs = [cost_of(geometry, max(n_labelled, n_unlabelled)) for geometry in below]
        memory += sum(cost.memory for cost in costs[-1:])
        if n_unlabelled:
            # The twin's convolutions see the U rows too, for all but their filters.
            unlearned = variant.scaling | {("cd_epochs", 0)}
            epochs = defaults.epochs(settings.cd_epochs, settings, n_unlabelled)
            works = [0, *(cost.work for cost in costs), *(epochs * work for work in of_layers)]
            for depth in range(bool(below), 1 + max(len(below), self.n_pretrained)):
                reads = variant.pretraining if depth <= self.n_pretrained else unlearned
                reads = reads if depth else variant.scaling
                train = partial(self.pretrain, reads, self.layers[:depth])
                key = source, reads, self.layers[:depth]
                steps.append(Step(key, train, works[depth], memory))
        last = source, n_labelled, self.noise, self.layers, self._tuning
        of_network *= ADVERSARIAL_COST if adversarial_share(settings, settings.self_training) else 1
        work = self.top_epochs * of_top + settings.epochs * of_network
        work += sum(cost.work for cost in costs) * (not n_unlabelled)
        return [*steps, Step(last, self.evaluate, work, memory)]

    def pretrain(
        self,
        settings: Arguments,
        layers: tuple[Any, ...],
        data: Dataset,
        below: Trained | None,
        n_threads: int,
    ) -> Trained:
        """Train a stack on the U rows."""
        model = DBN(layers, **self._arguments(settings, data, below, n_threads))
        return _fit(model, below, self.features(data, self.rows(data).unsupervised))

    def fine_tune(self, data: Dataset, stack: Trained | None, n_threads: int) -> Trained:
        """Train the network on the S rows, the only ones whose labels it gets."""
        split, arguments = self.rows(data), self.arguments(data, stack, n_threads)
        rows, y = split.supervised, self.targets(data)
        if self.settings.self_training:
            rows = split.for_self_training
            y = np.pad(y.astype(int), (0, len(rows) - len(y)), constant_values=_UNLABELLED)
            arguments["unlabeled"] = _UNLABELLED
        model = built_from(arguments, DBNRegressor if data.is_regression else DBNClassifier)
        return _fit(model, stack, self.features(data, rows), y, **data.ties(rows))

    def evaluate(self, data: Dataset, stack: Trained | None, n_threads: int) -> Result:
        model, seconds = self.fine_tune(data, stack, n_threads)
        split = self.rows(data)
        outcome, predicted = tested(model, X := self.features(data, split.test), split.test, data)
        outcome["seconds"] = round(seconds, 3)
        columns = self._view(data).feature_groups(split.for_preprocessing)
        outcome |= column_importance(model, X, data.targets(split.test), columns, self.model_seed)
        outcome |= {"chosen_l2": model.l2_, "chosen_visible_units": model.visible_units_}
        outcome |= {"n_features": _n_used(model), "is_constant": model.is_constant_}
        outcome |= {key: model.settings_[key] for key in FOLLOW_THE_RUN[1:]}
        rbms = [c.rbm for c in model.convolutions if c.has_learned] + model.rbms_
        if rbms and not model.rbms_:
            outcome |= {"cd_epochs": rbms[0].n_iter, "weight_decay": rbms[0].weight_decay}
        for rbm in rbms[:1]:
            outcome |= {"alpha": rbm.learning_rate, "momentum": rbm.momentum}
        if self.settings.self_training:
            outcome["self_trained"] = model.self_trained_
        curves = {f"cd_{n}": rbm.reconstruction_errors_ for n, rbm in enumerate(rbms, 1)}
        curves |= {"top": model.top_loss_curve_, "fine_tuning": model.loss_curve_}
        filters = None
        has_filters = model.rbms_ and model.visible_units_ != "categorical"
        if rbms and model.convolutions:
            filters = model.convolutions[0].sheet(48, across=12)
        elif has_filters and data.pixels is not None and data.channels == 1:
            filters = filter_sheet(model.rbms_[0].components_[:48], data.pixels, across=12)
        return Result(outcome, curves, filters, course_file(split.test, predicted, data))

    def arguments(
        self, data: Dataset, pretrained: Trained | None, n_threads: int
    ) -> dict[str, Any]:
        """Of the classifier or the regressor."""
        layers = {"hidden_layer_sizes": self.layers, "pretrain_layers": self.n_pretrained}
        return self._arguments(self._tuning, data, pretrained, n_threads) | layers

    @property
    def _tuning(self) -> Arguments:
        variant = variant_of(self.settings)
        return variant.tuning if self.n_pretrained else variant.tuning_alone

    def _arguments(
        self, settings: Arguments, data: Dataset, pretrained: Trained | None, n_threads: int
    ) -> dict[str, Any]:
        return {
            **dict(settings),
            **({"scale": False} if self._has_fixed_scale(data) else {}),
            "image_shape": self._image_shape(data) if self.convolutions else None,
            "pretrained": pretrained.model if pretrained else None,
            "random_state": self.model_seed,
            "device": self.device,
            "n_threads": n_threads,
        }

    def _view(self, data: Dataset) -> Dataset:
        data = data.with_window(self.window)
        return data.for_convolutions if self.convolutions else data

    def _image_shape(self, data: Dataset) -> ImageShape:
        if not (shape := data.with_window(self.window).image_shape):
            raise InputError(NO_SHAPE)
        if shape.n_beside:  # whose categories are those of this run's rows
            rows = self.rows(data).for_preprocessing
            shape = shape._replace(n_beside=self.features(data, rows[:1]).shape[1] - shape.n_values)
        return shape

    def _geometries(self, data: Dataset) -> list[Geometry]:
        return geometries(self.convolutions, self._image_shape(data)) if self.convolutions else []

    def _has_fixed_scale(self, data: Dataset) -> bool:
        """`paper` divides by a named data set's known range. Otherwise the estimator scales."""
        is_paper = self.settings.recipe == "paper" and not self.convolutions
        return is_paper and self.settings.scale and data.largest is not None

    def _fitted_on(self, data: Dataset) -> str | None:
        """The rows that preprocessing learns from, if it learns anything."""
        if self._has_fixed_scale(data) and self.settings.visible_units != "auto":
            return None
        return "U" if self.split.unsupervised else "S"

    def features(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        X = self._view(data).features(rows, self.rows(data).for_preprocessing)
        return X / np.float32(data.largest) if self._has_fixed_scale(data) else X


@lru_cache(maxsize=4096)
def _costs(
    sizes: tuple[int, ...], n_labelled: int, n_unlabelled: int, batch_size: int, is_semi: bool
) -> tuple[int, list[float], float, float]:
    """The memory, and an epoch's work for each hidden layer, the output layer and the network."""
    n_rows = max(n_labelled, n_unlabelled)
    check_memory(n_rows, sizes, batch_size)  # once is enough, since each fit checks again
    n_passed = rows_per_epoch(n_rows) if is_semi else n_labelled
    return (
        memory_needed(n_rows, sizes, batch_size),
        [cd_work(n_unlabelled, *shape) for shape in pairwise(sizes[:-1])],
        network_work(n_labelled, sizes[-2:]),
        network_work(n_passed, sizes),
    )


def _n_used(model: Any) -> int:
    """A feature that was constant when the scaling was fitted is ignored."""
    scaling = model.scaling_
    return model.n_features_in_ if scaling is None else int(np.count_nonzero(scaling.factor))


def _fit(model: Any, built_on: Trained | None, *data: np.ndarray, **ties: Any) -> Trained:
    start = time.perf_counter()
    model.fit(*data, **ties)
    return Trained(model, time.perf_counter() - start + (built_on.seconds if built_on else 0))
