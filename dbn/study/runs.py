"""One run of the CD study, and the two kinds of training that it is made of."""

import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..data.named import Dataset
from ..models.classifier import DBNClassifier
from ..models.recipes import Recipe, resolve_recipe
from ..models.stack import DBN
from .splits import Split, SplitCode, split_rows


@dataclass(frozen=True)
class Run:
    """A cell of a table, at one seed. `settings` are arguments of `DBNClassifier`."""

    split: SplitCode
    layers: tuple[int, ...]
    seed: int
    recipe: str = "standard"
    pretrain_layers: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def resolved(self) -> Recipe:
        return resolve_recipe(
            self.recipe, {**self.settings, "pretrain_layers": self.pretrain_layers}
        )

    @property
    def n_pretrained(self) -> int:
        return self.split.pretrained_layers(len(self.layers), self.pretrain_layers)

    def describe(self, dataset: Dataset) -> dict[str, Any]:
        """The run's record, short of its outcome."""
        sizes, recipe = self.split.sizes(len(dataset.y)), self.resolved
        settings = DBNClassifier(**self.settings)
        return {
            "dataset": dataset.name,
            "split": str(self.split),
            "layers": "-".join(map(str, self.layers)),
            "alpha": recipe.learning_rate,
            "recipe": self.recipe,
            "seed": self.seed,
            "n_supervised": sizes.supervised,
            "n_unsupervised": sizes.unsupervised,
            "n_test": sizes.test,
            "pretrain_layers": self.n_pretrained,
            "top_epochs": recipe.top_epochs if self.n_pretrained == len(self.layers) else 0,
            **{name: getattr(recipe, name) for name in _RECORDED_FROM_RECIPE},
            **{name: getattr(settings, name) for name in _RECORDED_FROM_MODEL},
        }


_RECORDED_FROM_RECIPE = ("epochs", "l2", "cd_epochs", "momentum", "weight_decay", "batch_size")
_RECORDED_FROM_MODEL = ("cd_steps", "persistent", "noise", "steepness")


class Trained(NamedTuple):
    model: Any
    seconds: float  # including those of the layers that it was built on


def pretrain(
    run: Run, depth: int, dataset: Dataset, below: Trained | None, n_threads: int
) -> Trained:
    """Train the run's stack up to `depth`, on the U rows."""
    start = time.perf_counter()
    arguments = _arguments(run, below, n_threads)
    model = DBN(run.layers[:depth], **{k: arguments[k] for k in arguments.keys() & vars(DBN())})
    model.fit(_features(run, dataset, rows_of(run, dataset).unsupervised))
    return Trained(model, time.perf_counter() - start + (below.seconds if below else 0))


def fine_tune(run: Run, dataset: Dataset, stack: Trained | None, n_threads: int) -> Trained:
    """Train the run's classifier on the S rows, the only ones whose labels are read."""
    start = time.perf_counter()
    rows = rows_of(run, dataset).supervised
    arguments = _arguments(run, stack, n_threads)
    model = DBNClassifier(run.layers, pretrain_layers=run.n_pretrained, **arguments)
    model.fit(_features(run, dataset, rows), dataset.y[rows])
    return Trained(model, time.perf_counter() - start + (stack.seconds if stack else 0))


def evaluate(run: Run, dataset: Dataset, stack: Trained | None, n_threads: int) -> dict[str, Any]:
    model, seconds = fine_tune(run, dataset, stack, n_threads)
    rows = rows_of(run, dataset).test
    accuracy = model.score(_features(run, dataset, rows), dataset.y[rows])
    return {"accuracy": accuracy, "seconds": round(seconds, 3)}


def rows_of(run: Run, dataset: Dataset) -> Split:
    return split_rows(len(dataset.y), run.split.sizes(len(dataset.y)), run.seed)


def _arguments(run: Run, pretrained: Trained | None, n_threads: int) -> dict[str, Any]:
    return {
        **run.settings,
        "recipe": run.recipe,
        "scale": run.recipe != "paper",
        "pretrained": pretrained.model if pretrained else None,
        "random_state": run.seed,
        "n_threads": n_threads,
    }


def _features(run: Run, dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    """`paper` divides by the data set's known range. Other recipes fit their own scaling."""
    X = dataset.X[rows]
    return X / np.float32(dataset.largest) if run.recipe == "paper" else X
