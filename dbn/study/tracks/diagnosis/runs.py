"""A run of `dbn diagnose`: a DBN's run, with measurements of what fine-tuning did."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from dbn import progress
from dbn.backends.interface import Layer
from dbn.backends.rows import Rows
from dbn.config.defaults import hidden_layers
from dbn.config.recipes import refuse_idle, resolve
from dbn.data.dataset import Dataset
from dbn.errors import InputError
from dbn.stack.classifier import DBNClassifier
from dbn.study.execution.study import Study, check_run_count
from dbn.study.planning.splits import SplitCode
from dbn.study.run import Record, Result, Step
from dbn.study.tracks.dbn.runs import DBNRun, Trained
from dbn.units import units_named

from . import theory

_OUTPUT_PENALTY = 0.001
_LEFT_OUT = 4  # rows, one at a time: any two of the samples differ by one replaced row
_MEASURED_ROWS = 2000  # of the test rows, for the residuals


def plan_diagnosis(
    data: Dataset, given: Mapping[str, Any], *, split: str, labels: list[int],
    layers: tuple[int, ...] | None, repeats: int, seed: int, device: str, out: Path | None,
) -> Study:  # fmt: skip
    splits = [SplitCode.parse(split, n_labels=n) for n in sorted(labels)]
    if not splits[0].unsupervised:
        raise InputError("There is no pretraining to compare without U or L, as in U75-T25.")
    check_run_count(2 * len(splits) * repeats)
    # The theory is of one network that starts from the pretrained weights as they are.
    plain = {"temperature": 1.0, "relevance": False, "linear_path": False}
    refuse_idle([settings := resolve({"output_penalty": _OUTPUT_PENALTY, **plain, **given})])
    if settings.self_training:
        raise InputError(
            "dbn diagnose measures plain fine-tuning. Use the recipe standard or paper."
        )
    runs = [
        DiagnosisRun(
            dataset=data.name,
            split=code,
            seed=seed + repeat,
            layers=hidden_layers(layers, settings.recipe, data.n_numbers, data.are_images),
            pretrain_layers=depth,
            settings=settings,
            device=device,
        )
        for depth, code, repeat in product([None, 0], splits, range(repeats))
    ]
    return Study({data.name: data}, {None: runs}, out)


@dataclass(frozen=True, kw_only=True)
class DiagnosisRun(DBNRun):
    def describe(self, data: Dataset) -> Record:
        if data.is_regression:
            raise InputError(
                "dbn diagnose measures classifiers. Add --classification if it is one."
            )
        if self.convolutions:
            raise InputError("The theory is not of convolutions. Use --layers such as 100-50.")
        record = super().describe(data)
        if record["n_supervised"] <= _LEFT_OUT or record["output_penalty"] <= 0:
            raise InputError(
                f"Stability needs more than {_LEFT_OUT} labels and an --output-penalty above 0."
            )
        return {"track": "diagnosis", **record}

    def steps(self, data: Dataset) -> list[Step]:
        *pretraining, last = super().steps(data)
        return [*pretraining, last._replace(work=3 * last.work)]

    def evaluate(self, data: Dataset, stack: Trained | None, n_threads: int) -> Result:
        threadpool_limits(1)  # BLAS rounds differently on more threads
        started, split = time.perf_counter(), self.rows(data)
        X, y = self.features(data, split.supervised), data.y[split.supervised].astype(int)
        arguments = self.arguments(data, stack, n_threads)

        def fit(rows: Any, **changes: Any) -> DBNClassifier:
            ties = data.ties(split.supervised[rows])
            return DBNClassifier(**arguments | changes).fit(X[rows], y[rows], **ties)

        model = fit(slice(None))
        before = fit(slice(None), epochs=0, top_epochs=0, l2=0.0).dense_layers()[:-1]
        after, X_test = model.dense_layers()[:-1], self.features(data, split.test)
        inputs = Rows(X_test, model.scaling_).take(slice(_MEASURED_ROWS))
        biases = [rbm.steepness * rbm.intercept_visible_ for rbm in model.rbms_]
        biases += [np.zeros(len(layer.weights)) for layer in before[len(biases) :]]
        outcome: Record = {"accuracy": model.score(X_test, data.y[split.test])}
        spectra = {}
        for when, hidden in [("before", before), ("after", after)]:
            spectrum = np.linalg.svd(theory.tikhonov_matrix(hidden), compute_uv=False)
            spectra[f"spectrum_{when}"] = spectrum.tolist()
            outcome[f"residual_{when}"] = theory.residual(hidden, inputs)
            outcome[f"own_residual_{when}"] = theory.own_residual(
                hidden, biases, units_named(model.visible_units_), inputs
            )
            outcome[f"rank_{when}"] = theory.effective_rank(spectrum)
        for depth, (start, end) in enumerate(zip(before, after, strict=True), 1):
            outcome[f"moved_{depth}"] = moved = theory.distance(end, start)
            size = theory.distance(start, Layer(0 * start.weights, 0 * start.bias))
            outcome[f"moved_share_{depth}"] = moved / size

        features = theory.features(before, Rows(X, model.scaling_).take(slice(None)))
        outcome["instability_frozen"] = _instability(features, y, model.output_penalty)
        # Dropping rows of the commonest class leaves both networks with every output.
        samples = (np.delete(np.arange(len(y)), row) for row in _of_commonest(y)[:2])
        one, other = (fit(rows, l2=model.l2_).coefs_[-1] for rows in samples)
        outcome["instability_tuned"] = float(np.linalg.norm(one - other))
        seconds = time.perf_counter() - started + (stack.seconds if stack else 0)
        return Result({**outcome, "seconds": round(seconds, 3)}, spectra)


def _of_commonest(y: np.ndarray) -> np.ndarray:
    if len(rows := np.flatnonzero(y == np.bincount(y).argmax())) < 2:
        raise InputError("No class has two labelled rows. Use more labels.")
    return rows


def _instability(features: np.ndarray, y: np.ndarray, penalty: float) -> float:
    """Definition 1 for equation 4: the mean distance between the samples' output weights."""
    solutions = [np.zeros((features.shape[1], y.max() + 1))]
    for row in range(_LEFT_OUT):
        sample = np.delete(features, row, axis=0), np.delete(y, row)
        solutions.append(theory.best_output_weights(*sample, penalty, solutions[-1]))
        progress.report(0)
    return float(np.mean([np.linalg.norm(a - b) for a, b in combinations(solutions[1:], 2)]))
