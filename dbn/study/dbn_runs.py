"""A run of the CD study: scaling, a step for each pretrained layer, and fine-tuning."""

import time
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..data.dataset import Dataset
from ..models.checks import check_layers, check_memory, memory_needed
from ..models.classifier import DBNClassifier
from ..models.pictures import filter_sheet
from ..models.recipes import PLAIN_CD, RECIPES, check_task, resolve_recipe
from ..models.regressor import DBNRegressor
from ..models.self_training import rows_per_epoch
from ..models.stack import DBN
from ..progress import cd_work, network_work
from .metrics import scores
from .runs import Record, Result, SplitRun, Step

_ROWS = (
    "dataset",
    "seed",
    "stratify",
    "recipe",
    "visible_units",
    "device",
    "n_test",
    "n_unsupervised",
)
_CD = ("alpha", "cd_epochs", "momentum", "weight_decay", "batch_size", *PLAIN_CD)
_PRETRAINING = (*_CD, "pretrain", "corruption")
_SCHEDULE = ("n_supervised", "layers", "top_epochs", "epochs", "optimizer", "fine_tuning_rate")
_FINE_TUNING = (*_SCHEDULE, "l2", "output_penalty", "radius", "csm")
_UNLABELLED = -1  # no class has this number


class Trained(NamedTuple):
    model: Any
    seconds: float  # including those of the layers that it was built on


@dataclass(frozen=True, kw_only=True)
class DBNRun(SplitRun):
    layers: tuple[int, ...]
    recipe: str = "standard"
    pretrain_layers: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # arguments of DBNClassifier

    @property
    def n_pretrained(self) -> int:
        return self.split.pretrained_layers(len(self.layers), self.pretrain_layers)

    def describe(self, data: Dataset) -> Record:
        model = DBNClassifier(pretrain_layers=self.pretrain_layers, **self.settings)
        recipe = dict(vars(resolve_recipe(self.recipe, vars(model))))
        check_task(self.recipe, recipe["csm"], data.is_regression)
        if self.n_pretrained < len(self.layers):
            recipe["top_epochs"] = 0
        return {
            **super().describe(data),
            "model": "dbn",
            "layers": "-".join(map(str, check_layers(self.layers))),
            "alpha": recipe.pop("learning_rate"),
            "recipe": self.recipe,
            "pretrain_layers": self.n_pretrained,
            "fitted_on": self._fitted_on(data, recipe["visible_units"]),
            **{name: getattr(model, name) for name in (*PLAIN_CD, "device")},
            **recipe,
        }

    def steps(self, data: Dataset) -> list[Step]:
        record = self.describe(data)
        n_labelled, n_unlabelled = record["n_supervised"], record["n_unsupervised"]
        sizes = (data.width, *self.layers, data.n_outputs)
        extent = max(n_labelled, n_unlabelled), sizes, record["batch_size"]
        check_memory(*extent)
        memory = memory_needed(*extent)

        def values(names: tuple[str, ...]) -> tuple[Any, ...]:
            return tuple(record[name] for name in names)

        rows = (self.split.test, *values(_ROWS))
        steps = [Step(rows, partial(self.pretrain, 0), 0, memory)] if n_unlabelled else []
        for depth in range(1, self.n_pretrained + 1):
            work = record["cd_epochs"] * cd_work(n_unlabelled, sizes[depth - 1], sizes[depth])
            identity = (sizes[depth], *values(_PRETRAINING))
            steps.append(Step(identity, partial(self.pretrain, depth), work, memory))
        work = record["top_epochs"] * network_work(n_labelled, sizes[-2:])
        n_passed = rows_per_epoch(extent[0]) if record["self_training"] else n_labelled
        work += record["epochs"] * network_work(n_passed, sizes)
        return [*steps, Step((rows, values(_FINE_TUNING)), self.evaluate, work, memory)]

    def pretrain(self, depth: int, data: Dataset, below: Trained | None, n_threads: int) -> Trained:
        """Train the stack up to `depth`, on the U rows."""
        arguments = self.arguments(data, below, n_threads)
        model = DBN(
            self.layers[:depth], **{k: arguments[k] for k in arguments.keys() & vars(DBN())}
        )
        return _fit(model, below, self.features(data, self.rows(data).unsupervised))

    def fine_tune(self, data: Dataset, stack: Trained | None, n_threads: int) -> Trained:
        """Train the network on the S rows, the only ones whose labels it gets."""
        split, arguments = self.rows(data), self.arguments(data, stack, n_threads)
        rows, y = split.supervised, data.y[split.supervised]
        if RECIPES[self.recipe].self_training:
            rows = split.for_self_training
            y = np.pad(y.astype(int), (0, len(rows) - len(y)), constant_values=_UNLABELLED)
            arguments["unlabeled"] = _UNLABELLED
        kind = DBNRegressor if data.is_regression else DBNClassifier
        model = kind(self.layers, pretrain_layers=self.n_pretrained, **arguments)
        return _fit(model, stack, self.features(data, rows), y)

    def evaluate(self, data: Dataset, stack: Trained | None, n_threads: int) -> Result:
        model, seconds = self.fine_tune(data, stack, n_threads)
        rows = self.rows(data).test
        found = scores(data.y[rows], model.predict(self.features(data, rows)), data.is_regression)
        outcome: Record = {**found, "seconds": round(seconds, 3)}
        outcome |= {"chosen_l2": model.l2_, "chosen_visible_units": model.visible_units_}
        outcome |= {"n_features": _n_used(model), "is_constant": model.is_constant_}
        if RECIPES[self.recipe].self_training:
            outcome["self_trained"] = model.self_trained_
        curves = {f"cd_{n}": rbm.reconstruction_errors_ for n, rbm in enumerate(model.rbms_, 1)}
        curves |= {"top": model.top_loss_curve_, "fine_tuning": model.loss_curve_}
        filters = None
        if model.rbms_ and data.pixels is not None and data.channels == 1:
            filters = filter_sheet(model.rbms_[0].components_[:48], data.pixels, across=12)
        return Result(outcome, curves, filters)

    def arguments(
        self, data: Dataset, pretrained: Trained | None, n_threads: int
    ) -> dict[str, Any]:
        return {
            **self.settings,
            "recipe": self.recipe,
            "scale": not self._has_fixed_scale(data),
            "pretrained": pretrained.model if pretrained else None,
            "random_state": self.seed,
            "n_threads": n_threads,
        }

    def _has_fixed_scale(self, data: Dataset) -> bool:
        """`paper` divides by a named data set's known range. Otherwise the estimator scales."""
        return self.recipe == "paper" and data.largest is not None

    def _fitted_on(self, data: Dataset, units: str) -> str | None:
        """The rows that preprocessing learns from, if it learns anything."""
        if self._has_fixed_scale(data) and units != "auto":
            return None
        return "U" if self.split.unsupervised else "S"

    def features(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        X = data.features(rows, self.rows(data).for_preprocessing)
        return X / np.float32(data.largest) if self._has_fixed_scale(data) else X


def _n_used(model: Any) -> int:
    """A feature that was constant when the scaling was fitted is ignored."""
    scaling = model.scaling_
    return model.n_features_in_ if scaling is None else int(np.count_nonzero(scaling.factor))


def _fit(model: Any, built_on: Trained | None, *data: np.ndarray) -> Trained:
    start = time.perf_counter()
    model.fit(*data)
    return Trained(model, time.perf_counter() - start + (built_on.seconds if built_on else 0))
